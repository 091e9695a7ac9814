"""From columns of labels, predictions and scores to checked targets."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from hf_debias.auditing.class_names import class_map, with_named_targets
from hf_debias.auditing.inputs import Output, Target, as_list
from hf_debias.auditing.label_maps import check_label_map, resplit
from hf_debias.auditing.label_sets import aligned, are_positions, label_key, split_labels
from hf_debias.data.values import missing_code, unify, value_key
from hf_debias.errors import InputError, listing
from hf_debias.scoring.columns import Column, Place, argument_place, as_sequence, read_column
from hf_debias.scoring.continuous import as_fractions, from_half, read_scores
from hf_debias.scoring.outcomes import scored_label
from hf_debias.scoring.ranking import ranks_inversely
from hf_debias.scoring.thresholds import DEFAULT_THRESHOLD

Named = list[tuple[str, Any]]
Thresholds = float | Sequence[float] | Mapping[Any, float] | None

_ROUNDING = 1e-6  # by which a sum of probabilities may pass 1


@dataclass(frozen=True)
class TargetReader:
    """How to read. `class_names` are a ClassLabel's, and the prediction columns in `named` hold names already.

    With `fractions`, a label may be the share of raters who chose it. The `models` will be run later, and their
    `model_labels` may be in the `label_map` too.
    """

    pos_label: Any = None
    threshold: Thresholds = None
    label_map: Mapping[Any, Any] = field(default_factory=dict)
    fractions: bool = False
    place: Place = argument_place
    class_names: Sequence[str] = ()
    named: Sequence[str] = ()
    models: Sequence[str] = ()
    model_labels: Sequence[str] = ()
    notes: list[str] = field(default_factory=list)

    def read(self, references: Named, predictions: Named, scores: Named) -> list[Target]:
        """A target per label. With one label, each column of predictions or scores is a classifier of its own."""
        (title, values), *others = references
        labels = dict(references) if others else split_labels(values, title, self.place)
        if labels is None:
            return [self._target(title, values, predictions, scores, *self._thresholds([title], [scores]), alone=True)]
        names = list(labels)
        ordered = bool(others) or hasattr(values, "columns") or are_positions(names)
        given = {"predictions": predictions, "scores": scores}
        per_label = [self._per_label(names, columns, what, ordered) for what, columns in given.items()]
        thresholds = self._thresholds(names, per_label[1], [name for name, _ in scores])
        reader = self
        if self.models:  # a model's map leads to the labels' names
            check_label_map(resplit(self.label_map, self.model_labels), self.model_labels, names)
            reader = replace(self, label_map={})
        return [
            reader._target(*each, *more) for each, *more in zip(labels.items(), *per_label, thresholds, strict=True)
        ]

    def _thresholds(
        self, labels: list[str], scores: list[Named], order: Sequence[str] = ()
    ) -> list[list[float | None]]:
        """For each label, the threshold of each column of scores and each model.

        A list has one per classifier, or for a single classifier one per label, in the `order` of the columns given.
        """
        sources = [[*(name for name, _ in own), *self.models] for own in scores]
        if isinstance(self.threshold, Mapping):
            given = {os.fspath(k) if isinstance(k, os.PathLike) else str(k): v for k, v in self.threshold.items()}
            known = dict.fromkeys([*(name for own in sources for name in own), *labels * (len(labels) > 1)])
            if unknown := [name for name in given if name not in known]:
                raise InputError(f"There is a threshold for {listing(unknown)}. Choose from {listing(known)}.")
            pairs = zip(labels, sources, strict=True)
            return [[given.get(name, given.get(label)) for name in own] for label, own in pairs]
        listed, count = as_list(self.threshold) or [None], len(sources[0])
        if len(listed) in (1, count):
            return [listed * (count // len(listed))] * len(labels)
        if count != 1 or len(listed) != len(labels):
            raise InputError(
                f"There are {len(listed)} thresholds for the scores of {listing(sources[0])}. Give one for all, or one "
                "each. To compare two thresholds of one classifier, name it twice."
            )
        by_column = dict(zip(order, listed, strict=False)) if len(order) == len(listed) else {}
        return [[by_column.get(own[0], threshold)] for own, threshold in zip(sources, listed, strict=True)]

    def _per_label(self, names: list[str], given: Named, what: str, ordered: bool) -> list[Named]:
        """Each label's columns. `given` are one classifier's columns, or each holds all labels of one classifier."""
        splits = [split_labels(v, title, self.place, names=names, scores=what == "scores") for title, v in given]
        if given and not all(splits):
            return [[column] for column in self._aligned(names, dict(given), f"columns of {what}", ordered)]
        columns = [self._aligned(names, split, what, ordered) for split in splits if split]
        return [[(t, each[i][1]) for (t, _), each in zip(given, columns, strict=True)] for i in range(len(names))]

    def _aligned(self, names: list[str], columns: Mapping[str, Any], what: str, ordered: bool) -> Named:
        """Each label's column. Labels that rows merely list are not `ordered`, so they need names to be paired by."""
        titles, by_name = aligned(names, columns, what)
        if not by_name and not ordered:
            raise InputError(
                f"The rows list their labels, so nothing says which of the {what} is for which of {listing(names)}. "
                "Name each column after its label, in a data frame or a dict if they are a matrix."
            )
        return [(title, columns[title]) for title in titles]

    def _target(
        self,
        title: str,
        values: Any,
        predictions: Named,
        scores: Named,
        thresholds: list[float | None],
        *,
        alone: bool = False,
    ) -> Target:
        target = Target(title, self._labels(title, values), [], self.pos_label, thresholds=thresholds)
        target.positive = self._positive(target, [name for name, _ in scores], alone)
        if scores or self.threshold is not None:
            target.sides()  # which refuses to guess the positive class
        if predictions and scores and len(predictions) != len(scores):
            raise InputError(
                f"There are {len(predictions)} sets of predictions but {len(scores)} of scores. Pair them."
            )
        numbers = [self._scores(name, cells, target) for name, cells in scores]
        if predictions or self.model_labels:
            known = [*target.references.names, *self.class_names, *self.label_map]
            columns = [(n, read_column(cells, n, self.place, classes=True, known=known)) for n, cells in predictions]
            sources = [*self.model_labels, *self.class_names, *(n for _, column in columns for n in column.names)]
            label_map = with_named_targets(resplit(self.label_map, sources), self.class_names)
            check_label_map(label_map, sources, target.references.names)
            self._refuse_unlabelled(target, [*sources, *map(str, label_map.values())])
            for index, (name, column) in enumerate(columns):
                target.outputs.append(
                    Output(name, self._renamed(name, column, label_map), numbers[index] if numbers else None)
                )
                if numbers and _are_confidences(numbers[index], column):
                    raise InputError(
                        f"{scores[index][0]} is at least 0.5 whichever class is predicted, so it seems to be the "
                        "confidence in the prediction, as a pipeline's score is. Give the positive class's score: 1 "
                        "less it where the other is predicted. If it is that already, give it without the predictions."
                    )
        for (name, _), each, threshold in zip(scores, numbers, thresholds, strict=False) if not predictions else ():
            target.outputs.append(target.cut(name, each, _fitting_threshold(name, each, threshold)))
            if alone:
                _check_direction(name, each, target)
        return target

    def _refuse_unlabelled(self, target: Target, predicted: list[str]) -> None:
        """Rows that a number such as -1 marks as unlabelled would all count as wrong, and be the worst group."""
        references = target.references
        counts = dict(zip(references.names, np.bincount(references.codes).tolist(), strict=False))
        if (code := missing_code(counts)) and code not in predicted:
            raise InputError(
                f"{self.place(references.first_row(references.names.index(code)), target.name)} is {code}, which is "
                "never predicted and seems to mark a missing label. Remove those rows, or give that class another name."
            )

    def _labels(self, title: str, values: Any) -> Column:
        if self.fractions and (fractions := as_fractions(as_sequence(values, title))) is not None:
            self.notes.append(f"The fractions in {title} count as 1 from 0.5.")
            values = from_half(fractions)
        known = [*self.class_names, *self.model_labels, *self.label_map.values(), *as_list(self.pos_label)]
        return read_column(values, title, self.place, classes=True, known=known)

    def _positive(self, target: Target, score_names: list[str], alone: bool) -> str | None:
        """The class that scores are of: as stated, else as in a column's name such as score_toxic, else 1 or True.

        Unless the label is `alone`, the name says which label the column is for: score_0 is the first one's.
        """
        labels = target.references.names
        if target.pos_label is None and len(score_names) == 1:
            named = next((name for name in labels if value_key(name) == label_key(score_names[0])), None)
            is_class = alone and label_key(score_names[0]) != label_key(target.name)
            target.pos_label = named if is_class or scored_label(labels, None) is None else None
        # Without scores, the stated class may be one that is only predicted. Scoring checks that.
        predicted = [] if score_names or target.pos_label is None else unify([target.pos_label], labels)
        return scored_label(labels, target.pos_label, predicted)

    def _scores(self, name: str, cells: Any, target: Target) -> np.ndarray:
        """The positive class's scores, also from a score per class, such as scikit-learn's `predict_proba` gives."""
        if (classes := split_labels(cells, name, self.place, scores=True)) is not None:
            index_of = {"False": "0", "True": "1"} | {label: str(i) for i, label in enumerate(self.class_names)}
            if all(index_of.get(label, label) in classes for label in [*target.references.names, str(target.positive)]):
                cells = classes[index_of.get(str(target.positive), str(target.positive))]
        scores = read_scores(cells, name, self.place)
        if len(scores) != len(target.references) or not len(scores):
            raise InputError(f"There are {len(scores)} scores and {len(target.references)} references. Give one each.")
        return scores

    def _renamed(self, name: str, column: Column, label_map: Mapping[Any, Any]) -> Column:
        class_names = () if name in self.named else self.class_names
        return column.renamed(list(class_map(f"Column {name!r}", column.names, class_names, label_map).values()))


