"""Group scores as a `compute_metrics` for transformers' Trainer."""

from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from hf_debias.auditing.class_names import named_class
from hf_debias.data.values import value_key
from hf_debias.errors import InputError, listing
from hf_debias.scoring.columns import as_sequence, read_column
from hf_debias.scoring.grouping import read_groups
from hf_debias.scoring.outcomes import Outcomes
from hf_debias.scoring.scores import GroupScores

_UNLABELLED = -100
_LOGGED_GROUPS = 32


def make_compute_metrics(
    groups: Any = None,
    *,
    id2label: Mapping[int, str] | None = None,
    pos_label: Any = None,
    by_label: bool = True,
    overlapping: bool = False,
    min_group_size: int = 1,
) -> Callable[..., dict[str, float]]:
    """Make a `compute_metrics` that logs the five figures of `audit`, and each group's accuracy and count.

        Trainer(..., eval_dataset=val, compute_metrics=make_compute_metrics(val["style"]))

    The keys per group, `accuracy/LABEL/GROUP` and `count/LABEL/GROUP`, are left out beyond 32 groups.

    Args:
        groups: The evaluation rows' groups in the order that they are evaluated, in any form that `audit` takes.
            Leave it out if they travel with the rows as integers, through `label_names=["labels", "group"]`.
        id2label: Names for the class indices, for the logged keys and for `pos_label`.
        pos_label: As in `audit`, like the options that follow.
    """
    fixed = None if groups is None else read_groups(groups, overlapping=overlapping, marks=True)

    batches: list[tuple[list[np.ndarray], list[np.ndarray]]] = []

    def compute_metrics(evaluation: Any, compute_result: bool = True) -> dict[str, float]:
        # With batch_eval_metrics, Trainer calls this for each batch. Of a model's outputs, only tables can be logits.
        batches.append(([each for each in _arrays(evaluation[0]) if each.ndim <= 2], _arrays(evaluation[1])))
        if not compute_result:
            return {}
        collected, batches[:] = batches[:], []
        outputs, labels = (_arrays([tuple(batch[part]) for batch in collected]) for part in (0, 1))
        references = _classes(labels[0])
        logits = _logits(outputs, len(id2label or ()), references)
        if fixed is not None:
            grouping = fixed
        elif len(labels) > 1:
            grouping = read_groups(labels[1], overlapping=overlapping)
        else:
            raise InputError(
                "compute_metrics has no groups. Pass the evaluation set's to make_compute_metrics. "
                "GroupRobustTrainer needs no compute_metrics for them."
            )
        if grouping.size != len(references):
            raise InputError(
                f"make_compute_metrics got the groups of {grouping.size} rows, but {len(references)} were evaluated. "
                "Make one for each evaluation set."
            )
        classes = logits.shape[1] if logits.ndim == 2 else len(id2label or ())
        predicted = predicted_classes(logits)
        labelled = references != _UNLABELLED
        if not labelled.any():
            return {}
        outcomes = _outcomes(predicted[labelled], references[labelled], classes, id2label or {}, pos_label)
        return _flat(GroupScores(outcomes, grouping.select(labelled), by_label, min_group_size))

    return compute_metrics


def predicted_classes(logits: np.ndarray) -> np.ndarray:
    """Class indices [n] from logits [n, classes] or [n, 1]. Indices that were already chosen pass through."""
    if logits.ndim == 1:
        return logits
    return logits.argmax(axis=1) if logits.shape[1] > 1 else (logits[:, 0] > 0).astype(int)


def _classes(labels: np.ndarray) -> np.ndarray:
    """Class indices [n] from those, or from one-hot rows."""
    rows = labels.reshape(len(labels), -1)
    if rows.shape[1] == 1:
        return rows[:, 0]
    if not (np.isin(rows, (0, 1)).all() and (rows.sum(axis=1) == 1).all()):
        raise InputError(
            f"Each row has {rows.shape[1]} labels, and make_compute_metrics scores one class per row. For several, "
            "call hf_debias.audit(scores=, references=, groups=) in a compute_metrics of your own."
        )
    return rows.argmax(axis=1)


def _outcomes(
    predicted: np.ndarray, true: np.ndarray, classes: int, id2label: Mapping[int, str], pos_label: Any
) -> Outcomes:
    """Outcomes over the model's classes, of which a small evaluation set may show only some."""
    for title, values in (("predictions", predicted), ("labels", true)):
        read_column(values, title, classes=True)  # refuses scores
    predicted, true = predicted.astype(np.intp), true.astype(np.intp)
    names = [str(id2label.get(i, i)) for i in range(max(2, classes, predicted.max() + 1, true.max() + 1))]
    counts = Counter(names)
    names = [f"{name} ({index})" if counts[name] > 1 else name for index, name in enumerate(names)]
    if pos_label is None:
        return Outcomes(names, true, predicted, [1] if len(names) == 2 else np.unique(true).tolist())
    chosen = value_key(named_class(pos_label, names))
    positives = [index for index, name in enumerate(names) if value_key(name) == chosen]
    if not positives:
        raise InputError(f"The positive label {str(pos_label)!r} is not a class. Choose from {listing(names)}.")
    return Outcomes(names, true, predicted, positives[:1])


def _arrays(given: Any) -> list[np.ndarray]:
    """The arrays in one of Trainer's fields: an array, a tuple of them, or a list of batches of either."""
    if hasattr(given, "detach"):
        return [as_sequence(given.reshape(1) if not given.ndim else given, "outputs")]
    if not isinstance(given, tuple | list) or not given or np.isscalar(given[0]):
        return [np.atleast_1d(given)]
    if isinstance(given, tuple):
        return [array for part in given if part is not None for array in _arrays(part)]
    joined = []
    for parts in zip(*map(_arrays, given), strict=True):
        if len({part.shape[1:] for part in parts}) == 1:  # one whose width follows the padding holds no logits
            joined.append(np.concatenate(parts))
    return joined


def _logits(outputs: list[np.ndarray], classes: int, references: np.ndarray) -> np.ndarray:
    """Of a model's outputs, the one with a column per class. Without `id2label`, the labels tell how many there are."""
    if len(outputs) == 1:
        return outputs[0]
    outputs, seen = [each for each in outputs if len(each) == len(references)], max(references.max() + 1, 2)
    fitting = [i for i, each in enumerate(outputs) if each.shape[1:] == (classes or seen,)]
    if len(fitting) == 1:
        return outputs[fitting[0]]
    if outputs and (0 in fitting or (not fitting and (not classes or outputs[0].shape[1:] in ((), (1,))))):
        return outputs[0]  # where transformers' own models have them
    raise InputError(
        f"Of the model's outputs, shaped {listing(each.shape for each in outputs)}, it is not clear which are the "
        "logits. Pick them with Trainer's preprocess_logits_for_metrics."
    )


def _flat(scores: GroupScores) -> dict[str, float]:
    rates = scores.group_accuracies
    shown = np.flatnonzero(rates.totals)
    figures = scores.headline()
    for title, values in (("accuracy", rates.values), ("count", rates.totals)):
        for group in shown if len(shown) <= _LOGGED_GROUPS else ():
            figures["/".join(filter(None, (title, *scores.group_keys[group])))] = values[group].item()
    return figures
