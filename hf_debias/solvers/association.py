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
    sizes = [int(each.max()) + 1 for each in (given, first, second)]
    counts = count_table(given * sizes[1] + first, second, sizes[0] * sizes[1], sizes[2]).view(sizes).double()
    rows, columns = counts.sum(2), counts.sum(1)
    expected = rows[:, :, None] * columns[:, None] / rows.sum(1).clamp(min=1)[:, None, None]
    statistics = ((counts - expected).square() / expected.clamp(min=1e-12)).sum((1, 2))
    free = torch.stack([(each > 0).sum(1) - 1 for each in (rows, columns)]).clamp(min=0)
    squares, degrees = float((statistics / free.amin(0).clamp(min=1)).sum()), int(free.prod(0).sum())
    return (squares / len(given)) ** 0.5, float(chi2.sf(float(statistics.sum()), degrees)) if degrees else 1.0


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
    # With many labels, most cells are alike.
    (hits, drawn, held), cells = np.unique([counts[high], sizes[high], holders[high]], axis=1, return_inverse=True)
    p_values[high] = hypergeom.sf(hits - 1, total, drawn, held)[cells.ravel()]
    return p_values
