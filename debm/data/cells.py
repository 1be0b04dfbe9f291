"""A source as it was read, before its cells mean anything."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count

import numpy as np

from debm.data.limits import check_sites, screen_column
from debm.data.options import DataOptions
from debm.data.schema import BITS, default_names
from debm.data.text import tidy
from debm.errors import DebmError

CHUNK_CELLS = 2**18


def chunks(rows: int, width: int) -> Iterator[slice]:
    """Slices of rows that are small enough to copy in any type."""
    step = max(1, CHUNK_CELLS // width)
    return (slice(start, start + step) for start in range(0, rows, step))


def column_names(origin: str, header: Sequence[str]) -> tuple[str, ...]:
    defaults = default_names(len(header))
    names = tuple(tidy(name) or default for name, default in zip(header, defaults, strict=True))
    if twice := [name for name, times in Counter(names).items() if times > 1]:
        raise DebmError(f"{origin}: two columns are named {twice[0]!r}. Rename one")
    return names


@dataclass(frozen=True)
class Cells:
    """Cell (i, j) holds texts[codes[i, j]], so that work on text is done once for each distinct text."""

    origin: str  # the source, as messages name it
    codes: np.ndarray
    texts: Sequence[str]
    header: tuple[str, ...] | None = None
    lines: np.ndarray | None = None  # each row's line in the file
    shape: tuple[int, int] | None = None
    ids: Sequence[str] | None = None  # the names of sequences or of image files
    sequences: bool = False

    def __post_init__(self) -> None:
        if not self.codes.size:
            raise DebmError(f"{self.origin} holds no data rows")

    @property
    def width(self) -> int:
        return self.codes.shape[1]

    @property
    def names(self) -> tuple[str, ...]:
        return self.header or default_names(self.width)

    @property
    def only_bits(self) -> bool:
        return set(self.texts) <= set(BITS)

    def counts(self, position: int) -> dict[int, int]:
        """How often each code occurs in a column."""
        counts = np.bincount(self.codes[:, position])
        present = np.flatnonzero(counts)
        return dict(zip(present.tolist(), counts[present].tolist(), strict=True))

    def locate(self, position: int, code: int) -> str:
        """The first cell of a column that holds this code, for a message."""
        row = int(np.argmax(self.codes[:, position] == code))
        place = f"row {row + 1 if self.lines is None else self.lines[row]}"
        if self.ids is not None:
            place += f" ({self.ids[row]})"
        return f"{self.origin}, {place}, column {self.names[position]!r}"


class Collector:
    """Gathers blocks of rows as codes. Given options, it stops at a column with far too many values."""

    def __init__(self, origin: str, names: Sequence[str], options: DataOptions | None) -> None:
        check_sites(origin, len(names))
        self.origin, self.names, self.options = origin, names, options
        self.pool: dict[str, int] = defaultdict(count().__next__)
        self.blocks = [np.empty((0, len(names)), np.uint8)]
        self.next_screening = 20_000

    def encode(self, texts: Iterable[str]) -> np.ndarray:
        codes = np.fromiter(map(self.pool.__getitem__, texts), np.int32)
        return codes.astype(np.min_scalar_type(len(self.pool)))

    def add(self, codes: np.ndarray) -> None:
        self.blocks.append(codes.reshape(-1, len(self.names)))
        if self.options is not None and len(self.pool) > self.next_screening:
            self.next_screening = 2 * len(self.pool)
            for name, column in zip(self.names, self.codes().T, strict=True):
                screen_column(self.origin, name, len(np.unique(column)), self.options)

    def codes(self) -> np.ndarray:
        self.blocks = [np.concatenate(self.blocks)]
        return self.blocks[0]
