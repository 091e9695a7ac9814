"""The `openvino` back end: a standard transformer's blocks as one graph, with int8 products.

OpenVINO fuses all that lies between the products, which in torch takes as long as they do. The graph is built from the
weights, since tracing and exporting a model takes far longer and is tied to releases of transformers.
"""

import sys
from collections.abc import Callable, Mapping
from importlib import import_module
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from hf_debias.encoders.int8 import LARGEST_INPUT, SMALLEST_STEP, Int8Linear, Quantised, sample_inputs
from hf_debias.encoders.packing import PACKED_IMAGES, packed_bodies
from hf_debias.encoders.precision import has_quick_bfloat16

Samples = Mapping[nn.Linear, Tensor]


def _import_without_telemetry() -> Any:
    """OpenVINO reports each import to its maker, unless the package that would send it cannot be imported."""
    modules: dict[str, Any] = sys.modules
    if modules.setdefault("openvino_telemetry", None) is not None:  # the user's program has imported it
        return import_module("openvino")
    try:
        return import_module("openvino")
    finally:
        del modules["openvino_telemetry"]


openvino = _import_without_telemetry()
ops = import_module("openvino.opset13")
# Each core sets its own signal stack, and puts back the earlier one when it is freed. With two, that may be freed
# memory, and the next signal, such as Ctrl-C, crashes the process.
_CORE = openvino.Core()

_ACTIVATIONS: dict[str, Callable[[Any], Any]] = {
    "gelu": lambda x: ops.gelu(x, "erf"),
    **dict.fromkeys(("gelu_new", "gelu_pytorch_tanh"), lambda x: ops.gelu(x, "tanh")),
    "quick_gelu": lambda x: ops.swish(x, np.float32(1.702)),
    "relu": ops.relu,
}
_LOWEST_ACTIVATION = -0.171  # that any of those gives
_LAST_AXIS, _HEADS_FIRST = np.array([-1]), np.array([0, 2, 1, 3])


def use_int8(module: nn.Module, run_samples: Callable[[], Any], threads: int) -> bool:
    """Quantise an `inference_copy` to suit `run_samples`, and return whether it could be.

    Blocks of an architecture that has no graph here stay in torch, where only their linear layers are replaced.
    """
    samples = sample_inputs(module, run_samples)
    bodies = [body for body in packed_bodies(module) if _has_graph(body, samples)]
    for body in bodies:
        blocks, compiled = _blocks_of(body), _CompiledBlocks(body, samples, threads)
        del blocks[:]
        blocks.append(compiled)
    others = [layer for layer in module.modules() if layer in samples and torch.backends.mkldnn.is_available()]
    for layer in others:
        vars(layer)["forward"] = Int8Linear(layer, samples[layer])
    return bool(bodies or others)


class _CompiledBlocks(nn.Module):
    """Stands for all blocks of a body. So many `threads` can each run a batch at once."""

    def __init__(self, body: Any, samples: Samples, threads: int) -> None:
        super().__init__()
        states = given = ops.parameter([-1, -1, body.config.hidden_size], np.float32)
        mask = ops.parameter([-1, 1, 1, -1], np.float32)
        for block in _blocks_of(body):
            states = _block(states, mask, block, body.config, samples)
        cores = {"NUM_STREAMS": threads, "INFERENCE_NUM_THREADS": threads, "ENABLE_CPU_PINNING": False}
        settings = {**cores, "INFERENCE_PRECISION_HINT": "bf16" if has_quick_bfloat16(body.device) else "f32"}
        self._model = _CORE.compile_model(openvino.Model([states], [given, mask]), "CPU", settings)

    def __deepcopy__(self, _: Any) -> "_CompiledBlocks":
        return self

    def forward(self, states: Tensor, attention_mask: Tensor | None = None, *_: Any, **__: Any) -> Tensor:
        """The mask is that of `use_packing`, [n, t]."""
        mask = torch.zeros(states.shape[:2]) if attention_mask is None else attention_mask.float().log()
        inputs = [states.contiguous().numpy(), mask[:, None, None].numpy()]
        return torch.from_numpy(self._model.create_infer_request().infer(inputs, share_inputs=True)[0])


