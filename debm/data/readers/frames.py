"""DataFrames and Parquet files."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from debm.data.cells import Cells, Collector, column_names
from debm.data.limits import screen_column
from debm.data.options import DataOptions
from debm.data.readers.files import require_extra
from debm.data.schema import Schema, default_names
from debm.data.text import cell_text
from debm.errors import DebmError

if TYPE_CHECKING:
    from pandas import DataFrame


def read_parquet(path: Path, options: DataOptions, known: Schema | None) -> Cells:
    require_extra(".parquet")
    import pandas as pd

    return read_frame(str(path), pd.read_parquet(path), options, known)


def read_frame(origin: str, frame: "DataFrame", options: DataOptions, known: Schema | None) -> Cells:
    if frame.empty:
        raise DebmError(f"{origin} holds no data rows")
    unnamed = list(frame.columns) == list(range(frame.shape[1]))
    header = None if unnamed else column_names(origin, [str(name) for name in frame.columns])
    names = header or default_names(frame.shape[1])
    collector = Collector(origin, names, None)
    columns = []
    for name, (_, series) in zip(names, frame.items(), strict=True):
        try:
            codes, values = series.factorize()
        except (TypeError, NotImplementedError):  # cells that are lists or the like
            codes, values = series.map(str).factorize()
        if known is None:
            screen_column(origin, name, len(values), options)
        # A missing cell has the code -1, and so takes the last text.
        texts = [*map(cell_text, values.to_numpy()), *[""] * bool((codes < 0).any())]
        columns.append(collector.encode(texts)[codes])
    return Cells(origin, np.stack(columns).T, list(collector.pool), header)
