"""True and predicted labels, coded against one list of classes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hf_debias.data.values import natural_order, unify, value_key
from hf_debias.errors import InputError, listing
from hf_debias.scoring.columns import Column, scores_error

_FRACTION = re.compile(r"[+-]?(\d*[.,]\d+(e[+-]?\d+)?|\d+e-\d+)", re.IGNORECASE)
_SYNONYMS = {"true": "1", "false": "0", "1": "true", "0": "false"}
_BINARY = (({"0", "1"}, "1"), ({"-1", "1"}, "1"), ({"false", "true"}, "True"))


@dataclass(frozen=True)
class Outcomes:
    """`true` and `predicted` are codes into `labels`. `positives` are the classes whose gaps are measured."""

    labels: list[str]
    true: np.ndarray
    predicted: np.ndarray
    positives: list[int]


def pair_outcomes(predictions: Column, references: Column, pos_label: Any = None) -> Outcomes:
    """Match predictions with references, refusing those that cannot be of the same classes."""
    if len(predictions) != len(references):
        raise InputError(f"There are {len(predictions)} predictions but {len(references)} references. Give one each.")
    if not len(references):
        raise InputError("There are no rows to score. Pass at least one prediction with its reference and group.")
    predicted = _spelled_like(predictions.names, references.names)
    _check_comparable(predicted, references.names)
    positives = positive_labels(references.names, pos_label, predicted)
    labels = natural_order([*references.names, *predicted, *positives])
    position = {label: code for code, label in enumerate(labels)}
    return Outcomes(
        labels,
        references.recoded(references.names, labels).codes,
        predictions.recoded(predicted, labels).codes,
        [position[label] for label in positives],
    )


def positive_labels(labels: list[str], pos_label: Any, predicted: list[str]) -> list[str]:
    """`pos_label` if given; else 1 or True for such binary labels; else every class in turn."""
    keys = {value_key(label) for label in labels}
    usual = next((unify([positive], labels) for pair, positive in _BINARY if keys <= pair), None)
    if pos_label is None:
        more_classes = len(keys | {value_key(name) for name in predicted}) > 2
        return labels if more_classes or not usual else usual
    chosen = _spelled_like([pos_label], labels)
    if chosen != usual and chosen[0] not in (*labels, *predicted):
        raise InputError(f"The positive label {str(pos_label)!r} is not in the data. Choose from {listing(labels)}.")
    return chosen


def scored_label(labels: list[str], pos_label: Any, predicted: Sequence[str] = ()) -> str | None:
    """The class that a high score stands for: `pos_label`, else 1 or True for such binary labels, else None."""
    found = positive_labels(labels, pos_label, list(predicted))
    return found[0] if len(found) == 1 and (pos_label is not None or value_key(found[0]) in ("1", "true")) else None


def _spelled_like(names: list[Any], labels: list[str]) -> list[str]:
    """Names in the labels' spelling, where True is 1 if the labels say 1, and the reverse."""
    keys = {value_key(label) for label in labels}
    for pair in ({"0", "1"}, {"false", "true"}):
        if keys <= pair:
            names = [_SYNONYMS[value_key(n)] if _SYNONYMS.get(value_key(n)) in pair else n for n in names]
    return unify(names, labels)


def _check_comparable(predicted: list[str], labels: list[str]) -> None:
    known = set(labels)
    fractions = [name for name in predicted if _FRACTION.fullmatch(name)]
    if scores := [name for name in fractions if name not in known]:
        raise scores_error("One prediction", scores[0])
    if not fractions and (scores := [name for name in labels if _FRACTION.fullmatch(name)]):
        raise scores_error("One true label", scores[0])
    if known.isdisjoint(predicted):
        # A few rows of one class may simply all be wrong.
        same_kind = len({name.lstrip("-").isdigit() for name in (*predicted, *labels)}) == 1
        if len(labels) > 1 and (len(predicted) > 1 or not same_kind):
            raise InputError(
                f"No prediction ({listing(predicted)}) is one of the labels ({listing(labels)}). Give both the same "
                f"names; in an audit, with --label-map {predicted[0]}=DATA_LABEL and so on (label_map in Python)."
            )
