from collections import Counter

import numpy as np

from hf_debias.training.sampler import GroupBalancedSampler

GROUPS = np.array([0] * 50 + [1] * 6 + [2] * 4)


def test_every_batch_is_balanced_and_rows_take_turns():
    order = list(GroupBalancedSampler(GROUPS, seed=0))
    assert all(Counter(batch) == {0: 2, 1: 2, 2: 2} for batch in GROUPS[order].reshape(10, 6))
    draws = np.bincount(order, minlength=60)
    assert (set(draws[:50]), set(draws[50:56]), set(draws[56:])) == ({0, 1}, {3, 4}, {5})


def test_length_grouping_only_reorders_within_a_step():
    lengths = np.arange(60)[::-1]
    plain = np.reshape(list(GroupBalancedSampler(GROUPS, seed=0)), (5, 12))
    assert list(GroupBalancedSampler(GROUPS, seed=0, lengths=lengths, window=12)) == np.sort(plain).ravel().tolist()
