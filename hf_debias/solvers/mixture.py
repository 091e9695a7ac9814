"""Sharpen a rough split of the rows, by a Gaussian mixture: a label's mean, plus a value's shift, plus shared noise."""

import math
from dataclasses import dataclass, replace
from statistics import fmean

import torch
from torch import Tensor, nn

from hf_debias.solvers.groups import MANY_CLASSES, has_many_classes, own_group_means
from hf_debias.solvers.refinement import COMPONENTS, PROMPT_PULL, log_posterior, nearest_mean
from hf_debias.solvers.ridge import Ridge, Spectrum
from hf_debias.solvers.rows import Rows, blocks

# Run to convergence, the split drifts to the data's largest cluster, whatever it started from.
ROUNDS = 5
# Added to the noise variances: of the components as a share of the ten largest, and of the labels' scores.
SHRINKAGE = 0.15
SCORE_SHRINKAGE = 0.05
# The penalty on the labels' scores, times the number of rows.
_PENALTY = 3000.0
# The share of the rows that a value starts with, if it is taken to be rare.
RARE_SHARE = 0.15
_NOISE_ROWS = 5000
_NOISE_DRAWS = 4


@dataclass(frozen=True)
class Mixture:
    """Rows with `labels` [n], seen by their leading principal `components` [n, k] and their `label_scores` [n, labels].

    A plain classifier also reads the shortcut from directions that the components miss. Its scores bring those in.
    """

    components: Tensor
    label_scores: Tensor
    labels: Tensor

    @classmethod
    def of(cls, embeddings: Rows, labels: Tensor, size: int, spectrum: Spectrum) -> "Mixture":
        """Reduce embeddings [n, d] that have this `spectrum`, for a split into `size` values."""
        if has_many_classes(labels):  # so many scores would drown the components
            components = spectrum.coordinates(embeddings, COMPONENTS + size + MANY_CLASSES)
            return cls(components, components[:, :0], labels)
        targets = nn.functional.one_hot(labels).float()
        ridge, count = Ridge.of(embeddings, targets, spectrum), COMPONENTS + size + targets.shape[1]
        components, scores = torch.empty(len(labels), min(count, embeddings.shape[1])), torch.empty_like(targets)
        for place, block in blocks(embeddings):
            coordinates = spectrum.coordinates(block)
            components[place] = coordinates[:, :count]
            scores[place] = ridge.left_out(coordinates, targets[place], _PENALTY / len(labels))
        return cls(components, standardised(scores), labels)

    def split(self, scores: Tensor, rare: int | None = None) -> Tensor:
        """Log-probabilities [n, values] from standardised scores [n, values], which start and steer the mixture.

        The values start about equally common, unless one is `rare`. That one starts with its best rows alone.
        """
        size = scores.shape[1]
        if rare is None:
            start = nearest_mean(self.components, scores.argmax(1), size)
        else:
            start = scores.index_fill(1, torch.tensor(rare), -torch.inf).argmax(1)
            start[scores[:, rare].topk(math.ceil(RARE_SHARE * len(scores))).indices] = rare
        return self.sharpen(nn.functional.one_hot(start, size), PROMPT_PULL * scores)

    def sharpen(self, shares: Tensor, pull: Tensor) -> Tensor:
        """Log-probabilities [n, values] after a few rounds of EM from `shares`. Each round adds the log-odds `pull`."""
        residuals = torch.cat([self.components, self.label_scores], dim=1)
        residuals = residuals.sub_(own_group_means(residuals, self.labels)).double()
        total = residuals.T @ residuals / len(residuals)
        ridge = torch.full((len(total),), SCORE_SHRINKAGE).double()
        ridge[: self.components.shape[1]] = SHRINKAGE * self.components[:, :10].square().mean() + 1e-6
        for _ in range(ROUNDS):
            logits = log_posterior(residuals, total, ridge.diag(), self.labels, shares.double()) + pull
            shares = logits.softmax(1)
        return logits.log_softmax(1).float()

    def without_label_scores(self) -> "Mixture":
        """The components alone."""
        return replace(self, label_scores=self.label_scores[:, :0])

    def distinctness(self, scores: Tensor, probabilities: Tensor, seed: int, rare: int | None = None) -> float:
        """How much of the doubt is gone from the `split` by these scores, beside the same split of mere noise: 0 to 1.

        A mixture splits anything, and is sure of most rows. The noise is Gaussian, with the rows' means and covariance.
        """
        generator = torch.Generator().manual_seed(seed)
        rows = torch.randperm(len(scores), generator=generator)[:_NOISE_ROWS]
        parts, labels = [self.components[rows], self.label_scores[rows], scores[rows]], self.labels[rows]
        points = torch.cat(parts, dim=1)
        means = own_group_means(points, labels)
        _, lengths, axes = torch.linalg.svd((points - means) / len(rows) ** 0.5, full_matrices=False)

        def doubt_in_noise() -> float:
            noise = torch.randn(len(rows), len(axes), generator=generator) * lengths @ axes
            components, label_scores, scores = (means + noise).split([part.shape[1] for part in parts], dim=1)
            return float(1 - Mixture(components, label_scores, labels).split(scores, rare).exp().amax(1).mean())

        usual = fmean(doubt_in_noise() for _ in range(_NOISE_DRAWS))
        return max(0.0, 1 - float(1 - probabilities.amax(1).mean()) / usual) if usual > 1e-6 else 0.0


def standardised(scores: Tensor) -> Tensor:
    """Scores [n, k] whose rows and columns add up to zero, and whose mean square is one."""
    scores = scores - scores.mean(0)
    scores = scores - scores.mean(1, keepdim=True)
    return scores / scores.square().mean().sqrt().clamp(min=1e-6)
