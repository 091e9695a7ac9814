"""CSV and TSV."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import dropwhile, islice
from pathlib import Path
from typing import Any, TextIO

from hf_debias.data.chunks import long_cell_error
from hf_debias.data.grids import Header, Rows, find_header, grid_chunks
from hf_debias.data.table import Columns, Table
from hf_debias.errors import InputError, warn
from hf_debias.limits import MAX_CELL_LENGTH

_HEAD = 1 << 20
_FENCE = "```"  # which ends a table that was copied from a chat
_SAMPLE_ROWS, _MOST_LABELS = 200, 20
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_NUMBER = re.compile(r"[+-]?\d*[.,]?\d+([eE][+-]?\d+)?")


def read_delimited(name: str, file: TextIO, expect: Sequence[str], usual: str) -> Iterator[Table]:
    """Read CSV or TSV, with whichever delimiter shows the expected columns, or else the `usual` one."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_LENGTH))
    head = file.read(_HEAD).replace("\0", "")

    def header_with(**dialect: Any) -> Header:
        return find_header(enumerate(csv.reader(io.StringIO(head), **dialect), 1), expect)

    delimiter = max(dict.fromkeys(usual + ",;\t|"), key=lambda delimiter: header_with(delimiter=delimiter)[:2])
    dialect: dict[str, Any] = {"delimiter": delimiter}
    if len(titles := header_with(**dialect).cells) > 1 and all(title.startswith(" ") for title in titles[1:]):
        dialect["skipinitialspace"] = True  # or else the quotes in `a, "b"` would count as text
    if delimiter == "\t" and _quotes_are_text(name, file):
        dialect["quoting"] = csv.QUOTE_NONE
    header = header_with(**dialect)
    header = header._replace(cells=[unescape_cell(title) for title in header.cells])
    top = islice(csv.reader(io.StringIO(head), **dialect), header.number, header.number + _SAMPLE_ROWS)
    sample = [row for row in top if len(row) == len(header.cells) and "\n" not in "".join(row)]
    usual_cells = [{row[index] for row in sample} for index in range(len(header.cells))]
    return grid_chunks(name, header, _rows(name, file, dialect, usual_cells), expect)


@contextmanager
def delimited_writer(path: Path, titles: Sequence[str]) -> Iterator[Callable[[Columns], None]]:
    """Write CSV or TSV. A text that a spreadsheet would run gets a leading apostrophe, which the reader takes off."""
    with path.open("w", encoding="utf-8", errors="replace", newline="") as file:
        writer = csv.writer(file, delimiter="\t" if path.suffix.lower() == ".tsv" else ",")
        writer.writerow(map(escape_cell, titles))
        yield lambda columns: writer.writerows(
            zip(*(map(escape_cell, cells) for cells in columns.values()), strict=True)
        )


def _lines(name: str, file: TextIO) -> Iterator[str]:
    """The lines from the start, without the NULs that fixed-width exports pad with."""
    file.seek(0)
    for number, line in enumerate(iter(partial(file.readline, MAX_CELL_LENGTH + 1), ""), 1):
        if len(line) > MAX_CELL_LENGTH:
            raise long_cell_error(f"{name}, line {number}")
        yield line.replace("\0", "") if "\0" in line else line


def _rows(name: str, file: TextIO, dialect: dict[str, Any], usual: list[set[str]]) -> Rows:
    number, warned, width = 0, False, len(usual)
    try:
        for number, row in enumerate(csv.reader(_lines(name, file), strict=True, **dialect), 1):
            joined = "".join(row)
            if "\n" in joined and dialect["delimiter"] != "\t":
                warned |= _may_swallow_rows(f"{name}, row {number}", row, usual, dialect, quiet=warned)
            if "'" in joined and "quoting" not in dialect:
                row = [unescape_cell(cell) if cell[:1] == "'" else cell for cell in row]
            if width > 1 and len(row) == 1 and joined.strip() == _FENCE:
                continue
            if joined.strip(" \t\n\xa0\x1a\ufeff\u3000") or (width == 1 and row == [""]):  # written as ""
                yield number, row, len(joined)
    except csv.Error as error:
        cause = f"it runs on for {MAX_CELL_LENGTH:,} characters" if "field limit" in str(error) else error
        raise InputError(
            f"{name}, row {number + 1}: a quotation mark is out of place or never closed ({cause}). "
            'Put the cell in quotes, and write each " inside it as "".'
        ) from error


