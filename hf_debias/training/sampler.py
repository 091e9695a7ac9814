"""Drawing equally often from every group."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike
from torch.utils.data import Sampler


class GroupBalancedSampler(Sampler[int]):
    """Deals the groups out in turn, so that even a small batch is balanced. An epoch is as long as the data.

    A group repeats a row only when it has used them all. The order depends on the seed and the epoch alone, so every
    process and every resumed run sees the same one. Given `lengths`, each `window` of rows is sorted by length, which
    saves padding and leaves the rows of an optimizer step as they were.
    """

    def __init__(self, groups: ArrayLike, seed: int, *, lengths: ArrayLike | None = None, window: int = 1) -> None:
        self.groups = np.asarray(groups)
        self.seed = seed
        self.lengths = None if lengths is None else np.asarray(lengths)
        self.window = window
        self.epoch = 0

    def set_epoch(self, epoch: int) -> None:
        """Choose the order that the next iteration gives."""
        self.epoch = epoch

    def __len__(self) -> int:
        return len(self.groups)

    def __iter__(self) -> Iterator[int]:
        rng = np.random.default_rng([self.seed, self.epoch])
        members = [np.flatnonzero(self.groups == group) for group in np.unique(self.groups)]
        rounds = math.ceil(len(self) / len(members))
        draws = [
            rng.permuted(np.tile(rows, (math.ceil(rounds / len(rows)), 1)), axis=1).ravel()[:rounds] for rows in members
        ]
        order = rng.permuted(np.stack(draws, axis=1), axis=1).ravel()[: len(self)]
        if self.lengths is not None:
            order = order[np.lexsort((-self.lengths[order], np.arange(len(order)) // self.window))]
        return iter(order.tolist())
