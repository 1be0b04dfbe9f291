"""A table on its way out, before it takes a file format."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import torch

from debm.data.cells import Cells
from debm.data.schema import Column, Schema
from debm.data.text import MISSING_MARK, cell_text

if TYPE_CHECKING:
    from pandas import DataFrame

# Numbers that survive being stored as numbers, unlike 007 or a 20-digit id.
_INTEGER = re.compile(r"[+-]?(0|[1-9]\d{0,14})", re.ASCII)
_FLOAT = re.compile(r"[+-]?((0|[1-9]\d{0,14})(\.\d+)?([eE][+-]?\d{1,2})?|inf)", re.ASCII)


@dataclass(frozen=True)
class Field:
    """One column, whose row i holds texts[codes[i]]."""

    name: str
    codes: np.ndarray
    texts: list[str]

    @classmethod
    def of_labels(cls, column: Column, values: np.ndarray) -> Self:
        return cls(column.name, values, [*column.labels, MISSING_MARK])  # MISSING indexes the last text

    @classmethod
    def of_cells(cls, name: str, cells: Cells, position: int) -> Self:
        used, codes = np.unique(cells.codes[:, position], return_inverse=True)
        return cls(name, codes.astype(np.min_scalar_type(len(used))), [cells.texts[code] for code in used])

    @classmethod
    def of_values(cls, name: str, values: Any) -> Self:
        values = values.numpy(force=True) if isinstance(values, torch.Tensor) else values
        return cls(name, np.arange(len(values)), [cell_text(value) for value in values])

    def filled(self, gaps: np.ndarray, labels: Sequence[str], values: np.ndarray) -> "Field":
        if not gaps.any():
            return self
        codes = np.where(gaps, values.astype(np.int32) + len(self.texts), self.codes)
        return Field(self.name, codes, [*self.texts, *labels])

    def typed(self, marker_is_label: bool = False) -> list[Any]:
        """The texts as integers, floats or booleans if all of them are, with None for a missing cell."""
        blank = ("",) if marker_is_label else ("", MISSING_MARK)
        texts = [None if text.strip() in blank else text for text in self.texts]
        present = [text.strip() for text in texts if text is not None]
        kind: Any = str
        if all(map(_INTEGER.fullmatch, present)):
            kind = int
        elif all(map(_FLOAT.fullmatch, present)):
            kind = float
        elif set(present) <= {"False", "True"}:
            kind = "True".__eq__
        return [None if text is None else kind(text if kind is str else text.strip()) for text in texts]


@dataclass(frozen=True)
class Output:
    schema: Schema
    values: np.ndarray  # (N, D) value indices
    fields: list[Field]
    extra: list[Field]
    header: bool
    ids: Sequence[str] | None

    @property
    def table(self) -> list[Field]:
        """Every column. The names of sequences or images lead, where a header tells them from the sites."""
        ids = [Field.of_values("id", self.ids)] if self.ids and self.header else []
        return [*ids, *self.fields, *self.extra]

    def typed_columns(self) -> dict[str, np.ndarray]:
        marked = {column.name for column in self.schema.columns if MISSING_MARK in column.labels}
        return {f.name: np.array(f.typed(f.name in marked), object)[f.codes] for f in self.table}

    def to_frame(self) -> "DataFrame":
        import pandas as pd

        columns = {name: pd.Series(cells).infer_objects() for name, cells in self.typed_columns().items()}
        # Numbers and booleans with gaps take pandas' nullable types.
        return pd.DataFrame({n: c.convert_dtypes() if c.dtype == object else c for n, c in columns.items()})
