"""Ridge regression, whose leave-one-out predictions come in closed form for every penalty."""

from dataclasses import dataclass

import torch
from torch import Tensor

from hf_debias.solvers.groups import own_group_means
from hf_debias.solvers.linear import LinearHead
from hf_debias.solvers.rows import Mapped, Rows, cross_products, per_row, row_mean


@dataclass(frozen=True)
class Spectrum:
    """The `mean` [d] of `count` rows, their principal `axes` [d, d] and the `variances` [d] along them, largest first.

    The axes share one length, under which the variances have a mean of one.
    """

    mean: Tensor
    axes: Tensor
    variances: Tensor
    count: int

    @classmethod
    def of(cls, rows: Rows) -> "Spectrum":
        """The spectrum of rows [n, d], in two passes over them."""
        mean = row_mean(rows)
        centred = Mapped(rows, lambda block, _: block - mean)
        variances, axes = torch.linalg.eigh((cross_products(centred, centred) / len(rows)).float())
        usual = variances.mean().clamp(min=1e-12)
        return cls(mean, axes.flip(1).T / usual.sqrt(), (variances.flip(0) / usual).clamp(min=0), len(rows))

    def coordinates(self, rows: Rows, count: int | None = None) -> Tensor:
        """Where rows [n, d] lie along the first `count` axes."""
        return per_row(rows, lambda block: (block - self.mean) @ self.axes[:count].T)


@dataclass(frozen=True)
class Ridge:
    """Minimises the mean squared error plus penalty x ‖W‖², for centred targets and along a spectrum's axes."""

    spectrum: Spectrum
    covariances: Tensor
    target_mean: Tensor

    @classmethod
    def of(cls, rows: Rows, targets: Tensor, spectrum: Spectrum) -> "Ridge":
        """Regress targets [n, k] on the rows [n, d] that have this `spectrum`."""
        target_mean = targets.mean(0)
        products = cross_products(targets - target_mean, Mapped(rows, lambda block, _: block - spectrum.mean))
        return cls(spectrum, spectrum.axes @ products.float().T / len(rows), target_mean)

    def coefficients(self, penalty: float | Tensor) -> Tensor:
        """The weights [d, k] of the coordinates, under one penalty or one for each target [k]."""
        return self.covariances / (self.spectrum.variances[:, None] + penalty)

    def head(self, penalty: float) -> LinearHead:
        """What predicts the targets from the rows themselves."""
        weight = self.coefficients(penalty).T @ self.spectrum.axes
        return LinearHead(weight, self.target_mean - weight @ self.spectrum.mean, penalty)

    def left_out(self, coordinates: Tensor, targets: Tensor, penalty: float | Tensor) -> Tensor:
        """For fitted rows [m, d] and their targets [m, k], what a fit to the other rows adds to their mean target."""
        count, deviations = self.spectrum.count, targets - self.target_mean
        leverage = (1 + coordinates.square() @ (1 / (self.spectrum.variances[:, None] + penalty))) / count
        predicted = (coordinates @ self.coefficients(penalty) - leverage * deviations) / (1 - leverage).clamp(min=1e-5)
        return predicted + deviations / max(1, count - 1)

    def as_new(self, coordinates: Tensor, targets: Tensor, penalty: float | Tensor, groups: Tensor) -> Tensor:
        """Like `left_out`, but what this very fit would add for new rows like these, which have `groups` [m].

        Leaving a row out also makes its group smaller. That shifts a tight group by more than its rows differ, so
        here only what is peculiar to the row is left out.
        """
        fitted, inverse = coordinates @ self.coefficients(penalty), 1 / (self.spectrum.variances[:, None] + penalty)
        leverage = (1 + coordinates.square() @ inverse) / self.spectrum.count
        own_leverage = (coordinates - own_group_means(coordinates, groups)).square() @ inverse / self.spectrum.count
        return fitted - own_leverage * (targets - self.target_mean - fitted) / (1 - leverage).clamp(min=1e-5)
