"""Group scores as a `compute_metrics` for transformers' Trainer."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from hf_debias.auditing.columns import read_column
from hf_debias.auditing.grouping import read_groups
from hf_debias.auditing.outcomes import pair_outcomes
from hf_debias.auditing.scores import GroupScores
from hf_debias.errors import InputError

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
) -> Callable[[Any], dict[str, float]]:
    """Make a `compute_metrics` that logs the five figures of `audit`, and each group's accuracy and count.

        Trainer(..., eval_dataset=val, compute_metrics=make_compute_metrics(val["style"]))

    The keys per group, `accuracy/LABEL/GROUP` and `count/LABEL/GROUP`, are left out beyond 32 groups.

    Args:
        groups: The evaluation rows' groups in the order that they are evaluated, in any form that `audit` takes.
            Leave it out if they travel with the rows as integers, through `label_names=["labels", "group"]`.
        id2label: Names for the class indices, for the logged keys and for `pos_label`.
        pos_label: As in `audit`, like the options that follow.
    """
    fixed = None if groups is None else read_groups(groups, overlapping=overlapping)

    def compute_metrics(evaluation: Any) -> dict[str, float]:
        logits, references = _first(evaluation[0]), _first(evaluation[1])
        if fixed is not None:
            grouping = fixed
        elif isinstance(evaluation[1], tuple | list) and len(evaluation[1]) > 1:
            grouping = read_groups(evaluation[1][1], overlapping=overlapping)
        else:
            raise InputError("compute_metrics has no groups. Pass the evaluation set's to make_compute_metrics.")
        if grouping.size != len(references):
            raise InputError(
                f"make_compute_metrics got the groups of {grouping.size} rows, but {len(references)} were evaluated. "
                "Make one for each evaluation set."
            )
        if logits.ndim == 2:  # otherwise preprocess_logits_for_metrics has already chosen the class
            logits = logits.argmax(axis=1) if logits.shape[1] > 1 else (logits[:, 0] > 0).astype(int)
        labelled = references.reshape(len(references), -1)[:, 0] != _UNLABELLED
        columns = [
            read_column(values[labelled], title, classes=True)
            for title, values in (("predictions", logits), ("labels", references))
        ]
        positive = pos_label
        if id2label is not None:
            names = {str(index): str(name) for index, name in id2label.items()}
            columns = [column.renamed([names.get(index, index) for index in column.names]) for column in columns]
            positive = names.get(str(1 if pos_label is None and len(names) == 2 else pos_label), pos_label)
        outcomes = pair_outcomes(columns[0], columns[1], positive)
        return _flat(GroupScores(outcomes, grouping.select(labelled), by_label, min_group_size))

    return compute_metrics


def _first(arrays: Any) -> np.ndarray:
    return np.asarray(arrays[0] if isinstance(arrays, tuple | list) and np.ndim(arrays[0]) else arrays)


def _flat(scores: GroupScores) -> dict[str, float]:
    rates = scores.group_accuracies
    shown = np.flatnonzero(rates.totals)
    figures = scores.headline()
    for title, values in (("accuracy", rates.values), ("count", rates.totals)):
        for group in shown if len(shown) <= _LOGGED_GROUPS else ():
            figures["/".join(filter(None, (title, *scores.group_keys[group])))] = values[group].item()
    return figures
