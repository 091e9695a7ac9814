"""Each group's errors against the threshold, laid out for the page."""

from dataclasses import dataclass

import numpy as np

from hf_debias.auditing import wording
from hf_debias.auditing.score_results import ScoreResult
from hf_debias.scoring.intervals import wilson
from hf_debias.scoring.scores import Rates

_PANELS = 23


@dataclass(frozen=True)
class Curve:
    """The points of a line and of its 95% band, in a box of 100 by 100."""

    kind: str
    line: str
    band: str


@dataclass(frozen=True)
class ThresholdOption:
    """At one threshold: each of the two error rates for all rows, and for the group in which it is highest."""

    threshold: str
    chosen: bool
    errors: list[tuple[float, float, str]]


@dataclass(frozen=True)
class ThresholdChart:
    """A panel for all rows and one per group value. The thresholds are evenly spaced, whatever their scale."""

    panels: list[tuple[str, list[Curve]]]
    ticks: list[tuple[float, str]]
    chosen_at: float | None
    choices: list[ThresholdOption]

    @classmethod
    def of(cls, scores: ScoreResult) -> "ThresholdChart":
        """Lay out the groups with the lowest AUCs."""
        thresholds = scores.curves.thresholds
        kinds = {"positives": scores.curves.false_positives, "negatives": scores.curves.false_negatives}
        x, names = np.linspace(0, 100, len(thresholds)), [*scores.groups, "All rows"]
        panels = [
            (names[index], [_curve(kind, x, rates[index]) for kind, rates in kinds.items() if rates.totals[index, 0]])
            for index in [-1, *wording.shown_values(scores, _PANELS)]
        ]
        choices = [
            ThresholdOption(
                wording.threshold(threshold),
                threshold == scores.threshold,
                [_errors(rates[:, column], scores) for rates in kinds.values()],
            )
            for column, threshold in enumerate(thresholds)
        ]
        ticks = [(x[index], wording.threshold(thresholds[index])) for index in sorted({0, len(x) // 2, len(x) - 1})]
        return cls(panels, ticks, None if scores.threshold is None else x[thresholds.index(scores.threshold)], choices)


def _curve(kind: str, x: np.ndarray, rates: Rates) -> Curve:
    def points(values: np.ndarray) -> list[str]:
        return [f"{across:.1f},{100 - 100 * value:.1f}" for across, value in zip(x, values, strict=True)]

    low, high = wilson(rates)
    return Curve(kind, " ".join(points(rates.values)), " ".join(points(low) + points(high)[::-1]))


def _errors(rates: Rates, scores: ScoreResult) -> tuple[float, float, str]:
    counted = np.flatnonzero(rates.totals[:-1] >= max(scores.min_group_size, 1))
    worst = counted[rates.values[counted].argmax()] if len(counted) else None
    return rates.values[-1], *((np.nan, "") if worst is None else (rates.values[worst], scores.groups[worst]))