def _fitting_threshold(name: str, scores: np.ndarray, threshold: float | None) -> float:
    """Only probabilities have a default, and a threshold on another scale would flag all of them or none."""
    are_probabilities = scores.min() >= -_ROUNDING and scores.max() <= 1 + _ROUNDING
    span = f"The scores in {name!r} run from {scores.min():.3g} to {scores.max():.3g}"
    if threshold is None and not are_probabilities:
        raise InputError(
            f"{span}, so they are no probabilities, and there is no telling where to cut them. Give the score from "
            "which a row is flagged with --threshold (threshold in Python), such as 0 for logits."
        )
    if threshold is not None and are_probabilities and not 0 <= threshold <= 1:
        raise InputError(f"{span}, but the threshold is {threshold:g}. Give one on their scale.")
    return DEFAULT_THRESHOLD if threshold is None else threshold


def _check_direction(name: str, scores: np.ndarray, target: Target) -> None:
    """That high scores stand for the label 1 is a guess, unless the column is named after it."""
    references = target.references
    if target.pos_label is None and ranks_inversely(
        scores, np.equal(references.names, str(target.positive))[references.codes]
    ):
        raise InputError(
            f"The scores in {name!r} were taken to be those of the label {target.positive!r}, and rank its rows far "
            "worse than chance. Say which label a high score stands for with --pos-label (pos_label in Python)."
        )


def _are_confidences(scores: np.ndarray, predictions: Column) -> bool:
    """Whether scores seem to be of whichever class was predicted: all are high, and no threshold parts the two."""
    if len(predictions.names) != 2 or len(scores) != len(predictions) or scores.min() < 0.5 or scores.max() > 1:
        return False
    first, second = (scores[predictions.codes == code] for code in (0, 1))
    return bool(first.max() > second.min() and second.max() > first.min())
