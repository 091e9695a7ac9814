"""Assign rows to confounder values: prompts make a rough split, and the data sharpens it.

Prompt embeddings are nearly parallel, so the nearest one (Eq. 7) is often wrong. Here they only start and steer the fit
of a Gaussian mixture in which an embedding is its label's mean, plus its value's shift, plus shared noise.
"""

from dataclasses import dataclass

import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor, nn

from hf_debias.solvers.groups import MANY_CLASSES, group_centres, group_means, own_group_means
from hf_debias.solvers.rows import Rows, centred, principal_axes, times

ROUNDS = 15
# Beyond one per label and value. In more dimensions the mixture can fit any split, and so keeps its start.
COMPONENTS = 32
# Added to the noise covariance, as a share of its ten largest variances' mean.
SHRINKAGE = 0.05
# Log-odds per standard deviation of the prompts' score, in every round.
PROMPT_PULL = 0.3
# Share of each label's prior that is spread evenly, so that no value is ruled out.
PRIOR_SMOOTHING = 0.04


@dataclass(frozen=True)
class Refinement:
    """Each row's value [n], and two signs of whether to trust them.

    `agreement` is how well the prompts alone reproduce the values (0 is chance, 1 is always). `clarity` is the mean
    probability of the chosen value, which is near 1 where the rows fall into distinct clusters.
    """

    values: Tensor
    agreement: float
    clarity: float


def refine(embeddings: Rows, labels: Tensor, prototypes: Tensor) -> Refinement:
    """Assign embeddings [n, d] with labels [n] to the values whose prototypes are [values, d]."""
    size = len(prototypes)
    embeddings = centred(embeddings)
    prompt_scores = times(embeddings, prototypes - prototypes.mean(0)).double()
    if prompt_scores.std() < 1e-6:
        return Refinement(torch.zeros_like(labels), agreement=0.0, clarity=0.0)
    prompt_scores /= prompt_scores.std()
    rough = prompt_scores.argmax(1)

    residuals = times(
        embeddings, principal_axes(embeddings, COMPONENTS + size + min(int(labels.max()) + 1, MANY_CLASSES))
    )
    residuals = residuals.sub_(own_group_means(residuals, labels)).double()
    shares = nn.functional.one_hot(nearest_mean(embeddings, rough, size), size).double()
    total = residuals.T @ residuals / len(residuals)
    ridge = noise_ridge(total)
    for _ in range(ROUNDS):
        shares = (log_posterior(residuals, total, ridge, labels, shares) + PROMPT_PULL * prompt_scores).softmax(1)

    values = _name_by_prompts(shares.argmax(1), prompt_scores)
    recall = group_means((values == rough).double(), values, size).mean()
    return Refinement(values, float((recall * size - 1) / (size - 1)), float(shares.amax(1).mean()))


def noise_ridge(covariance: Tensor) -> Tensor:
    """What is added to a noise covariance [k, k], so that directions of little variance do not count for too much."""
    size = SHRINKAGE * torch.linalg.eigvalsh(covariance)[-10:].mean() + 1e-12
    return size * torch.eye(len(covariance), dtype=covariance.dtype)


def nearest_mean(points: Rows, values: Tensor, size: int) -> Tensor:
    """One step of k-means, which sheds most of the prompts' noise.

    It ignores the labels on purpose: under a strong shortcut, what differs within a label is mostly that noise.
    """
    means = group_centres(points, values, size)
    return (times(points, means) - means.square().sum(1) / 2).argmax(1)


def log_posterior(residuals: Tensor, total: Tensor, ridge: Tensor, labels: Tensor, shares: Tensor) -> Tensor:
    """One round of EM: from soft values [n, values] to their new log-probabilities, up to a constant per row.

    `residuals` [n, k] are the points less their label's mean, and `total` [k, k] is their covariance. Dividing by the
    noise covariance is what stops the split from drifting to whichever direction varies most.
    """
    count, size = shares.shape
    priors = own_group_means(shares, labels)
    gram = torch.diag(shares.sum(0)) - priors.T @ shares
    shifts = torch.linalg.pinv(gram, atol=1e-6, hermitian=True) @ shares.T @ residuals
    noise = total - shifts.T @ gram @ shifts / count
    axes = torch.linalg.solve(noise + ridge, shifts.T)
    # The ridge shortens the axes; rescale them so that the scores are log-odds again.
    axes = axes * (shifts @ axes).trace() / (axes.T @ noise @ axes).trace().clamp(min=1e-12)
    log_likelihood = residuals @ axes + priors @ (shifts @ axes) - (shifts @ axes).diagonal() / 2
    return log_likelihood + (priors * (1 - PRIOR_SMOOTHING) + PRIOR_SMOOTHING / size).log()


def _name_by_prompts(values: Tensor, prompt_scores: Tensor) -> Tensor:
    """Clusters can settle under each other's names, so match them to the prompts once more."""
    affinity = group_means(prompt_scores, values, prompt_scores.shape[1])
    return torch.from_numpy(linear_sum_assignment(affinity.numpy(), maximize=True)[1])[values]
