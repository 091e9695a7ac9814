"""Heads in closed form, for so many classes that a search over each one's weights would take long and overfit."""

from collections.abc import Sequence

import torch
from torch import Tensor

from hf_debias.solvers.contrasts import soft_contrasts
from hf_debias.solvers.erasure import Eraser
from hf_debias.solvers.groups import group_centres
from hf_debias.solvers.linear import LinearHead
from hf_debias.solvers.parity import contenders
from hf_debias.solvers.ridge import Spectrum
from hf_debias.solvers.rows import Mapped, Rows, gather, row_mean
from hf_debias.solvers.softmax import inverse_temperature, mean_loss

# Added to the variances within classes, whose mean is one.
SHRINKAGES = (3.0, 1.0, 0.3, 0.1)
_READING_SHRINKAGE = 0.3
_TUNING_ROWS = 1000


def fit_discriminant(features: Rows, labels: Tensor, *, balanced: bool = False, seed: int = 0) -> LinearHead:
    """Linear discriminant analysis of features [n, d]. If it is `balanced`, no label is likelier for being common.

    Rows that are left out of their class's mean choose the shrinkage and the temperature.
    """
    counts = torch.bincount(labels)
    centre, centres = row_mean(features), group_centres(features, labels, len(counts))
    within = Spectrum.of(Mapped(features, lambda block, index: block - centres[labels[index]]))
    means, sizes = (centres - centre) @ within.axes.T, counts.clamp(min=1)[:, None].float()
    between = (means.square() - within.variances / sizes).mean(0).clamp(min=0.05 * means.square().mean() + 1e-9)

    def believed(means: Tensor, sizes: Tensor) -> Tensor:
        """The mean of few rows is mostly noise, so it is drawn towards that of all."""
        return means * between / (between + within.variances / sizes)

    order = torch.randperm(len(labels), generator=torch.Generator().manual_seed(seed))
    rows = order[(counts[labels[order]] < 2).argsort(stable=True)[:_TUNING_ROWS]]
    points, own = (gather(features, rows) - centre) @ within.axes.T, labels[rows]
    others = (sizes[own] - 1).clamp(min=0.5)
    prototypes, left_out = believed(means, sizes), believed((means[own] * sizes[own] - points) / others, others)

    def tuned(shrinkage: float) -> tuple[float, LinearHead]:
        inverse, ones = 1 / (within.variances + shrinkage), torch.ones(len(rows))
        weight, bias = prototypes * inverse, -prototypes.square() @ inverse / 2
        logits = (points @ weight.T + bias).scatter(
            1, own[:, None], (left_out * (points - left_out / 2)) @ inverse[:, None]
        )
        unit = logits.std().nan_to_num().clamp(min=1e-6)
        logits = logits.gather(1, contenders(logits, own)) / unit
        scale = inverse_temperature(logits, torch.zeros_like(own), ones)
        weight, bias = scale / unit * weight @ within.axes, scale / unit * bias
        prior = 0 if balanced else (counts + 1e-3).log().log_softmax(0)
        loss = float(mean_loss(logits * scale, torch.zeros_like(own), ones))
        return loss, LinearHead(weight, bias - weight @ centre + prior, shrinkage)

    return min(map(tuned, SHRINKAGES), key=lambda each: each[0])[1]


def fit_without_shifts(
    features: Rows,
    labels: Tensor,
    memberships: Sequence[Tensor],
    corrections: Sequence[float],
    *,
    anchor: Tensor | None = None,
    seed: int = 0,
) -> LinearHead:
    """A head that is blind to the shift that each confounder's value causes, as far as its correction goes.

    With the logits [n, classes] of an `anchor`, it is what has to be added to those.
    """
    shares = torch.cat([part.float() for part in memberships], dim=1)
    kept = torch.cat([torch.full((part.shape[1],), each) for part, each in zip(memberships, corrections, strict=True)])
    shifts, centre = soft_contrasts(features, labels, shares), row_mean(features)
    # Generalised least squares reads a row's values off its features, and takes no hint from its label.
    rest = Spectrum.of(Mapped(features, lambda block, index: block - shares[index] @ shifts))
    axes = (shifts @ rest.axes.T / (rest.variances + _READING_SHRINKAGE)) @ rest.axes
    reader = kept[:, None] * torch.linalg.pinv(axes @ shifts.T, rtol=1e-4, hermitian=True) @ axes
    if anchor is not None:
        weight = -soft_contrasts(anchor, labels, shares).T @ reader
        return LinearHead(weight, -weight @ centre, penalty=0.0)
    erased = Mapped(features, lambda block, _: block - (block - centre) @ reader.T @ shifts)
    head = fit_discriminant(erased, labels, balanced=True, seed=seed)
    return Eraser(torch.eye(len(centre)) - shifts.T @ reader, centre).for_raw_features(head)
