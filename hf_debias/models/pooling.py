"""From token states to one unit vector per text, as sentence-transformers does it."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

ACTIVATIONS = {"Identity": nn.Identity, "Tanh": nn.Tanh, "ReLU": nn.ReLU, "GELU": nn.GELU, "Sigmoid": nn.Sigmoid}


def _weighted_mean(states: Tensor, weights: Tensor) -> Tensor:
    return (states * weights[..., None]).sum(1) / weights.sum(1, keepdim=True).clamp(min=1e-9)


def _at(states: Tensor, positions: Tensor) -> Tensor:
    return states[torch.arange(len(states), device=states.device), positions]


# Each takes states [n, t, d] and ranks [n, t]: a token's position from 1, and 0 where it is left out.
POOLINGS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "cls": lambda states, ranks: _at(states, ranks.sign().argmax(1)),
    "lasttoken": lambda states, ranks: _at(states, ranks.argmax(1)),
    "max": lambda states, ranks: states.masked_fill(ranks[..., None] == 0, -1e9).amax(1),
    "mean": lambda states, ranks: _weighted_mean(states, ranks.sign()),
    "mean_sqrt_len_tokens": lambda states, ranks: (
        _weighted_mean(states, ranks.sign()) * ranks.sign().sum(1, keepdim=True).sqrt()
    ),
    "weightedmean": _weighted_mean,
}


class Pooler(nn.Module):
    """Pooling, any dense layers, then L2 normalisation. With a `token` id, only the places of that are pooled."""

    def __init__(
        self, modes: Sequence[str], skip_tokens: int, dense_layers: Sequence[dict[str, Any]], token: int | None = None
    ) -> None:
        super().__init__()
        self.modes = list(modes)
        self.skip_tokens = skip_tokens
        self.token = token
        self.dense = nn.ModuleList(nn.Linear(d["in_features"], d["out_features"], d["bias"]) for d in dense_layers)
        self.activations = nn.ModuleList(ACTIVATIONS[layer["activation"]]() for layer in dense_layers)

    def forward(self, states: Tensor, attention_mask: Tensor) -> Tensor:
        """States [n, t, d] and their mask [n, t] to float32 embeddings [n, e]."""
        ranks = (attention_mask.cumsum(1) * attention_mask).float()
        ranks = ranks * (ranks > self.skip_tokens)
        pooled = torch.cat([POOLINGS[mode](states.float(), ranks) for mode in self.modes], dim=-1)
        layer: Any
        for layer, activation in zip(self.dense, self.activations, strict=True):
            pooled = activation(layer(pooled.to(layer.weight.dtype)))
        return nn.functional.normalize(pooled.float(), dim=-1)
