"""How well scores rank positives above negatives, within a group and between it and the rest (Borkan et al. 2019).

The scores are sorted once, and each group then costs only its own rows. Shapes: n rows, V group values.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np
from scipy.special import betaincinv, ndtr

from hf_debias.errors import InputError
from hf_debias.scoring.columns import rows_by_code
from hf_debias.scoring.grouping import Grouping
from hf_debias.scoring.intervals import TAIL

POWER = -5
_INVERSE = 0.25
AUCS = ("subgroup_auc", "bpsn_auc", "bnsp_auc")
SIDES = dict(zip(AUCS, ((0, 0), (0, 1), (1, 0)), strict=True))  # whose negatives and positives: 0 own, 1 the rest's


class Auc(NamedTuple):
    """The probability that a positive outscores a negative, with ties as half; NaN if `undefined` gives a reason.

    It has 95% bounds, and rests on `rows` of the group's own.
    """

    value: float
    low: float
    high: float
    rows: int
    undefined: str | None = None


@dataclass(frozen=True)
class Ranking:
    """Whether each row is truly positive, its score, and its groups."""

    positive: np.ndarray
    scores: np.ndarray
    grouping: Grouping

    whose: ClassVar = ("the group has", "the other rows have")

    def __post_init__(self) -> None:
        if not len(self.positive) == len(self.scores) == self.grouping.size:
            raise InputError(
                f"There are {len(self.positive)} references, {len(self.scores)} scores and {self.grouping.size} group "
                "values. Give one of each per row."
            )

    @cached_property
    def members(self) -> list[np.ndarray]:
        """Each group value's rows."""
        places, rows = rows_by_code(self.grouping.codes, len(self.grouping.names)), self.grouping.rows
        return [each if rows is None else rows[each] for each in places[: len(self.grouping.names)]]

    @cached_property
    def _ranks(self) -> tuple[np.ndarray, np.ndarray]:
        """Each row's rank among R distinct scores, and how many negatives and positives lie below one [2, R + 1]."""
        distinct, ranks = np.unique(self.scores, return_inverse=True)
        counts = np.bincount(2 * (ranks + 1) + self.positive, minlength=2 * len(distinct) + 2)
        return ranks, counts.reshape(-1, 2).T.cumsum(axis=1)

    def weigh(self, rows: np.ndarray) -> np.ndarray | None:
        """What each of a group's `rows` counts for in one proportion. None is 1 each."""
        return None

    def overall_auc(self) -> Auc:
        """The AUC of all rows."""
        negatives, positives = np.diff(self._ranks[1])
        return counted_auc(negatives, positives, len(self.scores), ["the data has"] * 2)

    @cached_property
    def aucs(self) -> dict[str, list[Auc]]:
        """Each of `AUCS` for each group value. BPSN takes the group's negatives and the other rows' positives."""
        ranks, below = self._ranks
        found: dict[str, list[Auc]] = {name: [] for name in AUCS}
        for rows in self.members:
            # Against this group, it matters only whether a score is one of the group's or lies between two of them.
            distinct, place = np.unique(ranks[rows], return_inverse=True)
            edges = np.concatenate([[0], np.column_stack([distinct, distinct + 1]).ravel(), [below.shape[1] - 1]])
            everyone = np.diff(below[:, edges])
            own = np.bincount(self.positive[rows] * everyone.shape[1] + 2 * place + 1, minlength=everyone.size)
            own = own.reshape(everyone.shape)
            for name, sides in SIDES.items():
                counts = [everyone[kind] - own[kind] if side else own[kind] for kind, side in enumerate(sides)]
                used = sum(int(each.sum()) for each, side in zip(counts, sides, strict=True) if not side)
                found[name].append(counted_auc(counts[0], counts[1], used, [self.whose[side] for side in sides]))
        return found


def counted_auc(negatives: np.ndarray, positives: np.ndarray, rows: int, whose: list[str]) -> Auc:
    """The AUC from counts per rising score."""
    n, m = float(negatives.sum()), float(positives.sum())
    if not n or not m:
        return Auc(
            np.nan, np.nan, np.nan, rows, f"{whose[1]} no positive rows" if n else f"{whose[0]} no negative rows"
        )
    outscored, outscoring = (negatives.cumsum() - negatives / 2) / n, 1 - (positives.cumsum() - positives / 2) / m
    value = float(np.clip(positives @ outscored / m, 0, 1))
    spreads = [(m, positives @ (outscored - value) ** 2 / m), (n, negatives @ (outscoring - value) ** 2 / n)]
    (fewer, spread), (more, other_spread) = sorted(spreads)

    def bound(extreme: int, level: float) -> float:
        """A quantile of the beta distribution with DeLong's variance, once the rarer label has one `extreme` row more.

        A few rows may all lack a kind that scores at the wrong end, which no variance of theirs shows. If each row
        is ranked wholly right or wholly wrong, this is the Clopper-Pearson bound.
        """
        mean = (fewer * value + extreme) / (fewer + 1)
        square = (fewer * (spread + value**2) + extreme) / (fewer + 1)
        variance = (square - mean**2) / (fewer + 2) + other_spread / (more + 1)
        if variance < 1e-20:
            return value
        size = mean * (1 - mean) / variance - 1
        return float(betaincinv(mean * size, (1 - mean) * size, level))

    return Auc(value, min(bound(0, TAIL), value), max(bound(1, 1 - TAIL), value), rows)


def ranks_inversely(scores: np.ndarray, positive: np.ndarray, level: float = 0.01) -> bool:
    """Whether positives score far below the other rows, and beyond noise by a one-sided Mann-Whitney test."""
    m, n = int(positive.sum()), int((~positive).sum())
    auc = Ranking(positive, scores, Grouping("", [], np.zeros(len(scores), np.intp), len(scores))).overall_auc().value
    return bool(auc < _INVERSE and ndtr((auc - 0.5) / np.sqrt((m + n + 1) / (12 * m * n))) < level)


def power_mean(values: np.ndarray, power: float = POWER) -> float:
    """A mean that leans towards the lowest values; NaN of none."""
    if not len(values):
        return np.nan
    lowest = values.min()
    return float(lowest * np.mean((values / lowest) ** power) ** (1 / power)) if lowest else 0.0
