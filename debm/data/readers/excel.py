"""Excel workbooks."""

from collections.abc import Iterable
from contextlib import closing
from itertools import islice
from pathlib import Path

from debm.data.cells import Cells
from debm.data.options import DataOptions
from debm.data.readers.files import choose_part, require_extra
from debm.data.readers.rows import read_rows
from debm.data.schema import Schema
from debm.data.text import cell_text
from debm.errors import DebmError


def _content(rows: Iterable[tuple[object, ...]]) -> int:
    """0 for an empty sheet, 1 for notes in one column, 2 for a table."""
    content = 0
    for row in rows:
        content = max(content, min(2, len(row) - row.count(None)))
        if content == 2:
            break
    return content


def read_excel(path: Path, options: DataOptions, known: Schema | None) -> Cells:
    require_extra(".xlsx")
    from openpyxl import load_workbook

    try:
        with closing(load_workbook(path, read_only=True, data_only=True)) as book:
            for sheet in book.worksheets:
                sheet.reset_dimensions()  # some programs store a wrong size
            kinds = {sheet.title: _content(sheet.values) for sheet in book.worksheets}
            best = max(1, *kinds.values())
            parts = [name for name, kind in kinds.items() if kind == best or name == options.part]
            values = book[choose_part(path, parts, options, later=known is not None)].values
            table = [[cell_text(value) for value in row] for row in values]
    except (KeyError, SyntaxError) as error:  # a part is absent, or is not XML
        raise DebmError(f"{path} is not a whole Excel workbook") from error
    # A sheet has no ragged rows, and its table may start in any column.
    margin = min(next((i for i, cell in enumerate(row) if cell), 2**14) for row in table or [[]])
    width = max(map(len, table), default=0)
    rows = ((line, (row + [""] * (width - len(row)))[margin:]) for line, row in enumerate(table, 1))
    return read_rows(str(path), islice(rows, options.skip_rows, None), options, known)
