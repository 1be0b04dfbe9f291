"""One reader for each kind of source. All give Cells.

A reader takes `known`, the schema of the training data, when it reads a later file.
"""

import csv
import os
import zlib
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
import torch

from debm.data.cells import Cells
from debm.data.options import DataOptions
from debm.data.readers.arrays import read_array, read_numpy_file, stack_items
from debm.data.readers.delimited import read_delimited
from debm.data.readers.excel import read_excel
from debm.data.readers.fasta import FASTA_SUFFIXES, read_fasta
from debm.data.readers.frames import read_frame, read_parquet
from debm.data.readers.images import IMAGE_SUFFIXES, read_images
from debm.data.schema import Schema
from debm.errors import DebmError

Source = Any  # a path, an array, a tensor, a DataFrame or a torch Dataset

READERS: dict[str, Callable[[Path, DataOptions, Schema | None], Cells]] = {
    ".npy": read_numpy_file,
    ".npz": read_numpy_file,
    ".parquet": read_parquet,
    ".xlsx": read_excel,
    ".xlsm": read_excel,
    **dict.fromkeys(FASTA_SUFFIXES, read_fasta),
    **dict.fromkeys(IMAGE_SUFFIXES, read_images),
}
UNREAD = (".pkl", ".pickle", ".pt", ".pth", ".joblib", ".xls", ".ods", ".json", ".jsonl", ".zip", ".mat")


def read_cells(source: Source, options: DataOptions, known: Schema | None = None) -> Cells:
    cells = _read(source, options, known)
    if known is not None and known.shape and cells.shape and known.shape != cells.shape:
        raise DebmError(f"{cells.origin} holds images of shape {cells.shape}, not {known.shape}")
    if options.empty is not None:
        return replace(cells, texts=[text if text.strip() else str(options.empty) for text in cells.texts])
    return cells


def _read(source: Source, options: DataOptions, known: Schema | None) -> Cells:
    if isinstance(source, str | os.PathLike):
        return _read_path(Path(source).expanduser(), options, known)
    if isinstance(source, torch.utils.data.Dataset):
        return read_array("the dataset", stack_items(source), options, known)
    if isinstance(source, np.ndarray | torch.Tensor | list | tuple):
        return read_array("the array", source, options, known)

    import pandas as pd

    if isinstance(source, pd.DataFrame):
        return read_frame("the DataFrame", source, options, known)
    raise DebmError(f"cannot read a {type(source).__name__}: give a path, an array, a DataFrame or a torch Dataset")


def _read_path(path: Path, options: DataOptions, known: Schema | None) -> Cells:
    if not path.exists():
        raise DebmError(f"{path} does not exist")
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix in UNREAD and not path.is_dir():
        raise DebmError(f"{path}: {suffix} files are not read. Save the data as .csv, .xlsx or .npy")
    if known is not None:  # these describe the layout of one file, and debm's own output has another
        options = replace(options, header=None, skip_rows=0)
    try:
        return (read_images if path.is_dir() else READERS.get(suffix, read_delimited))(path, options, known)
    except DebmError:
        raise
    except UnicodeDecodeError as error:
        raise DebmError(f"{path} is not UTF-8 text. Save it as UTF-8 (in Excel, as CSV UTF-8)") from error
    except (OSError, EOFError, ValueError, BadZipFile, csv.Error, zlib.error) as error:
        raise DebmError(f"cannot read {path}: {error}") from error
