"""A linear head that does not lean on confounders: logit adjustment, on scores from which each row was left out.

One ridge regression scores the labels and the values. The head is the labels' scores less a mix of the values'.
That mix has few numbers, so a few dozen rows that break the pattern are enough to fit it.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from hf_debias.solvers.linear import LinearHead
from hf_debias.solvers.logistic import thinned
from hf_debias.solvers.mixing import Mix, Scores
from hf_debias.solvers.parity import margins
from hf_debias.solvers.ridge import Ridge, Spectrum
from hf_debias.solvers.rows import Rows, Subset
from hf_debias.terminal import progress_bar

# For the ridge regression, on features of mean variance one.
PENALTIES = (30.0, 10.0, 3.0, 1.0, 0.3, 0.1, 0.03, 0.01)
# The correction is whole from this share of the way between a guess and certainty.
FULL_TRUST = 0.3
_MIX_ROWS = 10_000
_SWEEPS = 10


@dataclass(frozen=True)
class Accuracy:
    """The accuracy in the worst group, and over all rows as they are mixed in training."""

    worst_group: float
    mean: float


@dataclass(frozen=True)
class Forecast:
    """Leave-one-out accuracy of a plain head, `erm`, and of the corrected one, in the groups as they are believed.

    On ten data sets with true groups, the worst group's figure was within 7 points of held-out rows' for the corrected
    head, and within 12 for ERM. With inferred groups it can be 20 points off: the less trust, the less it says.
    """

    erm: Accuracy
    head: Accuracy


@dataclass(frozen=True)
class OffsetFit:
    """The `head`, the share of the full `correction` that it makes (on average), and what to expect."""

    head: LinearHead
    correction: float
    forecast: Forecast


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
    unseen: Tensor | None = None,
    seed: int = 0,
    description: str | None = None,
) -> OffsetFit:
    """Fit features [n, d] to labels [n], given one or more confounders' memberships [n, values] and the trust in each.

    Scores are calibrated for data in which all groups are equally common. A `description` turns the progress bar on.
    If an encoder was trained on some rows, their scores flatter it. The mix then rests on those marked `unseen` [n].
    """
    parts = [nn.functional.one_hot(labels), *memberships]
    targets, sizes = torch.cat([part.float() for part in parts], dim=1), [part.shape[1] for part in parts]
    corrections = [correction_for(trust, size) for trust, size in zip(trusts, sizes[1:], strict=True)]
    with progress_bar(description or "", 3, unit="step", show=bool(description)) as bar:
        ridge = Ridge.of(features, targets, Spectrum.of(features))
        bar.update()
        rows, weights = _sample(parts, seed, unseen)
        labels, targets = labels[rows], targets[rows]
        coordinates, memberships = ridge.spectrum.coordinates(Subset(features, rows)), targets.split(sizes, dim=1)[1:]
        path = {
            penalty: Scores.of(ridge.left_out(coordinates, targets, penalty), labels, weights, memberships)
            for penalty in PENALTIES
        }
        tables = _offset_tables(labels, memberships, weights, sizes[0])
        offsets = torch.stack([part @ table for part, table in zip(memberships, tables, strict=True)], dim=2)
        penalty, _ = _best(path, offsets @ torch.tensor(corrections))  # the less it corrects, the nearer to ERM's
        mix, _ = path[penalty].fit(offsets.sum(2))
        scores = path[penalty].with_stand_ins(seed)
        mix = scores.calibrated(scores.held_back(scores.evened_out(mix, tables), corrections))
        bar.update()
        erm_penalty, erm = _best(path, torch.zeros(sizes[0]))
        forecast = Forecast(_accuracy(erm, path[erm_penalty], seed), _accuracy(mix, path[penalty], seed))
        bar.update()
    weight = mix.linear(ridge.coefficients(penalty) / scores.spread).T @ ridge.spectrum.axes
    head = LinearHead(weight, mix.bias - weight @ ridge.spectrum.mean, penalty)
    return OffsetFit(head, sum(corrections) / len(corrections), forecast)


def _best(path: dict[float, Scores], offsets: Tensor) -> tuple[float, Mix]:
    """The penalty whose mix has the least loss, and that mix."""
    fits = {penalty: scores.fit(offsets) for penalty, scores in path.items()}
    penalty = min(fits, key=lambda penalty: fits[penalty][1])
    return penalty, fits[penalty][0]


def _sample(memberships: Sequence[Tensor], seed: int, among: Tensor | None) -> tuple[Tensor, Tensor]:
    """The rows that the mix is fitted on, and their weights. Only the largest groups lose rows."""
    groups = torch.zeros(len(memberships[0]), dtype=torch.long)
    for membership in memberships:
        groups = (groups * membership.shape[1] + membership.argmax(1)).unique(return_inverse=True)[1]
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


def _accuracy(mix: Mix, scores: Scores, seed: int) -> Accuracy:
    """The mean is that of the real rows. In the groups, their stand-ins count too."""
    filled = scores.with_stand_ins(seed)
    right = (margins(mix(filled.values), filled.labels) > 0).float()
    mean = right[: len(scores.labels)] @ scores.weights / scores.weights.sum()
    return Accuracy(float(filled.groups().means(right).min()), float(mean))
