"""Rows of cells, as in CSV and xlsx, to a table: finding the header, and telling data from what surrounds it."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, zip_longest
from typing import Any, NamedTuple

from hf_debias.data.chunks import check_width, in_chunks
from hf_debias.data.table import Table, column_key
from hf_debias.data.values import is_missing, value_key
from hf_debias.errors import InputError, warn
from hf_debias.limits import MAX_COLUMNS

_HEADER_SEARCH_ROWS = 30
_SAMPLE_ROWS = 300
_TOTAL = re.compile(r"((grand )?totals?|sum|summe|gesamt(ergebnis)?|totale|totaal|average|mean|count) ?:?")
_FIGURE = re.compile(r"[-+\d.,% e]*")
_UNIT = re.compile(r"|[-\u2013\u2014=:%#]+|\(.{0,20}\)|\[.{0,20}\]")

Cells = Sequence[Any]
Rows = Iterator[tuple[int, Cells, int]]
"""Rows that are not empty, each with its number from 1 and its size."""


class Header(NamedTuple):
    """A row that may be the header. Of two, the one with more `found` names, then more `filled` cells, is likelier."""

    found: int = 0
    filled: int = 0
    number: int = 0
    cells: Cells = ()


def find_header(rows: Iterable[tuple[int, Cells]], expect: Sequence[str]) -> Header:
    """The likeliest header among the first numbered rows."""
    wanted = {column_key(name) for name in expect}
    top = []
    for number, row in islice(((n, row) for n, row in rows if not is_blank(row)), _HEADER_SEARCH_ROWS):
        filled = [column_key(cell) for cell in row[: MAX_COLUMNS + 1] if not is_missing(cell)]
        top.append(Header(len(wanted.intersection(filled)), len(filled), number, row))
    best = max(top, key=lambda row: row.found, default=Header())
    # One match may be a cell of data that happens to say "text", under a header of the same width.
    if best.found == 1 and any(row.filled == best.filled for row in top if row.number < best.number):
        return top[0]
    return best


def is_blank(cells: Iterable[Any]) -> bool:
    """Whether no cell holds anything."""
    return all(map(is_missing, cells))


def grid_chunks(name: str, header: Header, rows: Rows, expect: Sequence[str]) -> Iterator[Table]:
    """The rows below the header, without its repeats, a row of units at the top or a total at the bottom."""
    titles = {position: str(cell).strip() for position, cell in enumerate(header.cells) if not is_missing(cell)}
    check_width(name, len(titles))
    if twice := [title for title, count in Counter(titles.values()).items() if count > 1]:
        raise InputError(f"{name} has two columns called {twice[0]!r}. Rename one.")
    wanted = {column_key(column) for column in expect}
    needed = [position for position, title in titles.items() if column_key(title) in wanted]
    body = _body(name, header, rows)
    # With one expected column, as in `predict`, any row might be data.
    for numbers, chunk in in_chunks(_without_frame(name, body, needed) if len(needed) > 1 else body):
        filled = {at: cells for at, cells in enumerate(zip_longest(*chunk)) if at in titles or not is_blank(cells)}
        empty = [None] * len(chunk)
        columns = {titles.get(at, f"column {at + 1}"): list(filled.get(at, empty)) for at in sorted({*titles, *filled})}
        yield Table(name, columns, numbers)


def _body(name: str, header: Header, rows: Rows) -> Rows:
    width, titles, keys = len(header.cells), set(header.cells), _keys(header.cells[:MAX_COLUMNS])
    for number, row, size in rows:
        if number <= header.number:
            continue
        if len(row) > width:
            if not is_blank(row[width:]):
                raise InputError(
                    f"{name}, row {number} has {len(row)} cells but the header has {width}. "
                    "Name every column, and put texts that hold the delimiter in quotes."
                )
            row = row[:width]
        if len(row) > MAX_COLUMNS:  # under a header whose names are mostly empty
            check_width(name, 0 if is_blank(row[MAX_COLUMNS:]) else len(row))
            row = row[:MAX_COLUMNS]
        # Files that were joined end to end repeat the header.
        if header.filled > 1 and row[-1] in titles and sorted(_keys(row)) == sorted(keys):
            if _keys(row) == keys:
                continue
            raise InputError(f"{name}, row {number} repeats the header in another order. Give all rows one order.")
        yield number, row, size + 8 * max(len(row), header.filled)


def _keys(row: Cells) -> list[str]:
    return [column_key(cell) for cell in row]


def _without_frame(name: str, rows: Rows, needed: list[int]) -> Rows:
    """Leave out the first row if it gives units, and the last if it is a total."""
    if (held := next(rows, None)) is None:
        return
    if all(_UNIT.fullmatch(cell) for cell in _texts(held[1])) and (first := next(rows, None)):
        warn(f"{name}, row {held[0]} holds units or dashes, not data, so it was left out.")
        held = first
    top = list(islice(rows, _SAMPLE_ROWS))
    sample = [row for _, row, _ in [held, *top][:-1]]
    for part in (top, rows):
        for following in part:
            yield held
            held = following
    if not _is_total(name, held[0], held[1], sample, needed):
        yield held


def _is_total(name: str, number: int, row: Cells, sample: list[Cells], needed: list[int]) -> bool:
    """A word such as "Total" before figures, of which one in a `needed` column is unlike those in the `sample`."""
    cells = dict(enumerate(_texts(row)))
    word = next((position for position, cell in cells.items() if cell), None)
    if word is None or not _TOTAL.fullmatch(cells[word]):
        return False

    def is_usual(position: int) -> bool:
        above = _texts([other[position] for other in sample if position < len(other)])
        return bool(cells.get(position)) and cells[position] in above

    if is_usual(word) or not all(_FIGURE.fullmatch(cell) for position, cell in cells.items() if position != word):
        return False
    if all(is_usual(position) for position in needed if position != word):
        raise InputError(f"{name}, row {number} may be a total or data. Remove it, or if it is data, move it up a row.")
    warn(f"{name}, row {number} is a total, not data, so it was left out.")
    return True


def _texts(row: Cells) -> list[str]:
    return ["" if is_missing(cell) else value_key(cell) for cell in row]
