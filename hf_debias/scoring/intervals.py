"""95% intervals for group scores.

The worst group and the widest gap are picked after seeing the data, so they look worse than they are, most of all
when groups are tied. The bound on that side is therefore Bonferroni-corrected for the number of candidates. The other
bound needs no correction: it fails only if the bound of the one truly extreme candidate does.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from scipy.special import betaincinv

from hf_debias.scoring.scores import GroupScores, Rates

Interval = tuple[float, float]

TAIL = 0.025
_UNDEFINED = (np.nan, np.nan)
_FEW_VALUES = 32  # all of whose pairs are tried at once, in all families
_PAIRS_AT_ONCE = 1 << 20


@dataclass(frozen=True)
class GroupFigures:
    """Each group's accuracy with its bounds, which groups may be the worst, and the headline figures by name."""

    accuracies: Rates
    low: np.ndarray
    high: np.ndarray
    contenders: np.ndarray
    headline: dict[str, float]
    intervals: dict[str, Interval]

    @classmethod
    def of(cls, scores: GroupScores) -> "GroupFigures":
        """The figures for groups that are known."""
        rates = scores.group_accuracies
        return cls(rates, *wilson(rates), contenders(rates), scores.headline(), headline_intervals(scores))


def critical_value(candidates: int = 1) -> float:
    """The normal quantile that leaves `TAIL` to all the candidates together."""
    return NormalDist().inv_cdf(1 - TAIL / candidates)


def wilson(rates: Rates, candidates: int = 1) -> tuple[np.ndarray, np.ndarray]:
    """The Wilson score bounds of each proportion; NaN where it has no rows."""
    z, p, n = critical_value(candidates), rates.values, np.maximum(rates.totals, 1)
    centre = (p + z**2 / (2 * n)) / (1 + z**2 / n)
    margin = z * np.sqrt(p * (1 - p) / n + (z / (2 * n)) ** 2) / (1 + z**2 / n)
    return np.where(p == 0, 0.0, centre - margin), np.where(p == 1, 1.0, centre + margin)


def minimum_interval(rates: Rates) -> Interval:
    """Bounds on the smallest true proportion, valid for any sizes, ties and overlaps.

    They are exact (Clopper-Pearson), since Wilson's fall far short of their level for small groups near 100%.
    """
    rates = rates[rates.counted]
    hits, misses = rates.hits, rates.totals - rates.hits
    if not len(hits):
        return _UNDEFINED
    low = np.where(hits == 0, 0.0, betaincinv(np.maximum(hits, 1), misses + 1, TAIL))
    high = np.where(misses == 0, 1.0, betaincinv(hits + 1, np.maximum(misses, 1), 1 - TAIL / len(hits)))
    return float(low.min()), float(high.min())


def contenders(rates: Rates) -> np.ndarray:
    """The groups whose true accuracy may be the lowest."""
    return rates.counted & (wilson(rates)[0] <= minimum_interval(rates)[1])


def overall_interval(scores: GroupScores) -> Interval:
    """Bounds on the accuracy over all rows."""
    low, high = wilson(Rates(np.asarray(scores.correct.sum()), np.asarray(len(scores.correct))))
    return float(low), float(high)


def headline_intervals(scores: GroupScores) -> dict[str, Interval]:
    """An interval for each figure of `GroupScores.headline`."""
    tpr, fpr = scores.true_positive_rates, scores.false_positive_rates
    true_negative_rates = Rates(fpr.totals - fpr.hits, fpr.totals, fpr.min_total)
    return {
        "accuracy": overall_interval(scores),
        "worst_group_accuracy": minimum_interval(scores.group_accuracies),
        "accuracy_gap": _accuracy_gap_interval(scores),
        "equal_opportunity_gap": spread_interval([[tpr]]),
        # The odds gap is the larger spread of TPR + FPR and TPR - FPR, and the latter is that of TPR + TNR.
        "equalized_odds_gap": spread_interval([[tpr, fpr], [tpr, true_negative_rates]]),
    }


def _accuracy_gap_interval(scores: GroupScores) -> Interval:
    """Accuracy minus a group's is the other rows' share times their lead over it, and the two are independent."""
    groups = scores.group_accuracies[scores.group_accuracies.counted]
    if not len(groups.totals):
        return _UNDEFINED
    rest = Rates(scores.correct.sum() - groups.hits, len(scores.correct) - groups.totals)
    share, lead = rest.totals / len(scores.correct), rest.values - groups.values
    low = lead - np.sqrt(_squared_margins([rest], len(share))[0] + _squared_margins([groups], len(share))[1])
    high = lead + np.sqrt(_squared_margins([rest], 1)[1] + _squared_margins([groups], 1)[0])
    covers_all_rows = scores.grouping.rows is None and groups.totals.sum() == len(scores.correct)
    floor = 0.0 if covers_all_rows else -1.0  # rows outside the groups can pull accuracy below the worst group's
    return max(float(np.nan_to_num(share * low).max()), floor), float(np.nan_to_num(share * high).max())


def spread_interval(families: Sequence[Sequence[Rates]]) -> Interval:
    """Bounds on the largest difference between two group values within any family.

    A family is a sum of rates (V,). Rates (P, V) stand for P families.
    """
    counted = np.vstack([np.all([rates.counted for rates in terms], axis=0) for terms in families])
    sizes = counted.sum(axis=1)
    if not (pairs := int((sizes * (sizes - 1) // 2).sum())):
        return _UNDEFINED
    values = np.vstack([np.sum([rates.values for rates in terms], axis=0) for terms in families])

    def largest(candidates: int, sign: int) -> float:
        margins = np.hstack(
            [_squared_margins(terms, candidates).reshape(2, -1, counted.shape[1]) for terms in families]
        )
        first, second = margins[::-sign]
        if counted.shape[1] > _FEW_VALUES:
            rows = zip(values, first, second, counted, strict=True)
            return max(_largest_difference(v[own], a[own], b[own], sign) for v, a, b, own in rows if own.sum() > 1)
        differences = values[:, :, None] - values[:, None] + sign * np.sqrt(first[:, :, None] + second[:, None])
        are_pairs = counted[:, :, None] & counted[:, None] & ~np.eye(counted.shape[1], dtype=bool)
        return float(differences.max(where=are_pairs, initial=-np.inf))

    return max(0.0, largest(pairs, -1)), min(max(0.0, largest(1, +1)), float(len(families[0])))


def _squared_margins(terms: Sequence[Rates], candidates: int) -> np.ndarray:
    """How far below and above (2, V) a sum of independent rates may lie, squared, as in Newcombe's method."""
    return np.sum([(np.array(wilson(rates, candidates)) - rates.values) ** 2 for rates in terms], axis=0)


def _largest_difference(values: np.ndarray, first: np.ndarray, second: np.ndarray, sign: int) -> float:
    """The maximum over a != b of values[a] - values[b] + sign * sqrt(first[a] + second[b])."""
    # Many groups are small ones, which share few proportions. Two of a kind are enough to form every pair.
    kinds, counts = np.unique(np.stack([values, first, second]), axis=1, return_counts=True)
    values, first, second = np.repeat(kinds, np.minimum(counts, 2), axis=1)
    indices = np.arange(len(values))
    blocks = np.array_split(indices[:, None], 1 + len(values) ** 2 // _PAIRS_AT_ONCE)
    return max(
        float((values[a] - values + sign * np.sqrt(first[a] + second)).max(where=a != indices, initial=-np.inf))
        for a in blocks
    )
