"""Linear layers as int8 products. Each token is scaled by itself, so its result owes nothing to its batch."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from hf_debias.encoders.linears import plain_linears

LARGEST_INPUT = 255
SMALLEST_STEP = 1e-20
# Processors without VNNI add two products in 16 bits, which 2 x 255 x 64 just fits.
_LARGEST_WEIGHT = 64


def sample_inputs(module: nn.Module, run_samples: Callable[[], Any]) -> dict[nn.Linear, Tensor]:
    """The inputs [t, k] that each linear layer gets from `run_samples`."""
    samples: dict[nn.Linear, list[Tensor]] = defaultdict(list)

    def note(layer: Any, inputs: tuple[Tensor, ...]) -> None:
        samples[layer].append(inputs[0].reshape(-1, layer.in_features).clone())

    hooks = [layer.register_forward_pre_hook(note) for layer in plain_linears(module)]
    run_samples()
    for hook in hooks:
        hook.remove()
    # A layer that gets one vector per example costs next to nothing, and has too few samples.
    return {layer: torch.cat(inputs) for layer, inputs in samples.items() if any(len(each) > 1 for each in inputs)}


@dataclass(frozen=True)
class Quantised:
    """x Wᵀ + b ≈ step (q - zero) (weight_steps · weight)ᵀ + bias, where q = round(z / step) + zero lies in 0 to 255.

    z is x · smoothing + shift, if those are given. A token's step is the smallest that clips none of its z.
    """

    weight: Tensor
    weight_steps: Tensor
    bias: Tensor
    zero: int
    smoothing: Tensor | None
    shift: Tensor | None

    @classmethod
    def of(cls, layers: Sequence[nn.Linear], sample: Tensor) -> "Quantised":
        """Layers that share inputs like `sample` [t, k], with their outputs side by side."""
        weight, mean = torch.cat([layer.weight for layer in layers]), sample.mean(0)
        bias = torch.cat([nn.functional.linear(mean, layer.weight, layer.bias) for layer in layers])
        smoothing = shift = None
        if weight.shape[1] <= weight.shape[0]:
            # A few channels of the residual stream dwarf the others. Centre them, and move half of their size into the
            # weights, as SmoothQuant does. What follows an activation is too sparse to judge from a small sample.
            spread = (sample - mean).square().mean(0).sqrt()
            smoothing = (_at_least_median(weight.square().mean(0).sqrt()) / _at_least_median(spread)).sqrt()
            sample, weight, shift = (sample - mean) * smoothing, weight / smoothing, -mean * smoothing
        steps = (weight.abs().amax(1) / _LARGEST_WEIGHT).clamp(min=SMALLEST_STEP)
        whole = (weight / steps[:, None]).round_()
        low, high = sample.amin(1), sample.amax(1)
        zero = (LARGEST_INPUT * -low / (high - low + SMALLEST_STEP)).median().round().clamp(8, LARGEST_INPUT - 8)
        bias = bias - steps * (whole @ sample.mean(0))  # leaves the mean output unmoved by the weights' rounding
        return cls(whole.to(torch.int8), steps, bias, int(zero), smoothing, shift)


class Int8Linear:
    """A `forward` for a layer of any architecture, through torch's oneDNN."""

    def __init__(self, layer: nn.Linear, sample: Tensor) -> None:
        self._own = Quantised.of([layer], sample)
        packed = torch.ops.onednn.qlinear_prepack(self._own.weight, None)
        self._weight = packed, self._own.weight_steps, torch.zeros(layer.out_features, dtype=torch.long)

    def __deepcopy__(self, _: Any) -> "Int8Linear":
        return self  # threads may share weights

    def __call__(self, inputs: Tensor) -> Tensor:
        """Inputs [..., k] to outputs [..., n]."""
        own, z = self._own, inputs.reshape(-1, inputs.shape[-1])
        if own.smoothing is not None and own.shift is not None:
            z = torch.addcmul(own.shift, z, own.smoothing)
        step = torch.maximum(z.amax(1, True) / (LARGEST_INPUT - own.zero), z.amin(1, True) / -own.zero)
        step.clamp_(min=SMALLEST_STEP)
        # A cast truncates, hence the half. It is five times as quick by way of int16.
        q = torch.addcmul(z.new_tensor(own.zero + 0.5), z, 1 / step).to(torch.int16).to(torch.uint8)
        # No bias, output scale or activation.
        as_float32: tuple[object, ...] = (None, 1.0, 0, torch.float32, "none", [], "")
        product = torch.ops.onednn.qlinear_pointwise(q, 1.0, own.zero, *self._weight, *as_float32)
        return torch.addcmul(own.bias, product, step, out=product).view(*inputs.shape[:-1], -1)


def _at_least_median(sizes: Tensor) -> Tensor:
    return sizes.clamp(min=max(sizes.median().item(), 1e-6))
