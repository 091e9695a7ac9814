"""PRIFT as published: Algorithm 1, then Eq. 8-11."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from hf_debias.errors import InputError
from hf_debias.fixes.fix import Fix, Problem
from hf_debias.fixes.solution import Projection, Solution
from hf_debias.groups.probes import fit_probe
from hf_debias.limits import MAX_GROUPS
from hf_debias.solvers.groups import crossed_ids, group_means
from hf_debias.solvers.linear import LinearHead
from hf_debias.solvers.prift_head import prototype_weights, random_weights, train_group_head
from hf_debias.solvers.rows import Mapped, Rows, times


@dataclass(frozen=True)
class Prift(Fix):
    """`strengths` has the projection's λ for each confounder. `dro` and `prototype_init` are the paper's ablations."""

    strengths: list[float] | None = None
    dro: bool = True
    prototype_init: bool = True

    name, summary = "prift", "It projects a shortcut out of the embedding and then applies a linear head."
    training_groups, assignment, prototypes, objective = True, "prototype", True, "logit_adjusted"

    def solve(self, problem: Problem) -> Solution:
        """The centered projection, and a head with an output for each group."""
        groups, values = problem.groups, problem.groups.values
        projection = _stratum_projection(problem, self.strengths)
        start = prototype_weights(problem.label_prototypes, problem.value_prototypes)
        if not self.prototype_init:
            start = random_weights(len(start), start.shape[1], problem.seed)
        features = Mapped(problem.features, lambda block, index: projection(block, values[index]))
        ids = crossed_ids(groups.labels, values, groups.sizes)
        weight = train_group_head(features, ids, start, dro=self.dro, seed=problem.seed)
        return Solution(
            LinearHead(weight, torch.zeros(len(weight)), penalty=0.0),
            projection,
            outputs_per_label=math.prod(groups.sizes),
            record={"dro": self.dro, "prototype_init": self.prototype_init},
        )


def check_outputs(labels: int, sizes: list[int]) -> None:
    """The paper's head has an output for each combination of values, even where other methods let groups overlap."""
    if (count := labels * math.prod(sizes)) > MAX_GROUPS:
        raise InputError(f"prift would cross all confounders into {count:,} groups. Name fewer, or another method.")


def _stratum_projection(problem: Problem, strengths: list[float] | None) -> Projection:
    strata = list(zip(problem.value_prototypes, problem.groups.values.T, strict=True))
    routers = [_router(problem.features, *each, problem.seed) for each in strata]
    return Projection(
        problem.groups.sizes,
        strengths or [1.0] * len(strata),
        torch.cat(problem.value_prototypes),
        torch.cat([_stratum_means(problem.features, *each) for each in strata]),
        LinearHead(torch.cat([each.weight for each in routers]), torch.cat([each.bias for each in routers]), 0.0),
    )


def _stratum_means(features: Rows, prototypes: Tensor, values: Tensor) -> Tensor:
    """Eq. 3: ᾱ_s for each value. A value without rows takes the mean over all rows."""
    intensities = times(features, prototypes)
    means = group_means(intensities, values, len(prototypes)).diagonal()
    return torch.where(torch.bincount(values, minlength=len(prototypes)) > 0, means, intensities.mean(0))


def _router(features: Rows, prototypes: Tensor, values: Tensor, seed: int) -> LinearHead:
    """What picks a new row's value: the nearest prototype where that gives the assignment, else a probe of it."""
    if torch.equal(times(features, prototypes).argmax(1), values):
        return LinearHead(prototypes, torch.zeros(len(prototypes)), penalty=0.0)
    return fit_probe(features, values, len(prototypes), seed)
