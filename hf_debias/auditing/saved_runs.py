"""The scores that `predict` wrote for a multi-label model, audited as that model is."""

from collections.abc import Callable
from itertools import takewhile

import numpy as np

from hf_debias.auditing.model_runs import Run, Scored
from hf_debias.data.table import Table, column_key
from hf_debias.data.values import is_missing, value_key
from hf_debias.scoring.continuous import as_numbers
from hf_debias.scoring.thresholds import DEFAULT_THRESHOLD

_SCORE = "score_"
_ROUNDING = 1e-3


class SavedRun(Run):
    """Independent scores [n, labels] from a table. Its `prediction` names only the top label, or none."""

    def __init__(self, table: Table, labels: list[str], scores: np.ndarray) -> None:
        self.name, self.table, self.labels, self.independent = "prediction", table, labels, True
        self.text_columns, self._scores = [], scores

    @classmethod
    def find(cls, table: Table, label_column: str) -> "SavedRun | None":
        """The run in a table whose `prediction` and `score_LABEL` columns agree as those of such a model do."""
        if (title := table.find("prediction")) is None:
            return None
        titles = list(table.columns)
        following = [each for each in titles[titles.index(title) + 1 :] if each != "prediction_index"]
        own = list(takewhile(_is_score, following)) or list(filter(_is_score, titles))
        columns = [as_numbers(table.columns[each]) for each in own]
        if not own or any(column is None or column.ndim != 1 for column in columns):
            return None
        labels, scores = [each[len(_SCORE) :] for each in own], np.array(columns).T
        read = np.isfinite(scores).all(axis=1)
        index_of = {value_key(label): index for index, label in enumerate(labels)}
        cells = table.columns[title]
        blank = np.array(list(map(is_missing, cells)))
        chosen = np.array([index_of.get(value_key(cell), -1) for cell in cells])
        top = scores.max(axis=1)
        is_top = (chosen >= 0) & (scores[np.arange(len(scores)), chosen] == top) & (top >= DEFAULT_THRESHOLD)
        agree = np.where(blank, top <= DEFAULT_THRESHOLD, is_top)
        if not read.any() or not agree[read].all() or scores[read].min() < 0 or top[read].max() > 1:
            return None
        is_softmax = len(labels) > 1 and np.allclose(scores[read].sum(axis=1), 1, atol=_ROUNDING)
        truths = table.columns.get(table.find(label_column) or "", [None])
        if not blank[read].any() and (is_softmax or index_of.keys() >= set(map(value_key, truths))):
            return None  # each row has one of the data's classes, so `prediction` says all
        return cls(table, labels, scores)

    def load(self) -> Callable[[], Scored]:
        """The rows that `predict` could not read have no scores."""
        unread = np.flatnonzero(~np.isfinite(self._scores).all(axis=1)).tolist()
        return lambda: (self._scores, dict.fromkeys(unread, "It has no scores."))


def _is_score(title: str) -> bool:
    return column_key(title).startswith(_SCORE)
