"""Each group's errors at a range of thresholds."""

from dataclasses import dataclass

import numpy as np

from hf_debias.scoring.ranking import Ranking
from hf_debias.scoring.scores import Rates
from hf_debias.scoring.thresholds import shortest_number

_STEPS = 10


@dataclass(frozen=True)
class ErrorCurves:
    """The error rates [V + 1, T] of each group value, and last of all rows, at T rising thresholds."""

    thresholds: list[float]
    false_positives: Rates
    false_negatives: Rates

    @classmethod
    def of(cls, ranking: Ranking, threshold: float | None) -> "ErrorCurves":
        """At `threshold`, and at thresholds spread over the negatives' and the positives' scores, on any scale."""
        scores, positive = ranking.scores, ranking.positive
        found = [each for rows in (positive, ~positive) if rows.any() for each in _round_quantiles(scores[rows])]
        thresholds = sorted({*found, *([] if threshold is None else [threshold])})
        width = len(thresholds) + 1
        cells = positive * width + np.searchsorted(np.array(thresholds, scores.dtype), scores, side="right")

        def count(rows: np.ndarray) -> np.ndarray:
            return np.bincount(cells[rows], ranking.weigh(rows), 2 * width)

        counts = [count(rows[positive[rows]]) + count(rows[~positive[rows]]) for rows in ranking.members]
        counts.append(np.bincount(cells, minlength=2 * width))
        passed = np.reshape(counts, (-1, 2, width)).cumsum(axis=2)
        passed, totals = passed[..., :-1], np.repeat(passed[..., -1:], width - 1, axis=2)
        return cls(thresholds, Rates((totals - passed)[:, 0], totals[:, 0]), Rates(passed[:, 1], totals[:, 1]))


def _round_quantiles(scores: np.ndarray) -> list[float]:
    """Near the middle of each tenth of the scores, a number that is short enough to type."""
    middles = (np.arange(_STEPS) + 0.5) / _STEPS
    ranges = np.quantile(scores, middles[:, None] + np.array([-0.3, 0, 0.3]) / _STEPS, method="nearest")
    return [shortest_number(middle, low, high) for low, middle, high in ranges]
