"""Whether a term's effect is beyond noise."""

import math

import numpy as np

_MOST_OUTPUTS = 10
_DRAWS_BEYOND = 5  # how many permutations are expected to pass the level by chance


def beyond_noise(values: np.ndarray, tested: int, level: float, seed: int, *, two_sided: bool) -> np.ndarray:
    """Which of the first `tested` columns of values [cases, columns, outputs] stand out from the rest of their rows.

    This is Westfall and Young's max-T permutation test. Where the versions of a case differ by noise alone, of any
    distribution, they can be shuffled, and then any column stands out with a chance of `level` at most. A version that
    a case lacks is NaN.
    """
    values = values[..., np.argsort(-np.nanvar(values, axis=(0, 1)))[:_MOST_OUTPUTS]]
    present = ~np.isnan(values[..., 0])
    centred = np.nan_to_num(values - np.nanmean(values, axis=1, keepdims=True))
    deviations = np.sqrt(present.T @ np.nanvar(values, axis=1)) + 1e-9

    def statistics(sums: np.ndarray) -> np.ndarray:
        return ((np.abs(sums) if two_sided else sums) / deviations)[..., :tested, :].max(-1)

    draws, random = math.ceil(_DRAWS_BEYOND / level), np.random.default_rng(seed)
    sums = np.zeros((draws, *deviations.shape))
    for case, columns in zip(centred, map(np.flatnonzero, present), strict=True):
        sums[:, columns] += case[random.permuted(np.tile(columns, (draws, 1)), axis=1)]
    as_large = statistics(sums).max(-1)[:, None] >= statistics(centred.sum(0)) - 1e-6
    return (1 + as_large.sum(0)) / (1 + draws) <= level
