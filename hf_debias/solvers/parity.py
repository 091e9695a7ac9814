"""Accuracy in groups that rows belong to only probably, and the small shift of a head that evens it out."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from hf_debias.limits import are_crossed
from hf_debias.solvers.groups import MANY_CLASSES, group_sums, own_group_means
from hf_debias.solvers.softmax import minimise

# Of several confounders' combinations of values, only the commonest count.
MOST_CELLS = 64
# Among overlapping groups, a value that this share of the rows have is no group. The rows that have all such are one.
USUAL_SHARE = 2 / 3
_RIVALS = 15
# Groups whose errors are within about this much of the worst share its weight.
TEMPERATURE = 0.05
# A row counts as partly wrong within this many standard deviations of the boundary.
BLUR = 0.25
SHIFT_PENALTY = 0.005
# The score at a given recall is a mean over about this share of the rows, so that it moves smoothly.
_RANK_BLUR = 0.03


@dataclass(frozen=True)
class SoftGroups:
    """Rows with `labels` [n], and how much each weighs in each of their groups, `shares` [n, cells]."""

    labels: Tensor
    shares: Tensor

    @classmethod
    def of(cls, labels: Tensor, memberships: Sequence[Tensor], weights: Tensor) -> "SoftGroups":
        """Cross the memberships [n, values] of rows that have `weights` [n], or if many, set them side by side."""
        shares = weights[:, None]
        if not are_crossed([membership.shape[1] for membership in memberships]):
            values = torch.cat(list(memberships), dim=1)
            usual = weights @ values >= USUAL_SHARE * weights.sum()
            rest = [values[:, usual].prod(1, keepdim=True)] * bool(usual.any())
            return cls(labels, shares * torch.cat([values[:, ~usual], *rest], dim=1))
        for membership in memberships:
            sizes = shares.T @ membership
            cells, values = torch.unravel_index(sizes.flatten().argsort(descending=True)[:MOST_CELLS], sizes.shape)
            shares = shares[:, cells] * membership[:, values]
        return cls(labels, shares)

    def sums(self, figures: Tensor) -> Tensor:
        """Add up the rows' figures [n] in each group, [labels, cells]."""
        return group_sums(self.shares * figures[:, None], self.labels, int(self.labels.max()) + 1)

    def means(self, figures: Tensor) -> Tensor:
        """Each group's mean of the figures [n]. Groups without a row are left out."""
        sizes = self.sums(torch.ones_like(figures))
        present = sizes >= min(0.5, float(sizes.max()))
        return self.sums(figures)[present] / sizes[present]

    def balancing_weights(self) -> Tensor:
        """Row weights [n] under which the groups count alike."""
        return (self.shares / self.sums(torch.ones(len(self.labels))).clamp(min=1)[self.labels]).sum(1)


def margins(logits: Tensor, labels: Tensor) -> Tensor:
    """How far each row's own logit is above the best other, [n]."""
    return logits.gather(1, labels[:, None])[:, 0] - logits.scatter(1, labels[:, None], -torch.inf).amax(1)


def contenders(logits: Tensor, labels: Tensor) -> Tensor:
    """Each row's label, and then its rivals [n, k]. Of many classes, only those that a small shift could let win."""
    count = logits.shape[1] if logits.shape[1] <= MANY_CLASSES else 1 + _RIVALS
    return logits.scatter(1, labels[:, None], torch.inf).topk(count).indices


def soft_errors(margin: Tensor) -> Tensor:
    """From 0 to 1, how wrong rows with these margins [n] are."""
    return torch.sigmoid(-margin / (margin.var().nan_to_num() + 1e-6).sqrt() / BLUR)


def even_biases(logits: Tensor, groups: SoftGroups) -> Tensor:
    """The biases [classes] that, added to logits [n, classes], best serve the worst groups."""
    return even_out(logits, logits.new_zeros(*logits.shape, 0), groups)[1]


def even_out(logits: Tensor, tilts: Tensor, groups: SoftGroups) -> tuple[Tensor, Tensor]:
    """The steps [m] along `tilts` [n, classes, m], and the biases [classes], that best serve the worst groups."""
    unit = margins(logits, groups.labels).std().nan_to_num().clamp(min=1e-3)
    sizes, columns = [tilts.shape[2], logits.shape[1]], contenders(logits, groups.labels)
    logits, tilts = logits.gather(1, columns) / unit, tilts[torch.arange(len(columns))[:, None], columns]

    def worst_error(shift: Tensor) -> Tensor:
        steps, biases = shift.split(sizes)
        moved = logits + tilts @ steps + biases.take(columns)
        errors = groups.means(soft_errors(moved[:, 0] - moved[:, 1:].amax(1)))
        return TEMPERATURE * (errors / TEMPERATURE).logsumexp(0) + SHIFT_PENALTY * shift.square().sum()

    steps, biases = (minimise(worst_error, torch.zeros(sum(sizes))) * unit).split(sizes)
    return steps, biases


def even_out_at_recall(logits: Tensor, tilts: Tensor, groups: SoftGroups, positive: int, recall: float) -> Tensor:
    """The steps [m] along `tilts` [n, 2, m] that best serve both labels' worst groups, at this recall of one label.

    Such a threshold may cut through one label's rows. The least lean then decides which group has all the misses.
    """
    labels, own = groups.labels, groups.labels == positive
    scores, slopes = (each[:, positive] - each[:, 1 - positive] for each in (logits, tilts))
    unit = (scores - own_group_means(scores, labels)).std().clamp(min=1e-3)
    sizes, weights = groups.sums(torch.ones(len(labels))), groups.shares[own].sum(1)

    def worst_errors(steps: Tensor) -> Tensor:
        tilted = (scores / unit + slopes @ steps) / BLUR
        ranked, order = tilted[own].sort()
        nearness = -((weights[order].cumsum(0) / weights.sum() - (1 - recall)) / _RANK_BLUR).square()
        flagged = torch.sigmoid(tilted - ranked @ nearness.softmax(0))
        errors = groups.sums(torch.where(own, 1 - flagged, flagged)) / sizes.clamp(min=0.5)
        return TEMPERATURE * (errors / TEMPERATURE).logsumexp(1).mean() + SHIFT_PENALTY * steps.square().sum()

    return minimise(worst_errors, torch.zeros(tilts.shape[2])) * unit
