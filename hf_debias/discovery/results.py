"""What `discover` finds, as facts. Rates are fractions, and `low` and `high` bound their 95% intervals."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from hf_debias.explaining.highlights import Highlight
from hf_debias.scoring.intervals import wilson
from hf_debias.scoring.scores import Rates


@dataclass(frozen=True)
class ShortcutSide:
    """One value of a candidate: its tell-tale `words`, `examples` of its texts, and its rows per label.

    `entry` stands for it in a prompts file, with each quoted row marked. `description` is a language model's, if one
    was asked. Of images, `words` are phrases, `examples` say where typical ones are, and `images` holds those with
    their labels.
    """

    name: str
    words: list[str]
    examples: list[str]
    counts: dict[str, int]
    entry: list[str] | dict[str, Any] = field(repr=False)
    description: str | None = None
    images: list[tuple[Any, str]] = field(default_factory=list, repr=False)


@dataclass(frozen=True)
class Shortcut:
    """A way to divide the rows that goes with the label. It may be a shortcut, or the real signal.

    `kind` is "embedding", "keywords" or "range". `association` is Cramér's V with the label, from 0 to 1. `values`
    holds each training row's side as `fit` will infer it, and None for a row outside the sample.
    """

    name: str
    kind: str
    association: float
    sides: list[ShortcutSide]
    values: list[str | None] = field(repr=False)

    @property
    def prompts(self) -> dict[str, Any]:
        """This candidate alone, as the `prompts` of `fit`."""
        return {"confounders": {self.name: {side.name: side.entry for side in self.sides}}}


@dataclass(frozen=True)
class Tally:
    """A model's accuracy on `count` rows, or NaN if there are none."""

    count: int
    accuracy: float
    low: float
    high: float

    @staticmethod
    def of(wrong: np.ndarray) -> "Tally":
        """Count the rows of a mask of mistakes."""
        return Tally.weighted([wrong], [1])

    @staticmethod
    def weighted(wrong: Sequence[np.ndarray], weights: Sequence[float]) -> "Tally":
        """The weighted mean of several masks' accuracies. Its interval is Wilson's at Kish's effective size."""
        strata = [(len(mask), (~mask).mean(), weight) for mask, weight in zip(wrong, weights, strict=True) if len(mask)]
        counts, accuracies, shares = np.array(strata).reshape(-1, 3).T
        if not shares.any():
            return Tally(0, np.nan, np.nan, np.nan)
        accuracy, size = np.average(accuracies, weights=shares), shares.sum() ** 2 / (shares**2 / counts).sum()
        low, high = wilson(Rates(np.asarray(accuracy * size), np.asarray(size)))
        return Tally(int(counts[shares > 0].sum()), float(accuracy), float(low), float(high))


@dataclass(frozen=True)
class ErrorRate:
    """The false positives among `count` negative rows, or the misses among positive ones.

    In a slice, `rest` is the same for the other rows of that label.
    """

    errors: int
    count: int
    rate: float
    low: float
    high: float
    rest: "ErrorRate | None" = None

    @staticmethod
    def of(tally: Tally, rest: Tally | None = None) -> "ErrorRate":
        """From the accuracy on rows of one label."""
        errors = round((1 - tally.accuracy) * tally.count) if tally.count else 0
        rate = errors / tally.count if tally.count else np.nan
        return ErrorRate(errors, tally.count, rate, 1 - tally.high, 1 - tally.low, ErrorRate.of(rest) if rest else None)


@dataclass(frozen=True)
class SlicePart(Tally):
    """The rows of a slice that have one `label`, their `condition` in words, and the `rest` of that label."""

    label: str
    condition: str
    rest: Tally


@dataclass(frozen=True)
class Confirmation(Tally):
    """A slice on the half of the rows that had no part in finding it, with its adjusted p-value."""

    rest: Tally
    p_value: float


@dataclass(frozen=True)
class SliceMistake:
    """A row, numbered as a spreadsheet shows it, with its `text` or where its `image` is.

    `input` is what the model read, and a `highlight` shows what in it drives the prediction.
    """

    row: int
    text: str
    label: str
    prediction: str
    image: Any = field(default=None, repr=False)
    input: Any = field(default=None, repr=False)
    highlight: Highlight | None = field(default=None, repr=False)


@dataclass(frozen=True)
class Slice(Tally):
    """Rows on which a model does worse than on the `rest`, the other rows, weighted to have the slice's mix of labels.

    A model that decides between two labels has `false_positives` and `misses`, where the slice has rows of that label.
    `also` names slices with much the same rows. `rows` index the data from 0, without copies. `candidate` holds the
    prompts, which lead `fit` to a share `agreement` of each side of the split behind the slice.
    """

    name: str
    kind: str
    rest: Tally
    false_positives: ErrorRate | None
    misses: ErrorRate | None
    confirmation: Confirmation
    parts: list[SlicePart]
    also: list[str]
    examples: list[SliceMistake]
    rows: list[int] = field(repr=False)
    candidate: Shortcut | None = field(repr=False)
    agreement: float


@dataclass(frozen=True)
class Swap:
    """A change of words, the texts that it was tried on, and how many predictions it `flipped`.

    `example` is one such text `before` and `after`, with the labels that it went `from` and `to`.
    """

    name: str
    count: int
    flipped: int
    example: dict[str, str] | None


@dataclass(frozen=True, repr=False)
class Findings:
    """The `candidates`, the likeliest first, from `count` distinct rows.

    With a `model` there are also the `slices` on which it fails, the best supported first, and for texts the `swaps`
    of their words. The candidates are then the slices' prompts, and `overall` and `labels` hold its accuracy. One that
    decides between two labels gives `pos_label` from a score of `threshold` on, with `false_positives` and `misses`.
    """

    candidates: list[Shortcut]
    count: int
    notes: list[str]
    model: str | None = None
    overall: Tally | None = None
    labels: dict[str, Tally] = field(default_factory=dict)
    slices: list[Slice] = field(default_factory=list)
    swaps: list[Swap] = field(default_factory=list)
    threshold: float | None = None
    pos_label: str | None = None
    false_positives: ErrorRate | None = None
    misses: ErrorRate | None = None
