"""What the readers of files share."""

import gzip
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TextIO

from debm.data.options import DataOptions
from debm.runtime.errors import DebmError

ENCODINGS = ["utf_8", "utf_16", "cp1252"]
EXTRAS = {".parquet": "pyarrow", ".xlsx": "openpyxl"}


def open_text(path: Path) -> TextIO:
    """A text file, gzipped or not, in the first of the ENCODINGS that fits all of it."""
    from charset_normalizer import from_bytes

    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    with opener(path, "rb") as file:
        telling = b"".join(block for block in iter(lambda: file.read(2**20), b"") if not block.isascii())
    # Tables are no prose, so the library's measure of how natural a text looks gets nothing to judge.
    match = from_bytes(telling, steps=1, chunk_size=1, threshold=99, cp_isolation=ENCODINGS).best()
    if match is None:
        raise DebmError(f"{path} is not text in UTF-8, UTF-16 or Windows-1252")
    return opener(path, "rt", encoding="utf-8-sig" if match.encoding == "utf_8" else match.encoding)


def suffix_of(path: Path) -> str:
    """In small letters, and without .gz."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def require_extra(suffix: str) -> None:
    if suffix in EXTRAS and find_spec(EXTRAS[suffix]) is None:
        raise DebmError(f"{suffix} files need one more package: pip install {EXTRAS[suffix]}")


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
