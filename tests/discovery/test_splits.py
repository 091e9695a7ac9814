import pytest
import torch
from sklearn.metrics import adjusted_rand_score

from hf_debias.discovery.splits import find_splits


def planted(counts, seed=0):
    """Labels differ by degrees along the axis of most variance, and values by a gap along others."""
    generator = torch.Generator().manual_seed(seed)
    pairs = [(label, v) for label, row in enumerate(counts) for v, count in enumerate(row) for _ in range(count)]
    labels, values = torch.tensor(pairs).T
    axes = torch.eye(40)
    embeddings = torch.randn(len(pairs), 40, generator=generator) + 2.5 * axes[labels] + 5 * axes[10 + values]
    embeddings[:, 0] *= 4
    embeddings[:, 20] += 9 * (torch.rand(len(pairs), generator=generator) < 0.5)  # a clearer split that is no shortcut
    return embeddings, labels, values


@pytest.mark.parametrize(
    "counts",
    [
        [[240, 60], [60, 240]],
        [[290, 10], [10, 290]],
        [[290, 10], [230, 70]],
        [[200, 30, 30], [30, 200, 30], [30, 30, 200]],
    ],
    ids=["skewed", "nearly always", "rare side", "three sides"],
)
def test_the_planted_shortcut_comes_first(counts):
    embeddings, labels, values = planted(counts)
    assert adjusted_rand_score(values, find_splits(embeddings, labels, seed=0)[0].values) > 0.95


def test_nothing_is_found_where_every_split_is_even():
    embeddings, labels, _ = planted([[150, 150], [150, 150]])
    shuffled = labels[torch.randperm(600, generator=torch.Generator().manual_seed(0))]
    assert find_splits(embeddings, shuffled, seed=0) == []


def test_identical_embeddings_have_no_split():
    assert find_splits(torch.ones(100, 8) / 3, torch.arange(100) % 2, seed=0) == []


def test_a_second_shortcut_is_not_folded_into_the_first():
    embeddings, labels, values = planted([[400, 100], [100, 400]])
    second = labels ^ (torch.rand(1000, generator=torch.Generator().manual_seed(1)) < 0.25)
    embeddings[:, 30] += 7 * second
    assert [int(each.values.max()) for each in find_splits(embeddings, labels, seed=0)[:1]] == [1]
    for truth in (values, second):
        assert max(adjusted_rand_score(truth, each.values) for each in find_splits(embeddings, labels, seed=0)) > 0.95
