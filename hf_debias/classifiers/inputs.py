"""A classifier's inputs, taken from a table: texts, pairs or images."""

import os
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from hf_debias.classifiers.functions import FunctionModel, is_function
from hf_debias.classifiers.source import ModelSource
from hf_debias.data.images import IMAGE_COLUMNS, image_sources
from hf_debias.data.layout import Layout
from hf_debias.data.table import Table, TextColumn, text_column_names
from hf_debias.data.tables import read_chunks
from hf_debias.errors import DebiasWarning, InputError, listing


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


def source_for(
    model: Any, table: Table, text_column: str | Sequence[str] | None, image_column: str | None
) -> ModelSource:
    """Any model that is to run on this table. A function takes whatever that holds, and is shown its first rows."""
    if not is_function(model):
        return ModelSource.of(model)
    with warnings.catch_warnings(action="ignore", category=DebiasWarning):  # the run itself gives them
        inputs = Layout.of(text_column, image_column).settled(table).inputs(table)
    return ModelSource.of(FunctionModel(model, inputs))


def model_and_rows(
    model: Any, data: Any, text_column: str | Sequence[str] | None, image_column: str | None, encoding: str | None
) -> tuple[ModelSource, Any, InputColumns]:
    """Any model, its data with a plain list made a table, and the columns that it reads there."""
    is_list = isinstance(data, list) and bool(data) and not isinstance(data[0], Mapping)
    if not is_function(model):
        source = ModelSource.of(model)
        columns = InputColumns.for_one(source, text_column, image_column)
        return source, _as_columns(data, columns.text_columns or columns.expected[:1]) if is_list else data, columns
    if is_list and not (text_column or image_column):
        text_column = ("text", "text_pair") if isinstance(data[0], tuple | list) else None
        image_column = None if text_column or isinstance(data[0], str) else "image"
    names = [image_column] if image_column else text_column_names(text_column or "text")
    data = _as_columns(data, names) if is_list else data
    first = next(read_chunks(data, expect=names, split="test", encoding=encoding, by_column=False))
    source = source_for(model, first, text_column, image_column)
    return (
        source,
        data,
        InputColumns(source, text_column, Layout.of(text_column, image_column).settled(first).image_column),
    )


def _as_columns(inputs: list[Any], names: Sequence[str]) -> dict[str, list[Any]]:
    if len(names) < 2:
        return {names[0]: [os.fspath(each) if isinstance(each, os.PathLike) else each for each in inputs]}
    if any(isinstance(pair, str) or len(pair) != 2 for pair in inputs):
        raise InputError("This classifier reads two texts per row. Give a list of pairs, or a table.")
    return dict(zip(names, map(list, zip(*inputs, strict=True)), strict=True))
