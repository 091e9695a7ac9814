"""Judging candidates on rows that none of them was trained on."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from hf_debias.errors import InputError
from hf_debias.fitting.method import Method, Problem
from hf_debias.groups.membership import Groups
from hf_debias.solvers.parity import SoftGroups
from hf_debias.solvers.selection import HELD_OUT_SHARE, hold_out
from hf_debias.solvers.softmax import mean_loss, minimise

_MOST_HELD_OUT = 4000
_PENALTY = 0.5  # in rows' worth of loss, which keeps the logits finite where there is no mistake


@dataclass(frozen=True)
class Referee:
    """The rows that are `kept` for training, and those `held` out, with `labels`, `strata`, `groups` and `weights`.

    Under those weights all groups count alike.
    """

    kept: Tensor
    held: Tensor
    labels: Tensor
    strata: Tensor
    groups: Groups
    weights: Tensor

    @classmethod
    def of(cls, problem: Problem, method: Method, seed: int) -> "Referee":
        """Hold out a share of each group, or of each label if the method may not read the training rows' groups.

        The latter are the rows that AFR keeps for its second stage, if it is given validation rows.
        """
        groups, strata, share = problem.groups, problem.labels, HELD_OUT_SHARE
        if method.training_groups:
            strata, share = groups.ids, min(share, _MOST_HELD_OUT / len(strata))
        elif problem.validation is not None:
            groups = Groups(groups.labels, [])
        kept, held = hold_out(strata, share, seed)
        if not len(held):
            raise InputError("No group has two rows, so none can be held out. Add rows, or leave out --fine-tune.")
        own, ones = groups.subset(held), torch.ones(len(held))
        weights = SoftGroups.of(own.labels, own.probabilities, ones).balancing_weights()
        return cls(kept, held, own.labels, own.ids, own, weights)

    @property
    def balance(self) -> str:
        """What counts alike in the loss."""
        return "group" if self.groups.memberships else "label"

    def scale(self, outputs: Tensor) -> Tensor:
        """The factor that calibrates a head's outputs [m, labels, per label] for the held-out rows."""

        def loss(log_scale: Tensor) -> Tensor:
            return self._loss(outputs * log_scale.exp()) + _PENALTY * log_scale[0] ** 2 / len(outputs)

        return minimise(loss, torch.zeros(1)).exp()

    def loss(self, outputs: Tensor) -> float:
        """Their balanced loss, once calibrated. Otherwise overconfidence would hide better predictions."""
        return float(self._loss(outputs * self.scale(outputs))) if outputs.isfinite().all() else torch.inf

    def noise(self, first: Tensor, second: Tensor) -> float:
        """The standard error of the difference between two heads' `loss`."""
        if not second.isfinite().all():
            return 0.0
        logits = ((each * self.scale(each)).logsumexp(2) for each in (first, second))
        ours, theirs = (nn.functional.cross_entropy(each, self.labels, reduction="none") for each in logits)
        shares, differences = self.weights / self.weights.sum(), ours - theirs
        return float((shares * (differences - shares @ differences)).norm())

    def _loss(self, outputs: Tensor) -> Tensor:
        return mean_loss(outputs.logsumexp(2), self.labels, self.weights)
