"""What enters the judge's race, and what comes out of it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, Generic, TypeVar

from torch import Tensor

Built = TypeVar("Built", covariant=True)

NO_CHANGE, BIASES_ONLY = "no change", "biases-only"


class Cost(IntEnum):
    """How much a candidate changes. The more, the stronger the evidence that it needs."""

    NONE = 0
    """A new head where there was none, so that no model is at stake."""
    LAST_LAYER = 1
    ENCODER = 2


@dataclass(frozen=True)
class Candidate(Generic[Built]):
    """A remedy's `logits` [m, classes] on the judge's rows, each from a fit that has not seen it.

    `build` makes the remedy itself. Until then nothing has been changed.
    """

    name: str
    logits: Tensor
    build: Callable[[], Built]
    cost: Cost = Cost.LAST_LAYER


@dataclass(frozen=True)
class Figures:
    """Accuracy in the `worst_group` and over all rows. `worst_per_label` is the mean of each label's worst group.

    With two labels that is one less the mean of the highest false positive rate and the highest miss rate, so a moved
    threshold hardly changes it.
    """

    worst_group: float
    mean: float
    worst_per_label: float


@dataclass(frozen=True)
class Lead:
    """How far a challenger is ahead of an incumbent, and whether that `wins`.

    The losses are group-balanced Brier scores, each under its best biases and inverse temperature. `p_value` is that
    of the challenger's being no better, in that loss or in the labels' worst groups.
    """

    incumbent: Figures
    challenger: Figures
    incumbent_loss: float
    challenger_loss: float
    p_value: float
    wins: bool


@dataclass(frozen=True)
class Interval:
    """A worst-group accuracy, or a difference of two, with its interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Race:
    """The facts of one decision.

    Attributes:
        winner: `NO_CHANGE`, `BIASES_ONLY`, or a fix's name.
        figures: Of each of them that ran.
        rows: How many were judged.
        shortcut: Whether those rows show one. If not, no fix was tried.
        gain: What the winning fix, or else the last one, gains over `BIASES_ONLY`.
        too_few_rows: Whether some label, or the rows against the pattern, are too few to foretell anything.
        memorised: Whether the base seems to have been trained on the rows. The figures then foretell nothing either.
        forecasts: Each one's worst true group, as a test on new rows should find it nine times in ten.
    """

    winner: str
    figures: dict[str, Figures]
    rows: int
    shortcut: bool
    gain: Interval | None
    too_few_rows: bool
    memorised: bool
    forecasts: dict[str, Interval] = field(default_factory=dict)

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> "Race":
        """The facts as JSON held them."""
        figures = {name: Figures(**each) for name, each in data["figures"].items()}
        forecasts = {name: Interval(**each) for name, each in data.get("forecasts", {}).items()}
        gain = data["gain"] and Interval(**data["gain"])
        return cls(**{**data, "figures": figures, "gain": gain, "forecasts": forecasts})


@dataclass(frozen=True)
class Ruling(Generic[Built]):
    """The `winner`, to whose logits `biases` [classes] are to be added, and the `race` that it won."""

    winner: Candidate[Built]
    biases: Tensor
    race: Race
