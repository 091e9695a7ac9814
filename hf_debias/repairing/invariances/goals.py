"""What a repaired model should give for a family of texts, told from the model's own logits and any labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from hf_debias.editing.families import Family, Role
from hf_debias.judging.edits import Readout, Scorer, family_logits
from hf_debias.repairing.invariances.pool import Pool

_RESTING_SHARE = 0.9
_AS_GOOD = 0.02
_ABUSE_LOGITS = 0.75


@dataclass(frozen=True)
class Goals:
    """The targets for the model that `score`s. `harmless` are families whose terms are beside the point.

    In the `hostile` ones the same terms are abused.
    """

    score: Scorer
    readout: Readout
    pool: Pool
    harmless: Sequence[Family]
    hostile: Sequence[Family]

    @cached_property
    def resting(self) -> Tensor | None:
        """A model that flags things says the same of nearly all harmless sentences: such logits, [1, outputs].

        None for any other model, such as one of sentiment.
        """
        if not (pairs := family_logits(self.harmless, self.score)):
            return None
        logits = torch.stack([(neutral if len(neutral) else edited).mean(0) for edited, neutral in pairs])
        usual = logits.quantile(0.5, 0, keepdim=True)
        share = (self.readout.decide(logits) == self.readout.decide(usual)).all(1).float().mean()
        return usual if share >= _RESTING_SHARE else None

    @cached_property
    def knows_abuse(self) -> bool:
        """Whether the model flags abuse for more than its terms. A spam filter does not."""
        if self.resting is None or not self.hostile:
            return False
        sides = (self.harmless, self.hostile)
        harmless, hostile = (
            self.score([texts for each in side for texts in each.edited]) - self.resting for side in sides
        )
        return bool(hostile.abs().mean(0).max() - harmless.abs().mean(0).max() >= _ABUSE_LOGITS)

    def flags(self, logits: Tensor) -> Tensor:
        """Whether logits [n, outputs] depart from the resting decisions, [n]."""
        if self.resting is None:
            return torch.zeros(len(logits), dtype=torch.bool)
        return (self.readout.decide(logits) != self.readout.decide(self.resting)).any(1)

    def is_positive(self, row: int) -> bool:
        """Whether a row's label is one that the model is there to flag."""
        if self.resting is None or not self.pool.is_labelled(row):
            return False
        return bool(self.pool.margins([row], self.resting) < 0)

    def holds_positive(self, family: Family) -> bool:
        """Whether a family's texts are what the model is there to flag."""
        return family.role is Role.TARGET_OF_ABUSE or (family.row is not None and self.is_positive(family.row))

    def targets(self, families: Sequence[Family]) -> list[Tensor]:
        """For the edited texts of each family, [k, outputs]."""
        pairs = zip(families, family_logits(families, self.score), strict=True)
        return [
            self._no_further(own, self._target(family, own, neutral).expand_as(own)) for family, (own, neutral) in pairs
        ]

    def _no_further(self, own: Tensor, targets: Tensor) -> Tensor:
        """Move harmless texts only until their scores are as good as there. A longer pull drags abuse along."""
        if self.resting is None:
            return targets
        path = own.lerp(targets, torch.linspace(0, 1, 21)[:, None, None])
        distances = self.readout.scores(path.flatten(0, 1)).view_as(path) - self.readout.scores(targets)
        nearest = path[(distances.abs().amax(2) > _AS_GOOD).sum(0), torch.arange(len(own))]
        return targets.where(self.flags(targets)[:, None], nearest)

    def _target(self, family: Family, edited: Tensor, neutral: Tensor) -> Tensor:
        usual, row = edited.mean(0), family.row
        plain = neutral.mean(0) if len(neutral) else usual
        if family.role is Role.TARGET_OF_ABUSE:  # what the model catches, it must go on catching
            return edited.where(self.flags(edited)[:, None], usual)
        if row is None:
            return plain
        if not self.pool.is_labelled(row):  # a flagged row may be abuse, which a neutral word would hide
            return usual if self.flags(edited[:1]) else plain
        versions = torch.cat([plain[None], edited, neutral])
        right = self.pool.margins([row] * len(versions), versions) > 0
        if self.is_positive(row) and (right[1] or not right.any()):
            return edited[0]
        return plain if right[0] or not right.any() else versions[right].mean(0)
