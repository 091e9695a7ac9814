import math

import numpy as np
import pytest
import torch

from hf_debias.solvers import prift_head
from hf_debias.solvers.groups import update_log_weights


def test_eq8_each_group_starts_between_its_prototypes():
    axes = torch.eye(5)
    weights = prift_head.prototype_weights(axes[:2], [axes[2:]])
    assert weights[1 * 3 + 2].tolist() == pytest.approx([0, 0.5**0.5, 0, 0, 0.5**0.5])


def test_eq9():
    q = update_log_weights(torch.tensor([0.25, 0.75]).log(), torch.tensor([1.0, 3.0]), 0.1).exp()
    raw = [0.25 * math.exp(0.1), 0.75 * math.exp(0.3)]
    assert q.tolist() == pytest.approx([value / sum(raw) for value in raw])


@pytest.mark.parametrize("dro", [True, False])
def test_training_matches_a_numpy_rendering_of_table_6(planted, dro):
    features, labels, values = planted([[30, 4], [6, 20]])  # one batch, so its order cannot matter
    groups, start = labels * 2 + values, prift_head.random_weights(4, 48, seed=0)
    x, targets, w = features.double().numpy(), np.eye(4)[groups], start.double().numpy()
    q, first, second = np.full(4, 0.25), 0, 0
    for step in range(1, 26):
        p = np.exp(x @ w.T) / np.exp(x @ w.T).sum(1, keepdims=True)
        q = q * np.exp(0.05 * (-np.log(p) * targets).sum(0) / targets.sum(0))
        q /= q.sum()
        row_weights = targets @ (q / targets.sum(0)) if dro else np.full(60, 1 / 60)
        gradient = ((p - targets) * row_weights[:, None]).T @ x
        first, second = 0.9 * first + 0.1 * gradient, 0.999 * second + 0.001 * gradient**2
        w = w * (1 - 5e-3 * 1e-4) - 5e-3 * first / (1 - 0.9**step) / (np.sqrt(second / (1 - 0.999**step)) + 1e-8)
    np.testing.assert_allclose(prift_head.train_group_head(features, groups, start, dro=dro, seed=0), w, atol=1e-4)
