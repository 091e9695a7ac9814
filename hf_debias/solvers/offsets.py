"""A linear head that does not lean on confounders: logit adjustment, on scores from which each row was left out.

One ridge regression scores the labels and the values. The head is the labels' scores less a mix of the values'.
That mix has few numbers, so a few dozen rows that break the pattern are enough to fit it.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean

import torch
from torch import Tensor, nn

from hf_debias.solvers.linear import LinearHead
from hf_debias.solvers.logistic import thinned
from hf_debias.solvers.mixing import Scores
from hf_debias.solvers.parity import SoftGroups
from hf_debias.solvers.ridge import Ridge, Spectrum
from hf_debias.solvers.rows import Rows, Subset
from hf_debias.terminal import progress_bar

# For the ridge regression, on features of mean variance one.
PENALTIES = (30.0, 10.0, 3.0, 1.0, 0.3, 0.1, 0.03, 0.01)
# The correction is whole from this share of the way between a guess and certainty.
FULL_TRUST = 0.3
_UNCHANGED = 1e5  # a penalty that leaves nothing of the regression
_MIX_ROWS = 10_000
_SWEEPS = 10


@dataclass(frozen=True)
class OffsetFit:
    """The logits are the `head`'s plus `anchor_scale` times the anchor. It makes a share of the full `correction`.

    `as_new` gives the logits [m, classes] that some rows [m] would get if they had not been fitted.
    """

    head: LinearHead
    anchor_scale: float
    correction: float
    as_new: Callable[[Tensor], Tensor] | None = None


def correction_for(trust: float, size: int) -> float:
    """How hard to correct for a confounder of `size` values: not at all where its groups are no better than a guess."""
    return min(1.0, max(0.0, (trust * size - 1) / max(1, size - 1) / FULL_TRUST))


def label_offsets(
    labels: Tensor, memberships: Sequence[Tensor], classes: int | None = None, weights: Tensor | None = None
) -> Tensor:
    """Each row's log p(label | its values), [n, classes]: add it to the logits in training, and predict without it.

    For one confounder, p is the groups' counts plus one. A soft membership [n, values] averages its values' offsets.
    A row counts `weights` [n] times, by default once.
    """
    weights = torch.ones(len(labels)) if weights is None else weights
    tables = _offset_tables(labels, memberships, weights, classes or int(labels.max()) + 1)
    return (torch.cat(list(memberships), dim=1).float() @ torch.cat(tables)).log_softmax(1)


def fit_offsets(
    features: Rows,
    labels: Tensor,
    memberships: Sequence[Tensor],
    trusts: Sequence[float],
    *,
    anchor: Tensor | None = None,
    recall: tuple[int, float] | None = None,
    unseen: Tensor | None = None,
    seed: int = 0,
    description: str | None = None,
) -> OffsetFit:
    """Fit features [n, d] to labels [n], given each confounder's memberships [n, values] and the trust in each.

    Scores are calibrated for data in which all groups are equally common. A `description` turns the progress bar on.
    The logits [n, classes] of an existing head can be the `anchor`: the regression then only adds what they lack.
    For `recall`, see `Scores.evened_out`.
    If an encoder was trained on some rows, their scores flatter it. The mix then rests on those marked `unseen` [n].
    """
    if not memberships:
        memberships, trusts = [torch.ones(len(labels), 1)], [1.0]
    parts = [nn.functional.one_hot(labels), *memberships]
    targets, sizes = torch.cat([part.float() for part in parts], dim=1), [part.shape[1] for part in parts]
    corrections = [correction_for(trust, size) for trust, size in zip(trusts, sizes[1:], strict=True)]
    slope, centre, explained = _explained_by(anchor, targets, sizes[0])

    def as_new(rows: Tensor) -> Tensor:
        coordinates, groups = ridge.spectrum.coordinates(Subset(features, rows)), _likeliest_groups(parts)[rows]
        added = ridge.as_new(coordinates, targets[rows] - explained[rows], penalties[best], groups)
        return mix((explained[rows] + added) / scores.spread)

    with progress_bar(description or "", 2, unit="step", show=bool(description)) as bar:
        ridge = Ridge.of(features, targets - explained, Spectrum.of(features))
        bar.update()
        rows, weights = _sample(parts, seed, unseen)
        coordinates = ridge.spectrum.coordinates(Subset(features, rows))
        labels, memberships = labels[rows], targets[rows].split(sizes, dim=1)[1:]
        penalties = [torch.full((sum(sizes),), penalty) for penalty in PENALTIES]
        if anchor is not None:
            balanced = SoftGroups.of(labels, memberships, weights).balancing_weights()
            penalties = _anchored_penalties(ridge, coordinates, targets[rows], sizes[0], balanced)
        left_out = (ridge.left_out(coordinates, targets[rows] - explained[rows], each) for each in penalties)
        path = [Scores.of(explained[rows] + each, labels, weights, memberships) for each in left_out]
        tables = _offset_tables(labels, memberships, weights, sizes[0])
        offsets = torch.stack([part @ table for part, table in zip(memberships, tables, strict=True)], dim=2)
        # The less it corrects, the nearer its penalty is to ERM's.
        losses = [scores.fit(offsets @ torch.tensor(corrections))[1] for scores in path]
        best = losses.index(min(losses))
        mix, _ = path[best].fit(offsets.sum(2))
        scores = path[best].with_pseudo_rows(seed)
        mix = scores.calibrated(scores.held_back(scores.evened_out(mix, tables, recall), corrections))
        bar.update()
    weight = mix.linear(ridge.coefficients(penalties[best]) / scores.spread).T @ ridge.spectrum.axes
    anchor_scale = slope * float(mix.scale / scores.spread[0])
    bias = mix.bias - weight @ ridge.spectrum.mean - anchor_scale * centre
    head = LinearHead(weight, bias, round(float(penalties[best][0]), 6))
    return OffsetFit(head, anchor_scale, fmean(corrections), as_new)


def _explained_by(anchor: Tensor | None, targets: Tensor, classes: int) -> tuple[float, Tensor, Tensor]:
    """The slope of the labels on the anchor, the anchor's mean [classes], and what that explains of targets [n, k]."""
    if anchor is None:
        return 0.0, torch.zeros(classes), torch.zeros(()).expand_as(targets)
    centred = anchor - anchor.mean(0)
    centred = centred - centred.mean(1, keepdim=True)
    slope = max(0.0, float((centred * targets[:, :classes]).sum() / centred.square().sum().clamp(min=1e-12)))
    return slope, anchor.mean(0), nn.functional.pad(slope * centred, (0, targets.shape[1] - classes))


