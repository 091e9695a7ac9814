"""How strongly, and how surely, a property of the rows goes with their labels."""

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.stats import chi2, chi2_contingency, hypergeom
from torch import Tensor

WEAKEST_ASSOCIATION = 0.1
# The probability that one kind of search finds anything on shuffled labels.
FALSE_ALARM_RATE = 0.001
_LEAST_EXPECTED_ROWS = 3


def count_table(labels: Tensor, values: Tensor, num_labels: int, num_values: int) -> Tensor:
    """Rows per label and value, [labels, values]."""
    return torch.bincount(labels * num_values + values, minlength=num_labels * num_values).view(num_labels, -1)


def cramers_v(counts: Tensor) -> float:
    """How strongly a table's rows and columns are related, from 0 (independent) to 1."""
    counts = counts[counts.sum(1) > 0][:, counts.sum(0) > 0].double()
    if min(counts.shape) < 2:
        return 0.0
    expected = counts.sum(1, keepdim=True) * counts.sum(0) / counts.sum()
    return float((((counts - expected) ** 2 / expected).sum() / counts.sum() / (min(counts.shape) - 1)).sqrt())


def overlap(first: Tensor, second: Tensor) -> float:
    """Cramér's V of two partitions [n]: 1 if one follows from the other."""
    return cramers_v(count_table(first, second, int(first.max()) + 1, int(second.max()) + 1))


def partial_association(first: Tensor, second: Tensor, given: Tensor) -> tuple[float, float]:
    """Cramér's V of two partitions [n] among rows that agree in a third, and the p-value of Pearson's summed test."""
    squares, statistic, degrees = 0.0, 0.0, 0
    for stratum in given.unique():
        one, other = first[given == stratum], second[given == stratum]
        free = [len(each.unique()) - 1 for each in (one, other)]
        square = len(one) * overlap(one, other) ** 2
        squares, statistic, degrees = squares + square, statistic + square * min(free), degrees + free[0] * free[1]
    return (squares / len(given)) ** 0.5, float(chi2.sf(statistic, degrees)) if degrees else 1.0


def is_linked(counts: Tensor, *, tests: int) -> bool:
    """Whether a table [labels, values], one of so many `tests`, is too uneven for chance, and enough so to matter."""
    p_value = excess_p_values(counts.numpy(), counts.sum(1).numpy()).min() * counts.numel() * tests
    # With many labels the evidence is spread over the cells. Pearson's test adds it up, where they are not too small.
    ample = counts[counts.sum(1) * counts.sum(0).min() >= _LEAST_EXPECTED_ROWS * counts.sum()]
    if len(ample) > 2 and ample.sum(0).min() > 0:
        p_value = min(p_value, chi2_contingency(ample.numpy()).pvalue * tests)
    return bool(2 * p_value < FALSE_ALARM_RATE) and cramers_v(counts) >= WEAKEST_ASSOCIATION


def excess_p_values(counts: NDArray, label_sizes: NDArray) -> NDArray:
    """For the rows per label and property [labels, k], the p-value of as many or more if the labels were shuffled.

    This is Fisher's exact test. Counts that are no higher than expected get 1.
    """
    total = label_sizes.sum()
    sizes, holders = np.broadcast_arrays(label_sizes[:, None], counts.sum(0))
    high = counts * total > sizes * holders
    p_values = np.ones(counts.shape)
    p_values[high] = hypergeom.sf(counts[high] - 1, total, sizes[high], holders[high])
    return p_values
