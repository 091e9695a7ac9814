"""Groups: a label with one value of each confounder or, where those are many, with a value of any one."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from hf_debias.limits import are_crossed
from hf_debias.solvers.rows import Rows, blocks

# A group weighs as if it had at least this many rows. A smaller inferred group is often just misassigned rows.
WEIGHT_FLOOR_ROWS = 30
# With more classes, heads come in closed form, and a row's label is only compared with its nearest rivals.
MANY_CLASSES = 50


def groups_per_label(sizes: Sequence[int]) -> int:
    """How many groups such confounders make of each label."""
    return math.prod(sizes) if are_crossed(sizes) else sum(sizes)


def has_many_classes(labels: Tensor) -> bool:
    """Whether label ids [n] number more than `MANY_CLASSES`."""
    return int(labels.max()) >= MANY_CLASSES


def group_ids(labels: Tensor, values: Tensor, sizes: Sequence[int]) -> Tensor:
    """Each row's group, from labels [n] and values [n, confounders]. Of overlapping ones, it is the rarest."""
    if are_crossed(sizes):
        return crossed_ids(labels, values, sizes)
    slots = values + torch.tensor([0, *sizes[:-1]]).cumsum(0)
    rarest = torch.bincount(slots.flatten())[slots].argmin(1, keepdim=True)
    return labels * sum(sizes) + slots.gather(1, rarest)[:, 0]


def crossed_ids(labels: Tensor, values: Tensor, sizes: Sequence[int]) -> Tensor:
    """Number the combinations of labels [n] and values [n, confounders]. The label varies slowest."""
    ids = labels
    for column, size in enumerate(sizes):
        ids = ids * size + values[:, column]
    return ids


def group_sums(values: Tensor, groups: Tensor, num_groups: int) -> Tensor:
    """Add up values [n] or [n, d] by their group ids [n]."""
    return values.new_zeros(num_groups, *values.shape[1:]).index_add(0, groups, values)


def group_means(values: Tensor, groups: Tensor, num_groups: int) -> Tensor:
    """Average values [n] or [n, d] by their group ids [n]. An absent group's mean is zero."""
    counts = torch.bincount(groups, minlength=num_groups).clamp(min=1)
    return group_sums(values, groups, num_groups) / counts.view(-1, *[1] * (values.ndim - 1))


def group_centres(embeddings: Rows, groups: Tensor, num_groups: int) -> Tensor:
    """`group_means` of embeddings [n, d] that may lie on disk."""
    sums = sum(group_sums(block, groups[place], num_groups) for place, block in blocks(embeddings))
    return sums / torch.bincount(groups, minlength=num_groups).clamp(min=1)[:, None]


def own_group_means(values: Tensor, groups: Tensor) -> Tensor:
    """For each row, the mean of the values in its group."""
    return group_means(values, groups, int(groups.max()) + 1)[groups]


def inverse_frequencies(groups: Tensor) -> Tensor:
    """Row weights [n] of mean one, in proportion to 1 / n_g."""
    weights = 1 / torch.bincount(groups)[groups]
    return weights / weights.mean()


def balancing_weights(labels: Tensor, groups: Tensor) -> Tensor:
    """Row weights [n] of mean one, under which labels count equally, and so do the groups within a label."""
    weights = 1 / torch.bincount(groups).clamp(min=WEIGHT_FLOOR_ROWS)[groups]
    weights = weights / group_sums(weights, labels, int(labels.max()) + 1)[labels]
    return weights / weights.mean()


def update_log_weights(log_weights: Tensor, group_losses: Tensor, step_size: float) -> Tensor:
    """Eq. 9: q_g ← q_g exp(η L_g), then normalise. Kept as logarithms [g], so that no weight rounds to zero."""
    return (log_weights + step_size * group_losses.detach()).log_softmax(0)
