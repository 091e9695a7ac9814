"""The model to scan, and the rows to edit."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from random import Random
from typing import Any

from hf_debias.classifiers.functions import FunctionModel, is_function
from hf_debias.classifiers.inputs import model_and_rows
from hf_debias.classifiers.source import ModelSource
from hf_debias.data.examples import copy_key
from hf_debias.data.images import Unreadable, open_image
from hf_debias.data.layout import Layout
from hf_debias.data.prompts import Prompts
from hf_debias.data.table import Table
from hf_debias.data.tables import read_table
from hf_debias.editing.families import editors_for
from hf_debias.errors import InputError, warn
from hf_debias.scanning.probes import Material
from hf_debias.scanning.sentences import STATEMENTS

_MOST_ROWS = 20_000
_LONG_ROW = 600  # characters. One word hardly shows in a longer row, which also costs more, so those come last.
_LONGEST_SIDE = 512
_IMAGES_FOR_MARKS = 128


@dataclass(frozen=True)
class ScanRequest:
    """What to scan and how. See `hf_debias.scan`."""

    model: Any
    data: Any
    prompts: Any
    threshold: float | None
    pos_label: Any
    baseline: Any
    max_flip_rate: float | None
    only: list[str]
    skip: list[str]
    rows: int
    text_column: str | Sequence[str] | None
    image_column: str | None
    encoding: str | None
    seed: int
    highlights: bool
    progress: bool

    def __post_init__(self) -> None:
        threshold, limit = self.threshold, self.max_flip_rate
        if threshold is not None and not (isinstance(threshold, Real) and 0 < threshold < 1):
            raise InputError(f"The threshold is {threshold!r}. Give a score between 0 and 1, such as 0.5.")
        if limit is not None and not (isinstance(limit, Real) and 0 <= limit <= 1):
            raise InputError(f"--max-flip-rate is {limit!r}. Give a fraction from 0 to 1, such as 0.05.")
        for flag, value, least in (("--rows", self.rows, 1), ("--seed", self.seed, 0)):
            if not isinstance(value, Integral) or value < least:
                raise InputError(f"{flag} is {value!r}. Give a whole number, {least} or more.")
        if self.data is None and (self.text_column or self.image_column):
            raise InputError("--text-column and --image-column name columns of DATA. Give DATA, or leave them out.")


def read_material(request: ScanRequest, prompts: Prompts) -> tuple[ModelSource, Material]:
    """Read and check all but the model's weights."""
    model, data, encoding, count, seed = request.model, request.data, request.encoding, request.rows, int(request.seed)
    rows: dict[int, Any] = {}
    if data is None:
        source = _source(model, [(text,) for text in STATEMENTS])
        if source.takes_images:
            raise InputError(f"{source.name} classifies images, so the scan needs some to edit. Give a folder as DATA.")
        texts = len(getattr(source.config, "text_columns", None) or ["text"])
    else:
        source, data, columns = model_and_rows(model, data, request.text_column, request.image_column, encoding)
        table, texts = (
            read_table(data, expect=columns.expected, split="test", encoding=encoding),
            len(columns.text_columns),
        )
        if texts and Layout.of(columns.text_columns).settled(table).images:
            raise InputError(
                f"{source.name} classifies texts, and {table.name} seems to hold images. Give a table of texts."
            )
        inputs = columns.read(table)
        order = Random(seed).sample(range(len(inputs)), min(len(inputs), _MOST_ROWS))
        rows = _texts(table, inputs, order) if texts else _images(table, inputs, order, max(count, _IMAGES_FOR_MARKS))
    editors_for(prompts, images=not texts)  # which refuses what a repair would
    return source, Material(rows, texts, count, prompts.invariances, seed)


def source_like(baseline: Any, source: ModelSource, material: Material) -> ModelSource:
    """A second model, which must read what the first does."""
    other = _source(baseline, list(material.rows.values()) or [(text,) * material.texts for text in STATEMENTS])
    if other.takes_images != source.takes_images:
        raise InputError(
            f"One of {other.name} and {source.name} classifies images, and one texts. Give a like baseline."
        )
    return other


def _source(model: Any, inputs: Sequence[Any]) -> ModelSource:
    return ModelSource.of(FunctionModel(model, inputs) if is_function(model) else model)


def _texts(table: Table, inputs: list[Any], order: list[int]) -> dict[int, Any]:
    distinct = {copy_key(inputs[row]): row for row in order if all(inputs[row])}
    rows = sorted(distinct.values(), key=lambda row: sum(map(len, inputs[row])) > _LONG_ROW)
    return {table.row_numbers[row]: inputs[row] for row in rows}


def _images(table: Table, inputs: list[Any], order: list[int], count: int) -> dict[int, Any]:
    """Only as many as are needed, and no larger than a model needs, since all their versions are held at once."""
    images, problems, seen = dict[int, Any](), dict[int, str](), set[str]()
    for row in order:
        try:
            image = open_image(inputs[row])
        except InputError as error:
            problems[row] = str(error)
            continue
        image.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
        if (key := copy_key(image)) not in seen:
            seen.add(key)
            images[table.row_numbers[row]] = image
        if len(images) == count:
            break
    if report := Unreadable().add(table, problems).report("left out"):
        warn(report)
    return images
