"""Sums and products over embeddings, a block at a time, so that the embeddings may stay on disk."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Protocol

import torch
from torch import Tensor

BLOCK_ROWS = 4096


class Rows(Protocol):
    """A float32 matrix [n, d] that hands out rows by a slice or by their indices. A tensor is one."""

    @property
    def shape(self) -> Any:
        """(n, d)."""

    def __len__(self) -> int: ...

    def __getitem__(self, index: Any, /) -> Tensor: ...


@dataclass(frozen=True)
class Mapped:
    """Rows as a function turns them, when they are asked for. It gets the rows and their index, and keeps the width."""

    source: Rows
    function: Callable[[Tensor, Any], Tensor]

    @property
    def shape(self) -> Any:
        """(n, d)."""
        return self.source.shape

    def __len__(self) -> int:
        return len(self.source)

    def __getitem__(self, index: Any, /) -> Tensor:
        return self.function(self.source[index], index)


@dataclass(frozen=True)
class Subset:
    """The rows with the given `indices` [m], fetched when they are asked for."""

    source: Rows
    indices: Tensor

    @property
    def shape(self) -> Any:
        """(m, d)."""
        return len(self.indices), self.source.shape[1]

    def __len__(self) -> int:
        return len(self.indices)

    def __getitem__(self, index: Any, /) -> Tensor:
        return self.source[self.indices[index]]


def blocks(rows: Rows) -> Iterator[tuple[slice, Tensor]]:
    """Each block of rows, after its place among them."""
    for start in range(0, len(rows), BLOCK_ROWS):
        place = slice(start, start + BLOCK_ROWS)
        yield place, rows[place]


def centred(rows: Rows) -> Rows:
    """The rows less their mean."""
    mean = row_mean(rows)
    return Mapped(rows, lambda block, _: block - mean)


def gather(rows: Rows, indices: Tensor) -> Tensor:
    """A copy of some rows, made without a second one."""
    chosen = torch.empty(len(indices), rows.shape[1])
    for place, part in blocks(indices):
        chosen[place] = rows[part]
    return chosen


def per_row(rows: Rows, function: Callable[[Tensor], Tensor]) -> Tensor:
    """The narrow result [n, ...] of a function that treats each row by itself."""
    return torch.cat([function(block) for _, block in blocks(rows)])


def times(rows: Rows, vectors: Tensor) -> Tensor:
    """Each row's products [n, k] with vectors [k, d]."""
    return per_row(rows, lambda block: block @ vectors.T)


def row_mean(rows: Rows) -> Tensor:
    """The mean row [d]."""
    return torch.stack([block.sum(0) for _, block in blocks(rows)]).sum(0) / len(rows)


def cross_products(left: Rows, right: Rows) -> Tensor:
    """leftᵀ right [k, d] of two matrices [n, k] and [n, d], added up in float64."""
    total = torch.zeros(left.shape[1], right.shape[1], dtype=torch.float64)
    for place, block in blocks(right):
        total += (block if left is right else left[place].float()).T @ block
    return total


def principal_axes(centred_rows: Rows, count: int) -> Tensor:
    """The unit directions [count, d] of most variance, the largest first."""
    _, axes = torch.linalg.eigh(cross_products(centred_rows, centred_rows))
    return axes[:, -count:].flip(1).T.float()


def some_of(rows: Tensor, count: int, seed: int = 0) -> Tensor:
    """At most `count` of these row numbers [n], in a random order."""
    return rows[torch.randperm(len(rows), generator=torch.Generator().manual_seed(seed))[:count]]
