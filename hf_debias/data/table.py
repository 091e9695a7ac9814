"""A table in memory, whose errors name the file, row and column."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

from hf_debias.data.values import is_missing, unify
from hf_debias.errors import InputError, listing, warn


def column_key(name: object) -> str:
    """What `Text`, `text ` and `text` share."""
    return str(name).strip().casefold()


@dataclass(frozen=True)
class Table:
    """Columns of cells, as read. `row_numbers` are the rows as a spreadsheet or editor shows them.

    A `datasets.ClassLabel` column holds names, and `class_names` lists them in the order of their indices.
    """

    name: str
    columns: dict[str, list[Any]]
    row_numbers: Sequence[int]
    class_names: dict[str, list[str]] = field(default_factory=dict)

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
        cells = self.cells(column, "Name the text column with --text-column.")
        for index, cell in enumerate(cells):
            if isinstance(cell, list | dict | bytes):
                raise InputError(f"{self.place(index, column)} holds a {type(cell).__name__}. Give one text per cell.")
        empty = [index for index, cell in enumerate(cells) if is_missing(cell)]
        if len(empty) == len(cells):
            raise InputError(f"Column {column!r} of {self.name} is empty. Name the text column with --text-column.")
        if empty:
            warn(f"{self.place(empty[0], column)} has no text ({len(empty)} such in all); read as an empty text.")
        return ["" if is_missing(cell) else str(cell).strip() for cell in cells]

    def values(self, column: str, fix: str, known: Collection[str] = ()) -> list[str]:
        """A column of labels or group values, each under one spelling (see `unify`). No cell may be empty."""
        cells = self.cells_like(column, fix, known)
        for index, cell in enumerate(cells):
            if is_missing(cell):
                raise InputError(f"{self.place(index, column)} is empty. Fill it in or remove the row.")
        return unify(cells, known)

    def place(self, index: int, column: str) -> str:
        """Where a cell is, for a message."""
        return f"{self.name}, row {self.row_numbers[index]}, column {column!r}"
