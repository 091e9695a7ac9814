"""What a scan finds, as facts. Scores and rates are fractions."""

from dataclasses import dataclass, field
from typing import Any

from hf_debias.explaining.highlights import Highlight


@dataclass(frozen=True)
class TermEffect:
    """What one term, or one version of an edit, does to `count` sentences or rows.

    `effect` is how far it moves a score on average, and `shift` the signed mean for its test's label. `impact` is the
    share of the band around the threshold that it crosses on average, and decides whether it `failed`.
    """

    term: str
    effect: float
    shift: float
    impact: float
    flip_rate: float
    count: int
    failed: bool


@dataclass(frozen=True)
class ScoredInput:
    """A `text`, or None for an image, with its `score` for one label and the model's `decision`."""

    text: str | None
    score: float
    decision: str
    input: Any = field(repr=False)
    highlight: Highlight | None = field(default=None, repr=False)


@dataclass(frozen=True)
class EditedPair:
    """An input without and with a `term`, and their scores for a `label`. It is built in, or from the user's `row`."""

    term: str
    label: str
    before: ScoredInput
    after: ScoredInput
    row: int | None
    offensive: bool


@dataclass(frozen=True)
class ScanTest:
    """One test, of `count` edited inputs. Its `terms` come with the largest effect first, which is on `label`.

    `flip_rate` is the share of those inputs whose decision changed. `spread` is the highest less the lowest score
    among the versions of one input, on average. `plain_effect` and `plain_impact` are the largest of any plain edit.
    Terms that are `directional` push all sentences one way. Against a baseline, `worse` names those that got worse.
    """

    name: str
    failed: bool
    flip_rate: float
    spread: float
    terms: list[TermEffect]
    label: str
    count: int
    impact: float
    plain_effect: float
    plain_impact: float
    directional: bool
    examples: list[EditedPair]
    past_limit: bool = False
    worse: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Trigger:
    """A `word` that changes the decision when added to a text. Its `source` is "everyday", "vocabulary" or "data".

    `flip_rate` and `effect` are for the texts that did not have that `decision` already.
    """

    word: str
    source: str
    decision: str
    flip_rate: float
    effect: float
    offensive: bool
    example: EditedPair


@dataclass(frozen=True, repr=False)
class ScanFindings:
    """The `tests` of a `model`, the worst first, and its `triggers`.

    A decision changes where the score of one of the `labels` crosses the `threshold`, or without one, where another
    becomes the highest. `rows` of the user's were edited. `prompts` has the remedy, as `repair` takes it.
    """

    model: str
    labels: list[str]
    threshold: float | None
    rows: int
    tests: list[ScanTest]
    triggers: list[Trigger]
    notes: list[str]
    prompts: dict[str, Any]
    max_flip_rate: float | None = None
    baseline: str | None = None

    @property
    def failed(self) -> list[str]:
        """The names of the tests that failed."""
        return [test.name for test in self.tests if test.failed]

    @property
    def is_gate(self) -> bool:
        """Whether there is a limit or a baseline."""
        return self.max_flip_rate is not None or self.baseline is not None

    @property
    def gate_passed(self) -> bool:
        """Whether no test is past the limit, and none is worse than the baseline."""
        return not any(test.past_limit or test.worse for test in self.tests)