def _may_swallow_rows(
    place: str, row: list[str], usual: list[set[str]], dialect: dict[str, Any], *, quiet: bool
) -> bool:
    """Two stray quotation marks make one sound cell of the rows between them. Refuse that, or warn if in doubt.

    `usual` has each column's cells in other rows.
    """
    width = len(usual)
    lines = [line.split(dialect["delimiter"]) for line in dialect["delimiter"].join(row).split("\n") if line]
    whole = [cells for cells in lines if len(cells) == width and (width == 1 or any(cells[1:]))]
    # Prose has commas too, but with a space after them, which is weaker evidence.
    evidence = sum(0.25 if any(cell[:1] == " " for cell in cells[1:]) else 1 for cells in whole) / (1 + (width == 1))
    others = [index for index, cell in enumerate(row[:width]) if "\n" not in cell and usual[index]]
    fits = [all(_is_usual(cells[index], usual[index]) for cells in whole) for index in others]
    are_rows = len(whole) == len(lines) > 1 and any(fits)
    if not are_rows and (len(whole) < 0.75 * len(lines) or evidence < 2):
        return False
    message = (
        f"{place}: a quoted cell runs on for {len(lines):,} lines that look like rows of their own. If they are, put "
        'the cells at both ends in quotes, and write each " inside them as "".'
    )
    if are_rows or (evidence >= 4 and width > 1):
        raise InputError(f"{message} If it is one text, save the table as JSON Lines, Parquet or xlsx.")
    if not quiet:
        warn(f"{message} It was read as one text, as are any more like it.")
    return True


def _is_usual(cell: str, others: set[str]) -> bool:
    """Whether a cell repeats a label, or is one more of many ids. A blank is neither: prose ends lines in commas."""
    return cell in others - {""} or (len(others) > _MOST_LABELS and all(map(str.isdigit, (cell, *others))))


def _quotes_are_text(name: str, file: TextIO) -> bool:
    """Many TSV files quote nothing. They fail as quoted ones, or each line is a whole row though quotes span lines."""
    counts = (line.count("\t") for line in _lines(name, file) if line.strip("\t\n"))
    from_header = dropwhile(lambda count: not count, counts)  # a title has none
    tabs = Counter(islice(from_header, 1, None))  # all rows may leave out the header's last columns
    reader = csv.reader(_lines(name, file), delimiter="\t", strict=True)
    swallowed = None
    try:
        for row in reader:
            if swallowed is None and any("\n" in cell and ("\t" in cell or not tabs) for cell in row):
                swallowed = reader.line_num
    except csv.Error:
        if len(tabs) > 1:
            raise InputError(
                f"{name}, line {reader.line_num} has a quotation mark out of place, and the lines differ in their "
                "number of tabs. If cells span lines, mend that mark. If each line is a row, give all the same tabs."
            ) from None
        return True
    if swallowed and len(tabs) != 1:
        warn(
            f"{name}, line {swallowed} ends a quoted cell of several lines, which was read as one text. If those lines "
            "are rows of their own, save the file as CSV, or remove the quotation marks."
        )
    return bool(swallowed) and len(tabs) == 1


def escape_cell(cell: Any) -> Any:
    """A text that a spreadsheet would run gets a leading apostrophe."""
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) and not _NUMBER.fullmatch(cell) else cell


def unescape_cell(cell: str) -> str:
    """Undo `escape_cell`."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell
