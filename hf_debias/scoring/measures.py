"""The figures that an audit of scores gives for each group value.

To add one, write its function and add it to `MEASURES`. The page, the JSON, the data frame and the gates read that.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Literal

import numpy as np

from hf_debias.scoring.intervals import critical_value, spread_interval, wilson
from hf_debias.scoring.ranking import Auc, Ranking, power_mean
from hf_debias.scoring.scores import Rates, spreads

_BINS = 10


@dataclass(frozen=True)
class ScoredRows(Ranking):
    """Also whether each row was `flagged` as positive. A figure that rests on too few rows is in no summary."""

    flagged: np.ndarray
    min_group_size: int = 1

    @property
    def counts(self) -> list[int]:
        """How many rows each group value has."""
        return [len(rows) for rows in self.members]

    def share(self, hits: np.ndarray, among: np.ndarray | None = None) -> Rates:
        """The share of each group value's rows, or of those `among` them, that are `hits`."""
        chosen = (rows if among is None else rows[among[rows]] for rows in self.members)
        counts = np.reshape([np.bincount(hits[rows], self.weigh(rows), 2) for rows in chosen], (-1, 2))
        return Rates(counts[:, 1], counts.sum(axis=1))

    @cached_property
    def residuals(self) -> np.ndarray | None:
        """The sums of score less label, and of its square, per tenth of the scale [2, V, 10]. None for logits."""
        if self.scores.min() < 0 or self.scores.max() > 1:
            return None
        bins = np.searchsorted(np.linspace(0, 1, _BINS + 1)[1:-1], self.scores)
        residual = self.scores.astype(float) - self.positive
        weighed = [(rows, 1 if (weights := self.weigh(rows)) is None else weights) for rows in self.members]
        sums = [[np.bincount(bins[r], w * residual[r] ** power, _BINS) for r, w in weighed] for power in (1, 2)]
        return np.array(sums).reshape(2, -1, _BINS)


@dataclass(frozen=True)
class Figure:
    """A number with its 95% interval. All three are NaN where `undefined` says why."""

    value: float
    low: float
    high: float
    undefined: str | None = None

    @classmethod
    def missing(cls, reason: str) -> "Figure":
        """An undefined figure."""
        return cls(np.nan, np.nan, np.nan, reason)


@dataclass(frozen=True)
class PerGroup:
    """A figure for each group value, and how many of the group's rows it rests on."""

    figures: list[Figure]
    rows: np.ndarray

    @classmethod
    def of(cls, columns: Sequence[np.ndarray], rows: np.ndarray, undefined: Sequence[str | None]) -> "PerGroup":
        """From the values, the lower bounds and the upper bounds."""
        numbers = np.transpose(columns).tolist()
        return cls(
            [Figure.missing(why) if why else Figure(*x) for x, why in zip(numbers, undefined, strict=True)], rows
        )

    def counted(self, min_group_size: int) -> list[int]:
        """The group values whose figure is defined, and rests on enough rows."""
        return [i for i, figure in enumerate(self.figures) if not figure.undefined and self.rows[i] >= min_group_size]


@dataclass(frozen=True)
class Summary:
    """One figure for all groups. `combine` gets the figures that count, and their rows."""

    name: str
    title: str
    combine: Callable[[list[Figure], np.ndarray], Figure]


@dataclass(frozen=True)
class Measure:
    """One figure per group value. `section` is its list in the JSON: AUCs, or what is shown in percent."""

    name: str
    title: str
    meaning: str
    section: Literal["ranking", "rates"]
    compute: Callable[[ScoredRows], PerGroup]
    summary: Summary | None = None


def auc_figures(aucs: Sequence[Auc]) -> PerGroup:
    """AUCs as figures."""
    *columns, rows = np.array([auc[:4] for auc in aucs]).reshape(-1, 4).T
    return PerGroup.of(columns, rows, [auc.undefined for auc in aucs])


def _auc(name: str, rows: ScoredRows) -> PerGroup:
    return auc_figures(rows.aucs[name])


def _proportion(rates: Rates, rows: ScoredRows, kind: str) -> PerGroup:
    undefined = [None if n else f"{rows.whose[0]} no {kind}" for n in rates.totals]
    return PerGroup.of([rates.values, *wilson(rates)], rates.totals, undefined)


def _false_positive_rate(rows: ScoredRows) -> PerGroup:
    return _proportion(rows.share(rows.flagged, ~rows.positive), rows, "negative rows")


def _false_negative_rate(rows: ScoredRows) -> PerGroup:
    return _proportion(rows.share(~rows.flagged, rows.positive), rows, "positive rows")


def _selection_rate(rows: ScoredRows) -> PerGroup:
    return _proportion(rows.share(rows.flagged), rows, "rows")


def _calibration(rows: ScoredRows, *, signed: bool) -> PerGroup:
    """The mean of score less label, or the expected calibration error: the sum of its sizes over the bins."""
    counts = rows.share(rows.positive).totals
    if rows.residuals is None:
        return PerGroup([Figure.missing("the scores are not probabilities from 0 to 1")] * len(counts), counts)
    size = np.maximum(counts, 1)[:, None]
    means, squares = rows.residuals / size
    value = means.sum(axis=1) if signed else abs(means).sum(axis=1)
    # Two made-up rows of the largest error keep a few rows that agree from passing for certain.
    margin = critical_value() * np.sqrt((np.maximum(squares.sum(axis=1) - value**2, 0) + 2 / size[:, 0]) / size[:, 0])
    # Noise alone makes each bin's size positive, so the lower bound also gives up what noise is expected to add.
    noise = 0 if signed else np.sqrt(2 / np.pi * np.maximum(squares - means**2, 0) / size).sum(axis=1)
    bounds = np.clip([value - margin - noise, value + margin], -1 if signed else 0, 1)
    return PerGroup.of([value, *bounds], counts, [None if n else f"{rows.whose[0]} no rows" for n in counts])


def _rising(combine: Callable[[np.ndarray], float], figures: list[Figure], rows: np.ndarray) -> Figure:
    """A function that rises with every figure, of the values and of each bound: as if all groups erred together."""
    value, low, high = map(combine, np.array([(each.value, each.low, each.high) for each in figures]).T)
    return Figure(value, low, high)


def _gap(figures: list[Figure], rows: np.ndarray) -> Figure:
    """The largest difference between two groups' proportions."""
    if len(figures) < 2:
        return Figure.missing("it compares groups, and only one has the figure")
    rates = Rates(np.round([figure.value for figure in figures] * rows, 9), rows)
    return Figure(float(spreads(rates.values[None], rates.counted[None])[0]), *spread_interval([[rates]]))


def _auc_measure(name: str, title: str, meaning: str) -> Measure:
    summary = Summary(f"mean_{name}", f"{title}, power mean", partial(_rising, power_mean))
    return Measure(name, title, meaning, "ranking", partial(_auc, name), summary)


MEASURES = (
    _auc_measure(
        "subgroup_auc",
        "Subgroup AUC",
        "The group's positives against its own negatives. If low, no threshold serves it well.",
    ),
    _auc_measure(
        "bpsn_auc",
        "BPSN AUC",
        "Background positive, subgroup negative: other rows' positives against the group's negatives. If low, expect "
        "false positives in the group.",
    ),
    _auc_measure(
        "bnsp_auc",
        "BNSP AUC",
        "Background negative, subgroup positive: other rows' negatives against the group's positives. If low, expect "
        "misses in the group.",
    ),
    Measure(
        "false_positive_rate",
        "False positives",
        "The share of its negative rows that are flagged.",
        "rates",
        _false_positive_rate,
        Summary("false_positive_rate_gap", "False positive gap", _gap),
    ),
    Measure(
        "false_negative_rate",
        "False negatives",
        "The share of its positive rows that are missed.",
        "rates",
        _false_negative_rate,
        Summary("false_negative_rate_gap", "False negative gap", _gap),
    ),
    Measure(
        "selection_rate",
        "Selection rate",
        "The share of all its rows that are flagged.",
        "rates",
        _selection_rate,
        Summary("demographic_parity_gap", "Demographic parity gap", _gap),
    ),
    Measure(
        "calibration_error",
        "Calibration error",
        "How far its scores lie from the true rate, over ten bins.",
        "rates",
        partial(_calibration, signed=False),
    ),
    Measure(
        "calibration_bias",
        "Calibration bias",
        "Its mean score minus its share of positive rows.",
        "rates",
        partial(_calibration, signed=True),
    ),
)
