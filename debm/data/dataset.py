"""Data that is ready to train on."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from torch import Tensor

from debm.data.codec import Codec
from debm.data.text import NA_WORDS
from debm.space import MISSING, Space


@dataclass(frozen=True)
class Dataset:
    """Rows (N, D) of value indices on the CPU, int8 or int16, with MISSING for missing cells.

    `redraw`, where there is one, gives fresh training rows as a pure function of a seed.
    """

    space: Space
    codec: Codec
    train: Tensor
    valid: Tensor
    test: Tensor | None = None
    redraw: Callable[[int], Tensor] | None = None

    @property
    def held_out(self) -> Tensor:
        """The rows that a finished model is scored on."""
        return self.valid if self.test is None else self.test

    def describe(self) -> str:
        """One line that says what was read."""
        named = {"train": self.train, "valid": self.valid, "test": self.test}
        splits = {name: rows for name, rows in named.items() if rows is not None}
        counts = ", ".join(f"{len(rows):,} {name}" for name, rows in splits.items())
        total = sum(map(len, splits.values()))
        missing = sum(int((part == MISSING).sum()) for rows in splits.values() for part in rows.split(4096))
        fewest, most = min(self.space.sizes), self.space.values
        values = f"{most}" if fewest == most else f"{fewest} to {most}"
        if self.space.shape:
            layout = " ({} x {})".format(*self.space.shape)
        else:
            layout = " (named by a header)" if self.codec.header else ""
        line = (
            f"{total:,} rows ({counts}), {self.space.sites:,} columns{layout}, "
            f"{values} values per column, {missing:,} missing cells"
        )
        if self.codec.options.binarize:
            line += f"; {self.codec.options.binarize} binarisation"
        if doubtful := [x for column in self.codec.columns for x in column.labels if x.lower() in NA_WORDS]:
            line += f"; {doubtful[0]} is read as a label (see --read.missing)"
        return line

    def fingerprint(self) -> str:
        """A hash of the training and validation rows, and of what their values mean."""
        columns = [(column.name, column.labels, column.edges) for column in self.codec.columns]
        digest = hashlib.sha256(json.dumps([columns, len(self.train), len(self.valid)]).encode())
        for rows in (self.train, self.valid):
            digest.update(np.ascontiguousarray(rows.numpy()).data)
        return digest.hexdigest()
