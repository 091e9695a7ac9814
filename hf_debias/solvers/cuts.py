"""Whether known values follow ranges of a number, such as a text's length."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn

# The Dirichlet prior on each range's values.
_PSEUDO_COUNT = 0.5


@dataclass(frozen=True)
class Cuts:
    """Between and beyond the `limits` [c], the `shares` [c + 1, values] that are expected of the values.

    There are as many ranges as values. `evidence` is the log-probability of the known values, with the cuts and each
    range's shares averaged out. So it gains nothing from the search, and compares with a cross-validated one.
    """

    limits: Tensor
    shares: Tensor
    evidence: float

    @classmethod
    def of(cls, numbers: Tensor, values: Tensor, size: int) -> "Cuts | None":
        """Fit numbers [m] to values [m], of `size` possible ones. None if the numbers are all equal."""
        distinct, places = numbers.unique(return_inverse=True)
        if (ranges := min(size, len(distinct))) < 2:
            return None
        below = torch.zeros(len(distinct) + 1, size).index_add(0, places + 1, torch.eye(size)[values]).cumsum(0)
        counts = (below - below[:, None]).clamp(min=0)  # [start, end, values], of each possible range
        each = log_evidence(counts).masked_fill(counts.sum(2) == 0, -torch.inf)
        # Entry k sums over the ways to reach an edge with k ranges, from the lowest number or from the highest.
        up, down = ([torch.eye(len(below))[edge].log()] for edge in (0, -1))
        for _ in range(ranges):
            up.append((up[-1][:, None] + each).logsumexp(0))
            down.append((each + down[-1]).logsumexp(1))
        total = up[-1][-1]
        chances = torch.stack([up[k][:, None] + each + down[ranges - 1 - k] for k in range(ranges)]).sub(total).exp()
        parts = chances.sum(0)[:, :, None] * nn.functional.normalize(counts + _PSEUDO_COUNT, p=1, dim=2)
        shares = (parts.sum(1) - parts.sum(0)).cumsum(0)[:-1].clamp(min=1e-6)
        ways = math.comb(len(distinct) - 1, ranges - 1)
        return cls((distinct[1:] + distinct[:-1]) / 2, shares, float(total) - math.log(ways))

    def probabilities(self, numbers: Tensor) -> Tensor:
        """Of each value for rows with these numbers [n], [n, values]."""
        return nn.functional.normalize(self.shares[torch.searchsorted(self.limits, numbers)], p=1, dim=1)


def log_evidence(counts: Tensor) -> Tensor:
    """The log-probability [...] of a sequence with these counts [..., values], whatever the values' shares."""
    return _log_beta(counts + _PSEUDO_COUNT) - _log_beta(torch.full(counts.shape[-1:], _PSEUDO_COUNT))


def _log_beta(counts: Tensor) -> Tensor:
    return counts.lgamma().sum(-1) - counts.sum(-1).lgamma()
