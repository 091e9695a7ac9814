"""Errors at any threshold, and the one that gives a recall. A row is flagged if its score reaches the threshold."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hf_debias.errors import InputError
from hf_debias.scoring.ranking import Ranking
from hf_debias.scoring.scores import Rates

DEFAULT_THRESHOLD = 0.5
_STEPS = 10


def threshold_at_recall(scores: np.ndarray, positive: np.ndarray, recall: float) -> float:
    """The highest threshold that flags at least the share `recall` of the `positive` rows. Ties may flag more."""
    ranked = np.sort(np.asarray(scores)[np.asarray(positive, dtype=bool)])[::-1]
    if not len(ranked) or not 0 <= recall <= 1:
        raise InputError(f"A recall of {recall:g} cannot be reached with {len(ranked):,} positive rows.")
    needed = math.ceil(recall * len(ranked) - 1e-9)
    return float(ranked[needed - 1] if needed else np.nextafter(ranked[0], np.inf))


def _shortest_number(value: float, low: float, high: float) -> float:
    """The value in as few digits as keep it from `low` to `high`."""
    return next(short for digits in range(1, 18) if low <= (short := float(f"{value:.{digits}g}")) <= high)


@dataclass(frozen=True)
class ThresholdSweep:
    """A threshold that falls through the scores. Its position is how many distinct scores it has passed.

    Position 3.25 flags the rows with the three highest scores, and a quarter of each row with the fourth. That is
    what breaking ties at random gives on average, and it reaches any recall exactly.
    """

    scores: np.ndarray
    positive: np.ndarray

    @cached_property
    def _levels(self) -> tuple[np.ndarray, np.ndarray]:
        """The distinct scores from the highest down, and each row's index among them."""
        distinct, levels = np.unique(self.scores, return_inverse=True)
        return distinct[::-1], len(distinct) - 1 - levels

    @cached_property
    def _passed(self) -> np.ndarray:
        """How many negatives and positives are flagged at each whole position [2, R + 1]."""
        distinct, levels = self._levels
        counts = np.bincount(2 * (levels + 1) + self.positive, minlength=2 * len(distinct) + 2)
        return counts.reshape(-1, 2).T.cumsum(axis=1)

    def reaching(self, hits: np.ndarray) -> np.ndarray:
        """The first position that flags so many positives."""
        passed = self._passed[1]
        hits = np.clip(hits, 0, passed[-1])
        above = np.maximum(np.searchsorted(passed, hits) - 1, 0)
        return above + (hits - passed[above]) / np.maximum(passed[above + 1] - passed[above], 1)

    def matching(self, flagged: np.ndarray) -> float:
        """The position with the recall of another classifier's flags.

        Between two positives' scores every threshold has the same recall. Of those, this takes the one nearest in
        false positives, so that a classifier which only moved its threshold is matched exactly.
        """
        negatives, positives = self._passed
        hits = (flagged & self.positive).sum()
        if not len(exact := np.flatnonzero(positives == hits)):
            return float(self.reaching(hits))
        return float(exact[abs(negatives[exact] - (flagged.sum() - hits)).argmin()])

    def flags(self, position: float) -> np.ndarray:
        """How much of each row is flagged, from 0 to 1."""
        return np.clip(position - self._levels[1], 0, 1)

    def count(self, rows: np.ndarray, positions: np.ndarray) -> np.ndarray:
        """How many of the `rows` are flagged at each position."""
        levels, whole = np.sort(self._levels[1][rows]), positions.astype(np.intp)
        above, tied = np.searchsorted(levels, whole), np.searchsorted(levels, whole, side="right")
        return above + (positions - whole) * (tied - above)

    def threshold(self, position: float) -> float:
        """A threshold that is short enough to type. Within tied scores, it is that score."""
        distinct, last = self._levels[0], math.ceil(position) - 1
        if position % 1:
            return float(str(distinct[last]))  # str keeps a float32 short
        # Past either end of the scores, any number nearby serves.
        high = float(distinct[last] if last >= 0 else distinct[0] + (abs(distinct[0]) / 100 or 0.01))
        low = float(np.nextafter(distinct[last + 1], np.inf)) if last + 1 < len(distinct) else high - abs(high) / 100
        return _shortest_number((low + high) / 2, low, high)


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
    return [_shortest_number(middle, low, high) for low, middle, high in ranges]
