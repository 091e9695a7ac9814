"""A column of predictions, in place of a model."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hf_debias.auditing.label_maps import check_label_map, mapped
from hf_debias.data.examples import Examples
from hf_debias.data.labels import read_labels
from hf_debias.data.layout import Layout
from hf_debias.data.prompts import read_prompts
from hf_debias.data.values import looks_like_ids, natural_order
from hf_debias.discovery import PREDICTED
from hf_debias.discovery.classifying import positive_label
from hf_debias.discovery.slices.errors import RowErrors
from hf_debias.errors import InputError, listing


@dataclass(frozen=True)
class SavedPredictions:
    """Stands in for a `MappedClassifier`. Between two labels, one may be `positive`."""

    name: str
    positive: str | None

    @classmethod
    def read(
        cls, data: Any, layout: Layout, column: str, label_map: Mapping[Any, Any], pos_label: Any
    ) -> tuple["SavedPredictions", Examples]:
        """The labelled rows, with their predictions under `PREDICTED`."""
        table = layout.read(data, "test")
        layout = layout.settled(table)
        if role := layout.role_of(column):
            raise InputError(f"{column!r} is the {role} column. Name that of the predictions with --prediction-column.")
        references, labels = read_labels(table, layout.label_column, read_prompts({}))
        class_names = table.classes_of(layout.label_column)
        given = table.values(column, "Name the column of predicted labels with --prediction-column.", labels)
        check_label_map(label_map, given, labels)
        by_index = {str(index): name for index, name in enumerate(class_names) if str(index) not in labels}
        predicted = mapped(given, by_index | dict(label_map), labels)
        strange, unreached = natural_order(set(predicted) - set(labels)), set(labels) - set(predicted)
        if strange and (unreached or looks_like_ids(len(strange), len(table))):
            raise InputError(
                f"Column {column!r} of {table.name} has {listing(strange, 5)}, but the labels are {listing(labels)}. "
                "Give a column of predicted labels, not of scores, or say which is which with --label-map."
            )
        if pos_label is not None and (strange or len(labels) != 2):
            raise InputError(f"--pos-label is one of two labels, and there are {listing([*labels, *strange])}.")
        has_sides = not strange and (pos_label is not None or labels in (["0", "1"], ["False", "True"]))
        columns = {title: cells for title, cells in table.columns.items() if title != table.find(column)}
        examples = Examples.of(replace(table, columns=columns | {PREDICTED: predicted}), layout, references, labels)
        return cls(
            f"The column {column!r}", positive_label(pos_label, labels, class_names) if has_sides else None
        ), examples

    def try_on(self, examples: Examples, description: str | None) -> tuple[list[str], RowErrors]:
        """Each row's predicted label, and how the rows came out. No score tells a near miss."""
        predicted = examples.table.columns[PREDICTED]
        wrong, labels = np.not_equal(predicted, examples.references), examples.labels.numpy()
        return predicted, RowErrors(
            np.arange(len(labels)), labels, wrong, wrong.astype(float), len(examples.label_names)
        )
