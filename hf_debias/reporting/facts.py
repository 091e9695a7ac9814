"""The parts of a report. They are plain data, and hold no row and no path, so a model's config may keep them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from hf_debias.data.examples import Examples
from hf_debias.groups.columns import column_of
from hf_debias.groups.diagnostics import origin
from hf_debias.groups.doubts import collapse, fault_in_brief
from hf_debias.groups.membership import Membership
from hf_debias.judging.candidates import BIASES_ONLY, NO_CHANGE, Figures, Interval, Race
from hf_debias.judging.edits import InvarianceFigures, Shift
from hf_debias.scoring.before_after import BeforeAfter
from hf_debias.tasks.task import LeftOut

DISTILLED = "distilled"
# The fixes of an invariance, by what they change.
LAST_LAYER, EMBEDDINGS, ALL_LAYERS = "last layer", "word embeddings", "all layers"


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
        changed: In a repair, the share of predictions that changed.
    """

    held_out: bool
    has_all_labels: bool
    groups: list[AccuracyRow]
    mean: AccuracyRow
    worst_group: AccuracyRow
    change: BeforeAfter
    credit: BeforeAfter
    changed: float | None = None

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
        change, credit = (BeforeAfter.from_dict(data[name]) for name in ("change", "credit"))
        return cls(
            data["held_out"], data["has_all_labels"], rows[:-2], rows[-2], rows[-1], change, credit, data["changed"]
        )


@dataclass(frozen=True)
class Threshold:
    """A yes or no is made at `value`. At the `better` one, if there is any, the worst group would reach `accuracy`."""

    value: float
    better: float | None = None
    accuracy: float | None = None


@dataclass(frozen=True)
class StudentFacts:
    """A deep repair and its `rival` on so many held-out `rows`, and whether it `wins`."""

    rows: int
    rival: Figures
    own: Figures
    wins: bool


@dataclass(frozen=True)
class DeepFacts:
    """A deep repair of one decision.

    Attributes:
        stand_in: Whether a plain head stood in for the model, which seemed to have been trained on the rows.
        trained_on: Whether it seemed so, stand-in or not.
        race: The teacher's, against that head or else the last layer's winner.
        student: None if the teacher lost, or training diverged.
        unlabelled: How many rows without a label it learned from.
    """

    stand_in: bool
    trained_on: bool
    race: Race
    student: StudentFacts | None = None
    unlabelled: int = 0

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> "DeepFacts":
        """The facts as JSON held them."""
        if student := data["student"]:
            student = StudentFacts(**student | {key: Figures(**student[key]) for key in ("rival", "own")})
        return cls(data["stand_in"], data["trained_on"], Race.from_dict(data["race"]), student, data["unlabelled"])


@dataclass(frozen=True)
class MistakeFacts:
    """Of so many reported `rows`, how many the model got wrong `before` and `after`. It was trained on them."""

    rows: int
    before: int
    after: int


@dataclass(frozen=True)
class MarkedText:
    """A built-in sentence's `score`, and its `passages`: each is some words and how much they raise that score."""

    score: float
    passages: list[list[Any]]


@dataclass(frozen=True)
class ExampleFacts:
    """Two versions of a sentence that an `invariance` wants to score alike for a `label`, `before` and `after`."""

    invariance: str
    label: str
    before: list[MarkedText]
    after: list[MarkedText]

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> "ExampleFacts":
        """The facts as JSON held them."""
        before, after = ([MarkedText(**each) for each in data[key]] for key in ("before", "after"))
        return cls(data["invariance"], data["label"], before, after)


