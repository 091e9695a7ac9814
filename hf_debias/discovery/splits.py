"""Ways in which the embeddings fall into clusters within each label.

The real signal also varies within a label, but by degrees. A style or a topic that stands in for the label tends to
leave a gap between its sides. So splits are ranked by that gap, times how unevenly they fall across the labels.
"""

import warnings
from dataclasses import dataclass, replace

import torch
from sklearn.decomposition import FastICA
from sklearn.exceptions import ConvergenceWarning
from torch import Tensor

from hf_debias.solvers.association import count_table, cramers_v, is_linked, overlap
from hf_debias.solvers.contrasts import within_label_contrasts
from hf_debias.solvers.groups import MANY_CLASSES, own_group_means
from hf_debias.solvers.mixture import Mixture, standardised
from hf_debias.solvers.refinement import COMPONENTS, noise_ridge, refine
from hf_debias.solvers.ridge import Spectrum
from hf_debias.solvers.rows import principal_axes
from hf_debias.solvers.softmax import one_blas_thread

# The distance between the halves of one normal distribution, in their standard deviations: no gap at all.
NO_GAP = 2.65
SMALLEST_SIDE_SHARE = 0.03
SMALLEST_SIDE_ROWS = 10
# A side is split again only on strong evidence. On its few rows, the real signal alone showed gaps of up to 4.9.
_CLEAR_GAP = 4.0
_NESTED_GAP = 5.2
_NESTED_ASSOCIATION = 0.3
_MOST_SIDES = 6
# A split cuts across the sides if it shifts some other rows by this share of what it shifts its own.
_SAME_SHIFT = 0.7
_WITHIN_LABEL_STARTS, _OVERALL_STARTS, _INDEPENDENT_STARTS = 6, 3, 12
_STARTS = _WITHIN_LABEL_STARTS + _OVERALL_STARTS + _INDEPENDENT_STARTS


@dataclass(frozen=True)
class MixtureSplit:
    """Each row's side [n], the `gap` between the sides in standard deviations, and Cramér's V with the label.

    `association` is 0 if chance could explain it.
    """

    values: Tensor
    gap: float
    association: float

    @property
    def score(self) -> float:
        """How much this looks like a shortcut."""
        return self.association * max(self.gap - NO_GAP, 0.0)


def find_splits(embeddings: Tensor, labels: Tensor, seed: int, hints: Tensor | None = None) -> list[MixtureSplit]:
    """The splits of embeddings [n, d] that go with labels [n], the best first. Some overlap."""
    splits = sorted(two_way_splits(embeddings, labels, seed, hints), key=lambda split: -split.score)
    splits = [split for split in splits if split.score > 0]
    if splits and splits[0].gap >= _CLEAR_GAP:
        values = _with_more_sides(splits[0].values, embeddings, labels, seed)
        if values.max() > 1:  # the two sides stay listed, in case no prompts lead to more
            splits.insert(0, replace(splits[0], values=values))
    return splits


def two_way_splits(embeddings: Tensor, labels: Tensor, seed: int, hints: Tensor | None = None) -> list[MixtureSplit]:
    """The splits in two of embeddings [n, d] that hold within labels [n], whether or not they go with the label.

    Each column of `hints` [n, k] is one more score to start from.
    """
    labels = labels.unique(return_inverse=True)[1]
    points = main_components(embeddings, labels)
    if len(points) < 2 * SMALLEST_SIDE_ROWS or not points.any():
        return []
    tried = [refine(points, labels, torch.stack([start, -start])).values for start in _starts(points, labels, seed)]
    tests = _STARTS
    if hints is not None:
        mixture = Mixture.of(embeddings, labels, 2, Spectrum.of(embeddings))
        tried += [mixture.split(standardised(torch.stack([hint, -hint], 1))).argmax(1) for hint in hints.T]
        tests += hints.shape[1]
    fewest = max(SMALLEST_SIDE_ROWS, SMALLEST_SIDE_SHARE * len(labels))
    return [
        _measure(points, labels, each, tests) for each in tried if torch.bincount(each, minlength=2).min() >= fewest
    ]


