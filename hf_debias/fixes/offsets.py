"""The default: logit offsets on soft memberships, as strong as the groups are trustworthy."""

from dataclasses import dataclass
from statistics import fmean

from hf_debias.fixes.fix import Fix, Problem
from hf_debias.fixes.prift_refined import contrast_projection
from hf_debias.fixes.solution import Solution
from hf_debias.groups import COMBINED
from hf_debias.solvers.groups import has_many_classes
from hf_debias.solvers.many_classes import fit_without_shifts
from hf_debias.solvers.offsets import OffsetFit, correction_for, fit_offsets
from hf_debias.solvers.rows import Mapped, Rows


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
        fit = _fit(features, problem)
        head, record = fit.head, {"correction": round(fit.correction, 3)}
        if problem.words and problem.anchor is None:
            skill = min(each.belief.skill for each in groups.memberships)
            head, share = problem.words.joined(head, features, groups.labels, skill, problem.seed)
            record |= {"words": round(share, 3)} if share else {}
        as_new = None if "words" in record else fit.as_new
        return Solution(head, projection, bool(self.strengths), 1, fit.anchor_scale, as_new, record)


def _fit(features: Rows, problem: Problem) -> OffsetFit:
    groups, anchor = problem.groups, problem.anchor
    if has_many_classes(groups.labels) and groups.sizes:
        corrections = list(map(correction_for, groups.trusts, groups.sizes))
        head = fit_without_shifts(
            features, groups.labels, groups.probabilities, corrections, anchor=anchor, seed=problem.seed
        )
        return OffsetFit(head, float(anchor is not None), fmean(corrections))
    return fit_offsets(
        features,
        groups.labels,
        groups.probabilities,
        groups.trusts,
        anchor=anchor,
        recall=problem.recall,
        unseen=problem.unseen,
        seed=problem.seed,
        description=problem.description,
    )
