"""What an audit found, as plain data."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from itertools import chain
from typing import Any, Generic, TypeVar

from hf_debias.auditing.score_results import ScoreResult, flat
from hf_debias.scoring.before_after import BeforeAfter
from hf_debias.scoring.scores import without_nan

FIGURES = {
    "accuracy": "Accuracy",
    "worst_group_accuracy": "Worst-group accuracy",
    "accuracy_gap": "Accuracy gap",
    "equal_opportunity_gap": "Equal opportunity gap",
    "equalized_odds_gap": "Equalized odds gap",
}
"""The headline figures' attribute names and titles."""

SMALL_GROUP = 30
"""Below this many rows, a Wilson interval can be more than a third of the scale wide."""

ESTIMATES = "Figures about groups are estimates that can be wrong."

_Result = TypeVar("_Result", bound="AuditResult", covariant=True)


@dataclass(frozen=True)
class GroupResult:
    """One group's accuracy with its 95% Wilson interval, all NaN if it has no rows.

    `label` is None if groups are group values alone. A group that is not `counted` stays outside the minimum.
    """

    label: str | None
    group: str
    count: int
    accuracy: float
    low: float
    high: float
    counted: bool

    @property
    def name(self) -> str:
        """The label and the group value, for reading."""
        return self.group if self.label is None else f"{self.label} / {self.group}"

    @property
    def small(self) -> bool:
        """Whether it has rows, but too few to judge."""
        return 0 < self.count < SMALL_GROUP


@dataclass(frozen=True)
class Mistake:
    """A row of the worst group that was predicted wrong, with its texts or its image if the audit had them."""

    row: int
    label: str
    prediction: str
    texts: tuple[str, ...] = ()
    image: Any = field(default=None, repr=False)


@dataclass(frozen=True)
class BaselineComparison(Generic[_Result]):
    """A classifier against its `baseline` on the same rows. `before_after` holds all paired figures.

    With more than two classes, `p_values` has one for each of the report's groups, small if its accuracy fell.
    """

    baseline: _Result
    before_after: BeforeAfter
    name: str
    p_values: list[float]
    min_group_size: int

    @property
    def difference(self) -> float:
        """This classifier's worst-group accuracy minus the baseline's."""
        return self.before_after.worst_group_accuracy.difference

    @property
    def low(self) -> float:
        """The lower end of the difference's 95% interval, from a paired bootstrap."""
        return self.before_after.worst_group_accuracy.low

    @property
    def high(self) -> float:
        """The upper end of that interval."""
        return self.before_after.worst_group_accuracy.high

    @property
    def outcome(self) -> str:
        """One of "gain", "threshold" (a rise that a moved threshold may explain), "loss", "noise" and "unknown"."""
        return self.before_after.outcome

    @property
    def significant(self) -> bool:
        """Whether the difference is beyond noise: its interval excludes zero, and holds for the true groups."""
        return self.outcome not in ("noise", "unknown")

    def figures(self) -> dict[str, Any]:
        """The difference, its bounds, what it amounts to, and whether it is an estimate."""
        figures = {name: getattr(self, name) for name in ("difference", "low", "high", "significant", "outcome")}
        return figures | ({"estimated": True} if self.baseline.inference else {})


@dataclass(frozen=True)
class Inference:
    """The values of `attributes` were not known for every row, so each figure about groups is an estimate.

    With `answers` about a random sample, the intervals hold for the true groups; with none, only for the inferred.
    `answers_to_halve` more would halve the worst group's interval. It is None if not even knowing every row would,
    which would leave the interval `narrowest_width` wide. With `prompts_in_doubt`, the guesses count for nothing in a
    gate.
    """

    attributes: list[str]
    answers: int = 0
    answers_to_halve: int | None = None
    narrowest_width: float = math.nan
    prompts_in_doubt: bool = False

    @property
    def caveat(self) -> str:
        """What a reader must know of the estimates."""
        subject = " and ".join(self.attributes)
        if not self.answers:
            return (
                f"Each row's {subject} was inferred, and the intervals do not allow for wrong guesses. For ones that "
                "hold for the true groups, answer about 100 questions with audit --ask 100."
            )
        known = f"The true {subject} is known for {self.answers:,} row{'s' * (self.answers > 1)}."
        valid = f"{known} The intervals allow for that, and hold for the true groups."
        if self.answers_to_halve is not None:
            return f"{valid} About {self.answers_to_halve:,} more answers would halve the worst group's."
        if math.isnan(self.narrowest_width):
            return valid
        return (
            f"{valid} More answers alone cannot halve the worst group's: with all rows answered, it would be about "
            f"{100 * self.narrowest_width:.0f} points wide."
        )


