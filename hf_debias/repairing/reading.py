"""The tables of a repair. Rows may lack a label, and reported mistakes may all have the same one."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from hf_debias.auditing.label_maps import mapped
from hf_debias.classifiers.classifier import Classifier
from hf_debias.classifiers.source import ModelSource
from hf_debias.data.examples import LABEL_SETS, Examples
from hf_debias.data.images import find_image_column
from hf_debias.data.labels import LABEL_FIX
from hf_debias.data.layout import Layout
from hf_debias.data.lists import as_lists
from hf_debias.data.table import Table
from hf_debias.data.values import is_missing, natural_order
from hf_debias.errors import InputError
from hf_debias.limits import MAX_MISTAKES

_USUAL_LABEL_COLUMN = "label"


@dataclass(frozen=True)
class Split:
    """A table's `labelled` rows, if it has any, and the inputs of the others."""

    labelled: Table | None
    unlabelled: list[Any]

    @classmethod
    def of(cls, table: Table, layout: Layout, columns: list[str]) -> "Split":
        """A row is unlabelled if all its label `columns` are empty, unless that is one column of lists."""
        if (title := table.find(layout.label_column)) is None:
            if layout.label_column != _USUAL_LABEL_COLUMN and len(columns) == 1:
                table.cells(layout.label_column, LABEL_FIX)
            return cls(None, layout.inputs(table))
        rows = zip(*(table.cells(column, LABEL_FIX) for column in columns), strict=True)
        blank = (
            [] if holds_lists(table, title) else [row for row, cells in enumerate(rows) if all(map(is_missing, cells))]
        )
        if not blank:
            return cls(table, [])
        filled = sorted(set(range(len(table))) - set(blank))
        return cls(table.take(filled) if filled else None, layout.inputs(table.take(blank)))


def for_medium(source: ModelSource, layout: Layout, table: Table) -> Layout:
    """The layout, with the column of images if the model takes those."""
    settled = layout.settled(table)
    if source.takes_images:
        if (column := settled.image_column or find_image_column(table)) is None:
            raise InputError(
                f"{source.name} classifies images, and {table.name} seems to have none. Name their column with "
                "--image-column."
            )
        return replace(layout, image_column=column)
    if settled.images:
        raise InputError(
            f"{source.name} classifies texts, and {table.name} seems to hold images. Name the text column with "
            "--text-column."
        )
    return layout


def check_mistakes(table: Table, layout: Layout) -> Table:
    """Refuse what cannot be searched for words, or would take long."""
    if layout.images:
        raise InputError("Reported mistakes are searched for words, and images have none. Use discover --model.")
    if len(table) > MAX_MISTAKES:
        raise InputError(
            f"{table.name} has {len(table):,} rows, and the limit for reported mistakes is {MAX_MISTAKES:,}. Give "
            "fewer, or search them with discover --model."
        )
    return table


def holds_lists(table: Table, column: str) -> bool:
    """Whether the table has such a column, and it holds lists of labels."""
    title = table.find(column)
    return title is not None and any(isinstance(cell, list | tuple) for cell in as_lists(table.columns[title]))


def has_one_label(table: Table, layout: Layout) -> bool:
    """Whether all rows have the same label."""
    return len(set(table.values(layout.label_column, LABEL_FIX))) == 1


def read_any_labels(table: Table, layout: Layout, classifier: Classifier, label_map: Mapping[Any, Any]) -> Examples:
    """Where no other labelled rows tell the labels, the model's own fill up those that these rows lack."""
    labels = table.values(layout.label_column, LABEL_FIX)
    names = natural_order(set(labels))
    if LABEL_SETS in table.columns:
        return Examples.of(table, layout, labels, names)
    own = list(dict.fromkeys(mapped(classifier.labels, label_map, names)))
    indices = [str(index) for index in range(max(2, len(own)))]
    if not classifier.independent:
        names = own if set(names) <= set(own) else indices if set(names) <= set(indices) else names
    elif len(names) == 1:
        flagged = next((new for old, new in zip(classifier.labels, own, strict=False) if new != old), own[0])
        other = [f"not {names[0]}"] if names[0] in own else [flagged]
        names = indices if names[0] in indices and len(own) == 1 else [*names, *other]
    return Examples.of(table, layout, labels, names)
