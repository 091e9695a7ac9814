"""Dealing the rows once, so that every candidate is judged on the same ones and has seen none of them."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from hf_debias.solvers.logistic import thinned
from hf_debias.terminal import progress_bar

COUNT = 3
# More rows would hardly change a decision, or a linear head that is only there to be judged.
MOST_JUDGED_ROWS, MOST_FITTED_ROWS = 6_000, 10_000
_NEVER_HELD_OUT = -1


@dataclass(frozen=True)
class Folds:
    """The judged `rows` [m] with their `weights` [m], each row's `fold` [n], and an `order` [n] to take rows in."""

    rows: Tensor
    weights: Tensor
    fold: Tensor
    order: Tensor

    @classmethod
    def deal(cls, labels: Tensor, groups: Tensor, inputs: Tensor, seed: int) -> "Folds":
        """Spread each of the `groups` [n] over the folds. Rows with the same number in `inputs` [n] share a fold.

        Of many rows only the largest groups' are thinned, and weigh more. No fold takes all the rows of a label.
        """
        order = torch.randperm(len(labels), generator=torch.Generator().manual_seed(seed))
        by_label = order[groups[order].argsort(stable=True)]
        by_label = by_label[labels[by_label].argsort(stable=True)]
        fold_of: dict[int, int] = {}
        for each in inputs[by_label].tolist():
            fold_of.setdefault(each, len(fold_of) % COUNT)
        fold = torch.tensor([fold_of[each] for each in inputs.tolist()])
        spread = torch.zeros(int(labels.max()) + 1, COUNT).index_put((labels, fold), torch.ones(())).sum(1)
        fold[spread[labels] < 2] = _NEVER_HELD_OUT
        rows, weights = thinned(groups, torch.ones(len(labels)), MOST_JUDGED_ROWS, seed)
        held = fold[rows] != _NEVER_HELD_OUT
        return cls(rows[held], weights[held], fold, _each_label_first(order, labels, fold))

    def of_all(self) -> "Folds":
        """The same folds without any thinning, and with the rows in their order."""
        rows = (self.fold != _NEVER_HELD_OUT).nonzero().flatten()
        return replace(self, rows=rows, weights=torch.ones(len(rows)))

    def cross_fit(self, predict: Callable[[Tensor, Tensor], Tensor], description: str | None = None) -> Tensor:
        """The judged rows' logits [m, classes]. `predict(kept, held)` fits on the first rows, and scores the others."""
        folds, parts = self.fold[self.rows], []
        with progress_bar(description or "", len(folds.unique()), unit="fold", show=bool(description)) as bar:
            for fold in folds.unique():
                kept = self.order[self.fold[self.order] != fold][:MOST_FITTED_ROWS]
                parts.append(predict(kept.sort().values, self.rows[folds == fold]))
                bar.update()
        return torch.cat(parts)[folds.argsort(stable=True).argsort()]


def _each_label_first(order: Tensor, labels: Tensor, fold: Tensor) -> Tensor:
    """The order, with a row of each label and fold at its head. Then a cut loses no label."""
    _, cells = (labels[order] * (COUNT + 1) + fold[order]).unique(return_inverse=True)
    places = torch.arange(len(order))
    first = torch.full((int(cells.max()) + 1,), len(order)).scatter_reduce(0, cells, places, "amin")
    return order[(places != first[cells]).argsort(stable=True)]
