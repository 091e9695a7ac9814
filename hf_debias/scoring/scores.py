"""Group scores (PRIFT Eq. 14-17). Every figure derives from three tables of counts, with NumPy alone.

Shapes: L labels, P positive classes, V group values, and G groups, which are L x V or, without `by_label`, V.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from hf_debias.data.values import value_key
from hf_debias.errors import InputError, listing
from hf_debias.limits import MAX_SCORED_GROUPS
from hf_debias.scoring.columns import GROUPS_FIX, check_same_order, read_column
from hf_debias.scoring.grouping import Grouping, check_not_ids, read_groups
from hf_debias.scoring.outcomes import Outcomes, pair_outcomes


@dataclass(frozen=True)
class Rates:
    """Proportions with their counts. One that rests on fewer than `min_total` rows does not count."""

    hits: np.ndarray
    totals: np.ndarray
    min_total: int = 1

    @property
    def values(self) -> np.ndarray:
        """Each proportion, NaN where it has no rows."""
        return np.divide(self.hits, self.totals, out=np.full(self.totals.shape, np.nan), where=self.totals > 0)

    @property
    def counted(self) -> np.ndarray:
        """Where a proportion has enough rows."""
        return self.totals >= max(self.min_total, 1)

    def __getitem__(self, index: Any) -> "Rates":
        return Rates(self.hits[index], self.totals[index], self.min_total)


@dataclass(frozen=True)
class GroupScores:
    """One classifier's scores. An undefined one is NaN, never zero."""

    outcomes: Outcomes
    grouping: Grouping
    by_label: bool = True
    min_group_size: int = 1

    def __post_init__(self) -> None:
        if self.grouping.size != len(self.outcomes.true):
            raise InputError(
                f"There are {len(self.outcomes.true)} references but {self.grouping.size} group values. Give one each."
            )
        labels, values = len(self.outcomes.labels), len(self.grouping.names)
        if labels * values > MAX_SCORED_GROUPS:
            raise InputError(
                f"{labels:,} classes and {values:,} group values make more than {MAX_SCORED_GROUPS:,} groups. "
                f"Check the labels and predictions. {GROUPS_FIX}"
            )

    @cached_property
    def correct(self) -> np.ndarray:
        """Whether each row is predicted right."""
        return self.outcomes.true == self.outcomes.predicted

    @cached_property
    def _counts(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Per label and group value (L, V): the rows that have the label, get it rightly, and get it at all."""
        grouping = self.grouping
        shape = len(self.outcomes.labels), len(grouping.names)
        true = grouping.spread(self.outcomes.true) * shape[1] + grouping.codes
        predicted = grouping.spread(self.outcomes.predicted) * shape[1] + grouping.codes
        split = np.bincount(2 * true + grouping.spread(self.correct), minlength=2 * shape[0] * shape[1])
        split = split.reshape(*shape, 2)
        return split.sum(axis=2), split[..., 1], np.bincount(predicted, minlength=split.size // 2).reshape(shape)

    @cached_property
    def true_labels(self) -> np.ndarray:
        """The codes of the labels that some row has."""
        return np.flatnonzero(np.bincount(self.outcomes.true))

    @cached_property
    def group_keys(self) -> list[tuple[str | None, str]]:
        """Each group's label (None without `by_label`) and group value."""
        labels = [self.outcomes.labels[code] for code in self.true_labels] if self.by_label else [None]
        return [(label, name) for label in labels for name in self.grouping.names]

    @cached_property
    def group_codes(self) -> np.ndarray:
        """The group of each of the grouping's memberships, as an index into `group_keys`."""
        if not self.by_label:
            return self.grouping.codes
        label_rank = np.searchsorted(self.true_labels, self.grouping.spread(self.outcomes.true))
        return label_rank * len(self.grouping.names) + self.grouping.codes

    def rows_of(self, group: int) -> np.ndarray:
        """The rows of one of `group_keys`."""
        label, value = divmod(group, len(self.grouping.names))
        places = np.flatnonzero(self.grouping.codes == value)
        rows = places if self.grouping.rows is None else self.grouping.rows[places]
        return rows[self.outcomes.true[rows] == self.true_labels[label]] if self.by_label else rows

    @cached_property
    def group_accuracies(self) -> Rates:
        """The accuracy of each group (G)."""
        support, hits, _ = self._counts
        if self.by_label:
            return Rates(hits[self.true_labels].ravel(), support[self.true_labels].ravel(), self.min_group_size)
        return Rates(hits.sum(axis=0), support.sum(axis=0), self.min_group_size)

    @cached_property
    def true_positive_rates(self) -> Rates:
        """Per positive class and group value (P, V), the share of the class's rows that are given to it."""
        support, hits, _ = self._counts
        return Rates(hits, support, self.min_group_size)[self.outcomes.positives]

    @cached_property
    def false_positive_rates(self) -> Rates:
        """Per positive class and group value (P, V), the share of the other rows that are given to the class."""
        support, hits, predicted = self._counts
        return Rates(predicted - hits, support.sum(axis=0) - support, self.min_group_size)[self.outcomes.positives]

    @property
    def positive_labels(self) -> list[str]:
        """The classes that are measured against the rest (P)."""
        return [self.outcomes.labels[code] for code in self.outcomes.positives]

    @property
    def accuracy(self) -> float:
        """The share of all rows that are right. Each row counts once, however many groups it is in."""
        return float(self.correct.mean())

    @cached_property
    def worst_group(self) -> int | None:
        """The index of the least accurate group that counts; of tied ones, the largest."""
        return lowest(self.group_accuracies)

    @property
    def worst_group_accuracy(self) -> float:
        """Eq. 14: the minimum of the groups' accuracies."""
        worst = self.worst_group
        return np.nan if worst is None else float(self.group_accuracies.values[worst])

    @property
    def accuracy_gap(self) -> float:
        """Eq. 15: accuracy minus worst-group accuracy."""
        return self.accuracy - self.worst_group_accuracy

    def opportunity_gaps(self) -> np.ndarray:
        """Eq. 16 for each positive class (P): the largest |TPR(a) - TPR(b)| over pairs of group values."""
        return spreads(self.true_positive_rates.values, self.true_positive_rates.counted)

    def odds_gaps(self, aggregation: str = "sum") -> np.ndarray:
        """Eq. 17 for each positive class (P): the largest |TPR(a) - TPR(b)| + |FPR(a) - FPR(b)| over pairs.

        "max" and "mean" instead take the largest difference in each rate, and then the larger or the mean of the two.
        """
        tpr, fpr = self.true_positive_rates, self.false_positive_rates
        if aggregation == "sum":
            return odds_gaps(tpr, fpr)
        if aggregation not in ("max", "mean"):
            raise InputError(f"Unknown aggregation {aggregation!r}. Choose 'sum', 'max' or 'mean'.")
        gaps = np.stack([spreads(tpr.values, tpr.counted), spreads(fpr.values, fpr.counted)])
        return gaps.max(axis=0) if aggregation == "max" else gaps.mean(axis=0)

    def headline(self) -> dict[str, float]:
        """The five figures that every report leads with."""
        return {
            "accuracy": self.accuracy,
            "worst_group_accuracy": self.worst_group_accuracy,
            "accuracy_gap": self.accuracy_gap,
            "equal_opportunity_gap": largest(self.opportunity_gaps()),
            "equalized_odds_gap": largest(self.odds_gaps()),
        }

    def by_class(self, values: np.ndarray) -> dict[str, Any]:
        """Values per positive class (P), or per class and group value (P, V), keyed by their names."""
        rows = values.tolist()
        if values.ndim == 2:
            rows = [dict(zip(self.grouping.names, row, strict=True)) for row in rows]
        return dict(zip(self.positive_labels, rows, strict=True))

    def weighted_accuracy(
        self, group_weights: Mapping[Any, float], estimate: Callable[[bool], Rates] | None = None
    ) -> float:
        """The groups' accuracies averaged with given shares or counts, keyed by group value or (label, value).

        Where the groups are not all known, `estimate(by_label)` gives the accuracies.
        """
        if not isinstance(group_weights, Mapping) and not hasattr(group_weights, "items"):
            raise InputError("group_weights must be a dict from a group value, or a (label, value) pair, to a share.")
        items = list(group_weights.items())
        scores = GroupScores(self.outcomes, self.grouping, by_label=any(isinstance(key, tuple) for key, _ in items))
        rates = estimate(scores.by_label) if estimate else scores.group_accuracies
        accuracy_of = {
            tuple(value_key(part) for part in key if part is not None): accuracy
            for key, accuracy in zip(scores.group_keys, rates.values, strict=True)
        }
        weights = np.array([weight for _, weight in items], dtype=float)
        if not (np.isfinite(weights).all() and (weights >= 0).all() and weights.any()):
            raise InputError("group_weights must be shares or counts: none negative, and not all zero.")
        keys = [tuple(map(value_key, key if isinstance(key, tuple) else [key])) for key, _ in items]
        accuracies = np.array([accuracy_of.get(key, np.nan) for key in keys])
        if absent := [items[index][0] for index in np.flatnonzero(np.isnan(accuracies) & (weights > 0))]:
            raise InputError(f"group_weights names {listing(absent)}, which no row is in. Correct or remove that.")
        if unweighted := [" / ".join(key) for key in sorted(accuracy_of.keys() - keys) if accuracy_of[key] >= 0]:
            raise InputError(f"group_weights lacks {listing(unweighted)}. Give every group a weight, if only 0.")
        return float(np.average(np.nan_to_num(accuracies), weights=weights))


def score_groups(
    predictions: Any,
    references: Any,
    groups: Any,
    *,
    pos_label: Any = None,
    by_label: bool = True,
    overlapping: bool = False,
    group_names: Iterable[Any] | None = None,
    min_group_size: int = 1,
    marks: bool = False,
) -> GroupScores:
    """Score predictions per group, without intervals or warnings: cheap enough for every step of a training run.

    With `marks`, the values come from a user, and one such as NA is refused as missing.
    """
    check_same_order(predictions=predictions, references=references, groups=groups)
    labels = read_column(references, "references", classes=True, known=() if marks else None)
    predicted = read_column(predictions, "predictions", classes=True, known=labels.names if marks else None)
    outcomes = pair_outcomes(predicted, labels, pos_label)
    grouping = read_groups(groups, overlapping=overlapping, group_names=group_names, marks=marks)
    check_not_ids(grouping)
    return GroupScores(outcomes, grouping, by_label, min_group_size)


def without_nan(value: Any) -> Any:
    """Nested dicts and lists with None in place of each undefined figure, since JSON has no NaN."""
    if isinstance(value, dict):
        return {key: without_nan(item) for key, item in value.items()}
    if isinstance(value, list):
        return [without_nan(item) for item in value]
    return None if isinstance(value, float) and np.isnan(value) else value


def largest(gaps: np.ndarray) -> float:
    """The maximum over the classes whose gap is defined."""
    return float(np.fmax.reduce(gaps))


def lowest(rates: Rates) -> int | None:
    """The index of the lowest proportion that counts; of tied ones, that with most rows."""
    counted = np.flatnonzero(rates.counted)
    return int(counted[np.lexsort((-rates.totals[counted], rates.values[counted]))[0]]) if len(counted) else None


def odds_gaps(tpr: Rates, fpr: Rates) -> np.ndarray:
    """Eq. 17 for each row of rates (P, V). |x| + |y| = max(|x + y|, |x - y|), which spares the loop over pairs."""
    both = tpr.counted & fpr.counted
    return np.maximum(spreads(tpr.values + fpr.values, both), spreads(tpr.values - fpr.values, both))


def spreads(values: np.ndarray, counted: np.ndarray) -> np.ndarray:
    """Each row's maximum minus its minimum over the counted entries; NaN with fewer than two."""
    spread = values.max(axis=1, where=counted, initial=-np.inf) - values.min(axis=1, where=counted, initial=np.inf)
    return np.where(counted.sum(axis=1) > 1, spread, np.nan)
