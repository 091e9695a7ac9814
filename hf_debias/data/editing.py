"""Changing cells of a table that its user also edits. All else in the file stays as they saved it."""

import csv
import io
import re
import zipfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any
from xml.dom import minidom

from hf_debias.data.chunks import refusing_damage
from hf_debias.data.decoding import open_text
from hf_debias.data.delimited import escape_cell, unescape_cell
from hf_debias.data.outputs import staged
from hf_debias.data.table import Table, column_key
from hf_debias.data.tables import read_table, write_table
from hf_debias.data.values import is_missing
from hf_debias.errors import InputError, listing

_DELIMITED = (".csv", ".tsv", ".txt")
_HEADER_SEARCH_ROWS = 30
_BOM = "\ufeff"

Cells = list[list[Any]]
Changes = dict[int, dict[int, Any]]
"""New values, by row and column from 0."""
Writer = Callable[[Path, Changes], None]


@dataclass
class TableEdit:
    """A file's `records` by row, with the `columns` under their `column_key`. A formula is given as its text."""

    columns: dict[str, int]
    records: dict[int, dict[str, Any]]
    last_row: int
    changes: Changes = field(default_factory=dict)

    def update(self, row: int, values: Mapping[str, Any]) -> None:
        """Set a row's cells. A column that the user has removed stays so."""
        known = {self.columns[title]: value for title, value in values.items() if title in self.columns}
        self.changes.setdefault(row, {}).update(known)

    def append(self, values: Mapping[str, Any]) -> None:
        """Add a row, below the last that has anything in these columns."""
        filled = [row for row, old in self.records.items() if not all(is_missing(old.get(key)) for key in values)]
        self.last_row = max([self.last_row, *filled]) + 1
        self.update(self.last_row, values)


@contextmanager
def editing(path: Path, titles: Sequence[str], needed: Sequence[str], encoding: str | None) -> Iterator[TableEdit]:
    """Read a table as it is now, and write the block's changes. Runs take turns. A new file gets the `titles`."""
    with staged(path) as draft:
        if not path.is_file() or not path.stat().st_size:
            cells, write = _whole_table({title: [] for title in titles})
        elif path.suffix.lower() in _DELIMITED:
            cells, write = _delimited(path, needed, encoding)
        elif path.suffix.lower() == ".xlsx":
            cells, write = _workbook(path, needed)
        else:  # which has no layout to keep
            cells, write = _whole_table(read_editable(path, needed, encoding).columns)
        header = _header(cells, needed)
        if header is None:
            raise InputError(f"{path} no longer has the columns {listing(needed)}. Put them back, and run this again.")
        columns = {column_key(title): index for index, title in enumerate(cells[header])}
        records = {
            index: {title: row[column] for title, column in columns.items() if column < len(row)}
            for index, row in enumerate(cells[header + 1 :], header + 1)
        }
        edit = TableEdit(columns, records, header)
        yield edit
        write(draft, edit.changes)


def read_editable(path: Path, needed: Sequence[str], encoding: str | None) -> Table:
    """Read the table that `editing` would change."""
    if path.suffix.lower() == ".xlsx":
        _workbook(path, needed)  # which refuses a choice of sheets, since this file's name cannot name one
    return read_table(path, expect=needed, encoding=_saved_encoding(path, encoding))


def _saved_encoding(path: Path, encoding: str | None) -> str | None:
    """UTF-8 if the file still is as we write ours. Only after a user's editor may it have their data's `encoding`."""
    try:
        path.read_bytes().decode()
    except UnicodeDecodeError:
        return encoding
    return "utf-8"


def _header(cells: Any, needed: Sequence[str]) -> int | None:
    top = enumerate(islice(cells, _HEADER_SEARCH_ROWS))
    return next((index for index, row in top if set(needed) <= set(map(column_key, row))), None)


def _changed(row: Sequence[Any], values: dict[int, Any], width: int) -> list[Any]:
    padded = [*row, *[None] * (width - len(row))]
    return [values.get(column, cell) for column, cell in enumerate(padded)]


def _whole_table(columns: Mapping[str, list[Any]]) -> tuple[Cells, Writer]:
    cells = [list(columns), *map(list, zip(*columns.values(), strict=True))]

    def write(draft: Path, changes: Changes) -> None:
        rows = dict(enumerate(cells))
        rows |= {row: _changed(rows.get(row, []), values, len(columns)) for row, values in changes.items()}
        write_table(draft, {title: body for title, *body in zip(*rows.values(), strict=True)})

    return cells, write


