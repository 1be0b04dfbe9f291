data: PF00014.fasta  # give your copy with --data
energy: Pairwise
minutes: 3
