"""How a second classifier differs from a baseline on the same rows, with paired 95% intervals.

A third stands between them: the baseline with only its threshold moved, so that its recall is the second's.
Shapes: n rows, V group values, D draws. Where there are V + 1, the last is all rows together.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import bdtrc, ndtr

from hf_debias.scoring.bootstrap import DRAWS, minimum_difference, resample, row_kinds
from hf_debias.scoring.columns import rows_by_code
from hf_debias.scoring.estimates import MAX_ESTIMATED_GROUPS, Estimator
from hf_debias.scoring.intervals import TAIL, Interval, contenders, critical_value
from hf_debias.scoring.outcomes import Outcomes
from hf_debias.scoring.scores import GroupScores, Rates, lowest
from hf_debias.scoring.thresholds import ThresholdSweep

BEFORE, MATCHED, AFTER = range(3)


@dataclass(frozen=True)
class Paired:
    """A figure of two classifiers, with 95% bounds on `after` less `before`. What is undefined is NaN.

    `p_value` is one-sided: it is small if the figure got worse.
    """

    before: float = np.nan
    after: float = np.nan
    low: float = np.nan
    high: float = np.nan
    p_value: float = np.nan

    @classmethod
    def within(cls, before: float, after: float, bounds: Interval) -> "Paired":
        """A figure that should be high, with the p-value that a normal error of that upper bound gives."""
        low, high = map(float, bounds)
        error = max(high - (after - before), 1e-12) / critical_value()
        return cls(float(before), float(after), low, high, float(ndtr((after - before) / error)))

    @property
    def difference(self) -> float:
        """`after` less `before`."""
        return self.after - self.before

    def complement(self) -> "Paired":
        """The error rates of accuracies."""
        return Paired(1 - self.before, 1 - self.after, 0 - self.high, 0 - self.low, self.p_value)


@dataclass(frozen=True)
class PairedRows:
    """Two classifiers' outcomes. Error rates need a `positive_label`, and equal recall the `baseline_scores` of it."""

    first: GroupScores
    second: GroupScores
    positive_label: str | None = None
    baseline_scores: np.ndarray | None = None
    seed: int = 0

    @cached_property
    def binary(self) -> bool:
        """Whether there are only two classes, so that a threshold settles a row's class."""
        return len({*self.first.outcomes.labels, *self.second.outcomes.labels}) <= 2

    @cached_property
    def positive(self) -> np.ndarray:
        """Whether each row has the positive label."""
        return self._is_positive(self.first)[self.first.outcomes.true]

    @cached_property
    def flagged(self) -> np.ndarray:
        """Whether each classifier gives each row the positive label [2, n]."""
        return np.array([self._is_positive(each)[each.outcomes.predicted] for each in (self.first, self.second)])

    def _is_positive(self, scores: GroupScores) -> np.ndarray:
        return np.array([label == self.positive_label for label in scores.outcomes.labels])

    @cached_property
    def sweep(self) -> ThresholdSweep | None:
        """The baseline's thresholds, if it has scores and the rows are of both kinds."""
        if self.baseline_scores is None or self.positive.all() or not self.positive.any():
            return None
        return ThresholdSweep(self.baseline_scores, self.positive)

    @cached_property
    def position(self) -> float:
        """Where in the sweep the baseline has the second classifier's recall."""
        return self.sweep.matching(self.flagged[1]) if self.sweep else np.nan

    @cached_property
    def classifiers(self) -> list[GroupScores]:
        """The two, and between them the baseline at equal recall, if that gives classes. Its ties fall at random."""
        if not (self.sweep and self.binary):
            return [self.first, self.second]
        flagged = np.random.default_rng(self.seed).random(len(self.positive)) < self.sweep.flags(self.position)
        own = self.first.outcomes
        predicted = np.where(flagged, self._is_positive(self.first).argmax(), self._is_positive(self.first).argmin())
        matched = replace(self.first, outcomes=Outcomes(own.labels, own.true, predicted, own.positives))
        return [self.first, matched, self.second]

    @cached_property
    def cells(self) -> list[np.ndarray]:
        """The negative rows of each group value and of all, and then the positive ones: 2 (V + 1) lists."""
        grouping, everyone = self.first.grouping, np.arange(len(self.positive))
        places = rows_by_code(grouping.codes, len(grouping.names))[: len(grouping.names)]
        rows = grouping.spread(everyone)
        members = [*(rows[each] for each in places), everyone]
        return [each[self.positive[each] == side] for side in (False, True) for each in members]

    @cached_property
    def _right(self) -> np.ndarray:
        """How far each of the three is right about whether each row is positive [3, n]."""
        matched = self.sweep.flags(self.position) if self.sweep else self.flagged[0]
        flags = np.array([self.flagged[0], matched, self.flagged[1]], dtype=float)
        return np.where(self.positive, flags, 1 - flags)

    @cached_property
    def _tables(self) -> tuple[np.ndarray, np.ndarray]:
        """The right rows [3, 1 + D, 2, V + 1] and all [1 + D, 2, V + 1], as counted and then in draws."""
        grouping = self.first.grouping
        outcome = self.positive + np.array([2, 6, 18]) @ (np.floor(self._right) + np.ceil(self._right)).astype(np.intp)
        draws = DRAWS if len(grouping.names) <= MAX_ESTIMATED_GROUPS else DRAWS // 5  # which bounds the memory
        rng = np.random.default_rng(self.seed)
        hits, totals = resample(self._right, row_kinds(outcome, grouping), self.cells, rng, draws)
        counted = np.transpose([self._right[:, rows].sum(axis=1) for rows in self.cells])
        hits = np.concatenate([counted[:, None], hits], axis=1)
        totals = np.vstack([list(map(len, self.cells)), totals])
        return hits.reshape(3, len(totals), 2, -1), totals.reshape(len(totals), 2, -1)

    @cached_property
    def _drift(self) -> np.ndarray:
        """The right rows that the baseline gains in each draw [1 + D, 2, V + 1] once its threshold is matched anew.

        The threshold was matched on these rows, so it is an estimate too. In a draw the two recalls differ, and the
        threshold moves along the observed scores until they no longer do.
        """
        hits, totals = self._tables
        if not self.sweep:
            return np.zeros_like(totals)
        lead = (hits[AFTER, :, 1, -1] - hits[MATCHED, :, 1, -1]) / totals[:, 1, -1] * totals[0, 1, -1]
        positions = self.sweep.reaching(hits[AFTER, 0, 1, -1] + lead)
        positions = np.where(lead > 0, np.maximum(positions, self.position), positions)
        positions[0] = self.position
        flagged = np.transpose([self.sweep.count(rows, positions) for rows in self.cells]).reshape(totals.shape)
        return (flagged - flagged[0]) * np.array([[-1], [1]])

    def _shift(self, by_label: bool) -> np.ndarray:
        """The drift as accuracy [1 + D, 2, V + 1], or [1 + D, 1, V + 1] for both labels together."""
        drift, totals = self._drift, self._tables[1][0]
        if not by_label:
            drift, totals = drift.sum(axis=1, keepdims=True), totals.sum(axis=0, keepdims=True)
        return drift / np.maximum(totals, 1)

    def _accuracies(self, which: int, estimator: Estimator | None) -> np.ndarray:
        """One classifier's accuracy in each cell [1 + D, 2, V + 1]. An estimator gives that of the true groups."""
        values = Rates(self._tables[0][which], self._tables[1]).values
        if estimator:
            found = estimator.accuracies(-1 if which == AFTER else which, by_label=True).values
            values[:, :, :-1] = np.nan
            values[:, self._sides, :-1] = found.reshape(len(found), len(self._sides), -1)
        return np.clip(values + self._shift(by_label=True), 0, 1) if which == MATCHED else values

    @property
    def _sides(self) -> np.ndarray:
        """Whether each label that some row has is the positive one, as 0 or 1."""
        return self._is_positive(self.first)[self.first.true_labels].astype(np.intp)

    def counts(self, estimator: Estimator | None) -> list[int]:
        """How many rows each of the `cells` has."""
        counts = self._tables[1][0].copy()
        if estimator:
            counts[self._sides, :-1] = estimator.accuracies(0, by_label=True).totals[0].reshape(len(self._sides), -1)
        return counts.ravel().astype(int).tolist()

    def error_rates(self, baseline: int, estimator: Estimator | None) -> list[Paired]:
        """The errors in each of the `cells`, against `BEFORE` or `MATCHED`: false positives, and then misses."""
        if baseline == MATCHED and not self.sweep:
            return [Paired()] * len(self.cells)
        old, new = (self._accuracies(each, estimator).reshape(-1, len(self.cells)) for each in (baseline, AFTER))
        observed = new[0] - old[0]
        low, high = np.quantile(new[1:] - old[1:], [TAIL, 1 - TAIL], axis=0)
        bounds = zip(np.minimum(low, observed), np.maximum(high, observed), strict=True)
        found = list(map(Paired.within, old[0], new[0], bounds))
        if baseline == MATCHED:  # the recall of all rows is equal by construction
            found[-1] = Paired(found[-1].after, found[-1].after, 0.0, 0.0)
        elif not estimator:
            right = self._right[[BEFORE, AFTER]]
            found = [
                replace(each, p_value=mcnemar(*right[:, rows])) if len(rows) else each
                for each, rows in zip(found, self.cells, strict=True)
            ]
        return [each.complement() for each in found]

    def p_values(self, estimator: Estimator | None) -> list[float]:
        """For each group, the one-sided p-value of "its accuracy did not fall"."""
        if estimator:
            change = estimator.accuracies(-1).values - estimator.accuracies(0).values
            return ndtr(change[0] / change[1:].std(axis=0).clip(1e-12)).tolist()
        first, second = (each.grouping.spread(each.correct) for each in (self.first, self.second))
        groups = len(self.first.group_keys)
        return [mcnemar(first[each], second[each]) for each in rows_by_code(self.first.group_codes, groups)[:groups]]

    def worst_group_at_equal_recall(self, estimator: Estimator | None) -> Paired:
        """The worst-group accuracies of the baseline at equal recall, and of the second classifier."""
        if not (self.sweep and self.binary):
            return Paired()
        by_label, sides = self.first.by_label, self._sides if self.first.by_label else [0]

        def per_group(table: np.ndarray) -> np.ndarray:
            return (table if by_label else table.sum(axis=1, keepdims=True))[:, sides, :-1].reshape(len(table), -1)

        if estimator:
            old, new = estimator.accuracies(MATCHED), estimator.accuracies(-1)
        else:
            hits, totals = self._tables
            old, new = (
                Rates(per_group(hits[i]), per_group(totals), self.first.min_group_size) for i in (MATCHED, AFTER)
            )
        if lowest(new[0]) is None:
            return Paired()
        before, after = (float(rates[0].values[lowest(rates[0])]) for rates in (old, new))
        old_groups, new_groups = (estimator.contenders(r) if estimator else contenders(r[0]) for r in (old, new))
        old_draws = np.clip(old.values + per_group(self._shift(by_label)), 0, 1)[1:, old_groups]
        return Paired.within(before, after, minimum_difference(old_draws, new.values[1:, new_groups], after - before))


