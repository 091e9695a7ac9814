"""A table in memory, whose errors name the file, row and column."""

import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from hf_debias.data.lists import as_lists
from hf_debias.data.values import INVISIBLE, is_missing, is_missing_value, missing_fault, missing_marks, unify
from hf_debias.errors import InputError, listing, warn

Columns = dict[str, list[Any]]
TEXT_FIX = "Name the text column with --text-column."
Row = tuple[str, ...]
"""One text, or a pair."""


def column_key(name: object) -> str:
    """What `Text`, `text ` and `text` share."""
    return " ".join(unicodedata.normalize("NFKC", str(name)).translate(INVISIBLE).casefold().split())


@dataclass(frozen=True)
class Table:
    """Columns of cells, as read. `row_numbers` are the rows as a spreadsheet or editor shows them.

    A `datasets.ClassLabel` column holds names, and `class_names` lists them in the order of their indices.
    `folder` is where the relative paths in its cells start.
    """

    name: str
    columns: Columns
    row_numbers: Sequence[int]
    class_names: dict[str, list[str]] = field(default_factory=dict)
    folder: Path = field(default_factory=Path)

    @classmethod
    def from_columns(cls, name: str, columns: dict[Any, list[Any]]) -> "Table":
        """A table whose rows count from 1."""
        lengths = {len(cells) for cells in columns.values()}
        if len(lengths) > 1:
            raise InputError(f"The columns of {name} differ in length. Give each column one cell per row.")
        return cls(name, {str(key): cells for key, cells in columns.items()}, range(1, max(lengths, default=0) + 1))

    def __len__(self) -> int:
        return len(self.row_numbers)

    def find(self, column: str) -> str | None:
        """The table's own spelling of a column's name, or None if it has no such column."""
        if column in self.columns:
            return column
        matches = [name for name in self.columns if column_key(name) == column_key(column)]
        if len(matches) > 1:
            raise InputError(f"{self.name} has the columns {listing(matches)}. Name the one you mean exactly.")
        return matches[0] if matches else None

    def cells(self, column: str, fix: str) -> list[Any]:
        """A column's cells. `fix` ends the error message if there is no such column."""
        found = self.find(column)
        if found is None:
            raise InputError(f"{self.name} has no column {column!r}; its columns are {listing(self.columns)}. {fix}")
        return self.columns[found]

    def classes_of(self, column: str) -> list[str]:
        """A ClassLabel column's names by index, and none for any other column."""
        return self.class_names.get(self.find(column) or column, [])

    def cells_like(self, column: str, fix: str, known: Collection[str]) -> list[Any]:
        """A column's cells. Those of a ClassLabel come as indices if that is what `known` calls them."""
        cells = self.cells(column, fix)
        index_of = {name: str(index) for index, name in enumerate(self.classes_of(column))}
        if known and set(known) <= set(index_of.values()) and index_of.keys().isdisjoint(known):
            return [index_of.get(cell) for cell in cells]
        return cells

    def texts(self, column: str) -> list[str]:
        """A column as text. An empty cell is an empty text, with a warning."""
        reader = TextColumn(column)
        texts = reader.read(self)
        reader.report(self)
        return texts

    def values(self, column: str, fix: str, known: Collection[str] = ()) -> list[str]:
        """A column of labels or group values, each under one spelling (see `unify`). None may be missing."""
        cells = self._single(column, as_lists(self.cells_like(column, fix, known)))
        distinct = set(cells) if set(map(type, cells)) <= {str, int} else cells
        marks = missing_marks(distinct, [*known, *self.classes_of(column)])

        def is_gap(cell: Any) -> bool:
            return (is_missing_value(cell) and str(cell) not in known) or str(cell) in marks

        if any(map(is_gap, distinct)):
            index = next(index for index, cell in enumerate(cells) if is_gap(cell))
            raise InputError(f"{self.place(index, column)} {missing_fault(cells[index])} Fill it in or remove the row.")
        return unify(cells, known)

    def _single(self, column: str, cells: list[Any]) -> list[Any]:
        """The cells, with a list of one value as that value. As text, each other list would be a class of its own."""
        lists = {kind for kind in set(map(type, cells)) if kind in (list, tuple, set) or kind.__name__ == "ndarray"}
        if not lists:
            return cells
        for index, cell in enumerate(cells):
            if type(cell) in lists and len(cell) != 1:
                raise InputError(f"{self.place(index, column)} lists {len(cell)} values. Give one for the whole row.")
        return [next(iter(cell)) if type(cell) in lists else cell for cell in cells]

    def part(self, start: int, stop: int) -> "Table":
        """The rows from `start` up to `stop`."""
        columns = {title: cells[start:stop] for title, cells in self.columns.items()}
        return replace(self, columns=columns, row_numbers=self.row_numbers[start:stop])

    def take(self, rows: Sequence[int]) -> "Table":
        """The rows at these indices."""
        columns = {title: [cells[row] for row in rows] for title, cells in self.columns.items()}
        return replace(self, columns=columns, row_numbers=[self.row_numbers[row] for row in rows])

    def place(self, index: int, column: str) -> str:
        """Where a cell is, for a message."""
        return f"{self.name}, row {self.row_numbers[index]}, column {column!r}"


@dataclass
class TextColumn:
    """Reads a column of texts from a table, or from chunk after chunk, and counts the empty ones."""

    name: str
    rows: int = 0
    empty: int = 0
    first_empty: str = ""
    title: str | None = None

    def read(self, table: Table) -> list[str]:
        """The texts of these rows. A chunk without the column has only empty ones."""
        title = table.find(self.name)
        if title and self.title not in (None, title):
            raise InputError(f"{table.name} has {self.title!r} in some rows and {title!r} in others. Use one name.")
        self.title = title or self.title
        cells = table.columns[title] if title else [None] * len(table)
        kinds = set(map(type, cells))
        if nested := tuple(kind for kind in kinds if issubclass(kind, list | dict | bytes)):
            index, cell = next((index, cell) for index, cell in enumerate(cells) if isinstance(cell, nested))
            raise InputError(f"{table.place(index, self.name)} holds a {type(cell).__name__}. Give one text per cell.")
        strings: list[Any] = cells if kinds == {str} else ["" if is_missing(cell) else str(cell) for cell in cells]
        texts = list(map(str.strip, strings))
        if not self.empty and "" in texts:
            self.first_empty = table.place(texts.index(""), self.name)
        self.rows += len(texts)
        self.empty += texts.count("")
        return texts

    def report(self, table: Table) -> None:
        """Once all rows are read, refuse a column that `table` lacks or that is empty, and warn of empty texts."""
        table.cells(self.name, TEXT_FIX)
        if self.empty == self.rows:
            raise InputError(f"Column {self.name!r} of {table.name} is empty. {TEXT_FIX}")
        if self.empty:
            warn(f"{self.first_empty} has no text ({self.empty:,} such in all); read as an empty text.")


def text_column_names(text_column: str | Sequence[str]) -> list[str]:
    """One column's name, or two for pairs."""
    names = [text_column] if isinstance(text_column, str) else list(text_column)
    if len(names) not in (1, 2):
        raise InputError(f"{len(names)} text columns were named. Name one, or two for sentence pairs.")
    return names


def text_rows(table: Table, text_columns: Sequence[str]) -> list[Row]:
    """Each row's text, or pair of texts."""
    return list(zip(*(table.texts(column) for column in text_columns), strict=True))
