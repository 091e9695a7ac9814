"""XRM (Pezeshki et al. 2024): twin heads find the rows that break the pattern, with no prompts and no groups."""

import torch
from torch import Tensor, nn

from hf_debias.fixes.fix import Fix, Problem
from hf_debias.fixes.solution import Solution
from hf_debias.solvers.groups import balancing_weights, inverse_frequencies
from hf_debias.solvers.linear import Scaling
from hf_debias.solvers.logistic import fit_logistic
from hf_debias.solvers.rows import Rows, gather, per_row

# For features of mean variance one. The rate that flips the most labels wins.
LEARNING_RATES = (0.003, 0.03, 0.3)
STEPS = 200
_MOST_ROWS = 10_000


def cross_mistakes(features: Rows, labels: Tensor, seed: int) -> Tensor:
    """Whether either twin gets each row wrong, [n]."""
    generator = torch.Generator().manual_seed(seed)
    rows = torch.randperm(len(labels), generator=generator)[:_MOST_ROWS]
    sample = gather(features, rows)
    scaling = Scaling.of(sample)
    runs = [_train_twins(scaling(sample), labels[rows], int(labels.max()) + 1, r, generator) for r in LEARNING_RATES]
    twins, _ = max(runs, key=lambda run: run[1])
    predictions = per_row(features, lambda block: (scaling(block) @ twins).argmax(2).T)
    return (predictions != labels[:, None]).any(1)


def _train_twins(
    features: Tensor, labels: Tensor, classes: int, rate: float, generator: torch.Generator
) -> tuple[Tensor, float]:
    """Weights [2, d, classes], each trained on every other row, and the mean share of a class that was flipped.

    After each step, a row takes the label that the other twin gives it, the likelier the surer that twin is.
    """
    rows, owner = torch.arange(len(labels)), torch.arange(len(labels)) % 2
    balance = inverse_frequencies(labels) / len(labels)
    weights = 2 * nn.functional.one_hot(owner, 2).T[:, :, None] * balance[:, None]
    twins, targets = torch.zeros(2, features.shape[1], classes), labels
    for _ in range(STEPS):
        probabilities = (features @ twins).softmax(2)
        confidence, guess = probabilities[1 - owner, rows].max(1)
        flips = torch.rand(len(labels), generator=generator) < (confidence * classes - 1) / (classes - 1)
        targets = torch.where(flips, guess, targets)
        twins -= rate * features.T @ (weights * (probabilities - nn.functional.one_hot(targets, classes)))
    kept_every_class = len(targets.unique()) == len(labels.unique())
    return twins, float(balance @ (targets != labels).float()) * kept_every_class


class Xrm(Fix):
    """Needs neither prompts nor groups."""

    name, citation = "xrm", "Pezeshki et al. 2024 (XRM)."
    summary = "Its linear head was fitted to balance the rows that a pair of first heads got right and wrong."

    def solve(self, problem: Problem) -> Solution:
        """Balance each label's rows that the twins get right and wrong."""
        labels = problem.labels
        groups = 2 * labels + cross_mistakes(problem.features, labels, problem.seed)
        weights = balancing_weights(labels, groups)
        return Solution(fit_logistic(problem.features, labels, weights=weights, groups=groups, seed=problem.seed))
