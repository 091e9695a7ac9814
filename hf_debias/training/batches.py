"""Rows in fixed micro-batches, of which a few make a step. These never change, so their activations can be cached."""

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache

import torch
from torch import Tensor

from hf_debias.processes import world_place

# A CPU gains little from wide batches, and small ones of similar length have less padding.
_MICRO_BATCH_ROWS = 4


class Batches:
    """Row numbers, dealt into `shards` and there sorted by their `lengths`. A step takes a micro-batch of each shard.

    Each process has its own shards. A step has `size` rows, or a few less, so that all steps are alike.
    A step has the same rows on any device. Unless `on_cpu`, its micro-batches are joined, to keep an accelerator busy.
    """

    def __init__(self, rows: Tensor, lengths: Tensor, size: int, seed: int, *, on_cpu: bool) -> None:
        rank, processes = world_place()
        self.shards = min(size, max(processes, math.ceil(size / _MICRO_BATCH_ROWS)))
        self.steps_per_epoch = math.ceil(len(rows) / size)
        self.rows_per_step = len(rows) / self.steps_per_epoch
        self._seed, self._on_cpu = seed, on_cpu
        shuffled = rows[torch.randperm(len(rows), generator=torch.Generator().manual_seed(seed))]
        self._own = {
            index: shard[lengths[shard].argsort(stable=True)].tensor_split(self.steps_per_epoch)
            for index, shard in enumerate(shuffled.tensor_split(self.shards))
            if index % processes == rank
        }

    def __iter__(self) -> Iterator[Tensor]:
        """All micro-batches of this process."""
        return (rows for alike in zip(*self._own.values(), strict=True) for rows in self._as_run(alike))

    def step(self, number: int) -> Iterator[Tensor]:
        """This process's micro-batches of a step. They follow from its number alone, so a run can resume anywhere."""
        epoch, place = divmod(number, self.steps_per_epoch)
        orders = _orders(self._seed + epoch, self.shards, self.steps_per_epoch)
        return self._as_run([shard[orders[index][place]] for index, shard in self._own.items()])

    def _as_run(self, parts: Sequence[Tensor]) -> Iterator[Tensor]:
        return filter(len, parts if self._on_cpu or not parts else [torch.cat(list(parts))])


@lru_cache(maxsize=1)
def _orders(seed: int, shards: int, steps: int) -> list[list[int]]:
    generator = torch.Generator().manual_seed(seed)
    return [torch.randperm(steps, generator=generator).tolist() for _ in range(shards)]
