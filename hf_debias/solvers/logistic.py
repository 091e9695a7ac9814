"""A weighted logistic head, solved to convergence, with its L2 penalty chosen by cross-validation."""

import math
import warnings
from collections.abc import Iterator, Sequence

import torch
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from torch import Tensor, nn

from hf_debias.solvers.linear import LinearHead, Scaling
from hf_debias.solvers.rows import Rows, gather
from hf_debias.solvers.selection import shuffled_strata
from hf_debias.solvers.softmax import one_blas_thread
from hf_debias.terminal import progress_bar

# The objective is mean loss + penalty / 2 x ‖W‖², on centred features of mean variance one.
PENALTIES = (10.0, 3.0, 1.0, 0.3, 0.1, 0.03, 0.01, 0.003)
FOLDS = 5
# Of the penalties this close to the best held-out loss, the one nearest to the usual best wins. The loss is flat and
# noisy there, and it flatters weak penalties, since held-out rows share the shortcut.
USUAL_PENALTY = 1.0
LOSS_TOLERANCE = 0.02
_SCALES = [2 ** (step / 2) for step in range(-2, 15)]
_SEARCH_ROWS = 20_000
# The most rows that are held in memory. More would hardly move a linear head.
FIT_ROWS = 300_000


def fit_logistic(
    features: Rows,
    labels: Tensor,
    *,
    weights: Tensor | None = None,
    groups: Tensor | None = None,
    seed: int = 0,
    description: str | None = None,
) -> LinearHead:
    """Fit features [n, d] to labels [n], which must include every id up to their maximum.

    Rows count by their `weights` [n], in the fit and in the held-out loss. Each of the `groups` [n] is spread evenly
    over the folds. The logits are scaled to suit the held-out rows, so a strong penalty leaves the scores usable. A
    `description` turns the progress bar on.
    """
    weights = torch.ones(len(labels)) if weights is None else weights
    groups = labels if groups is None else groups
    rows, row_weights = thinned(groups, weights, FIT_ROWS, seed)
    rows, order = rows.sort()
    standard, labels, groups, weights = gather(features, rows), labels[rows], groups[rows], row_weights[order]
    scaling = Scaling.of(standard)
    standard.sub_(scaling.mean).div_(scaling.spread)
    with progress_bar(description or "", FOLDS + 1, unit="fit", show=bool(description)) as bar:
        rows, row_weights = thinned(groups, weights, _SEARCH_ROWS, seed)
        held_out = torch.zeros(len(PENALTIES), len(rows), int(labels.max()) + 1)
        for fold in _folds(labels[rows]):
            kept = rows[~fold]
            for index, head in enumerate(penalty_path(standard[kept], labels[kept], row_weights[~fold], PENALTIES)):
                held_out[index, fold] = head(standard[rows[fold]])
            bar.update()
        penalty, scale = choose_penalty(held_out, labels[rows], row_weights)
        (head,) = penalty_path(standard, labels, weights, [penalty], tolerance=1e-6)
        bar.update(bar.total - bar.n)
    return scaling.for_raw_features(head, scale)


def thinned(groups: Tensor, weights: Tensor, limit: int, seed: int) -> tuple[Tensor, Tensor]:
    """About `limit` rows at most, by group and shuffled within it, and their weights.

    Only the largest groups lose rows, and their remaining rows weigh more.
    """
    parts = shuffled_strata(groups, torch.Generator().manual_seed(seed))
    sizes = torch.tensor([len(part) for part in parts]).sort().values
    # What each of the larger groups can keep if the smaller ones stay whole.
    shares = (limit - sizes.cumsum(0) + sizes) // torch.arange(len(sizes), 0, -1)
    cap = max(FOLDS, int(shares.max()))
    thinned_weights = [weights[part[:cap]] * max(1.0, len(part) / cap) for part in parts]
    return torch.cat([part[:cap] for part in parts]), torch.cat(thinned_weights)


def _folds(labels: Tensor) -> Iterator[Tensor]:
    """Masks that deal the rows out in turn. No fold takes all the rows of a label."""
    turn = torch.empty_like(labels)
    turn[labels.argsort(stable=True)] = torch.arange(len(labels)) % FOLDS
    has_company = torch.bincount(labels)[labels] > 1
    for fold in range(FOLDS):
        if (mask := (turn == fold) & has_company).any():
            yield mask


def penalty_path(
    features: Tensor, labels: Tensor, weights: Tensor, penalties: Sequence[float], tolerance: float = 1e-3
) -> Iterator[LinearHead]:
    """One head per penalty for scaled features [n, d], each starting from the last."""
    model = LogisticRegression(warm_start=True, max_iter=2000, tol=tolerance)
    for penalty in penalties:
        model.set_params(C=1 / (penalty * float(weights.sum())))
        with warnings.catch_warnings(), one_blas_thread():
            # In float32 the line search can run out of digits just short of the tolerance.
            warnings.filterwarnings("ignore", "(?s).*ABNORMAL", ConvergenceWarning)
            warnings.filterwarnings("ignore", "The number of unique classes")
            model.fit(features.numpy(), labels.numpy(), sample_weight=weights.numpy())
        yield LinearHead.from_sklearn(model.coef_, model.intercept_, penalty)


def choose_penalty(held_out: Tensor, labels: Tensor, weights: Tensor) -> tuple[float, float]:
    """The penalty and logit scale, from held-out logits [penalties, n, classes]."""
    losses = torch.tensor(
        [
            [nn.functional.cross_entropy(logits * scale, labels, reduction="none") @ weights for scale in _SCALES]
            for logits in held_out
        ]
    )
    # On separable rows every larger scale lowers the loss; a cost of a few rows' worth stops that.
    losses += weights.mean() * torch.tensor(_SCALES).log().clamp(min=0) * 0.5
    best, scale_index = losses.min(1)
    close = (best <= best.min() * (1 + LOSS_TOLERANCE)).nonzero().flatten().tolist()
    chosen = min(close, key=lambda index: abs(math.log(PENALTIES[index] / USUAL_PENALTY)))
    return PENALTIES[chosen], _SCALES[int(scale_index[chosen])]
