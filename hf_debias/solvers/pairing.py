"""Logit pairing for a linear head, in closed form."""

import torch
from torch import Tensor

from hf_debias.solvers.linear import LinearHead
from hf_debias.solvers.ridge import Spectrum
from hf_debias.solvers.rows import Rows

STRENGTH, PENALTY = 30.0, 1.0


def paired_head(head: LinearHead, rows: Rows, differences: Tensor) -> LinearHead:
    """The head nearest to this one on the rows [n, d] that hardly responds to `differences` [m, d] within pairs.

    For each output it minimises (v - w)ᵀ(C + PENALTY I)(v - w) + STRENGTH vᵀSv. C is the rows' covariance, with a
    mean variance of one, and S the differences' second moment.
    """
    spectrum = Spectrum.of(rows)
    axes, held = spectrum.axes, torch.diag(spectrum.variances + PENALTY)
    steps = differences @ axes.T
    weight = torch.linalg.solve(axes.T, head.weight.T)
    weight = torch.linalg.solve(held + STRENGTH * steps.T @ steps / len(steps), held @ weight).T @ axes
    return LinearHead(weight, head.bias + (head.weight - weight) @ spectrum.mean, head.penalty)