def _delimited(path: Path, needed: Sequence[str], encoding: str | None) -> tuple[Cells, Writer]:
    """The delimiter, the encoding, the line ends and the text of each other row are kept."""
    with open_text(path, _saved_encoding(path, encoding)) as file:
        codec = file.encoding.removesuffix("-sig")
    text = path.read_bytes().decode(codec, "surrogateescape")
    lines = list(io.StringIO(text.removeprefix(_BOM), newline=""))
    dialects: list[dict[str, Any]] = [{"delimiter": each} for each in ",;\t|"]
    dialect = next((each for each in dialects if _header(csv.reader(lines, **each), needed) is not None), dialects[0])
    header = _header(csv.reader(lines, **dialect), needed) or 0
    titles = next(islice(csv.reader(lines, **dialect), header, None), [])
    reader = csv.reader(lines, **dialect, skipinitialspace=all(title.startswith(" ") for title in titles[1:]))
    cells, texts, start = [], [], 0
    for row in reader:
        cells.append(row)
        texts.append("".join(lines[start : reader.line_num]))
        start = reader.line_num

    def write(draft: Path, changes: Changes) -> None:
        ending = found[0] if (found := re.search(r"\r\n|\r|\n", text)) else "\r\n"
        rows = {index: each if each.endswith(("\r", "\n")) else each + ending for index, each in enumerate(texts)}
        for index, values in changes.items():
            escaped = {column: escape_cell(value) for column, value in values.items()}
            line = io.StringIO()
            csv.writer(line, **dialect).writerow(
                _changed(cells[index] if index < len(cells) else [], escaped, len(titles))
            )
            rows[index] = line.getvalue().removesuffix("\r\n") + ending
        content = "".join(rows.values())
        try:
            draft.write_bytes((_BOM * text.startswith(_BOM) + content).encode(codec, "surrogateescape"))
        except UnicodeEncodeError:  # a new row is beyond the old encoding. The mark tells Excel of the new one.
            draft.write_bytes(content.encode("utf-8-sig", "replace"))

    return [[unescape_cell(cell) for cell in row] for row in cells], write


def _workbook(path: Path, needed: Sequence[str]) -> tuple[Cells, Writer]:
    """Only one sheet's XML is touched. Saving through openpyxl would drop formulas' values and parts of charts."""
    from openpyxl.reader.excel import ExcelReader

    content = path.read_bytes()
    with refusing_damage(f"{path} is not an xlsx workbook, or is damaged", "Save it as xlsx, without a password."):
        reader = ExcelReader(io.BytesIO(content), read_only=True)
        reader.read()
        parts = {sheet.name: relation.target for sheet, relation in reader.parser.find_sheets()}
        for sheet in reader.wb.worksheets:
            sheet.reset_dimensions()  # some writers record a wrong size
        fitting = [each for each in reader.wb.worksheets if _header(each.values, needed) is not None]
        sheet, *rivals = (
            [each for each in fitting if each.sheet_state == "visible"] or fitting[:1] or reader.wb.worksheets[:1]
        )
        if rivals:
            names = listing(each.title for each in (sheet, *rivals))
            raise InputError(f"The sheets {names} of {path} all have the columns {listing(needed)}. Hide all but one.")
        cells = [list(row) for row in sheet.values]

    def write(draft: Path, changes: Changes) -> None:
        with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED) as new:
            for name in old.namelist():
                part = old.read(name)
                if name == parts[sheet.title]:
                    part = _changed_sheet(part, changes)
                elif name == reader.parser.workbook_part_name and b"fullCalcOnLoad" not in part:
                    part = part.replace(b"<calcPr", b'<calcPr fullCalcOnLoad="1"')  # formulas may read the new cells
                new.writestr(name, part)

    return cells, write


def _changed_sheet(xml: bytes, changes: Changes) -> bytes:
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
    from openpyxl.utils import get_column_letter

    document: Any = minidom.parseString(xml)  # which, unlike ElementTree, keeps the prefixes that Excel relies on
    (data,) = document.getElementsByTagNameNS("*", "sheetData")
    for size in document.getElementsByTagNameNS("*", "dimension"):  # optional, and about to be wrong
        size.parentNode.removeChild(size)

    def new(name: str, child: Any = None) -> Any:
        element = document.createElement(f"{data.prefix}:{name}" if data.prefix else name)
        if child is not None:
            element.appendChild(document.createTextNode(child) if isinstance(child, str) else child)
        return element

    def at(parent: Any, name: str, reference: str) -> Any:
        """The row or cell at a place, added in its order if it is absent. A longer reference lies further on."""
        siblings = [each for each in parent.childNodes if each.nodeName.rpartition(":")[2] == name]
        places = {each.getAttribute("r"): each for each in siblings}
        if reference not in places:
            later = [each for place, each in places.items() if (len(place), place) > (len(reference), reference)]
            places[reference] = parent.insertBefore(new(name), later[0] if later else None)
            places[reference].setAttribute("r", reference)
        return places[reference]

    for index, values in changes.items():
        row = at(data, "row", str(index + 1))
        for column, value in values.items():
            cell = at(row, "c", f"{get_column_letter(column + 1)}{index + 1}")
            for old in list(cell.childNodes):
                cell.removeChild(old)
            cell.setAttribute("t", "inlineStr" if isinstance(value, str) else "n")
            if isinstance(value, str):
                cell.appendChild(new("is", new("t", ILLEGAL_CHARACTERS_RE.sub(" ", value))))
            elif value is not None:
                cell.appendChild(new("v", str(value)))
    return document.toxml().encode(errors="replace")
