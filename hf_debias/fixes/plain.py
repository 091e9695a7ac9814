"""Logistic heads with fixed weights, and the head that is only prompts."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import torch
from torch import Tensor

from hf_debias.data.examples import Examples
from hf_debias.data.prompts import Prompts
from hf_debias.errors import InputError
from hf_debias.fixes.fix import Fix, Problem
from hf_debias.fixes.solution import Solution
from hf_debias.groups import COMBINED
from hf_debias.groups.prototypes import has_label_words
from hf_debias.judging.candidates import BIASES_ONLY, Candidate
from hf_debias.judging.folds import Folds
from hf_debias.solvers.groups import has_many_classes, inverse_frequencies
from hf_debias.solvers.linear import LinearHead, Scaling
from hf_debias.solvers.logistic import PENALTIES, choose_penalty, fit_logistic, penalty_path
from hf_debias.solvers.many_classes import fit_discriminant
from hf_debias.solvers.rows import gather

# The inverse of E5's training temperature. It changes scores, never a prediction.
_ZERO_SHOT_SCALE = 100.0


class Erm(Fix):
    """No debiasing. Where there is no model yet, this is what "no change" means."""

    name, summary = "erm", "It applies a linear head to the embedding, with no debiasing."

    def solve(self, problem: Problem) -> Solution:
        """Plain logistic regression, or for many classes discriminant analysis."""
        if has_many_classes(problem.labels):
            return Solution(fit_discriminant(problem.features, problem.labels, seed=problem.seed))
        head = fit_logistic(problem.features, problem.labels, seed=problem.seed, description=problem.description)
        return Solution(head)

    def propose(self, problem: Problem, folds: Folds | None = None) -> Candidate[Solution]:
        """Every fit runs this, so it spares a cross-validation within each fold: the other folds choose its penalty."""
        if has_many_classes(problem.labels):
            return super().propose(problem, folds)

        def path(kept: Tensor, held: Tensor) -> Tensor:
            features = gather(problem.features, kept)
            scaling = Scaling.of(features)
            heads = penalty_path(scaling(features), problem.labels[kept], torch.ones(len(kept)), PENALTIES)
            points = scaling(gather(problem.features, held))
            return torch.stack([head(points) for head in heads], dim=1)

        folds = folds or problem.folds
        paths, labels, fold_of = (
            folds.cross_fit(path).transpose(0, 1),
            problem.labels[folds.rows],
            folds.fold[folds.rows],
        )
        logits = torch.empty_like(paths[0])
        for fold in fold_of.unique():
            own = fold_of == fold
            penalty, scale = choose_penalty(paths[:, ~own], labels[~own], folds.weights[~own])
            logits[own] = scale * paths[PENALTIES.index(penalty), own]
        return Candidate(self.name, logits, partial(self.solve, problem), problem.cost)


@dataclass(frozen=True)
class PlainHead:
    """The base of a fit: ERM on its problem. Each part is worked out when it is first needed."""

    problem: Problem

    @cached_property
    def solution(self) -> Solution:
        """Fitted on all rows."""
        return Erm().solve(replace(self.problem, description=self.problem.description and "Fitting erm"))

    @cached_property
    def candidate(self) -> Candidate[Solution]:
        """As it enters a race."""
        return Erm().propose(self.problem)

    @cached_property
    def biases(self) -> Tensor:
        """What serves the groups best [labels], on rows that the head has not seen and errs on as on new ones."""
        judge = self.problem.judge
        return torch.zeros_like(self.solution.head.bias) if judge is None else judge.best_biases(self.candidate.logits)


class BiasesOnly(Fix):
    """What every fix has to beat: it removes nothing, and only trades one label's errors for another's."""

    name, summary = BIASES_ONLY, "It applies a plain linear head, whose biases were moved to serve the worst groups."
    training_groups, assignment = True, COMBINED

    def solve(self, problem: Problem) -> Solution:
        """ERM, and then its biases."""
        plain = PlainHead(problem)
        return plain.solution.shifted(plain.biases)


class ClassBalanced(Fix):
    """All labels weigh alike."""

    name, summary = "class-balanced", "Its linear head was fitted so that all labels weigh alike."

    def solve(self, problem: Problem) -> Solution:
        """Weighted logistic regression."""
        weights = inverse_frequencies(problem.labels)
        return Solution(fit_logistic(problem.features, problem.labels, weights=weights, seed=problem.seed))


class GroupBalanced(Fix):
    """All groups weigh alike."""

    name, summary = "group-balanced", "Its linear head was fitted so that all groups weigh alike."
    training_groups, objective = True, "reweight"

    def solve(self, problem: Problem) -> Solution:
        """Weighted logistic regression."""
        groups = problem.groups.ids
        weights = inverse_frequencies(groups)
        return Solution(
            fit_logistic(problem.features, problem.labels, weights=weights, groups=groups, seed=problem.seed)
        )


class ZeroShot(Fix):
    """Learns nothing from the rows."""

    name, summary = "zero-shot", "It picks the label whose prompt is nearest to the embedding."
    prototypes = True

    def solve(self, problem: Problem) -> Solution:
        """The labels' prompts are the head."""
        prototypes = problem.label_prototypes
        return Solution(LinearHead(_ZERO_SHOT_SCALE * prototypes, torch.zeros(len(prototypes)), penalty=0.0))

    def check(self, examples: Examples, prompts: Prompts) -> None:
        """Names such as 0 and 1 are no prompts."""
        if not has_label_words(prompts, examples):
            raise InputError(f"zero-shot needs words for the labels. Add a [labels] table to {prompts.source}.")
