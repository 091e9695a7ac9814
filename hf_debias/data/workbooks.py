"""xlsx."""

import os
import re
import warnings
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from hf_debias.data.chunks import check_cell_count, check_growth, refusing_damage
from hf_debias.data.grids import Rows, find_header, grid_chunks, is_blank
from hf_debias.data.paths import open_bytes
from hf_debias.data.table import Columns, Table
from hf_debias.errors import InputError, listing
from hf_debias.limits import MAX_XLSX_BYTES, XLSX_GROWTH

_SHEET_ROWS = 1_048_576
_SHEET_CELL_LENGTH = 32_767
_ROUNDED_FROM = 10**15  # a sheet keeps 15 digits of a number, so longer ids go in as text
_NOT_XML = re.compile(r"[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_CARRIAGE_RETURN = re.compile("_x000D_\n?")  # as Excel stores one, which openpyxl leaves in the text


def read_xlsx(name: str, file: BinaryIO, expect: Sequence[str], title: str | None = None) -> Iterator[Table]:
    """Read the sheet with this `title`, or else the one that has the expected columns: a visible one, if any has."""
    with _worksheets(name, file) as sheets:
        sheets = [sheet for sheet in sheets if title in (None, sheet.title)]
        headers = {sheet: find_header((row[:2] for row in _rows(name, sheet)), expect) for sheet in sheets}
        ranks = {sheet: (top.found, top.filled > 0, sheet.sheet_state == "visible") for sheet, top in headers.items()}
        sheet, *rivals = (sheet for sheet in sheets if ranks[sheet] == max(ranks.values()))
        if rivals and headers[sheet].found:
            raise InputError(
                f"The sheets {listing(each.title for each in (sheet, *rivals))} of {name} all have the columns. "
                f"Choose one, as '{name}:{sheet.title}'."
            )
        yield from grid_chunks(name, headers[sheet], _rows(name, sheet), expect)


def sheet_titles(path: Path) -> list[str]:
    """The names of a workbook's sheets."""
    with open_bytes(path) as file, _worksheets(str(path), file) as sheets:
        return [sheet.title for sheet in sheets]


@contextmanager
def _worksheets(name: str, file: BinaryIO) -> Iterator[list[Any]]:
    from openpyxl import load_workbook

    with refusing_damage(f"{name} is not an xlsx workbook, or is damaged", "Save it as xlsx, without a password."):
        unpacked = sum(entry.file_size for entry in zipfile.ZipFile(file).infolist())  # zipfile unpacks no more
        if unpacked > MAX_XLSX_BYTES:
            raise InputError(f"{name} unpacks to more than {MAX_XLSX_BYTES // 10**6:,} MB. Save it as CSV.")
        check_growth(name, file.seek(0, os.SEEK_END), unpacked, XLSX_GROWTH)
        with warnings.catch_warnings(action="ignore"):  # about styles and the like
            sheets = load_workbook(file, read_only=True, data_only=True, keep_links=False).worksheets
        yield sheets


def _rows(name: str, sheet: Any) -> Rows:
    sheet.reset_dimensions()  # some writers record a wrong size
    cells = 0
    for number, row in enumerate(sheet.values, 1):
        if number > _SHEET_ROWS:
            raise InputError(f"{name} has more than the {_SHEET_ROWS:,} rows of a worksheet. Save it as CSV.")
        cells += len(row)
        check_cell_count(name, cells)
        # Formatting alone can stretch a row over thousands of empty cells, which are best skipped at C speed.
        filled, width = len(row) - row.count(None), 0
        while filled:
            filled -= row[width] is not None
            width += 1
        row = [_CARRIAGE_RETURN.sub("\n", cell) if isinstance(cell, str) else cell for cell in row[:width]]
        if not is_blank(row):
            yield number, row, sum(len(cell) for cell in row if isinstance(cell, str))


def check_fits_xlsx(columns: Columns, rows: int) -> None:
    """Refuse a table of `rows` rows, with these among its cells, that a workbook would cut short."""
    for name, cells in columns.items():
        if rows >= _SHEET_ROWS or any(isinstance(c, str) and len(c) > _SHEET_CELL_LENGTH for c in cells):
            raise InputError(
                f"Column {name!r} does not fit in xlsx ({_SHEET_ROWS - 1:,} rows of {_SHEET_CELL_LENGTH:,} characters "
                "at most). Write CSV or Parquet instead."
            )


@contextmanager
def xlsx_writer(path: Path, titles: Sequence[str]) -> Iterator[Callable[[Columns], None]]:
    """Write a workbook in which no text is a formula."""
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    workbook = Workbook(write_only=True)
    sheet = workbook.create_sheet()

    def to_cell(value: Any) -> Any:
        if value is None or isinstance(value, float) or (isinstance(value, int) and abs(value) < _ROUNDED_FROM):
            return value
        cell = WriteOnlyCell(sheet, _NOT_XML.sub(" ", str(value)))
        cell.data_type = "s"
        return cell

    def write(columns: Columns) -> None:
        for row in zip(*columns.values(), strict=True):
            sheet.append([to_cell(value) for value in row])

    sheet.append([to_cell(title) for title in titles])
    with closing(sheet):
        yield write
    workbook.save(path)
