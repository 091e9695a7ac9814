"""Whether known values follow one cut through a number, such as a text's length."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

# The Dirichlet prior on each side's values.
_PSEUDO_COUNT = 0.5


@dataclass(frozen=True)
class Cut:
    """The `limits` [c] at which it may lie, their posterior `weights` [c], and each side's `shares` [c, 2, values].

    `evidence` is the log-probability of the known values, with the limit and the shares averaged out. So it does not
    gain from the search, and compares with another model's log-probability in cross-validation.
    """

    limits: Tensor
    weights: Tensor
    shares: Tensor
    evidence: float

    @classmethod
    def of(cls, numbers: Tensor, values: Tensor, size: int) -> "Cut | None":
        """Fit numbers [m] to values [m], of `size` possible ones. None if the numbers are all equal."""
        distinct = numbers.unique()
        if len(distinct) < 2:
            return None
        limits = (distinct[1:] + distinct[:-1]) / 2
        counts = _sides(numbers, limits).permute(1, 2, 0) @ nn.functional.one_hot(values, size).float()
        each = log_evidence(counts).sum(1) - torch.tensor(len(limits)).log()
        shares = nn.functional.normalize(counts + _PSEUDO_COUNT, p=1, dim=2)
        return cls(limits, each.softmax(0), shares, float(each.logsumexp(0)))

    def log_probabilities(self, numbers: Tensor) -> Tensor:
        """Of each value for rows with these numbers [n], [n, values]."""
        below, above = (self.weights[:, None, None] * self.shares).unbind(1)
        steps = torch.cat([below.sum(0, keepdim=True), above - below]).cumsum(0)
        return steps[torch.searchsorted(self.limits, numbers)].log()


def log_evidence(counts: Tensor) -> Tensor:
    """The log-probability [...] of a sequence with these counts [..., values], whatever the values' shares."""
    prior = torch.full_like(counts, _PSEUDO_COUNT)
    return _log_beta(counts + prior) - _log_beta(prior)


def _log_beta(counts: Tensor) -> Tensor:
    return counts.lgamma().sum(-1) - counts.sum(-1).lgamma()


def _sides(numbers: Tensor, limits: Tensor) -> Tensor:
    return nn.functional.one_hot((numbers[:, None] > limits).long(), 2).float()
