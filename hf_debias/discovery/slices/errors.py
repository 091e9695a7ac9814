"""A model's successes and mistakes, and the evidence that some rows hold more than their share of the mistakes.

Rows are only ever compared with others of their label. A hard label is thus no finding, nor is whatever goes with it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np
import torch
from scipy.special import entr
from scipy.stats import hypergeom

from hf_debias.solvers.selection import hold_out

_TINY = 1e-9


@dataclass(frozen=True)
class RowErrors:
    """For the `rows` [m] of a sample: their `labels`, whether the model is `wrong`, and its `losses` from 0 to 1.

    Losses also count near misses. That helps to find a slice, but only mistakes confirm one.
    """

    rows: np.ndarray
    labels: np.ndarray
    wrong: np.ndarray
    losses: np.ndarray
    classes: int

    def halves(self, seed: int) -> tuple["RowErrors", "RowErrors"]:
        """Two random halves, which share each label's rows and mistakes."""
        first, second = hold_out(torch.from_numpy(2 * self.labels + self.wrong), 0.5, seed)
        return self._part(first.numpy()), self._part(second.numpy())

    def tally(self, values: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
        """The rows and the summed losses [labels, size] for each of the values [sample] that rows have."""
        cells, shape = self.labels * size + values[self.rows], (self.classes, size)
        counts, losses = (np.bincount(cells, weights, self.classes * size) for weights in (None, self.losses))
        return counts.reshape(shape), losses.reshape(shape)

    def excess(self, counts: np.ndarray, losses: np.ndarray) -> np.ndarray:
        """For sets of rows [labels, k], how many standard errors their losses lie above their label's other rows'.

        This is the signed root of the likelihood ratio, which does not make much of one mistake in two rows.
        """
        rows, total = self._totals
        ratio = _entropy(rows, total) - _entropy(counts, losses) - _entropy(rows - counts, total - losses)
        return np.sign(losses * rows - total * counts) * np.sqrt(2 * ratio.clip(0) / self._dispersion)

    def pooled_excess(self, counts: np.ndarray, losses: np.ndarray) -> np.ndarray:
        """`excess` over all labels together, [k]."""
        rows, total = self._totals
        variances = counts * (rows - counts) * total * (rows - total).clip(0) / rows.clip(1) ** 3
        return (np.sqrt(variances) * self.excess(counts, losses)).sum(0) / np.sqrt(variances.sum(0) + _TINY)

    def strength(self, members: np.ndarray) -> float:
        """The `pooled_excess` of the rows that a mask [sample] marks."""
        return float(self.pooled_excess(*self.tally(members, 2))[1])

    def p_value(self, members: np.ndarray, apart: Sequence[np.ndarray] = ()) -> float:
        """The exact probability of so many mistakes among the members [sample], were they shuffled within labels.

        Rows are only shuffled with those that agree with them in each of the masks `apart`.
        """
        inside, strata = members[self.rows], self.labels
        for mask in apart:
            strata = np.unique(2 * strata + mask[self.rows], return_inverse=True)[1]
        sizes, mistakes, drawn = (np.bincount(strata, each).astype(int) for each in (None, self.wrong, inside))
        spreads = [
            hypergeom.pmf(np.arange(min(wrong, count) + 1), size, wrong, count)
            for size, wrong, count in zip(sizes, mistakes, drawn, strict=True)
            if wrong and count
        ]
        return min(1.0, float(reduce(np.convolve, spreads, np.ones(1))[self.wrong[inside].sum() :].sum()))

    def _part(self, at: np.ndarray) -> "RowErrors":
        return replace(self, rows=self.rows[at], labels=self.labels[at], wrong=self.wrong[at], losses=self.losses[at])

    @cached_property
    def _totals(self) -> tuple[np.ndarray, np.ndarray]:
        rows, total = (np.bincount(self.labels, weights, self.classes) for weights in (None, self.losses))
        return rows[:, None].astype(float), total[:, None]

    @cached_property
    def _dispersion(self) -> float:
        """The losses' variance as a share of that of losses which are all 0 or 1."""
        rows, total = self._totals
        means = (total / rows.clip(1))[self.labels, 0]
        return float((((self.losses - means) ** 2).sum() + _TINY) / ((means * (1 - means)).sum() + _TINY))


def _entropy(count: np.ndarray, losses: np.ndarray) -> np.ndarray:
    rate = (losses / count.clip(1)).clip(0, 1)
    return count * (entr(rate) + entr(1 - rate))