def mcnemar(first_right: np.ndarray, second_right: np.ndarray) -> float:
    """The exact one-sided p-value of "the second classifier is right at least as often as the first"."""
    broken, fixed = int((first_right > second_right).sum()), int((first_right < second_right).sum())
    return float(bdtrc(broken - 1, broken + fixed, 0.5)) if broken else 1.0


def paired_auc(first: np.ndarray, second: np.ndarray, negatives: np.ndarray, positives: np.ndarray) -> Paired:
    """Two sets of scores' AUCs on the given rows, with DeLong's interval for their difference."""
    if not len(negatives) or not len(positives):
        return Paired()

    def placements(rows: np.ndarray, others: np.ndarray) -> np.ndarray:
        """The share of the `others` that each row outscores [2, rows]."""
        pairs = [(np.sort(scores[others]), scores[rows]) for scores in (first, second)]
        below = [np.searchsorted(*pair, side="left") + np.searchsorted(*pair, side="right") for pair in pairs]
        return np.array(below) / (2 * len(others))

    sides = placements(positives, negatives), placements(negatives, positives)
    before, after = sides[0].mean(axis=1)
    variance = sum(np.var(new - old) / max(len(old) - 1, 1) for old, new in sides)
    # Two made-up rows, each ranked right by only one classifier, keep a few rows that agree from passing for certain.
    margin = critical_value() * np.sqrt(variance + 2 / min(len(negatives), len(positives)) ** 2)
    return Paired.within(before, after, (max(after - before - margin, -1), min(after - before + margin, 1)))
