"""The parts of a report. They are plain data, and hold no row and no path, so a model's config may keep them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from hf_debias.data.examples import Examples
from hf_debias.groups.columns import column_of
from hf_debias.groups.diagnostics import origin
from hf_debias.groups.doubts import collapse, fault_in_brief
from hf_debias.groups.membership import Membership
from hf_debias.judging.candidates import BIASES_ONLY, NO_CHANGE, Race
from hf_debias.scoring.before_after import BeforeAfter
from hf_debias.tasks.task import LeftOut


@dataclass(frozen=True)
class GroupFacts:
    """One confounder's groups.

    Attributes:
        name: The confounder's.
        origin: Where its values came from.
        inferred: Whether any row's value was inferred.
        trust: The estimated share of a group's rows that belong there.
        trusted: Whether that is nearly all.
        weak: Whether many rows may be in the wrong group.
        fault: What is wrong with its prompts, if anything.
        collapse: Why the groups, even if true, leave nothing to correct by.
        described: Whether it has prompts or rules.
        questions: How many were answered or skipped.
        waiting: How many are still open in the answers file.
        unused_column: A column of its name that this run did not read.
    """

    name: str
    origin: str
    inferred: bool
    trust: float
    trusted: bool
    weak: bool
    fault: str | None
    collapse: str | None
    described: bool
    questions: int
    waiting: int
    unused_column: str | None

    @classmethod
    def of(cls, examples: Examples, membership: Membership) -> "GroupFacts":
        """No column that was not offered has a say in the groups, so a label-free run stays one."""
        evidence, confounder = membership.evidence, membership.confounder
        column = column_of(examples.table, confounder) if evidence.column is None else None
        return cls(
            name=confounder.name,
            origin=origin(evidence),
            inferred=evidence.is_open,
            trust=membership.belief.trust,
            trusted=membership.is_trusted,
            weak="weak" in membership.belief.doubts,
            fault=fault_in_brief(examples, membership),
            collapse=collapse(examples, membership),
            described=evidence.is_described or bool(confounder.rules),
            questions=evidence.answers + evidence.skipped,
            waiting=evidence.waiting if evidence.is_open else 0,
            unused_column=None if column in {entry.column for entry in confounder.rules.values()} else column,
        )

    @property
    def in_doubt(self) -> bool:
        """Whether figures about these groups may say nothing of the true ones."""
        return bool(self.weak or self.fault or self.collapse)


@dataclass(frozen=True)
class AccuracyRow:
    """Accuracy on some `rows`: `before`, with only the biases moved, and `after`, from `low` to `high`."""

    name: str
    rows: int
    before: float
    biases_only: float
    after: float
    low: float
    high: float


@dataclass(frozen=True)
class Measurement:
    """The base and the result on the same rows.

    Attributes:
        held_out: Whether those are evaluation rows. Otherwise they are training rows, in cross-validation.
        has_all_labels: Whether every label has rows among them.
        groups: The weakest groups' accuracies.
        mean: That of all rows.
        worst_group: The lowest of the groups'.
        change: From the base to the result.
        credit: From the base with its biases moved to the result. If the result has to keep its operating point, its
            biases are moved too for this, so that like is compared with like.
    """

    held_out: bool
    has_all_labels: bool
    groups: list[AccuracyRow]
    mean: AccuracyRow
    worst_group: AccuracyRow
    change: BeforeAfter
    credit: BeforeAfter

    @property
    def shows_gain(self) -> bool:
        """Whether evaluation rows show a gain beyond noise, and beyond what moving the biases or threshold gives."""
        is_ahead = self.credit.worst_group_accuracy.low > 0
        own = ("gain", "threshold") if self.change.matched_threshold is None else ("gain",)
        return self.held_out and self.has_all_labels and self.change.outcome in own and is_ahead

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> "Measurement":
        """The facts as JSON held them."""
        rows = [AccuracyRow(**each) for each in (*data["groups"], data["mean"], data["worst_group"])]
        changes = (BeforeAfter.from_dict(data[name]) for name in ("change", "credit"))
        return cls(data["held_out"], data["has_all_labels"], rows[:-2], rows[-2], rows[-1], *changes)


@dataclass(frozen=True)
class Threshold:
    """A yes or no is made at `value`. At the `better` one, if there is any, the worst group would reach `accuracy`."""

    value: float
    better: float | None = None
    accuracy: float | None = None


@dataclass(frozen=True)
class Outcome:
    """What became of one decision of the model. A multi-label model makes one per output.

    Attributes:
        winner: What the model now holds: "no change", "biases-only" or a method's name.
        race: The judge's facts. None if there was no race, as where the user chose the method.
        measurement: None where there are no rows to measure on.
        label: For a yes or no, the label that is flagged.
        threshold: For a yes or no, where it is flagged.
    """

    winner: str
    race: Race | None = None
    measurement: Measurement | None = None
    label: str | None = None
    threshold: Threshold | None = None

    @property
    def is_fixed(self) -> bool:
        """Whether more than the biases changed."""
        return self.winner not in (NO_CHANGE, BIASES_ONLY)

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> "Outcome":
        """The facts as JSON held them."""
        race, measurement, threshold = data["race"], data["measurement"], data["threshold"]
        return cls(
            data["winner"],
            race and Race.from_dict(race),
            measurement and Measurement.from_dict(measurement),
            data["label"],
            threshold and Threshold(**threshold),
        )


@dataclass(frozen=True, repr=False)
class Facts:
    """All that a report holds.

    Attributes:
        method: The fix that was tried.
        base: What it had to beat, as in "a plain classifier".
        rows: How many distinct rows it learned from.
        left_out: The rows that were copies of others.
        groups: Each confounder's.
        outcomes: One for each decision that the model makes.
        layer: In a repair, the last layer's name.
        fine_tuning: As in `fit_settings`, if the encoder was trained.
        validation_groups: The confounders whose values were given for the validation rows alone.
    """

    method: str
    base: str
    rows: int
    left_out: LeftOut
    groups: list[GroupFacts]
    outcomes: list[Outcome]
    layer: str | None = None
    fine_tuning: dict[str, Any] | None = None
    validation_groups: list[str] = field(default_factory=list)

    @property
    def changed(self) -> bool:
        """Whether the result differs from its base."""
        return any(each.winner != NO_CHANGE for each in self.outcomes)

    @property
    def memorised(self) -> bool:
        """Whether the base seems to have been trained on the rows."""
        return all(each.race and each.race.memorised for each in self.outcomes)

    @property
    def shows_gain(self) -> bool:
        """Whether evaluation rows show a real gain in some decision, and a loss in none."""
        measured = [each.measurement for each in self.outcomes if each.measurement and each.is_fixed]
        return any(each.shows_gain for each in measured) and all(each.change.outcome != "loss" for each in measured)
