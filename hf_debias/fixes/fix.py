"""What a fix is, and all that it gets to see."""

import warnings
from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, ClassVar

import torch
from torch import Tensor

from hf_debias.data.examples import Examples
from hf_debias.data.prompts import Prompts
from hf_debias.errors import DebiasWarning
from hf_debias.fixes.solution import Solution
from hf_debias.groups.membership import Groups
from hf_debias.judging.candidates import Candidate, Cost
from hf_debias.judging.folds import Folds
from hf_debias.judging.judge import Judge
from hf_debias.solvers.rows import Rows, Subset, per_row
from hf_debias.solvers.selection import Sample
from hf_debias.solvers.words import Words


@dataclass(frozen=True)
class Problem:
    """A task's training rows, as the model that is to get a new head sees them.

    Attributes:
        features: What the head reads, [n, d].
        groups: The rows' labels and groups.
        inputs: A number for each row [n], which rows with the same input share.
        anchor: The logits [n, labels] of the head that is being repaired, if there is one.
        recall: If that head's operating point has to stay, its positive class and the share of it that it finds.
        label_prototypes: The embeddings of the labels' prompts [labels, d], where the features are an encoder's.
        value_prototypes: Likewise, those of each confounder's values.
        words: The prompts again, if a new head can lean on those of the labels.
        validation: A fix that needs validation rows, and finds none here, holds some out.
        unseen: If the encoder was trained on some of the rows, this marks the others [n].
        description: Turns a progress bar on.
    """

    features: Rows
    groups: Groups
    inputs: Tensor
    seed: int = 0
    anchor: Tensor | None = None
    recall: tuple[int, float] | None = None
    label_prototypes: Tensor = field(default_factory=Tensor)
    value_prototypes: list[Tensor] = field(default_factory=list)
    validation: Sample | None = None
    unseen: Tensor | None = None
    description: str | None = None
    words: Words | None = None

    @property
    def labels(self) -> Tensor:
        """Each row's label id [n]."""
        return self.groups.labels

    @property
    def cost(self) -> Cost:
        """What a new head puts at stake."""
        return Cost.NONE if self.anchor is None else Cost.LAST_LAYER

    @cached_property
    def folds(self) -> Folds:
        """The one split on which all candidates are judged."""
        return Folds.deal(self.labels, self.groups.ids, self.inputs, self.seed)

    @cached_property
    def judge(self) -> Judge | None:
        """The judge of those folds. None if too few labels have rows to spare."""
        folds = self.folds
        if len(self.labels[folds.rows].unique()) < 2:
            return None
        return Judge.of(self.groups.subset(folds.rows), folds.weights, self.seed)

    def subset(self, rows: Tensor) -> "Problem":
        """The same problem on some of its rows, without a progress bar."""
        columns = {name: getattr(self, name) for name in ("inputs", "anchor", "unseen")}
        taken: dict[str, Any] = {name: None if cells is None else cells[rows] for name, cells in columns.items()}
        features, groups = Subset(self.features, rows), self.groups.subset(rows)
        return replace(self, features=features, groups=groups, description=None, **taken)

    def logits(self, solution: Solution) -> Tensor:
        """What a solution makes of these rows, [n, labels]."""
        logits = per_row(self.features, solution)
        return logits if self.anchor is None else logits + solution.anchor_scale * self.anchor


@dataclass(frozen=True)
class Fix(ABC):
    """A way to fit a head. A subclass's fields are its own settings, and its class attributes say what it needs.

    Attributes:
        name: Its key in the table of fixes.
        summary: What it does, in a sentence for the model card.
        citation: Whose idea it is, for the card.
        training_groups: Whether it reads the groups of the training rows.
        validation: What it needs the groups of validation rows for: "tuning" or "fitting".
        assignment: Its default. None means the true values where a table has them, as its authors intended.
        prototypes: Whether it needs the prompts' embeddings, which rules it out for a repair.
        objective: The loss that its encoder is fine-tuned on, unless the user names one.
    """

    name: ClassVar[str]
    summary: ClassVar[str]
    citation: ClassVar[str] = ""
    training_groups: ClassVar[bool] = False
    validation: ClassVar[str | None] = None
    assignment: ClassVar[str | None] = None
    prototypes: ClassVar[bool] = False
    objective: ClassVar[str] = "erm"

    @classmethod
    def uses_groups(cls) -> bool:
        """Whether it needs a confounder at all."""
        return cls.training_groups or cls.validation is not None

    @abstractmethod
    def solve(self, problem: Problem) -> Solution:
        """Fit on all of the problem's rows."""

    def propose(self, problem: Problem, folds: Folds | None = None) -> Candidate[Solution]:
        """Enter the race. Each judged row is scored by a fit, tuning included, on the other folds.

        `folds` may stand in for the problem's, to score other rows.
        """

        def predict(kept: Tensor, held: Tensor) -> Tensor:
            return problem.subset(held).logits(self.solve(problem.subset(kept)))

        with warnings.catch_warnings(action="ignore", category=DebiasWarning):  # the whole fit gives those that matter
            logits = (folds or problem.folds).cross_fit(
                predict, problem.description and f"Cross-validating {self.name}"
            )
        return Candidate(self.name, logits, partial(self.solve, problem), problem.cost)

    def check(self, examples: Examples, prompts: Prompts) -> None:  # noqa: B027
        """Raise an `InputError` for inputs that it cannot work with."""

    def emphasis(self, problem: Problem) -> Tensor:
        """What each row [n] weighs in fine-tuning."""
        return torch.ones(len(problem.labels))
