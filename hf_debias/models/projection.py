"""PRIFT's centered projection."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn


def centered_projection(embeddings: Tensor, directions: Tensor, anchors: Tensor, strengths: Tensor) -> Tensor:
    """Eq. 4: h - Σ_j λ_j (⟨h, v_j⟩ - ᾱ_j) v_j.

    Shapes: embeddings h [n, d], directions v [k, d], anchors ᾱ [k], strengths λ [k] or, per row, [n, k].
    """
    deviations = embeddings @ directions.T - anchors
    return embeddings - (strengths * deviations) @ directions


class CenteredProjection(nn.Module):
    """The projection for all confounders. Each buffer has one row per confounder value, in the config's order.

    If `routed`, a row is projected along one direction per confounder: that of the value which a linear router picks
    from the embedding alone. Otherwise every row is projected along every direction.
    """

    directions: Tensor
    anchors: Tensor
    router_weight: Tensor
    router_bias: Tensor

    def __init__(self, sizes: Sequence[int], strengths: Sequence[float], width: int, *, routed: bool) -> None:
        super().__init__()
        self.sizes = list(sizes)
        self.strengths = [strength for size, strength in zip(sizes, strengths, strict=True) for _ in range(size)]
        self.routed = routed
        self.register_buffer("directions", torch.zeros(sum(sizes), width))
        self.register_buffer("anchors", torch.zeros(sum(sizes)))
        if routed:
            self.register_buffer("router_weight", torch.zeros(sum(sizes), width))
            self.register_buffer("router_bias", torch.zeros(sum(sizes)))

    def forward(self, embeddings: Tensor, values: Tensor | None = None) -> Tensor:
        """Debias embeddings [n, d]. In fitting, `values` [n, confounders] stand in for the router."""
        strengths = embeddings.new_tensor(self.strengths)
        if self.routed and self.sizes:
            values = self._route(embeddings) if values is None else values
            chosen = [nn.functional.one_hot(values[:, j], size) for j, size in enumerate(self.sizes)]
            strengths = strengths * torch.cat(chosen, dim=1)
        return centered_projection(embeddings, self.directions.float(), self.anchors.float(), strengths)

    def _route(self, embeddings: Tensor) -> Tensor:
        scores = embeddings @ self.router_weight.float().T + self.router_bias.float()
        return torch.stack([part.argmax(1) for part in scores.split(self.sizes, dim=1)], dim=1)