def _anchored_penalties(
    ridge: Ridge, coordinates: Tensor, targets: Tensor, classes: int, weights: Tensor
) -> list[Tensor]:
    """A penalty for each target [k], for each step of the path. The first step keeps the anchor as it is.

    Training can put 99% of the variance along a few leading axes, so the rest sets the scale. And the values keep the
    penalty that suits them best, however strong the labels' is.
    """
    variances = ridge.spectrum.variances
    unit = max(1e-6, float(variances[min(classes, len(variances) - 1) :].mean()))
    path = [torch.full((targets.shape[1],), unit * penalty) for penalty in (_UNCHANGED / unit, 100.0, *PENALTIES)]

    def error(penalty: Tensor) -> float:
        errors = ridge.left_out(coordinates, targets, penalty) + ridge.target_mean - targets
        return float(errors[:, classes:].square().sum(1) @ weights)

    of_values = min(path, key=error)[classes:]
    return [torch.cat([each[:classes], of_values]) for each in path]


def _likeliest_groups(memberships: Sequence[Tensor]) -> Tensor:
    groups = torch.zeros(len(memberships[0]), dtype=torch.long)
    for membership in memberships:
        groups = (groups * membership.shape[1] + membership.argmax(1)).unique(return_inverse=True)[1]
    return groups


def _sample(memberships: Sequence[Tensor], seed: int, among: Tensor | None) -> tuple[Tensor, Tensor]:
    """The rows that the mix is fitted on, and their weights. Only the largest groups lose rows."""
    groups = _likeliest_groups(memberships)
    pool = torch.arange(len(groups))
    if among is not None:  # a label that has no row among them must do with its others
        pool = pool[among | memberships[0][:, ~memberships[0][among].any(0)].any(1)]
    rows, weights = thinned(groups[pool], torch.ones(len(pool)), _MIX_ROWS, seed)
    rows, order = pool[rows].sort()
    return rows, weights[order]


def _offset_tables(labels: Tensor, memberships: Sequence[Tensor], weights: Tensor, classes: int) -> list[Tensor]:
    """One table [values, classes] per confounder, whose rows add up to the offsets.

    Iterative proportional fitting keeps what two confounders share from counting twice.
    """
    memberships = [membership.float() for membership in memberships]
    observed = nn.functional.one_hot(labels, classes) * weights[:, None]
    tables = [torch.zeros(membership.shape[1], classes) for membership in memberships]
    total = torch.zeros(len(labels), classes)
    for _ in range(_SWEEPS if len(tables) > 1 else 1):
        for index, membership in enumerate(memberships):
            total -= membership @ tables[index]
            others, own = total.softmax(1), tables[index].softmax(1)
            expected = own * ((membership * weights[:, None] / (others @ own.T)).T @ others + classes)
            tables[index] = (own * (membership.T @ observed + 1) / expected).log().log_softmax(1)
            total += membership @ tables[index]
    return tables
