"""PRIFT with our assignment, a projection along within-label contrasts, and a group-balanced head."""

from dataclasses import dataclass

import torch

from hf_debias.fixes.fix import Fix, Problem
from hf_debias.fixes.solution import Projection, Solution
from hf_debias.solvers.contrasts import orthonormal_frame, within_label_contrasts
from hf_debias.solvers.groups import balancing_weights
from hf_debias.solvers.logistic import fit_logistic
from hf_debias.solvers.rows import Mapped, row_mean


def contrast_projection(problem: Problem, strengths: list[float] | None) -> Projection:
    """The affine map that takes out what each confounder does to the features within a label."""
    groups = problem.groups
    strengths = strengths or [1.0] * len(groups.sizes)
    projected = torch.tensor(strengths).repeat_interleave(torch.tensor(groups.sizes))[:, None] > 0
    contrasts = within_label_contrasts(problem.features, groups.labels, groups.values, groups.sizes)
    directions = orthonormal_frame(contrasts * projected)
    # One anchor for all rows. Each stratum's own mean (Eq. 3) would leave the confounder for the head to read off.
    return Projection(groups.sizes, strengths, directions, directions @ row_mean(problem.features))


@dataclass(frozen=True)
class PriftRefined(Fix):
    """`strengths` has the projection's λ for each confounder."""

    strengths: list[float] | None = None

    name, summary = "prift-refined", "It projects a shortcut out of the embedding and then applies a linear head."
    citation = "This method departs from PRIFT in the assignment, the projection and the head."
    training_groups, assignment, objective = True, "refined", "logit_adjusted"

    def solve(self, problem: Problem) -> Solution:
        """Group-balanced logistic regression on the projected features."""
        projection, groups = contrast_projection(problem, self.strengths), problem.groups.ids
        head = fit_logistic(
            Mapped(problem.features, lambda block, _: projection(block)),
            problem.labels,
            weights=balancing_weights(problem.labels, groups),
            groups=groups,
            seed=problem.seed,
            description=problem.description,
        )
        return Solution(head, projection)
