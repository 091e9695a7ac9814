"""What a fix finds: a projection and a head, which can go into any model."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from torch import Tensor

from hf_debias.models.modeling_debiased import label_logits
from hf_debias.models.projection import CenteredProjection
from hf_debias.solvers.linear import LinearHead


@dataclass(frozen=True)
class Projection:
    """Eq. 4, with `directions` [values, d] and `anchors` [values] for confounders of these `sizes` and `strengths`.

    With a `router`, a row is projected along the direction of its own value alone.
    """

    sizes: list[int]
    strengths: list[float]
    directions: Tensor
    anchors: Tensor
    router: LinearHead | None = None

    @property
    def state(self) -> dict[str, Tensor]:
        """The buffers of a `CenteredProjection`."""
        routing = {"router_weight": self.router.weight, "router_bias": self.router.bias} if self.router else {}
        return {"directions": self.directions, "anchors": self.anchors, **routing}

    def __call__(self, embeddings: Tensor, values: Tensor | None = None) -> Tensor:
        """Debias embeddings [n, d]. In fitting, `values` [n, confounders] stand in for the router."""
        module = CenteredProjection(self.sizes, self.strengths, embeddings.shape[1], routed=self.router is not None)
        return torch.func.functional_call(module, self.state, (embeddings, values))


@dataclass(frozen=True)
class Solution:
    """A `head` with `outputs_per_label`, and the `projection`, if any, that gives a model's debiased embeddings.

    The head reads those, unless `reads_projection` is off. In a repair, `anchor_scale` times the old logits are
    added. Some fixes can tell what fitted rows [m] would score `as_new` ones.
    `record` is for the model's `fit_settings`.
    """

    head: LinearHead
    projection: Projection | None = None
    reads_projection: bool = True
    outputs_per_label: int = 1
    anchor_scale: float = 0.0
    as_new: Callable[[Tensor], Tensor] | None = None
    record: dict[str, Any] = field(default_factory=dict)

    def __call__(self, embeddings: Tensor) -> Tensor:
        """Logits [n, labels] of an encoder's embeddings [n, d]."""
        return label_logits(self.outputs(embeddings).flatten(-2), len(self.head.bias) // self.outputs_per_label)

    def outputs(self, embeddings: Tensor) -> Tensor:
        """The head's outputs [n, labels, per label]."""
        features = self.projection(embeddings) if self.projection and self.reads_projection else embeddings
        return self.head(features).unflatten(-1, (-1, self.outputs_per_label))

    def shifted(self, biases: Tensor) -> "Solution":
        """The solution with biases [labels] added to its logits."""
        bias = self.head.bias + biases.repeat_interleave(self.outputs_per_label)
        return replace(self, head=replace(self.head, bias=bias))

    def folded(self) -> LinearHead:
        """The same logits from one affine layer, as a stock classifier has."""
        if self.outputs_per_label > 1 or (self.projection and self.projection.router):
            raise ValueError("A head over groups, or a projection that depends on the row, is no affine map.")
        width = self.head.weight.shape[1]
        bias = self(torch.zeros(1, width))[0]
        return LinearHead((self(torch.eye(width)) - bias).T, bias, self.head.penalty)
