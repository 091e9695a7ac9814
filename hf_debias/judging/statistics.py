"""What held-out rows say of a classifier's groups, and how sure that is."""

from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor

from hf_debias.judging.candidates import Figures, Interval
from hf_debias.solvers.groups import group_sums, own_group_means
from hf_debias.solvers.parity import SoftGroups, contenders, margins, soft_errors
from hf_debias.solvers.softmax import minimise

# A group's accuracy is drawn towards what its label and its side of the pattern suggest, as if it had so many more
# rows, and it weighs less in the loss by as much. One stray row then decides nothing.
PSEUDO_COUNT = 5
FEWEST_ROWS = 10
# A forecast is for a test with so many rows per group. Groups that are a mere guess lower it by these log-odds.
TEST_ROWS, DOUBT_LOG_ODDS = 150, 0.6
_DEVIATIONS = 1.645
_DRAWS = 400
_PERMUTATIONS = 1999


@dataclass(frozen=True)
class JudgedRows:
    """Held-out rows with `labels` [m], `weights` [m], and each confounder's `memberships` [m, values].

    The `doubt` about those runs from 0, where they are known, to 1 for a guess.
    """

    labels: Tensor
    memberships: list[Tensor]
    weights: Tensor
    seed: int
    doubt: float = 0.0

    @cached_property
    def groups(self) -> SoftGroups:
        """The labels, with the confounders' values."""
        return SoftGroups.of(self.labels, self.memberships, self.weights)

    @property
    def have_rare_label(self) -> bool:
        """Whether some label has too few rows for its accuracy to mean anything."""
        return bool(torch.bincount(self.labels, self.weights).min() < FEWEST_ROWS)

    @property
    def are_too_few(self) -> bool:
        """Whether some label is too rare to foretell the worst group, or the rows against the pattern are."""
        sizes, against = self._sizes, self._sizes < self._expected
        missing = sizes[against].sum() < FEWEST_ROWS <= (self._expected - sizes)[against].sum()
        return self.have_rare_label or bool(missing)

    def subset(self, rows: Tensor) -> "JudgedRows":
        """Some of these rows."""
        memberships = [each[rows] for each in self.memberships]
        return replace(self, labels=self.labels[rows], memberships=memberships, weights=self.weights[rows])

    def figures(self, logits: Tensor) -> Figures:
        """The accuracies of logits [m, classes]."""
        right = self._right(logits)
        worst, mean = self._worst_of_each_label(right), self.weights @ right / self.weights.sum()
        return Figures(float(worst.min()), float(mean), float(worst.mean()))

    def forecast(self, logits: Tensor) -> Interval:
        """The accuracy that a test on new rows should find in the worst true group.

        It allows for the noise in these rows and in the test's. Groups in doubt may hide a worse true one, or be harder
        than any. But no label's worst group is better than the label.
        """
        right, ones = self._right(logits), torch.ones(len(self.labels))
        accuracies, sizes = self._accuracies(right)[:, :, 0], self._sizes
        rows = sizes.square() / self.groups.sums(self.weights).clamp(min=1e-6) + PSEUDO_COUNT  # thinned ones count once
        low, high = (each[self._present] for each in _bounds(accuracies, rows))
        counts = torch.bincount(self.labels, ones)
        of_labels = torch.bincount(self.labels, self.weights * right[:, 0]) / torch.bincount(self.labels, self.weights)
        ceiling = _bounds(of_labels[counts > 0], counts[counts > 0])[1].min()
        low = (low.min().logit(1e-3) - DOUBT_LOG_ODDS * self.doubt).sigmoid()
        high = high.min().lerp(ceiling, self.doubt).minimum(ceiling)
        return Interval(float(accuracies[self._present].min().clamp(low, high)), float(low), float(high))

    def gain(self, before: Tensor, after: Tensor) -> Interval:
        """The difference in worst-group accuracy, with its interval from a paired Bayesian bootstrap."""
        draws = torch.empty(len(self.labels), _DRAWS).exponential_(generator=self._generator())
        draws[:, 0] = 1
        old, new = (self._worst_of_each_label(self._right(each), draws).amin(0) for each in (before, after))
        return Interval(float(new[0] - old[0]), *(new - old).quantile(torch.tensor([0.025, 0.975])).tolist())

    def gain_p_value(self, before: Tensor, after: Tensor) -> float:
        """Of the labels' worst groups being no better off, from swapping the two classifiers' answers row by row."""
        old, new = self._right(before), self._right(after)
        swaps = torch.rand(len(old), _DRAWS, generator=self._generator()) < 0.5
        swaps[:, 0] = False
        first, second = (self._worst_of_each_label(a.where(~swaps, b)).mean(0) for a, b in ((old, new), (new, old)))
        gains = second - first
        return float(torch.special.ndtr(-gains[0] / gains[1:].square().mean().sqrt().clamp(min=1e-4)))

    def compare_losses(self, before: Tensor, after: Tensor) -> tuple[float, float, float]:
        """Each one's group-balanced Brier score, and the p-value of the second's being no lower."""
        old, new, shares = self._calibrated_losses(before), self._calibrated_losses(after), self._balancing_weights
        lead = shares @ (old - new)
        error = (shares * (old - new - lead)).norm().clamp(min=1e-4)
        return float(shares @ old), float(shares @ new), float(torch.special.ndtr(-lead / error))

    def lean_p_value(self, logits: Tensor) -> float:
        """Of the errors being unrelated to the confounders' values within each label, by a permutation test."""
        if not self.memberships:
            return 1.0
        labels, generator = self.labels, self._generator()
        parts = torch.cat(self.memberships, dim=1), soft_errors(margins(logits, labels))
        values, errors = (each - own_group_means(each, labels) for each in parts)
        statistics = torch.zeros(1 + _PERMUTATIONS)
        for rows in filter(len, labels.argsort().split(torch.bincount(labels).tolist())):
            orders = torch.rand(1 + _PERMUTATIONS, len(rows), generator=generator).argsort(1)
            orders[0] = torch.arange(len(rows))
            # The floors keep a label with no mistakes, or a value with no rows, from counting.
            scale = (values[rows].square().sum(0) + 1) * (errors[rows].square().mean() + 0.01)
            statistics += ((errors[rows][orders] @ values[rows]).square() / scale).sum(1)
        return float((statistics >= statistics[0] * (1 - 1e-5)).float().mean())

    def link_p_value(self) -> float:
        """Of the labels being unrelated to the confounders' values, by Pearson's test."""
        observed, expected = self._sizes, self._expected
        filled = expected > 1e-3
        freedom = (filled.any(1).sum() - 1) * (filled.any(0).sum() - 1)
        statistic = ((observed - expected).square() / expected)[filled].sum()
        return float(torch.special.gammaincc(freedom / 2, statistic / 2)) if freedom else 1.0

    @cached_property
    def _sizes(self) -> Tensor:
        return self.groups.sums(torch.ones(len(self.labels)))

    @cached_property
    def _present(self) -> Tensor:
        return (self._sizes > 0) & (self._sizes >= self._sizes.amax(1, keepdim=True).clamp(max=0.5))

    @cached_property
    def _expected(self) -> Tensor:
        """The groups' sizes [labels, cells] if label and values were unrelated. Smaller ones break the pattern."""
        return self._sizes.sum(0) * self._sizes.sum(1, keepdim=True) / self._sizes.sum()

    @cached_property
    def _balancing_weights(self) -> Tensor:
        weights = (self.groups.shares / (self._sizes + PSEUDO_COUNT)[self.labels]).sum(1)
        return weights / weights.sum()

    def _right(self, logits: Tensor) -> Tensor:
        return (margins(logits, self.labels) > 0).float()[:, None]

    def _worst_of_each_label(self, right: Tensor, draws: Tensor | None = None) -> Tensor:
        """[labels that occur, k], for k ways in which the rows are `right` [m, k], or are weighed [m, k]."""
        return self._accuracies(right, draws).masked_fill(~self._present[:, :, None], 1).amin(1)[self._sizes.sum(1) > 0]

    def _accuracies(self, right: Tensor, draws: Tensor | None = None) -> Tensor:
        """Each group's, [labels, cells, k]."""
        draws = torch.ones(len(right), 1) if draws is None else draws
        count, against = len(self._sizes), (self._sizes < self._expected)[:, :, None]
        hits, sizes = (
            torch.stack([group_sums(cell[:, None] * each, self.labels, count) for cell in self.groups.shares.T], 1)
            for each in (draws * right, draws)
        )
        of_label = hits.sum(1, keepdim=True) / sizes.sum(1, keepdim=True).clamp(min=1e-6)
        excess = hits - of_label * sizes
        of_side = sum(
            side * (side * excess).sum((0, 1)) / ((side * sizes).sum((0, 1)) + 1) for side in (against, ~against)
        )
        return (hits + PSEUDO_COUNT * (of_label + of_side).clamp(0, 1)) / (sizes + PSEUDO_COUNT)

    def _calibrated_losses(self, logits: Tensor) -> Tensor:
        """Each row's Brier score [m]. With the best biases, no candidate is credited with a moved threshold."""
        logits = logits - logits.mean(0)
        logits = logits - logits.mean(1, keepdim=True)
        classes, columns = logits.shape[1], contenders(logits, self.labels)
        logits, targets = logits.gather(1, columns) / logits.std().clamp(min=1e-6), torch.eye(columns.shape[1])[0]

        def losses(flat: Tensor) -> Tensor:
            return ((logits * flat[0].exp() + flat[1:].take(columns)).softmax(1) - targets).square().sum(1)

        def penalised(flat: Tensor) -> Tensor:
            return self._balancing_weights @ losses(flat) + flat.square().sum() / len(logits) / 20

        return losses(minimise(penalised, torch.zeros(1 + classes)))

    def _generator(self) -> torch.Generator:
        return torch.Generator().manual_seed(self.seed)


def _bounds(accuracies: Tensor, rows: Tensor) -> tuple[Tensor, Tensor]:
    """Wilson's limits, for what a test finds in groups that had these accuracies on so many rows."""
    noise = _DEVIATIONS**2 * (1 / rows + 1 / TEST_ROWS)
    centre, reach = accuracies + noise / 2, (noise * (accuracies * (1 - accuracies) + noise / 4)).sqrt()
    return (centre - reach) / (1 + noise), (centre + reach) / (1 + noise)
