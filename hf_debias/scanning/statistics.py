"""Whether the terms' effects are beyond noise."""

import math

import numpy as np
from scipy.special import ndtri
from scipy.stats import rankdata

_DRAWS_BEYOND = 5  # how many permutations are expected to pass the level by chance
_FIRST_DRAWS, _HOPELESS = 300, 0.03  # a few draws dismiss most noise
_TERM_LEVEL = 0.05


def beyond_noise(values: np.ndarray, tested: int, level: float, seed: int, *, two_sided: bool) -> np.ndarray:
    """Which of the first `tested` columns of values [cases, columns, measures] stand out from the rest of their rows.

    This is a permutation test. Where the versions of a case differ by noise alone, of any distribution, they can be
    shuffled, and then any column stands out with a chance of `level` at most. Half of that goes to the largest of the
    columns' statistics, which shows one term out of line, and half to the sum of their squares, which shows many. Once
    either is significant, each column is judged on its own. A version that a case lacks is NaN.
    """
    for draws, limit in ((_FIRST_DRAWS, max(level, _HOPELESS)), (math.ceil(2 * _DRAWS_BEYOND / level), level / 2)):
        sums = _shuffled_sums(values, draws, seed)[:, :tested]
        statistics = np.abs(sums) if two_sided else sums.clip(0)
        if min(_p_values(statistics.max((1, 2))), _p_values((statistics**2).sum(1).max(1))) > limit:
            return np.zeros(tested, dtype=bool)
    return _p_values(statistics.max(2)) <= _TERM_LEVEL


def _shuffled_sums(values: np.ndarray, draws: int, seed: int) -> np.ndarray:
    """Each column's sum in standard errors, [draws, columns, measures]. The first draw is what was seen."""
    present, random = ~np.isnan(values[..., 0]), np.random.default_rng(seed)
    centred = (values - np.nanmean(values, axis=1, keepdims=True)).astype(np.float32)
    sums = np.zeros((draws, *values.shape[1:]), dtype=np.float32)
    for case, columns in zip(centred, map(np.flatnonzero, present), strict=True):
        orders = random.permuted(np.tile(columns, (draws, 1)), axis=1)
        orders[0] = columns
        sums[:, columns] += case[orders]
    return sums / (np.sqrt(present.T @ np.nanvar(values, axis=1)) + 1e-9)


def _p_values(drawn: np.ndarray) -> np.ndarray:
    return (drawn >= drawn[0] - 1e-4).mean(0)


def normal_scores(values: np.ndarray) -> np.ndarray:
    """Van der Waerden's, of the ranks within each case. They show a steady effect also where scores are near 0 or 1."""
    counts = (~np.isnan(values)).sum(1, keepdims=True)
    return ndtri(rankdata(values, axis=1, nan_policy="omit") / (counts + 1))
