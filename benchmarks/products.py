"""The limit of encoding on this processor: the time of a model's matrix products alone, by the quickest kernel."""

from collections import Counter
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn

from benchmarks.timing import timed

Shapes = Counter[tuple[int, int]]
"""How many linear layers of each (inputs, outputs) a token goes through."""

_TOKENS, _REPEATS = 1024, 3


def shapes_of(model: nn.Module, run_one: Callable[[], object]) -> tuple[Shapes, int]:
    """The layers that all tokens of an example go through, and how many tokens that example has."""
    calls: list[tuple[int, int, int]] = []

    def note(layer: nn.Linear, inputs: tuple[Tensor, ...]) -> None:
        calls.append((inputs[0].numel() // layer.in_features, layer.in_features, layer.out_features))

    hooks = [layer.register_forward_pre_hook(note) for layer in model.modules() if isinstance(layer, nn.Linear)]
    with torch.no_grad():
        run_one()
    for hook in hooks:
        hook.remove()
    tokens = max((count for count, _, _ in calls), default=0)
    return Counter((inputs, outputs) for count, inputs, outputs in calls if count == tokens), tokens


def seconds_per_token(shapes: Shapes, precision: str) -> float:
    """With the weights laid out beforehand and still in the cache, which no whole model can have."""
    return sum(count * min(map(_seconds, _kernels(*shape, precision))) for shape, count in shapes.items()) / _TOKENS


def _seconds(kernel: Callable[[], Tensor]) -> float:
    kernel()
    return timed(lambda: [kernel() is None for _ in range(_REPEATS)])[0] / _REPEATS


def _kernels(inputs: int, outputs: int, precision: str) -> list[Callable[[], Tensor]]:
    has_onednn = torch.backends.mkldnn.is_available()
    if precision == "int8":
        x, weight = (torch.randint(64, (rows, inputs), dtype=torch.int8) for rows in (_TOKENS, outputs))
        if not has_onednn:
            return [partial(torch._int_mm, x, weight.T)]
        packed = torch.ops.onednn.qlinear_prepack(weight, [_TOKENS, inputs])
        scales = torch.ones(outputs), torch.zeros(outputs, dtype=torch.long)
        rest = (None, 1.0, 0, torch.float32, "none", [], "")
        return [partial(torch.ops.onednn.qlinear_pointwise, x.byte(), 1.0, 0, packed, *scales, *rest)]
    x, weight = (torch.randn(rows, inputs).to(getattr(torch, precision)) for rows in (_TOKENS, outputs))
    kernels: list[Callable[[], Tensor]] = [partial(nn.functional.linear, x, weight)]
    if has_onednn and (precision == "float32" or torch.ops.mkldnn._is_mkldnn_bf16_supported()):
        packed = torch.ops.mkldnn._reorder_linear_weight(weight, _TOKENS)
        kernels.append(partial(torch.ops.mkldnn._linear_pointwise, x, packed, None, "none", [], ""))
    return kernels
