import numpy as np
import pytest
import torch
from scipy.stats import norm
from sklearn.linear_model import LogisticRegression
from torch.nn.functional import one_hot

from hf_debias.solvers import offsets
from hf_debias.solvers.offsets import correction_for, fit_offsets, label_offsets

SKEWED = [[570, 30], [30, 570]]


@pytest.fixture(scope="module")
def faint(planted):
    """Rows in which the value is plainer than the label. No head can be right on over Φ(1.5 / √2) of every group."""

    def make(counts, seed=0):
        features, labels, values = planted(counts, shift=3.0, seed=seed)
        return features - 1.5 * torch.eye(48)[labels], labels, values

    return make


def accuracies(head, features, labels, values):
    right, groups = (head(features).argmax(1) == labels).float(), labels * 10 + values
    return np.array([right[groups == group].mean() for group in groups.unique()])


def test_offsets_are_the_counts_plus_one():
    labels, values = torch.tensor([0, 0, 0, 1, 1, 2]), torch.tensor([0, 0, 1, 1, 1, 0])
    expected = torch.tensor([[3, 1, 2], [2, 3, 1]]) / 6
    torch.testing.assert_close(label_offsets(labels, [one_hot(values)]).exp(), expected[values])


def test_what_two_confounders_share_counts_once():
    generator = torch.Generator().manual_seed(0)
    first = torch.randint(2, (5000,), generator=generator)
    second = first ^ (torch.rand(5000, generator=generator) < 0.2)
    labels = (torch.rand(5000, generator=generator) < torch.sigmoid(2 * first + second - 1.5)).long()
    columns = torch.stack([first, second], dim=1).numpy()
    expected = LogisticRegression(C=1e6).fit(columns, labels).predict_proba(columns)
    np.testing.assert_allclose(label_offsets(labels, [one_hot(first), one_hot(second)]).exp(), expected, atol=0.01)


@pytest.mark.parametrize(
    "counts",
    [SKEWED, [[300, 300], [300, 300]], [[900, 100], [30, 90]], [[600, 0], [100, 500]]],
    ids=["skewed", "no shortcut", "rare class", "empty group"],
)
def test_the_worst_group_comes_near_the_best_possible(faint, counts):
    features, labels, values = faint(counts)
    fit = fit_offsets(features, labels, [one_hot(values)], [1.0])
    assert accuracies(fit.head, *faint([[2000, 2000]] * 2, seed=1)).min() > norm.cdf(1.5 / 2**0.5) - 0.1


def test_left_out_rows_and_the_scores_hold_on_new_rows(faint):
    features, labels, values = faint([[1800, 200], [200, 1800]])
    fit, new = fit_offsets(features, labels, [one_hot(values)], [1.0]), faint([[2000, 2000]] * 2, seed=1)
    left_out = accuracies(lambda _: fit.as_new(torch.arange(4000)), features, labels, values)
    assert left_out.min() == pytest.approx(accuracies(fit.head, *new).min(), abs=0.04)
    confidence = fit.head(new[0]).softmax(1).amax(1).mean().item()
    assert confidence == pytest.approx(accuracies(fit.head, *new).mean(), abs=0.03)


def test_the_correction_follows_the_trust(faint):
    features, labels, values = faint(SKEWED)
    fits = [fit_offsets(features, labels, [one_hot(values)], [trust]) for trust in (0.5, 0.575, 1.0)]
    assert [fit.correction for fit in fits] == pytest.approx([0, 0.5, 1])
    worst = [accuracies(fit.head, *faint([[1000, 1000]] * 2, seed=1)).min() for fit in fits]
    assert worst[0] + 0.1 < worst[1] < worst[2] - 0.1
    assert correction_for(1 / 3, 3) == pytest.approx(0)


def test_two_confounders_are_both_ignored(faint):
    features, labels, first = faint([[900, 100], [100, 900]])
    second = labels ^ (torch.rand(len(labels), generator=torch.Generator().manual_seed(2)) < 0.15)
    features[:, 20] += 4 * second
    head = fit_offsets(features, labels, [one_hot(first), one_hot(second)], [1.0, 1.0]).head
    lean = head.weight[1] - head.weight[0]
    signal = 1.5 * (lean[1] - lean[0])
    assert abs(3 * (lean[11] - lean[10])) < 0.2 * signal
    assert abs(4 * lean[20]) < 0.2 * signal


def test_a_sample_of_many_rows_serves_as_well(faint, monkeypatch):
    features, labels, values = faint([[2850, 150], [150, 2850]])
    whole = fit_offsets(features, labels, [one_hot(values)], [1.0])
    monkeypatch.setattr(offsets, "_MIX_ROWS", 1500)
    sampled = fit_offsets(features, labels, [one_hot(values)], [1.0])
    assert (whole.head(features).argmax(1) == sampled.head(features).argmax(1)).float().mean() > 0.97


@pytest.mark.parametrize("counts", [[[1, 0], [0, 1]], [[3, 1], [1, 3]], [[20, 0], [0, 20], [1, 0]], [[9, 0], [9, 0]]])
def test_a_handful_of_rows_is_still_learned(planted, counts):
    features, labels, values = planted(counts, shift=1.0)
    features += 6 * torch.eye(48)[labels]
    head = fit_offsets(features, labels, [one_hot(values, 2)], [1.0]).head
    assert (head(features).argmax(1) == labels).float().mean() > 0.95


def test_identical_rows_give_a_finite_head():
    labels = torch.arange(20) % 2
    fit = fit_offsets(torch.ones(20, 8), labels, [torch.full((20, 2), 0.5)], [0.5])
    assert fit.head(torch.ones(1, 8)).softmax(1).tolist()[0] == pytest.approx([0.5, 0.5], abs=0.05)


def test_an_anchor_brings_what_few_rows_cannot_teach(faint):
    new = faint([[1000, 1000]] * 2, seed=9)

    def worst_group(seed, anchored):
        features, labels, values = faint([[32, 8], [8, 32]], seed)
        fit = fit_offsets(features, labels, [one_hot(values)], [1.0], anchor=features[:, :2] if anchored else None)
        return accuracies(lambda rows: fit.head(rows) + fit.anchor_scale * rows[:, :2], *new).min()

    assert np.mean([worst_group(seed, True) - worst_group(seed, False) for seed in range(4)]) > 0.05
