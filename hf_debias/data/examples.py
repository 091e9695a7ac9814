"""Labelled texts, pairs or images, taken from a table and checked."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
import xxhash
from torch import Tensor

from hf_debias.data.images import open_image
from hf_debias.data.labels import LABEL_FIX, read_labels
from hf_debias.data.layout import Layout
from hf_debias.data.measures import image_measures
from hf_debias.data.prompts import Prompts
from hf_debias.data.table import Table
from hf_debias.data.values import natural_order
from hf_debias.errors import InputError, listing

LABEL_SETS = "\0labels"
"""Where rows have several labels, the column with all their flags. As a column, it follows them into any subset."""


@dataclass(frozen=True)
class Examples:
    """A table's `inputs` with their label ids [n], which index `label_names`.

    An input is a tuple of one or two texts, or an image as `open_image` takes it.
    """

    table: Table
    layout: Layout
    inputs: list[Any]
    labels: Tensor
    label_names: list[str]

    @classmethod
    def of(cls, table: Table, layout: Layout, labels: Sequence[str], label_names: list[str]) -> "Examples":
        """A table's inputs, with labels that have been checked."""
        ids = {name: index for index, name in enumerate(label_names)}
        return cls(table, layout, layout.inputs(table), torch.tensor([ids[label] for label in labels]), label_names)

    def __len__(self) -> int:
        return len(self.inputs)

    @property
    def references(self) -> list[str]:
        """Each row's label."""
        return [self.label_names[index] for index in self.labels.tolist()]

    @cached_property
    def ids(self) -> list[str]:
        """A name for each input that follows from its content, and so survives sorting a table or moving a file."""
        content = _image_content if self.layout.images else lambda texts: "\0".join(texts).encode(errors="replace")
        return [_name(content(each)) for each in self.inputs]

    @cached_property
    def copy_keys(self) -> list[str]:
        """Each input's `copy_key`."""
        return self.ids if self.layout.images else list(map(copy_key, self.inputs))

    @cached_property
    def image_measures(self) -> np.ndarray:
        """Each image's brightness and so on, [n, measures]."""
        return np.array(list(map(image_measures, self.inputs)))

    @property
    def input_numbers(self) -> Tensor:
        """A number for each row [n], which its copies share."""
        numbers: dict[str, int] = {}
        return torch.tensor([numbers.setdefault(key, len(numbers)) for key in self.copy_keys])

    def distinct(self, mask: Tensor) -> list[int]:
        """One row for each different input among those that a mask [n] marks."""
        return list({self.ids[row]: row for row in mask.nonzero().flatten().tolist()}.values())

    def subset(self, rows: list[int]) -> "Examples":
        """These rows alone, under their own row numbers."""
        if rows == list(range(len(self))):
            return self
        inputs = [self.inputs[row] for row in rows]
        subset = replace(self, table=self.table.take(rows), inputs=inputs, labels=self.labels[rows])
        for name in vars(self).keys() & {"ids", "copy_keys"}:  # so that no image is read again
            vars(subset)[name] = [vars(self)[name][row] for row in rows]
        return subset

    def relabelled(self, labels: Tensor, label_names: list[str]) -> "Examples":
        """The same rows with other label ids [n]."""
        other = replace(self, labels=labels, label_names=label_names)
        vars(other).update({name: vars(self)[name] for name in vars(self).keys() & {"ids", "copy_keys"}})
        return other

    def example(self, row: int) -> Any:
        """A row's input as a person sees it: a text, a tuple of two, or a PIL image."""
        if self.layout.images:
            return open_image(self.inputs[row])
        return self.inputs[row] if len(self.inputs[row]) > 1 else self.inputs[row][0]

    def caption(self, row: int) -> str:
        """A row's texts, or where its image is."""
        each = self.inputs[row]
        if not self.layout.images:
            return " | ".join(each)
        return str(each) if isinstance(each, Path) else f"the image in row {self.table.row_numbers[row]}"


def read_training(source: Any, prompts: Prompts, layout: Layout) -> Examples:
    """Read training data. Labels take the spelling of the prompts file, if it lists them."""
    table = layout.read(source)
    layout = layout.settled(table)
    if not layout.images:
        for column in layout.text_columns:  # a table without texts should say so before its labels are judged
            table.cells(column, "Name the text column with --text-column, or that of images with --image-column.")
    return Examples.of(table, layout, *read_labels(table, layout.label_column, prompts))


def read_held_out(source: Any, train: Examples, split: str = "test") -> Examples:
    """Read evaluation or validation data, whose labels must all occur in training."""
    table, names, column = train.layout.read(source, split), train.label_names, train.layout.label_column
    labels = table.values(column, LABEL_FIX, known=names)
    if unknown := natural_order(set(labels) - set(names)):
        if LABEL_SETS in table.columns:  # a label may come first here that never does in training
            return Examples.of(table, train.layout.for_other(table), labels, names + unknown)
        raise InputError(
            f"{table.place(labels.index(unknown[0]), column)}: the training data has no label "
            f"{listing(unknown)}, only {listing(names)}. Correct or remove those rows."
        )
    return Examples.of(table, train.layout.for_other(table), labels, names)


def copy_key(example: Any) -> str:
    """What the copies of an input share. Texts are copies even if they differ in letter case or spacing."""
    if not isinstance(example, tuple):
        return _name(_image_content(example))
    text = unicodedata.normalize("NFKC", "\0".join(example)).upper().casefold()
    return _name("".join(text.split()).encode(errors="replace"))


def _name(content: bytes) -> str:
    return f"x{xxhash.xxh3_64_hexdigest(content)}"  # no spreadsheet's number


def _image_content(source: Any) -> bytes:
    try:
        if isinstance(source, Path):
            return source.read_bytes()
        return source if isinstance(source, bytes) else open_image(source).tobytes()
    except (InputError, OSError):  # encoding will name the cause
        return repr(source).encode(errors="replace")