@dataclass(frozen=True, repr=False)
class AuditResult:
    """A classifier's scores per group. Figures are fractions, and NaN where undefined.

    Attributes:
        name: The model or prediction column that was audited.
        data: Where the rows came from, if from a table.
        attribute: What the group values are values of, such as "style".
        count: The number of rows.
        intervals: The 95% interval of each of the five headline figures, by attribute name.
        positive_labels: The classes measured against the rest. The two rate gaps are the maximum over them.
        weighted_accuracy: Accuracy under `group_weights`, if those were given.
        mistakes: A sample of the worst group's wrong rows.
        notes: Remarks on reading the figures, such as which groups are too small to judge.
        warnings: What was issued as a `DebiasWarning`.
        comparison: The difference from the first classifier, if two were given.
        scores: The figures of the classifier's scores, if the audit had them.
        inference: How far to trust the figures, if the groups were not all known.
        labels: With several labels, each one's report. The other attributes are then those of the `worst_label`.
    """

    name: str
    data: str | None
    attribute: str
    count: int
    accuracy: float
    worst_group_accuracy: float
    accuracy_gap: float
    equal_opportunity_gap: float
    equalized_odds_gap: float
    intervals: dict[str, tuple[float, float]]
    positive_labels: list[str]
    groups: list[GroupResult]
    worst_group: GroupResult | None
    weighted_accuracy: float | None = None
    mistakes: list[Mistake] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    comparison: "BaselineComparison[AuditResult] | None" = None
    scores: ScoreResult | None = None
    inference: Inference | None = None
    worst_label: str | None = None
    labels: Mapping[str, "AuditResult"] = field(default_factory=dict)

    @property
    def ranking(self) -> list[dict[str, Any]]:
        """Each group value's `count`, `subgroup_auc`, `bpsn_auc` and `bnsp_auc`. Empty without scores."""
        return self.scores.section("ranking") if self.scores else []

    def to_dict(self) -> dict[str, Any]:
        """The report as strict JSON data: None stands for an undefined figure. It quotes no text of the data."""
        result = {name: getattr(self, name) for name in ("name", "data", "attribute", "count", *FIGURES)}
        if self.weighted_accuracy is not None:
            result["weighted_accuracy"] = self.weighted_accuracy
        result |= {
            "intervals": {name: {"low": low, "high": high} for name, (low, high) in self.intervals.items()},
            "positive_labels": self.positive_labels,
            "worst_group": asdict(self.worst_group) if self.worst_group else None,
            "groups": [asdict(group) for group in self.groups],
            "notes": self.notes,
            "warnings": self.warnings,
        }
        if scores := self.scores:
            summary = flat(scores.summary)
            result |= summary | {
                "intervals": result["intervals"] | summary["intervals"],
                "scored_label": scores.positive_label,
                "threshold": scores.threshold,
                "ranking": scores.section("ranking"),
                "rates": scores.section("rates"),
                "thresholds": scores.threshold_table(),
            }
        if self.inference:
            result["inference"] = asdict(self.inference) | {"caveat": f"{ESTIMATES} {self.inference.caveat}"}
            lists = (result.get(name, []) for name in ("groups", "ranking", "rates"))
            for entry in filter(None, chain([result, result["worst_group"]], *lists)):
                entry["estimated"] = True
        if self.comparison:
            result["comparison"] = self.comparison.figures() | {
                "before_after": self.comparison.before_after.to_dict(),
                "baseline": self.comparison.baseline.to_dict(),
            }
        if self.labels:
            result |= {"worst_label": self.worst_label, "labels": {n: r.to_dict() for n, r in self.labels.items()}}
        return without_nan(result)
