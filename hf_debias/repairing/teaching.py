"""The teacher of a deep repair: a debiased head on an ordinary encoder, which has to win its own race first."""

from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor

from hf_debias.fixes.fix import Problem
from hf_debias.fixes.offsets import Offsets
from hf_debias.fixes.plain import PlainHead
from hf_debias.fixes.solution import Solution
from hf_debias.judging.candidates import BIASES_ONLY, NO_CHANGE, Candidate, Cost, Race
from hf_debias.judging.judge import Judge
from hf_debias.repairing.refitting import Refit
from hf_debias.solvers.linear import LinearHead
from hf_debias.solvers.ridge import Ridge, Spectrum
from hf_debias.solvers.rows import Rows, per_row

TEACHER = "teacher"
# A plain head stands in for a model only if its mean accuracy is within this of what the model has on its own rows.
_FAIR_STAND_IN = 0.12
_READING_PENALTY = 0.3


@dataclass(frozen=True)
class Teacher:
    """For one decision. Its logits, like the `rival`'s [m, classes] on the judged rows, have the threshold at zero.

    Attributes:
        problem: On the encoder's embeddings. Unless the model was trained on the rows, its logits are the anchor, so
            that a strong model is only corrected.
        rival: What is to be beaten: the last layer's winner, or else a plain head. That `stands_in` for a model
            that was trained on the rows, which would look far better on them than it is.
        biases: Added to the head's logits, to keep the operating point.
    """

    problem: Problem
    judge: Judge
    rival: Tensor
    biases: Tensor
    race: Race
    stands_in: bool

    @classmethod
    def of(cls, own: Problem, logits: Tensor, embeddings: Rows, refit: Refit) -> "Teacher":
        """Race it, given the last layer's problem, the model's logits on the judged rows, and what came of them."""
        assert refit.judge is not None
        assert refit.race is not None
        assert refit.cross_validated is not None
        problem, judge = replace(own, features=embeddings, anchor=None, description=None), refit.judge
        plain = PlainHead(problem).candidate.logits if refit.seems_trained_on else None
        own_logits = judge.as_on_new_rows(logits - refit.cut)
        stands_in, figures = False, refit.race.figures[NO_CHANGE]
        if plain is not None and (rival_figures := judge.rows.figures(plain)).mean >= figures.mean - _FAIR_STAND_IN:
            stands_in = rival_figures.worst_per_label < figures.worst_per_label  # else even its flattered figures lose
            judge, rival = (
                replace(judge, positive=None, memorised=False),
                plain - refit.cut if stands_in else own_logits,
            )
        else:
            problem = replace(problem, anchor=own.anchor, recall=refit.recall)
            rival = refit.cross_validated()[torch.searchsorted(own.folds.of_all().rows, own.folds.rows)] - refit.cut
        candidate = replace(Offsets().propose(problem), name=TEACHER, cost=Cost.ENCODER)
        base = Candidate[Solution | None](NO_CHANGE, rival, lambda: None)
        ruling = replace(judge, needs_shortcut=False).decide(base, [candidate])
        biases = ruling.biases
        if plain is not None and problem.anchor is None and refit.judge.positive is not None:
            biases = _within_recalls(replace(judge, positive=refit.judge.positive), candidate.logits, plain - refit.cut)
        return cls(problem, judge, rival, biases, ruling.race, stands_in)

    @property
    def wins(self) -> bool:
        """Whether a student is worth training."""
        return self.race.winner not in (NO_CHANGE, BIASES_ONLY)

    @cached_property
    def balancing_weights(self) -> Tensor:
        """Row weights [n] with a mean of one, under which the groups count alike."""
        weights = Judge.of(self.problem.groups).rows.groups.balancing_weights()
        return weights / weights.mean()

    @cached_property
    def value_reader(self) -> LinearHead:
        """From an embedding, a score for each of the confounders' values."""
        features, values = self.problem.features, torch.cat(self.problem.groups.probabilities, dim=1)
        return Ridge.of(features, values, Spectrum.of(features)).head(_READING_PENALTY)

    def logits(self, fitted: Tensor, rows: Tensor, others: Rows | None, others_anchor: Tensor | None) -> Tensor:
        """Fit on some rows, and give the logits of `rows` and then of `others`, whose own logits are the anchor."""
        solution = Offsets().solve(self.problem.subset(fitted))
        parts = [self.problem.subset(rows).logits(solution)]
        if others is not None and others_anchor is not None:
            parts.append(per_row(others, solution) + solution.anchor_scale * others_anchor)
        return torch.cat(parts) + self.biases


def _within_recalls(judge: Judge, logits: Tensor, plain: Tensor) -> Tensor:
    """The least biases under which recall lies between a plain head's on these rows and its mean over the groups.

    A model's recall cannot be measured on its own training rows. On new ones it depends on their mix of groups.
    """
    balanced = replace(judge, rows=replace(judge.rows, weights=judge.rows.groups.balancing_weights()))
    shifts = torch.stack([each.keeping_recall(logits, plain) for each in (judge, balanced)])
    return torch.zeros(logits.shape[1]).clamp(shifts.amin(0), shifts.amax(0))
