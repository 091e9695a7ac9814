"""A classifier's inputs, taken from a table: texts, pairs or images."""

from collections.abc import Sequence
from typing import Any

from hf_debias.classifiers.source import ModelSource
from hf_debias.data.images import IMAGE_COLUMNS, image_sources
from hf_debias.data.table import Table, TextColumn, text_column_names
from hf_debias.errors import InputError, listing


class InputColumns:
    """The columns that a classifier reads: those named, else those that it was fitted on, else the usual ones.

    `read` takes a whole table. Of one that comes in chunks, `inspect` each, `report` once, and then `take` from each.
    """

    def __init__(
        self, source: ModelSource, text_column: str | Sequence[str] | None = None, image_column: str | None = None
    ) -> None:
        self.image_column = image_column
        self.text_columns: list[str] = []
        if not source.takes_images:
            fitted_on = getattr(source.config, "text_columns", None)
            self.text_columns = text_column_names(text_column or fitted_on or "text")
            if fitted_on and len(self.text_columns) != len(fitted_on):
                raise InputError(f"{source.name} was fitted on {listing(fitted_on)}. Give --text-column once for each.")
        self._readers = [TextColumn(name) for name in self.text_columns]

    @classmethod
    def for_one(
        cls, source: ModelSource, text_column: str | Sequence[str] | None, image_column: str | None
    ) -> "InputColumns":
        """Where a single model is run, a column of the other medium is a mistake."""
        if source.takes_images and text_column:
            raise InputError(f"{source.name} classifies images. Drop --text-column; --image-column names theirs.")
        if image_column and not source.takes_images:
            raise InputError(f"{source.name} classifies texts. Drop --image-column; --text-column names theirs.")
        return cls(source, text_column, image_column)

    @property
    def expected(self) -> Sequence[str]:
        """Names that tell a table's header from a title above it."""
        return self.text_columns or ([self.image_column] if self.image_column else IMAGE_COLUMNS)

    def read(self, table: Table) -> list[Any]:
        """Each row's input: a tuple of one or two texts, or what `open_image` reads."""
        texts = [table.texts(name) for name in self.text_columns]
        return list(zip(*texts, strict=True)) if texts else image_sources(table, self.image_column)

    def inspect(self, chunk: Table) -> None:
        """Refuse cells that are no texts, and count the empty ones."""
        for reader in self._readers:
            reader.read(chunk)

    def report(self, outline: Table) -> None:
        """Refuse a missing or empty column, and warn of empty texts."""
        for reader in self._readers:
            reader.report(outline)
        if not self._readers:
            image_sources(outline, self.image_column)

    def take(self, part: Table) -> list[Any]:
        """Like `read`, for rows that were inspected."""
        texts = [reader.read(part) for reader in self._readers]
        return list(zip(*texts, strict=True)) if texts else image_sources(part, self.image_column)
