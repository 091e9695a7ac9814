"""The `OBJECTIVES`, as `fit --fine-tune` and `GroupRobustTrainer` both minimise them."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from hf_debias.solvers.groups import group_sums, update_log_weights
from hf_debias.solvers.offsets import label_offsets

GROUP_BALANCED = ("group_dro", "reweight")
DRO_STEP_SIZE = 0.01


@dataclass(frozen=True)
class Objective:
    """Σ q_g L_g (Eq. 10): the groups' mean losses, under q = exp(`log_weights`) [groups].

    Row i is in the group `ids[i]`. Its `importance[i]` undoes how rarely that group is drawn. Under Group DRO, q moves
    by `step_size`.
    """

    ids: Tensor
    importance: Tensor
    log_weights: Tensor
    step_size: float

    @classmethod
    def of(
        cls, name: str, ids: Tensor, draws: Tensor, emphasis: Tensor, dro_step_size: float = DRO_STEP_SIZE
    ) -> "Objective":
        """For rows that are drawn `draws` [n] times an epoch, and weigh `emphasis` [n] within their group.

        The groups start out alike if the objective is `GROUP_BALANCED`. Otherwise each weighs what its rows do.
        """
        masses = group_sums(emphasis * draws, ids, int(ids.max()) + 1).clamp(min=1)
        log_weights = (torch.zeros_like(masses) if name in GROUP_BALANCED else masses.log()).log_softmax(0)
        return cls(ids, emphasis / masses[ids] * draws.sum(), log_weights, dro_step_size * (name == "group_dro"))

    def __call__(self, group_losses: Tensor) -> Tensor:
        """The weighted sum of losses [groups]."""
        return group_losses @ self.log_weights.exp()

    def group_losses(self, row_losses: Tensor, rows: Tensor, rows_per_step: Tensor | float) -> Tensor:
        """These rows' part of a step's estimate of L [groups]. The parts add up over batches and processes."""
        return group_sums(row_losses * self.importance[rows], self.ids[rows], len(self.log_weights)) / rows_per_step

    def update(self, group_losses: Tensor) -> None:
        """Move q towards the groups that did worst in a whole step (Eq. 9)."""
        self.log_weights.copy_(update_log_weights(self.log_weights, group_losses, self.step_size))


def logit_offsets(
    labels: Tensor, memberships: Sequence[Tensor], correction: Tensor | float, classes: int, draws: Tensor | None = None
) -> Tensor:
    """What "logit_adjusted" adds to the logits in training, [n, classes], given memberships [n, values] per confounder.

    That is log p(label | values) where the `correction` (a number, or [n, 1]) is 1, and log p(label) where it is 0,
    since the values are unknown or no better than a guess. A row counts `draws` [n] times, by default once.
    """
    prior = torch.bincount(labels, draws, minlength=classes).clamp(min=1).log().log_softmax(0)
    return prior.lerp(label_offsets(labels, memberships, classes, draws), correction)
