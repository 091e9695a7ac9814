"""The default: logit offsets on soft memberships, as strong as the groups are trustworthy."""

from dataclasses import dataclass
from statistics import fmean

from hf_debias.fixes.fix import Fix, Problem
from hf_debias.fixes.prift_refined import contrast_projection
from hf_debias.fixes.solution import Solution
from hf_debias.groups import COMBINED
from hf_debias.solvers.groups import has_many_classes
from hf_debias.solvers.many_classes import fit_without_shifts
from hf_debias.solvers.offsets import correction_for, fit_offsets
from hf_debias.solvers.rows import Mapped


@dataclass(frozen=True)
class Offsets(Fix):
    """The head does better without the projection, so it reads it only if given `strengths`, one per confounder."""

    strengths: list[float] | None = None

    name = "offsets"
    summary = "Its linear head was fitted beside offsets that explain the shortcut, so it gains nothing by learning it."
    citation = "Menon et al. 2021 (logit adjustment)."
    training_groups, assignment, objective = True, COMBINED, "logit_adjusted"

    def solve(self, problem: Problem) -> Solution:
        """A new model also gets the projection, for its `embeddings`."""
        groups, features = problem.groups, problem.features
        projection = contrast_projection(problem, self.strengths) if problem.anchor is None and groups.sizes else None
        if projection and self.strengths:
            features = Mapped(features, lambda block, _: projection(block))
        if has_many_classes(groups.labels) and groups.sizes:
            corrections = list(map(correction_for, groups.trusts, groups.sizes))
            given = features, groups.labels, groups.probabilities, corrections
            head = fit_without_shifts(*given, anchor=problem.anchor, seed=problem.seed)
            record = {"correction": round(fmean(corrections), 3)}
            return Solution(head, projection, bool(self.strengths), 1, float(problem.anchor is not None), None, record)
        fit = fit_offsets(
            features,
            groups.labels,
            groups.probabilities,
            groups.trusts,
            anchor=problem.anchor,
            recall=problem.recall,
            unseen=problem.unseen,
            seed=problem.seed,
            description=problem.description,
        )
        record = {"correction": round(fit.correction, 3)}
        return Solution(fit.head, projection, bool(self.strengths), 1, fit.anchor_scale, fit.as_new, record)
