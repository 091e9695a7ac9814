"""Small smooth problems: a minimiser, and softmax regression on a few features."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cache

import torch
from scipy.optimize import minimize
from threadpoolctl import ThreadpoolController
from torch import Tensor, nn


def minimise(loss: Callable[[Tensor], Tensor], start: Tensor) -> Tensor:
    """The nearest minimum of a smooth `loss`, by L-BFGS."""

    def value_and_slope(flat: object) -> tuple[float, object]:
        point = torch.tensor(flat).to(start).view_as(start).requires_grad_()
        value = loss(point)
        return value.item(), torch.autograd.grad(value, point)[0].double().flatten().numpy()

    options = {"gtol": 1e-4, "ftol": 1e-6, "maxiter": 100}
    with torch.enable_grad(), one_blas_thread():
        found = minimize(value_and_slope, start.flatten().numpy(), jac=True, method="L-BFGS-B", options=options)
    return torch.tensor(found.x).to(start).view_as(start)


def mean_loss(logits: Tensor, labels: Tensor, weights: Tensor) -> Tensor:
    """The cross-entropy of logits [n, classes], averaged under weights [n]."""
    return nn.functional.cross_entropy(logits, labels, reduction="none") @ weights / weights.sum()


def inverse_temperature(logits: Tensor, labels: Tensor, weights: Tensor) -> Tensor:
    """The factor [1] that calibrates logits [n, classes], or outputs [n, classes, k] that are pooled into them.

    It stays finite even if no row is wrong.
    """

    def loss(log_scale: Tensor) -> Tensor:
        scaled = (logits * log_scale.exp()).view(*logits.shape[:2], -1).logsumexp(2)
        return mean_loss(scaled, labels, weights) + log_scale.square().sum() / len(logits)

    return minimise(loss, torch.zeros(1)).exp()


def one_blas_thread() -> AbstractContextManager[object]:
    """NumPy and SciPy each bring a BLAS whose idle threads spin. A solver that uses both runs ten times slower."""
    return _controller().limit(limits=1, user_api="blas")


@cache
def _controller() -> ThreadpoolController:
    return ThreadpoolController()  # finding the libraries takes longer than a small fit
