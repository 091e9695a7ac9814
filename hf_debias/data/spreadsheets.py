"""CSV, TSV and xlsx: grids whose header has to be found, and whose cells a spreadsheet might run."""

import csv
import io
import re
import zipfile
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from hf_debias.data.decoding import read_text
from hf_debias.data.table import Table, column_key
from hf_debias.data.values import is_missing
from hf_debias.errors import InputError, first_line

_HEADER_SEARCH_ROWS = 30
_XLSX_CELL_LIMIT = 32_767
_XLSX_ROW_LIMIT = 1_048_575
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_NUMBER = re.compile(r"[+-]?\d*[.,]?\d+([eE][+-]?\d+)?")

Row = Sequence[Any]


def read_delimited(path: Path, expect: Sequence[str]) -> Table:
    """Read a CSV or TSV file, with whichever delimiter shows the expected columns."""
    text = read_text(path)
    csv.field_size_limit(max(csv.field_size_limit(), min(len(text), 2**31 - 1)))
    delimiters = "\t,;|" if path.suffix.lower() == ".tsv" else ",;\t|"
    delimiter = max(delimiters, key=lambda d: _find_header(csv.reader(io.StringIO(text), delimiter=d), expect)[0])
    lines = [line.split("\t") if line else [] for line in text.split("\n")] if delimiter == "\t" else []
    rows: list[Row] = []
    try:
        for row in csv.reader(io.StringIO(text), delimiter=delimiter, strict=True):
            rows.append([_unescape(cell) for cell in row])
    except csv.Error as error:
        if delimiter != "\t":
            raise InputError(
                f"{path}, row {len(rows) + 1}: a quotation mark is out of place ({error}). "
                'Put the cell in quotes, and write each " inside it as "".'
            ) from error
        return _grid_to_table(str(path), lines, expect)
    # Many TSV files quote nothing. If every line is a whole row, a quotation mark that spans lines is just text.
    filled = [line for line in lines if any(line)]
    if len({len(line) for line in filled}) == 1 and len(filled[0]) > 1 and len(filled) > sum(map(any, rows)):
        return _grid_to_table(str(path), lines, expect)
    return _grid_to_table(str(path), rows, expect)


def read_xlsx(path: Path, expect: Sequence[str]) -> Table:
    """Read the first sheet that has the expected columns."""
    from openpyxl import load_workbook

    try:
        workbook = load_workbook(path, read_only=True, data_only=True)
    except (zipfile.BadZipFile, KeyError, OSError) as error:
        raise InputError(f"{path} is not an xlsx workbook ({first_line(error)}). Save it again as xlsx.") from error
    try:
        for sheet in workbook.worksheets:
            sheet.reset_dimensions()  # some writers record a wrong size
        sheet = max(workbook.worksheets, key=lambda sheet: _find_header(sheet.values, expect)[0][0])
        return _grid_to_table(str(path), list(sheet.values), expect)
    finally:
        workbook.close()


def write_delimited(path: Path, columns: dict[str, list[Any]]) -> None:
    """Write CSV or TSV. A text that a spreadsheet would run gets a leading apostrophe, which the reader takes off."""
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, delimiter="\t" if path.suffix.lower() == ".tsv" else ",")
        writer.writerows([_escape(cell) for cell in row] for row in _rows(columns))


def check_fits_xlsx(columns: dict[str, list[Any]]) -> None:
    """Refuse a table that a workbook would cut short."""
    for name, cells in columns.items():
        if len(cells) > _XLSX_ROW_LIMIT or any(isinstance(c, str) and len(c) > _XLSX_CELL_LIMIT for c in cells):
            raise InputError(
                f"Column {name!r} does not fit in xlsx ({_XLSX_ROW_LIMIT:,} rows of {_XLSX_CELL_LIMIT:,} characters "
                "at most). Write CSV or Parquet instead."
            )


def write_xlsx(path: Path, columns: dict[str, list[Any]]) -> None:
    """Write a workbook in which no text is a formula."""
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

    workbook = Workbook(write_only=True)
    sheet = workbook.create_sheet()

    def to_cell(value: Any) -> Any:
        if value is None or isinstance(value, int | float):
            return value
        cell = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub(" ", str(value)))
        cell.data_type = "s"
        return cell

    for row in _rows(columns):
        sheet.append([to_cell(value) for value in row])
    workbook.save(path)


def _rows(columns: dict[str, list[Any]]) -> Iterator[Row]:
    yield list(columns)
    yield from zip(*columns.values(), strict=True)


def _escape(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) and not _NUMBER.fullmatch(cell) else cell


def _unescape(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def _find_header(rows: Iterator[Row], expect: Sequence[str]) -> tuple[tuple[int, int], int]:
    """The likeliest header's merit (expected names, filled cells) and index."""
    wanted = {column_key(name) for name in expect}
    top = [[cell for cell in row if not is_missing(cell)] for row in islice(rows, _HEADER_SEARCH_ROWS)]
    found = [len(wanted & {column_key(cell) for cell in row}) for row in top]
    index = next((index for index, row in enumerate(top) if row), 0)
    if any(found):
        best = found.index(max(found))
        # One match may be a cell of data that happens to say "text", under a header of the same width.
        if found[best] > 1 or all(len(row) != len(top[best]) for row in top[:best]):
            index = best
    return ((found[index], len(top[index])) if top else (0, 0)), index


def _grid_to_table(name: str, rows: Sequence[Row], expect: Sequence[str]) -> Table:
    _, start = _find_header(iter(rows), expect)
    header = ["" if is_missing(cell) else str(cell).strip() for cell in rows[start]] if rows else []
    body = {
        number: row
        for number, row in enumerate(rows[start + 1 :], start + 2)
        if not all(is_missing(cell) for cell in row) or (len(header) == 1 and row == [""])  # written as ""
    }
    for number, row in body.items():
        if not all(is_missing(cell) for cell in row[len(header) :]):
            raise InputError(
                f"{name}, row {number} has {len(row)} cells but the header has {len(header)}. "
                "Name every column, and put texts that hold the delimiter in quotes."
            )
    columns: dict[str, list[Any]] = {}
    for position, title in enumerate(header):
        cells = [row[position] if position < len(row) else None for row in body.values()]
        if title in columns:
            raise InputError(f"{name} has two columns called {title!r}. Rename one.")
        if title or not all(is_missing(cell) for cell in cells):
            columns[title or f"column {position + 1}"] = cells
    return Table(name, columns, list(body))
