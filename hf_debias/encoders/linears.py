"""Quicker layers, in a copy that is never saved. The linear ones are nine tenths of an encoder's work on a CPU."""

import copy
import math
from functools import partial
from itertools import chain
from typing import Any

import torch
from torch import Tensor, nn

from hf_debias.encoders.precision import BFLOAT16

_NORMS = (nn.LayerNorm, nn.GroupNorm, nn.BatchNorm2d)
_TANH_GELUS = ("GELUTanh", "PytorchGELUTanh", "NewGELUActivation")  # transformers and timm have renamed them before
_SLOPE = 2 * math.sqrt(2 / math.pi)
_CUBIC = 0.044715


def inference_copy(module: nn.Module, device: torch.device) -> nn.Module:
    """A copy in evaluation mode, whose layers can be changed. It shares the weights that are on `device` already."""
    shared = {}
    for tensor in chain(module.parameters(), module.buffers()):
        moved = tensor.detach().to(device)
        shared[id(tensor)] = nn.Parameter(moved, requires_grad=False) if isinstance(tensor, nn.Parameter) else moved
    return copy.deepcopy(module, shared).eval()


def plain_linears(module: nn.Module) -> list[nn.Linear]:
    """The float32 layers that do nothing but x Wᵀ + b."""
    return [
        layer
        for layer in module.modules()
        if type(layer) is nn.Linear and layer.weight.dtype == torch.float32 and "forward" not in vars(layer)
    ]


def speed_up(module: nn.Module, precision: str, body: nn.Module | None = None) -> None:
    """Ready an `inference_copy` for `embed_in`. With a `body`, the layers outside it are a head, and stay exact."""
    if next(module.parameters()).device.type == "cpu":
        _use_sigmoid_gelu(module)
    if precision == BFLOAT16:
        _use_bfloat16(module, module if body is None else body)


def _use_bfloat16(module: nn.Module, body: nn.Module) -> None:
    """Round the weights of the body's linear layers once, which autocast would do for every batch.

    Norms give float32, and so the residual stream stays in it. So do the layers that get one vector per example.
    """
    for layer in plain_linears(body):
        rounded = [None if tensor is None else tensor.detach().bfloat16() for tensor in (layer.weight, layer.bias)]
        for name, tensor in zip(("rounded_weight", "rounded_bias"), rounded, strict=True):
            layer.register_buffer(name, tensor, persistent=False)  # so that further copies share it
        vars(layer)["forward"] = partial(_bfloat16_linear, layer.weight, layer.bias, *rounded)
    for layer in plain_linears(module):
        vars(layer)["forward"] = partial(_float32_linear, layer.weight, layer.bias)
    for norm in module.modules():
        if isinstance(norm, _NORMS):
            norm.register_forward_pre_hook(_to_float32)


def _bfloat16_linear(
    weight: Tensor, bias: Tensor | None, rounded_weight: Tensor, rounded_bias: Tensor | None, inputs: Tensor
) -> Tensor:
    if inputs.ndim <= 2 or not torch.is_autocast_enabled(inputs.device.type):
        return _float32_linear(weight, bias, inputs)
    return nn.functional.linear(inputs.bfloat16(), rounded_weight, rounded_bias)


def _float32_linear(weight: Tensor, bias: Tensor | None, inputs: Tensor) -> Tensor:
    with torch.autocast(inputs.device.type, enabled=False):
        return nn.functional.linear(inputs.float(), weight, bias)


def _to_float32(_: nn.Module, inputs: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(each.float() for each in inputs[:1]) + inputs[1:]


def _use_sigmoid_gelu(module: nn.Module) -> None:
    """(1 + tanh u) / 2 = sigmoid 2u halves the CPU time of GELU's tanh form, which SigLIP and Gemma use."""
    for layer in module.modules():
        if type(layer).__name__ in _TANH_GELUS or (type(layer) is nn.GELU and layer.approximate == "tanh"):
            vars(layer)["forward"] = _gelu


def _gelu(inputs: Tensor) -> Tensor:
    x = inputs.float()
    return torch.addcmul(x.new_tensor(_SLOPE), x, x, value=_SLOPE * _CUBIC).mul_(x).sigmoid_().mul_(x).to(inputs.dtype)
