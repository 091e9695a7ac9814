"""The user's classifier, speaking in the data's labels."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hf_debias.auditing.class_names import named_class
from hf_debias.auditing.label_maps import Decision, match_labels
from hf_debias.classifiers.classifier import Classifier, load_classifier
from hf_debias.classifiers.functions import is_function
from hf_debias.classifiers.inputs import InputColumns, source_for
from hf_debias.classifiers.source import ModelSource
from hf_debias.data.examples import Examples
from hf_debias.data.images import Unreadable
from hf_debias.data.labels import read_labels
from hf_debias.data.layout import Layout
from hf_debias.data.prompts import read_prompts
from hf_debias.data.values import unify, value_name
from hf_debias.discovery.results import SliceMistake
from hf_debias.discovery.slices.errors import RowErrors
from hf_debias.errors import DebiasWarning, InputError, listing, warn
from hf_debias.explaining.highlights import highlight


def read_for(model: Any, data: Any, layout: Layout) -> tuple[ModelSource, Examples]:
    """Read the labelled inputs that this classifier takes. Of several splits that is the test split, as in `audit`."""
    source = None if is_function(model) else ModelSource.of(model)
    if source and source.config.problem_type == "regression":
        raise InputError(f"{source.name} predicts a number, not a class, so it has no accuracy. Give a classifier.")
    named = layout.text_columns if layout.text_columns != Layout().text_columns else None
    if source and not source.takes_images and not layout.images:
        layout = replace(layout, text_columns=tuple(InputColumns(source, named).text_columns))
    table = layout.read(data, "test")
    layout = layout.settled(table)
    source = source or source_for(model, table, layout.text_columns, layout.image_column)
    if layout.images != source.takes_images:
        noun, flag = ("images", "--image-column") if source.takes_images else ("texts", "--text-column")
        raise InputError(
            f"{source.name} classifies {noun}, and none were found in {table.name}. Name them with {flag}."
        )
    return source, Examples.of(table, layout, *read_labels(table, layout.label_column, read_prompts({})))


@dataclass(frozen=True)
class MappedClassifier:
    """A classifier, and the `decision` that turns its scores into the data's labels.

    One that decides between two labels has a `positive` one, which a row gets if its score reaches a `threshold`.
    Without a threshold, the model's own decision stands.
    """

    name: str
    classifier: Classifier
    decision: Decision
    positive: str | None
    threshold: float | None

    @classmethod
    def of(
        cls,
        source: ModelSource,
        examples: Examples,
        label_map: Mapping[Any, Any],
        pos_label: Any = None,
        threshold: float | None = None,
    ) -> "MappedClassifier":
        """Match the labels, and only then load the weights."""
        config, labels = source.config, examples.label_names
        names = [str(config.id2label[index]) for index in range(config.num_labels)]
        independent = config.num_labels == 1 or config.problem_type == "multi_label_classification"
        asked = "--threshold" if threshold is not None else "--pos-label" if pos_label is not None else None
        if asked and not independent and len(names) > 2:
            raise InputError(
                f"{source.name} picks one of {len(names)} classes, and {asked} is for a binary or multi-label model. "
                "Leave it out."
            )
        class_names = examples.table.classes_of(examples.layout.label_column)
        (decision,) = match_labels(
            source.name, names, independent, labels, class_names=class_names, label_map=label_map
        )
        binary = sorted(decision.labels) == sorted(labels) and len(labels) == 2
        if asked and not binary:
            raise InputError(
                f"{asked} decides between two labels, but {source.name} predicts {listing(decision.labels)} and the "
                f"data has {listing(labels)}. Leave it out, or give data with the model's two labels."
            )
        positive = positive_label(pos_label, decision.labels, class_names) if binary else None
        if decision.assumption:
            warn(decision.assumption)
        return cls(source.name, load_classifier(source), decision, positive, threshold)

    def labels_of(self, inputs: Sequence[Any], description: str | None = None) -> list[str | None]:
        """Each input's predicted label, or None if it cannot be read."""
        predictions = self.classifier.predict(inputs, description)
        names = zip(self._names(predictions.scores), predictions.readable, strict=True)
        return [name if readable else None for name, readable in names]

    def try_on(self, examples: Examples, description: str | None) -> tuple[list[str], RowErrors]:
        """Each row's predicted label, and how the rows that can be read came out."""
        predictions = self.classifier.predict(examples.inputs, description)
        if problems := Unreadable(self.classifier.unit).add(examples.table, predictions.problems).report("left out"):
            warn(problems)
        rows = np.flatnonzero(predictions.readable)
        self.decision.check(self.name, predictions.scores[rows], np.array(examples.references)[rows].tolist())
        predicted, labels = self._names(predictions.scores), examples.labels.numpy()
        wrong, belief = np.not_equal(predicted, examples.references), np.zeros(len(labels))
        for label, name in enumerate(examples.label_names):
            if (scores := self.decision.scores_of(name, predictions.scores[labels == label])) is not None:
                belief[labels == label] = scores
        if self.threshold is not None:  # a near miss is near the threshold, so that becomes one half
            limit = np.where(np.equal(examples.references, str(self.positive)), self.threshold, 1 - self.threshold)
            belief = belief * (1 - limit) / (belief * (1 - limit) + (1 - belief) * limit)
        losses = (wrong + 1 - belief) / 2
        return predicted, RowErrors(rows, labels[rows], wrong[rows], losses[rows], len(examples.label_names))

    def highlighted(self, mistakes: Sequence[SliceMistake]) -> list[SliceMistake]:
        """With the words or regions that drive the score of each one's wrong prediction."""
        names = list(dict.fromkeys(each.prediction for each in mistakes))

        def score(inputs: list[Any]) -> np.ndarray:
            with warnings.catch_warnings(action="ignore", category=DebiasWarning):  # the rows themselves gave them
                scores = self.classifier.predict(inputs).scores
            return np.column_stack([np.asarray(self.decision.scores_of(name, scores)) for name in names])

        found = highlight([each.input for each in mistakes], [names.index(each.prediction) for each in mistakes], score)
        return [replace(each, highlight=own) for each, own in zip(mistakes, found, strict=True)]

    def _names(self, scores: np.ndarray) -> list[str]:
        if self.threshold is not None and (own := self.decision.scores_of(self.positive, scores)) is not None:
            names = sorted(self.decision.labels, key=lambda name: name == self.positive)
            return [names[flagged] for flagged in (own >= self.threshold).tolist()]
        column = self.decision.apply(scores)
        return [column.names[code] for code in column.codes]


def positive_label(pos_label: Any, labels: list[str], class_names: Sequence[str]) -> str:
    """The one of two labels that was named, or else the second, which is a model's second output or its yes."""
    if pos_label is None:
        return labels[1]
    (name,) = unify([value_name(named_class(pos_label, class_names))], labels)
    if name not in labels:
        raise InputError(f"The positive label {name!r} is not in the data. Choose from {listing(labels)}.")
    return name
