"""Simulated test sets whose true figures are known, for checking the audit's intervals.

Each scenario has two labels. Its groups' true accuracies and sizes are laid out as [label][group value].
"""

import numpy as np

from hf_debias.scoring.bootstrap import difference_interval
from hf_debias.scoring.intervals import headline_intervals
from hf_debias.scoring.scores import GroupScores, score_groups

SCENARIOS = {
    "one clear worst group, 300 rows each": ([[0.95, 0.7], [0.9, 0.95]], 300),
    "4 groups tied at 80%, 200 rows each": ([[0.8] * 2] * 2, 200),
    "16 groups tied at 80%, 100 rows each": ([[0.8] * 8] * 2, 100),
    "the worst group has 20 rows": ([[0.95, 0.7], [0.9, 0.95]], [[500, 20], [500, 500]]),
    "4 tied at 90%, one has 20 rows": ([[0.9] * 2] * 2, [[500, 20], [500, 500]]),
    "4 tied at 99%, 20 rows each": ([[0.99] * 2] * 2, 20),
}
# The two classifiers have the same true worst-group accuracy, so "beyond noise" is a false alarm.
EQUAL_PAIRS = {
    "the same worst group": ([[0.95, 0.7], [0.9, 0.95]], [[0.95, 0.7], [0.9, 0.95]], 300),
    "one worst group against 4 tied": ([[0.95, 0.8], [0.95, 0.95]], [[0.8] * 2] * 2, 200),
    "the worst group has 20 rows": ([[0.95, 0.7], [0.9, 0.95]], [[0.9, 0.7], [0.9, 0.9]], [[500, 20], [500, 500]]),
}
BETTER_PAIRS = {"70% against 80%, 300 rows each": ([[0.95, 0.7], [0.9, 0.95]], [[0.9, 0.8], [0.9, 0.9]], 300)}


def true_figures(accuracies: np.ndarray, sizes: np.ndarray) -> dict[str, float]:
    """The figures of the population, straight from their definitions."""
    tpr, fpr = accuracies[1], 1 - accuracies[0]
    return {
        "worst_group_accuracy": accuracies.min(),
        "accuracy_gap": np.average(accuracies, weights=sizes) - accuracies.min(),
        "equal_opportunity_gap": np.ptp(tpr),
        "equalized_odds_gap": (abs(tpr[:, None] - tpr) + abs(fpr[:, None] - fpr)).max(),
    }


def draw(accuracies: np.ndarray, sizes: np.ndarray, luck: np.ndarray) -> GroupScores:
    """A test set in which a row is right if its `luck` is below its group's accuracy."""
    labels, groups = np.divmod(np.repeat(np.arange(sizes.size), sizes.ravel()), sizes.shape[1])
    return score_groups(labels ^ (luck >= accuracies[labels, groups]), labels, groups)


def coverage(accuracies: np.ndarray, sizes: np.ndarray, trials: int, rng: np.random.Generator) -> list[float]:
    """For each figure, the share of test sets whose interval holds the truth."""
    truth = true_figures(accuracies, sizes)
    found = [headline_intervals(draw(accuracies, sizes, rng.random(sizes.sum()))) for _ in range(trials)]
    return [
        np.mean([each[name][0] - 1e-9 <= value <= each[name][1] for each in found]) for name, value in truth.items()
    ]


def alarms(first: np.ndarray, second: np.ndarray, sizes: np.ndarray, trials: int, rng: np.random.Generator) -> float:
    """The share of test sets on which two classifiers differ beyond noise. Half the rows are equally hard for both."""
    count = 0
    for trial in range(trials):
        luck, own, shared = rng.random((3, sizes.sum()))
        scores = draw(first, sizes, luck), draw(second, sizes, np.where(shared < 0.5, luck, own))
        low, high = difference_interval(*scores, seed=trial)
        count += low > 0 or high < 0
    return count / trials
