"""Whether two classifiers' worst-group accuracies on the same rows differ by more than noise."""

from collections.abc import Sequence
from itertools import product

import numpy as np
from scipy.sparse import csr_array

from hf_debias.scoring.columns import rows_by_code
from hf_debias.scoring.grouping import Grouping
from hf_debias.scoring.intervals import Interval, contenders, critical_value
from hf_debias.scoring.scores import GroupScores

DRAWS = 2000
_WEIGHTS_AT_ONCE = 1 << 22


def difference_interval(first: GroupScores, second: GroupScores, seed: int) -> Interval:
    """A 95% interval for the second classifier's worst-group accuracy minus the first's, by a paired bootstrap."""
    if first.worst_group is None:
        return np.nan, np.nan
    old, new = contenders(first.group_accuracies), contenders(second.group_accuracies)
    groups = np.flatnonzero(old | new)
    rows, places = first.grouping.spread(np.arange(len(first.correct))), rows_by_code(first.group_codes, len(old))
    kinds = row_kinds(4 * first.outcomes.true + first.correct + 2 * second.correct, first.grouping)
    right, members = np.array([first.correct, second.correct]), [rows[places[group]] for group in groups]
    hits, totals = resample(right, kinds, members, np.random.default_rng(seed))
    old_draws, new_draws = hits / totals
    observed = second.worst_group_accuracy - first.worst_group_accuracy
    return minimum_difference(old_draws[:, old[groups]], new_draws[:, new[groups]], observed)


def minimum_difference(old_draws: np.ndarray, new_draws: np.ndarray, observed: float) -> Interval:
    """Bounds on the new minimum less the old, from paired draws (draws, groups) of the groups that may be the worst.

    Percentiles of the drawn minimum would favour the classifier with fewer groups near its worst. The difference is
    min over g of max over h of (new[g] - old[h]), so each such pair gets its own bounds, corrected for their number.
    """
    old_mean, new_mean = old_draws.mean(axis=0), new_draws.mean(axis=0)
    old_draws = old_draws - old_mean
    old_variance = old_draws.var(axis=0)
    low = high = np.inf
    for part in np.array_split(np.arange(len(new_mean)), 1 + len(new_mean) * len(old_mean) // _WEIGHTS_AT_ONCE):
        covariance = new_draws[:, part].T @ old_draws / len(old_draws)
        error = np.sqrt(np.maximum(new_draws[:, part].var(axis=0)[:, None] + old_variance - 2 * covariance, 0))
        difference = new_mean[part, None] - old_mean
        low = min(low, (difference - critical_value(len(old_mean)) * error).max(axis=1).min())
        high = min(high, (difference + critical_value(len(new_mean)) * error).max(axis=1).min())
    return float(np.clip(low, -1, observed)), float(np.clip(high, observed, 1))


def resample(
    right: np.ndarray, kinds: np.ndarray, members: Sequence[np.ndarray], rng: np.random.Generator, draws: int = DRAWS
) -> tuple[np.ndarray, np.ndarray]:
    """Under the same random row weights, each classifier's `right` rows [K, draws, groups] and all [draws, groups].

    `right` is [K, n], and `members` are each group's rows. Rows get exponential weights (the Bayesian bootstrap), so no
    group is ever empty. Rows of one kind share a gamma weight, which makes the cost independent of their number.
    """
    group_of, rows = np.repeat(np.arange(len(members)), list(map(len, members))), np.concatenate(members)
    _, examples, sizes = np.unique(kinds, return_index=True, return_counts=True)
    is_example = np.isin(rows, examples)
    used, columns = np.unique(kinds[rows[is_example]], return_inverse=True)
    links = csr_array((np.ones(len(columns)), (group_of[is_example], columns)), (len(members), len(used)))

    # Two made-up rows, spread over all outcomes, keep a tiny group whose few rows agree from passing for certain.
    sums = np.zeros((1 + len(right), len(members), draws))
    for outcome in product((False, True), repeat=len(right)):
        sums[[True, *outcome]] += rng.standard_gamma(2 / 2 ** len(right), sums.shape[1:])
    for block in np.array_split(sums, min(1 + len(used) * draws // _WEIGHTS_AT_ONCE, draws), axis=2):
        weights = rng.standard_gamma(sizes[used, None], (len(used), block.shape[2]))
        for table, share in zip(block, [np.ones(len(used)), *right[:, examples[used]]], strict=True):
            table += links @ (weights * share[:, None])
    return sums[1:].transpose(0, 2, 1), sums[0].T


def row_kinds(outcome: np.ndarray, grouping: Grouping) -> np.ndarray:
    """Number the rows from 0, so that those with the same outcome and the same group values share a number."""
    pattern = grouping.codes
    if grouping.rows is not None:
        flags = np.zeros((grouping.size, len(grouping.names) // 8 + 1), dtype=np.uint8)
        np.bitwise_or.at(flags, (grouping.rows, pattern // 8), (1 << pattern % 8).astype(np.uint8))
        pattern = np.unique(flags.view(f"V{flags.shape[1]}")[:, 0], return_inverse=True)[1]
    return np.unique((outcome.max() + 1) * pattern + outcome, return_inverse=True)[1]
