"""Quicker layers, in a copy that is never saved. The linear ones are nine tenths of an encoder's work on a CPU."""

import copy
import math
from collections.abc import Sequence
from functools import partial
from itertools import chain
from typing import Any

import torch
from torch import Tensor, nn

from hf_debias.encoders.packing import packable_bodies, text_blocks, use_packing
from hf_debias.encoders.precision import BFLOAT16

_NORMS = (nn.LayerNorm, nn.GroupNorm, nn.BatchNorm2d)
# By name, since transformers and timm have renamed them before.
_GELUS = {"GELUActivation": "none", **dict.fromkeys(("GELUTanh", "PytorchGELUTanh", "NewGELUActivation"), "tanh")}
_FEED_FORWARD_NAMES = (("dense", "intermediate_act_fn"), ("lin1", "activation"), ("fc1", "activation_fn"))
_SLOPE = 2 * math.sqrt(2 / math.pi)
_CUBIC = 0.044715
_FEWEST_ONEDNN_WEIGHTS = 1 << 16  # a smaller product takes less time than compiling its kernel
_USUAL_TOKENS = 1024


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
    body, packed = module if body is None else body, []
    if next(module.parameters()).device.type == "cpu":
        _use_sigmoid_gelu(module)
        packed = packable_bodies(module)
    for layer in module.modules():
        if type(layer) is nn.MultiheadAttention and layer.batch_first:
            layer.register_forward_pre_hook(_tokens_first_in_memory)
    for each in packed:
        use_packing(each)
    if precision == BFLOAT16:
        _use_bfloat16(module, body, packed)
    elif precision == "float32":
        for layer in filter(_suits_onednn, plain_linears(body)):
            vars(layer)["forward"] = partial(_onednn_linear, weight=layer.weight, bias=layer.bias)


def _suits_onednn(layer: nn.Linear) -> bool:
    """Whether to call oneDNN's product. In float32, torch would call MKL's, which is slower on AMD processors."""
    is_x86 = torch.backends.cpu.get_cpu_capability().startswith("AVX")
    is_on = torch.backends.mkldnn.is_available() and bool(torch.backends.mkldnn.enabled)
    return is_x86 and is_on and layer.weight.device.type == "cpu" and layer.weight.numel() >= _FEWEST_ONEDNN_WEIGHTS


def _onednn_linear(inputs: Tensor, weight: Tensor, bias: Tensor | None, gelu: str | None = None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "gelu" if gelu else "none", [], gelu or "")


def _use_bfloat16(module: nn.Module, body: nn.Module, packed: Sequence[nn.Module]) -> None:
    """Round the weights of the body's linear layers once, which autocast would do for every batch.

    Norms give float32, and so the residual stream stays in it. So do the layers that get one vector per example.
    But blocks that end in a norm hand on bfloat16: their next product would round the states anyway.
    """
    for part in (part for each in packed for part in each.modules()):
        _join_gelu(part)
    for layer in plain_linears(body):
        vars(layer)["forward"] = _Bfloat16Linear(layer)
    for layer in plain_linears(module):
        vars(layer)["forward"] = partial(_float32_linear, layer.weight, layer.bias)
    rounded: set[nn.Module] = set()
    for blocks in filter(None, map(text_blocks, packed)):
        blocks[0].register_forward_pre_hook(_to_bfloat16)
        blocks[-1].register_forward_hook(lambda _, __, states: states.float())
        rounded.update(blocks.modules())
    for norm in module.modules():
        if isinstance(norm, _NORMS) and norm not in rounded:
            norm.register_forward_pre_hook(_to_float32)


def _join_gelu(part: nn.Module) -> None:
    """Have the first layer of a feed-forward `part` apply its GELU, while the products are in the processor's cache."""
    for first, second in _FEED_FORWARD_NAMES:
        layer, activation = getattr(part, first, None), getattr(part, second, None)
        if (gelu := _gelu_form(activation)) and layer in plain_linears(part):
            vars(layer)["forward"] = _Bfloat16Linear(layer, gelu)
            vars(activation)["forward"] = nn.Identity().forward


class _Bfloat16Linear:
    """x Wᵀ + b, in bfloat16 under autocast, and then any form of `gelu`. W is laid out as oneDNN's kernel reads it."""

    def __init__(self, layer: Any, gelu: str | None = None) -> None:
        self._exact, self._gelu = partial(_float32_linear, layer.weight, layer.bias), gelu
        self._weight, self._bias = layer.weight.bfloat16(), None if layer.bias is None else layer.bias.bfloat16()
        if _suits_onednn(layer) and torch.ops.mkldnn._is_mkldnn_bf16_supported():
            self._weight = torch.ops.mkldnn._reorder_linear_weight(self._weight, _USUAL_TOKENS)

    def __deepcopy__(self, _: Any) -> "_Bfloat16Linear":
        return self  # threads may share weights

    def __call__(self, inputs: Tensor) -> Tensor:
        if inputs.ndim <= 2 or not torch.is_autocast_enabled(inputs.device.type):
            outputs = self._exact(inputs)
        elif self._weight.is_mkldnn:
            return _onednn_linear(inputs.bfloat16(), self._weight, self._bias, self._gelu)
        else:
            outputs = nn.functional.linear(inputs.bfloat16(), self._weight, self._bias)
        return nn.functional.gelu(outputs, approximate=self._gelu) if self._gelu else outputs


def _float32_linear(weight: Tensor, bias: Tensor | None, inputs: Tensor) -> Tensor:
    with torch.autocast(inputs.device.type, enabled=False):
        return nn.functional.linear(inputs.float(), weight, bias)


def _tokens_first_in_memory(_: nn.Module, inputs: tuple[Any, ...]) -> tuple[Any, ...]:
    """torch's attention layer, with which SigLIP pools, would otherwise copy its weights for every token."""
    laid_out = {id(each): each.transpose(0, 1).contiguous().transpose(0, 1) for each in inputs[:3] if each.ndim == 3}
    return tuple(laid_out.get(id(each), each) for each in inputs)


def _to_float32(_: nn.Module, inputs: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(each.float() for each in inputs[:1]) + inputs[1:]


def _to_bfloat16(_: nn.Module, inputs: tuple[Any, ...]) -> tuple[Any, ...]:
    return (inputs[0].bfloat16(), *inputs[1:]) if torch.is_autocast_enabled("cpu") else inputs


def _gelu_form(layer: object) -> str | None:
    """A GELU's `approximate`, which is "none" or "tanh". None for any other layer."""
    return layer.approximate if type(layer) is nn.GELU else _GELUS.get(type(layer).__name__)


def _use_sigmoid_gelu(module: nn.Module) -> None:
    """(1 + tanh u) / 2 = sigmoid 2u halves the CPU time of GELU's tanh form, which SigLIP and Gemma use."""
    for layer in module.modules():
        if _gelu_form(layer) == "tanh":
            vars(layer)["forward"] = _gelu


def _gelu(inputs: Tensor) -> Tensor:
    x = inputs.float()
    return torch.addcmul(x.new_tensor(_SLOPE), x, x, value=_SLOPE * _CUBIC).mul_(x).sigmoid_().mul_(x).to(inputs.dtype)
