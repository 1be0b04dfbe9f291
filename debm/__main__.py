from debm.cli import main

raise SystemExit(main())
