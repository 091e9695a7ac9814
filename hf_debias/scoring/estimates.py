"""Group scores for the true groups, when those are known for only a sample of the rows.

An interval covers both the luck of which rows were answered and, as in any audit, of which rows were drawn.
Shapes: K classifiers, L labels, V group values, G groups, D draws.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from hf_debias.errors import InputError
from hf_debias.scoring.bootstrap import DRAWS, minimum_difference
from hf_debias.scoring.columns import rows_by_code
from hf_debias.scoring.intervals import TAIL, GroupFigures, Interval, overall_interval
from hf_debias.scoring.prediction_powered import Guesses, strata_of, value_counts
from hf_debias.scoring.scores import GroupScores, Rates, lowest, odds_gaps, spreads

MAX_ESTIMATED_GROUPS = 1000
_SEARCH_STEPS = 7


def check_estimable(labels: int, values: int) -> None:
    """Refuse more groups than any number of answers that someone would give can tell apart."""
    if labels * values > MAX_ESTIMATED_GROUPS:
        raise InputError(
            f"There are at least {labels * values:,} groups, and {MAX_ESTIMATED_GROUPS:,} can be estimated from a "
            "sample. Fill in the group column, or merge labels or values."
        )


@dataclass(frozen=True)
class Estimator:
    """Estimates for one classifier, or several on the same rows. Their `scores` give the outcomes and the options.

    `growth` forecasts the intervals from so many times the answers.
    """

    scores: Sequence[GroupScores]
    guesses: Guesses
    seed: int = 0
    growth: float = 1

    def __post_init__(self) -> None:
        check_estimable(len(self.scores[0].true_labels), len(self.scores[0].grouping.names))

    @cached_property
    def strata(self) -> np.ndarray:
        """Each row's stratum. The answers must be a random sample within each."""
        return strata_of([scores.outcomes for scores in self.scores])

    @cached_property
    def _trust(self) -> float:
        return self.guesses.trust(self.strata)

    def _counts(self, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """The estimate [0] and then the draws [1:] of how many such rows have each value [1 + D, V]."""
        estimate, draws = value_counts(self.guesses, rows, self._trust, rng, self.growth)
        return np.vstack([estimate, rng.standard_gamma(draws.round())])

    @cached_property
    def _tables(self) -> tuple[np.ndarray, np.ndarray]:
        """Per label and value, the rows that each classifier gets right [K, 1 + D, L, V], and all [1 + D, L, V]."""
        first, rng = self.scores[0], np.random.default_rng(self.seed)
        totals = np.zeros((1 + DRAWS, len(first.true_labels), len(first.grouping.names)))
        hits = np.zeros((len(self.scores), *totals.shape))
        for rows in rows_by_code(self.strata):
            counts, label = self._counts(rows, rng), np.searchsorted(first.true_labels, first.outcomes.true[rows[0]])
            totals[:, label] += counts
            hits[[scores.correct[rows[0]] for scores in self.scores], :, label] += counts
        _add_toss(hits[:, 1:], totals[1:], rng)
        return hits, totals

    def accuracies(self, index: int, by_label: bool | None = None) -> Rates:
        """One classifier's accuracy per group [1 + D, G]."""
        tables = self._tables[0][index], self._tables[1]
        by_label = self.scores[0].by_label if by_label is None else by_label
        hits, totals = (t.reshape(len(t), -1) if by_label else t.sum(axis=1) for t in tables)
        return self._rates(hits, totals)

    def weighted_accuracy(self, index: int, group_weights: Mapping[Any, float]) -> float:
        """One classifier's estimated accuracies, averaged with given shares or counts."""
        return self.scores[index].weighted_accuracy(group_weights, lambda split: self.accuracies(index, split)[0])

    def _rates(self, hits: np.ndarray, totals: np.ndarray) -> Rates:
        """Rates in which less than half a row is no row."""
        rows = np.round(totals[0])
        share = np.divide(hits[0], totals[0], out=np.zeros_like(rows), where=rows > 0)
        hits, totals = np.concatenate([[share * rows], hits[1:]]), np.concatenate([[rows], totals[1:]])
        return Rates(hits, totals, self.scores[0].min_group_size)

    def _possible(self, rates: Rates) -> np.ndarray:
        """The groups that count, or might: one that no answer fell in may still have rows, and be the worst."""
        return rates.counted[0] | (np.quantile(rates.totals[1:] - 1, 1 - TAIL, axis=0) >= rates.min_total)

    def _worst_interval(self, rates: Rates) -> Interval:
        """As in `minimum_interval`, only the upper bound needs correcting for the choice among groups."""
        counted = rates.counted[0]
        if not counted.any():
            return np.nan, np.nan
        low, high = _bounds(rates.values, TAIL / counted.sum())
        return float(low[self._possible(rates)].min()), float(high[counted].min())

    def contenders(self, rates: Rates) -> np.ndarray:
        """The groups whose true accuracy may be the lowest."""
        return self._possible(rates) & (_bounds(rates.values)[0] <= self._worst_interval(rates)[1])

    def group_bounds(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        """The lower and upper bounds [G] on one classifier's accuracy in each group."""
        return _bounds(self.accuracies(index).values)

    def figures(self, index: int) -> GroupFigures:
        """One classifier's figures with their intervals."""
        scores, rates = self.scores[index], self.accuracies(index)
        worst = lowest(rates[0])
        worst_accuracy = np.nan if worst is None else float(rates.values[0, worst])
        low, high = self._worst_interval(rates)
        overall = overall_interval(scores)
        gap = scores.accuracy - worst_accuracy
        # The two accuracies rise together, so taking them as independent errs on the wide side.
        below = np.hypot(scores.accuracy - overall[0], high - worst_accuracy)
        above = np.hypot(overall[1] - scores.accuracy, worst_accuracy - low)
        headline = {"accuracy": scores.accuracy, "worst_group_accuracy": worst_accuracy, "accuracy_gap": gap}
        intervals = {
            "accuracy": overall,
            "worst_group_accuracy": (low, high),
            "accuracy_gap": (float(np.clip(gap - below, 0, 1)), float(np.clip(gap + above, 0, 1))),
        }
        tpr, fpr = self._positive_rates(index)
        both = tpr.counted[0] & fpr.counted[0]
        for name, gaps, families, counted in (
            ("equal_opportunity_gap", spreads(tpr.values[0], tpr.counted[0]), [tpr.values], tpr.counted[0]),
            ("equalized_odds_gap", odds_gaps(tpr[0], fpr[0]), [tpr.values + s * fpr.values for s in (1, -1)], both),
        ):
            headline[name] = float(np.fmax.reduce(gaps))
            intervals[name] = _spread_interval(families, counted, headline[name])
        return GroupFigures(rates[0], *self.group_bounds(index), self.contenders(rates), headline, intervals)

    def _positive_rates(self, index: int) -> tuple[Rates, Rates]:
        """The true and the false positive rates of each positive class [1 + D, P, V]."""
        scores, (hits, totals) = self.scores[index], self._tables
        outcomes, rng = scores.outcomes, np.random.default_rng([self.seed, 1])
        is_class = np.equal.outer(outcomes.positives, scores.true_labels).astype(float)
        flagged, others = np.zeros((2, 1 + DRAWS, len(is_class), totals.shape[2]))
        _add_toss(flagged[1:], others[1:], rng)
        # With three classes, a mistake is a false positive of only one other. So the strata are split further.
        cells = np.unique(self.strata * len(outcomes.labels) + outcomes.predicted, return_inverse=True)[1]
        for rows in rows_by_code(cells):
            counts = self._counts(rows, rng)[:, None]
            other = np.not_equal(outcomes.positives, outcomes.true[rows[0]])
            others[:, other] += counts
            flagged[:, other & np.equal(outcomes.positives, outcomes.predicted[rows[0]])] += counts
        return self._rates(is_class @ hits[index], is_class @ totals), self._rates(flagged, others)

    def difference_interval(self) -> Interval:
        """Bounds on the last classifier's worst-group accuracy minus the first's."""
        old, new = self.accuracies(0), self.accuracies(-1)
        if lowest(old[0]) is None:
            return np.nan, np.nan
        observed = new.values[0, lowest(new[0])] - old.values[0, lowest(old[0])]
        old_draws, new_draws = (rates.values[1:, self.contenders(rates)] for rates in (old, new))
        return minimum_difference(old_draws, new_draws, observed)

    def answers_to_halve(self) -> tuple[int | None, float]:
        """How many more answers would halve the last classifier's worst-group interval, and its width with all.

        None if not even all would: the rest of the width is the luck of the rows, which no answer removes.
        """

        def width(growth: float) -> float:
            grown = self if growth == 1 else Estimator(self.scores, self.guesses, self.seed, growth)
            low, high = grown._worst_interval(grown.accuracies(-1))
            return high - low

        answers, rows = int(self.guesses.answered.sum()), len(self.strata)
        target, narrowest = width(1) / 2, width(np.inf)
        if not narrowest <= target:
            return None, narrowest
        too_few, enough = 1.0, rows / answers
        for _ in range(_SEARCH_STEPS):
            middle = np.sqrt(too_few * enough)
            too_few, enough = (too_few, middle) if width(middle) <= target else (middle, enough)
        more = float(f"{(enough - 1) * answers:.2g}")  # a forecast merits two digits
        return int(min(np.ceil(more), rows - answers)), narrowest


def _add_toss(hits: np.ndarray, totals: np.ndarray, rng: np.random.Generator) -> None:
    """Add to each draw a row that a coin makes a hit or a miss. With known groups, that gives the mid-p interval."""
    weight = rng.standard_exponential(totals.shape)
    hits += weight * rng.integers(2, size=totals.shape)
    totals += weight


def _bounds(values: np.ndarray, tail: float = TAIL) -> tuple[np.ndarray, np.ndarray]:
    """The middle 95% of the draws [1:], stretched to hold the estimate [0], and rounded outwards to their precision."""
    low, high = np.quantile(values[1:], [TAIL, 1 - tail], axis=0)
    return np.floor(1000 * np.fmin(low, values[0])) / 1000, np.ceil(1000 * np.fmax(high, values[0])) / 1000


def _spread_interval(families: Sequence[np.ndarray], counted: np.ndarray, observed: float) -> Interval:
    """Bounds on the largest difference between two values that count [P, V], in any family [1 + D, P, V]."""
    if np.isnan(observed):
        return np.nan, np.nan
    tables = [family[1:, row, kept] for family in families for row, kept in enumerate(counted) if kept.sum() > 1]
    pairs = sum(table.shape[1] * (table.shape[1] - 1) // 2 for table in tables)
    low, high = 0.0, observed
    for table in tables:
        for value in table.T:
            bounds = np.quantile(value[:, None] - table, [TAIL / pairs, 1 - TAIL], axis=0).max(axis=1)
            low, high = max(low, bounds[0]), max(high, bounds[1])
    return float(min(low, observed)), float(high)
