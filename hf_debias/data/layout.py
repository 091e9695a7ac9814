"""Where a table keeps its inputs and labels, and whether the inputs are texts or images."""

import mimetypes
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import filterfalse, islice
from typing import Any

from hf_debias.data.images import find_image_column, image_sources
from hf_debias.data.table import Table, column_key, text_column_names, text_rows
from hf_debias.data.tables import read_table
from hf_debias.data.values import is_missing
from hf_debias.errors import InputError

_USUAL_TEXT_COLUMNS = ("text",)
_SAMPLE_CELLS = 200


@dataclass(frozen=True)
class Layout:
    """The columns to read. With an `image_column` the inputs are images, and else texts."""

    text_columns: tuple[str, ...] = _USUAL_TEXT_COLUMNS
    image_column: str | None = None
    label_column: str = "label"
    encoding: str | None = None

    @classmethod
    def of(
        cls,
        text_column: str | Sequence[str] | None = None,
        image_column: str | None = None,
        label_column: str = "label",
        encoding: str | None = None,
    ) -> "Layout":
        """The layout that a user's options ask for. `settled` fills in what they leave to the table."""
        text_columns = tuple(text_column_names(text_column or _USUAL_TEXT_COLUMNS))
        if image_column and text_columns != _USUAL_TEXT_COLUMNS:
            raise InputError("A model reads texts or images. Give --text-column or --image-column, not both.")
        return cls(text_columns, image_column, label_column, encoding)

    @property
    def images(self) -> bool:
        """Whether the inputs are images."""
        return self.image_column is not None

    @property
    def pairs(self) -> bool:
        """Whether a row is a pair of texts."""
        return len(self.text_columns) > 1

    @property
    def noun(self) -> str:
        """What to call the inputs in a message."""
        return "images" if self.images else "texts"

    def role_of(self, column: str) -> str | None:
        """Whether this is the "label", "text" or "image" column."""
        inputs = {self.image_column: "image"} if self.image_column else dict.fromkeys(self.text_columns, "text")
        roles = {**inputs, self.label_column: "label"}
        return next((role for name, role in roles.items() if column_key(name) == column_key(column)), None)

    def read(self, source: Any, split: str = "train") -> Table:
        """Read a table that should have these columns."""
        inputs = [self.image_column] if self.image_column else self.text_columns
        return read_table(source, expect=[*inputs, self.label_column], split=split, encoding=self.encoding)

    def settled(self, table: Table) -> "Layout":
        """This layout, turned to images if the table has those and no texts."""
        if self.images or self.text_columns != _USUAL_TEXT_COLUMNS:
            return self
        if text := table.find(self.text_columns[0]):
            return replace(self, image_column=text) if _holds_images(table.columns[text]) else self
        return replace(self, image_column=_column_of_images(table))

    def inputs(self, table: Table) -> list[Any]:
        """Each row's text or pair, or its image as `open_image` takes it."""
        if self.image_column is not None:
            return image_sources(table, self.image_column)
        for column in self.text_columns:
            if (title := table.find(column)) and _holds_images(table.columns[title]):
                raise InputError(
                    f"Column {title!r} of {table.name} holds images or their paths, not texts. Name it with "
                    "--image-column in place of --text-column."
                )
        return text_rows(table, self.text_columns)

    def for_other(self, table: Table) -> "Layout":
        """The layout of a second table, which may keep its images under another name."""
        if self.image_column is None or table.find(self.image_column):
            return self
        return replace(self, image_column=_column_of_images(table) or self.image_column)


def _column_of_images(table: Table) -> str | None:
    found = (title for title, cells in table.columns.items() if _holds_images(cells))
    return find_image_column(table) or next(found, None)


def _holds_images(cells: list[Any]) -> bool:
    sample = list(islice(filterfalse(is_missing, cells), _SAMPLE_CELLS))
    return sum(map(_is_image, sample)) > len(sample) / 2


def _is_image(cell: Any) -> bool:
    if isinstance(cell, dict):
        return "bytes" in cell and "path" in cell
    if hasattr(cell, "getpixel"):
        return True
    ending = str(cell).strip().rpartition(".")[2].lower()
    return "." in str(cell) and (ending == "webp" or mimetypes.types_map.get(f".{ending}", "").startswith("image/"))