@dataclass(frozen=True)
class InvarianceFacts:
    """What became of the invariances, on sentences and rows that were kept out of their repair.

    Attributes:
        winner: "no change", or what was changed for them: "last layer", "word embeddings" or "all layers".
        figures: Each one's.
        changed: The share of ordinary predictions that changed: those of unedited texts without a term.
        synthetic: Whether those were built-in sentences, for want of the user's rows.
        caught: For a model that flags things, its recall of the user's positives that have a term.
        caught_synthetic: Likewise for built-in sentences of abuse.
        merged: Whether word embeddings were merged.
        taken_back: Whether a repair of the confounders was dropped, since it made an invariance worse.
        groups: The worst group's accuracy before and after this step, if confounders were named too.
        objections: Why each fix that was tried lost.
        unlabelled: How many rows without a label were given.
        mistakes: If any were reported.
        examples: Where the model was changed, a pair of texts for each of the first few invariances.
    """

    winner: str
    figures: list[InvarianceFigures]
    changed: Shift | None = None
    synthetic: bool = False
    caught: Shift | None = None
    caught_synthetic: Shift | None = None
    merged: bool = False
    taken_back: bool = False
    groups: Shift | None = None
    objections: dict[str, str] = field(default_factory=dict)
    unlabelled: int = 0
    mistakes: MistakeFacts | None = None
    examples: list[ExampleFacts] = field(default_factory=list)

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> "InvarianceFacts":
        """The facts as JSON held them."""
        parts: dict[str, Any] = {
            key: data[key] and Shift(**data[key]) for key in ("changed", "caught", "caught_synthetic", "groups")
        }
        parts["figures"] = list(map(InvarianceFigures.from_dict, data["figures"]))
        parts["examples"] = list(map(ExampleFacts.from_dict, data.get("examples", ())))
        return cls(**{**data, **parts, "mistakes": data["mistakes"] and MistakeFacts(**data["mistakes"])})


@dataclass(frozen=True)
class Outcome:
    """What became of one decision of the model. A multi-label model makes one per output.

    Attributes:
        winner: What the model now holds: "no change", "biases-only", a method's name, "distilled", or an
            invariance's fix.
        race: The judge's facts. None if there was no race, as where the user chose the method.
        measurement: None where there are no rows to measure on.
        label: For a yes or no, the label that is flagged.
        threshold: For a yes or no, where it is flagged.
        deep: If a deep repair of the confounders was tried.
        words: From 0 to 1, the share that the labels' prompts have in a new head.
    """

    winner: str
    race: Race | None = None
    measurement: Measurement | None = None
    label: str | None = None
    threshold: Threshold | None = None
    deep: DeepFacts | None = None
    words: float = 0.0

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
            data["deep"] and DeepFacts.from_dict(data["deep"]),
            data.get("words", 0.0),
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
        invariances: If any were named.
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
    invariances: InvarianceFacts | None = None

    @property
    def changed(self) -> bool:
        """Whether the result differs from its base."""
        return bool(self._winners - {NO_CHANGE})

    @property
    def is_deep(self) -> bool:
        """Whether a repair changed more than the last layer."""
        return self.layer is not None and not self._winners.isdisjoint((DISTILLED, EMBEDDINGS, ALL_LAYERS))

    @property
    def depth(self) -> str:
        """How much a repair changed: "none", "last" or "deep"."""
        return "deep" if self.is_deep else "last" if self.changed else "none"

    @property
    def _winners(self) -> set[str]:
        return {each.winner for each in (*self.outcomes, self.invariances) if each}

    @property
    def memorised(self) -> bool:
        """Whether the base seems to have been trained on the rows."""
        return bool(self.outcomes) and all(each.race and each.race.memorised for each in self.outcomes)

    def forecast(self, outcome: Outcome) -> Interval | None:
        """What a test on new rows should find in an outcome's worst group, if the training rows can tell."""
        race, is_tuned = outcome.race, (self.fine_tuning or {}).get("winner") == "fine-tuned"
        if race is None or race.memorised or race.too_few_rows or is_tuned or self.invariances:
            return None
        return None if any(each.fault or each.collapse for each in self.groups) else race.forecasts.get(outcome.winner)

    @property
    def shows_gain(self) -> bool:
        """Whether evaluation rows show a real gain in some decision, and a loss in none."""
        measured = [each.measurement for each in self.outcomes if each.measurement and each.is_fixed]
        return any(each.shows_gain for each in measured) and all(each.change.outcome != "loss" for each in measured)