def _blocks_of(body: nn.Module) -> nn.ModuleList:
    return next(part for part in body.modules() if isinstance(part, nn.ModuleList))


def _activation(config: Any) -> Any:
    return _ACTIVATIONS.get(config.activation if config.model_type == "distilbert" else config.hidden_act)


def _has_graph(body: Any, samples: Samples) -> bool:
    """Whether each block has a known activation, and just the six plain linear layers."""
    counts = {sum(layer in samples for layer in block.modules()) for block in _blocks_of(body)}
    return counts == {6} and _activation(body.config) is not None and not getattr(body.config, "use_swiglu_ffn", False)


def _block(states: Any, mask: Any, block: nn.Module, config: Any, samples: Samples) -> Any:
    """Parts are told by their order and initials, which outlast their names in transformers."""
    named = [(name.rpartition(".")[2][0], part) for name, part in block.named_modules() if isinstance(part, nn.Linear)]
    projections, (out, up, down) = [dict(named[:3])[initial] for initial in "qkv"], [layer for _, layer in named[3:]]
    norms = [part for part in block.modules() if isinstance(part, nn.LayerNorm)]
    scales: list[Any] = [each for name, each in block.named_parameters() if name.endswith("lambda1")]
    scales = scales or [None, None]

    def linear(inputs: Any, *layers: nn.Linear, lowest: float | None = None) -> Any:
        return _linear(inputs, Quantised.of(layers, samples[layers[0]]), lowest)

    def attention(inputs: Any) -> Any:
        heads = np.array([0, 0, config.num_attention_heads, out.in_features // config.num_attention_heads])
        parts = ops.split(linear(inputs, *projections), 2, 3).outputs()
        by_head = [ops.transpose(ops.reshape(part, heads, True), _HEADS_FIRST) for part in parts]
        mixed = ops.transpose(ops.scaled_dot_product_attention(*by_head, mask), _HEADS_FIRST)
        return linear(ops.reshape(mixed, np.array([0, 0, out.in_features]), True), out)

    def feed_forward(inputs: Any) -> Any:
        return linear(_activation(config)(linear(inputs, up)), down, lowest=_LOWEST_ACTIVATION)

    norm_first = config.model_type in PACKED_IMAGES
    for part, norm, scale in zip((attention, feed_forward), norms, scales, strict=True):
        change = part(_norm(states, norm) if norm_first else states)
        states = ops.add(change if scale is None else ops.multiply(change, _per_channel(scale)), states)
        states = states if norm_first else _norm(states, norm)
    return states


def _linear(z: Any, layer: Quantised, lowest: float | None) -> Any:
    """The formula of `Quantised`. Knowing the `lowest` input saves a pass over the inputs."""
    if layer.smoothing is not None and layer.shift is not None:
        z, lowest = ops.add(ops.multiply(z, _per_channel(layer.smoothing)), _per_channel(layer.shift)), None
    low, high = np.float32(-layer.zero), np.float32(LARGEST_INPUT - layer.zero)
    least = ops.reduce_min(z, _LAST_AXIS, True) if lowest is None else ops.constant(np.float32(lowest))
    step = ops.maximum(ops.multiply(ops.reduce_max(z, _LAST_AXIS, True), 1 / high), ops.multiply(least, 1 / low))
    step = ops.maximum(step, np.float32(SMALLEST_STEP))
    q = ops.fake_quantize(ops.multiply(z, ops.divide(np.float32(1), step)), low, high, low, high, LARGEST_INPUT + 1)
    weight = ops.multiply(
        ops.convert(ops.constant(layer.weight.numpy()), np.float32), layer.weight_steps[:, None].numpy()
    )
    return ops.add(ops.multiply(ops.matmul(q, weight, False, True), step), _per_channel(layer.bias))


def _norm(states: Any, norm: nn.LayerNorm) -> Any:
    standard = ops.mvn(states, _LAST_AXIS, True, norm.eps, "inside_sqrt")
    return ops.add(ops.multiply(standard, _per_channel(norm.weight)), _per_channel(norm.bias))


def _per_channel(values: Tensor) -> Any:
    return values.detach()[None, None].numpy()
