"""Rows in fixed micro-batches, of which a few make a step. These never change, so their activations can be cached."""

import math
from collections.abc import Iterator
from functools import lru_cache

import torch
from torch import Tensor

from hf_debias.processes import world_place

# A CPU gains little from wide batches, and small ones of similar length have less padding.
_CPU_ROWS_AT_ONCE = 4


class Batches:
    """Row numbers, dealt into `shards` and there sorted by their `lengths`. A step takes a micro-batch of each shard.

    Each process has its own shards. A step has `size` rows, or a few less, so that all steps are alike.
    """

    def __init__(self, rows: Tensor, lengths: Tensor, size: int, seed: int, *, on_cpu: bool) -> None:
        rank, processes = world_place()
        self.shards = min(size, max(processes, math.ceil(size / _CPU_ROWS_AT_ONCE) if on_cpu else 1))
        self.steps_per_epoch = math.ceil(len(rows) / size)
        self.rows_per_step = len(rows) / self.steps_per_epoch
        self._seed = seed
        shuffled = rows[torch.randperm(len(rows), generator=torch.Generator().manual_seed(seed))]
        self._own = {
            index: shard[lengths[shard].argsort(stable=True)].tensor_split(self.steps_per_epoch)
            for index, shard in enumerate(shuffled.tensor_split(self.shards))
            if index % processes == rank
        }

    def __iter__(self) -> Iterator[Tensor]:
        """All micro-batches of this process."""
        return (rows for shard in self._own.values() for rows in shard if len(rows))

    def step(self, number: int) -> Iterator[Tensor]:
        """This process's micro-batches of a step. They follow from its number alone, so a run can resume anywhere."""
        epoch, place = divmod(number, self.steps_per_epoch)
        orders = _orders(self._seed + epoch, self.shards, self.steps_per_epoch)
        return filter(len, (shard[orders[index][place]] for index, shard in self._own.items()))


@lru_cache(maxsize=1)
def _orders(seed: int, shards: int, steps: int) -> list[list[int]]:
    generator = torch.Generator().manual_seed(seed)
    return [torch.randperm(steps, generator=generator).tolist() for _ in range(shards)]
