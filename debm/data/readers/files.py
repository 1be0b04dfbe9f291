"""What the readers of files share."""

import gzip
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import TextIO

from debm.data.options import DataOptions
from debm.errors import DebmError

EXTRAS = {".parquet": ("pyarrow", "parquet"), ".xlsx": ("openpyxl", "excel")}


def open_text(path: Path) -> TextIO:
    if path.suffix.lower() == ".gz":
        return gzip.open(path, "rt", encoding="utf-8-sig")
    return path.open(encoding="utf-8-sig")


def require_extra(suffix: str) -> None:
    if suffix in EXTRAS and find_spec(EXTRAS[suffix][0]) is None:
        raise DebmError(f"{suffix} files need an extra: pip install 'debm[{EXTRAS[suffix][1]}]'")


def choose_part(path: Path, parts: Sequence[str], options: DataOptions, later: bool) -> str:
    """The sheet or array to read. A later file's only part may have any name."""
    if options.part in parts:
        return str(options.part)
    if not parts:
        raise DebmError(f"{path} holds no data rows")
    if len(parts) == 1 and (options.part is None or later):
        return parts[0]
    advice = "Save the one to read in a file of its own" if later else "Name one with --read.part"
    raise DebmError(f"{path} holds {', '.join(map(repr, parts))}. {advice}")