def main_components(embeddings: Tensor, labels: Tensor) -> Tensor:
    """The leading principal components [n, k], or zeros if the embeddings are all alike."""
    centred = embeddings - embeddings.mean(0)
    # With few rows for the dimensions, any split would seem to have a gap.
    count = min(COMPONENTS + min(int(labels.max()), MANY_CLASSES) + 3, max(2, len(centred) // 10))
    points = centred @ principal_axes(centred, count).T
    return points / points.std() if centred.abs().max() > 1e-6 else torch.zeros_like(points)


def _starts(points: Tensor, labels: Tensor, seed: int) -> Tensor:
    """Directions to split along: of most variance within labels, of most variance overall, and the least normal.

    The second kind finds a shortcut that few rows break, and the third one with a small side.
    """
    residuals = points - own_group_means(points, labels)
    axes = principal_axes(residuals, _INDEPENDENT_STARTS)
    axes = axes[(residuals @ axes.T).std(0) > 1e-3]
    starts = [axes[:_WITHIN_LABEL_STARTS], torch.eye(points.shape[1])[:_OVERALL_STARTS]]
    if len(axes) > 1:
        with warnings.catch_warnings(), one_blas_thread():
            warnings.simplefilter("ignore", ConvergenceWarning)  # the normal directions never settle
            mixing = FastICA(max_iter=100, random_state=seed).fit((residuals @ axes.T).double().numpy()).mixing_
        starts.append(torch.from_numpy(mixing.T).float() @ axes)
    return torch.cat(starts)


def _discriminant(points: Tensor, labels: Tensor, values: Tensor) -> tuple[Tensor, Tensor, float]:
    """The contrast [k] between two sides within labels, Fisher's axis [k] for it, and the gap along that."""
    contrast = within_label_contrasts(points, labels, values[:, None], [2]).diff(dim=0)[0]
    noise = points - own_group_means(points, labels * 2 + values)
    covariance = noise.T @ noise / len(noise)
    axis = torch.linalg.solve(covariance + noise_ridge(covariance), contrast)
    return contrast, axis, float(axis @ contrast / (noise @ axis).std().clamp(min=1e-6))


def _measure(points: Tensor, labels: Tensor, values: Tensor, tests: int) -> MixtureSplit:
    contrast, axis, gap = _discriminant(points, labels, values)
    # The mixture knows the labels, and so can lean with them by itself. The test uses sides told without them.
    midpoint = (0.5 - values.float().mean()) * contrast
    blind = count_table(labels, ((points - midpoint) @ axis > 0).long(), int(labels.max()) + 1, 2)
    association = min(cramers_v(blind), overlap(labels, values)) if is_linked(blind, tests=tests) else 0.0
    return MixtureSplit(values, gap, association)


def _with_more_sides(values: Tensor, embeddings: Tensor, labels: Tensor, seed: int) -> Tensor:
    """Split the sides again, for as long as that shows another clear link to the label."""
    values, side = values.clone(), 0
    while side <= values.max() < _MOST_SIDES - 1:
        rows = (values == side).nonzero().flatten()
        inner = two_way_splits(embeddings[rows], labels[rows], seed)
        strong = [each for each in inner if each.gap >= _NESTED_GAP and each.association >= _NESTED_ASSOCIATION]
        strong = [each for each in strong if not _cuts_across(each.values, values == side, embeddings, labels)]
        if strong:
            values[rows[max(strong, key=lambda each: each.score).values == 1]] = values.max() + 1
        else:
            side += 1
    return values


def _cuts_across(inner: Tensor, on_side: Tensor, embeddings: Tensor, labels: Tensor) -> bool:
    """Whether a split of the rows `on_side` [n] divides the other rows too. It is then a shortcut of its own."""
    points = main_components(embeddings, labels)
    scores = points @ _discriminant(points[on_side], labels[on_side].unique(return_inverse=True)[1], inner)[1]
    shift = (scores[on_side][inner == 1].mean() - scores[on_side][inner == 0].mean()).abs()
    others = scores[~on_side]
    return int(((others - others.median()).abs() > _SAME_SHIFT * shift).sum()) >= SMALLEST_SIDE_ROWS
