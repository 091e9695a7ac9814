"""Half precision where the hardware gains by it, with float32 to fall back on."""

from collections.abc import Callable, Mapping

import torch
from torch import Tensor, nn

from hf_debias.encoders.settings import asked_precision

HALF = "mixed float16"
BFLOAT16 = "mixed bfloat16"
INT8 = "int8"
MIXED = {HALF: torch.float16, BFLOAT16: torch.bfloat16}
"""The precisions that keep float32 weights, and the type that each multiplies in."""

_INT8_VERSION = 2  # raise it when the quantisation or its samples change
_FIRST_WITH_TENSOR_CORES = (7, 0)


def precision_of(module: nn.Module) -> str:
    """What a module is run in: one of `MIXED` if asked for or quicker on its device, else its weights' own type."""
    asked, weight = asked_precision(), next(module.parameters())
    if weight.dtype == torch.float32 and asked != "float32":
        if asked == "bfloat16" or has_quick_bfloat16(weight.device):
            return BFLOAT16
        if _has_quick_half(weight.device):  # as quick there as bfloat16, with three more bits
            return HALF
    return str(weight.dtype).removeprefix("torch.")


def cache_marks(precision: str) -> list[object]:
    """What a precision adds to the settings in a cache key. Nothing, if the weights' own type tells it."""
    return [[INT8, _INT8_VERSION]] if precision == INT8 else [precision] if precision in MIXED else []


def embed_in(
    precision: str,
    embed: Callable[[dict[str, Tensor]], Tensor],
    inputs: dict[str, Tensor],
    on_fallback: Callable[[], None] = lambda: None,
) -> Tensor:
    """Embeddings [n, d] of a batch, on the CPU. What fails or overflows in half precision is done again in float32.

    `on_fallback` is called if that mends it.
    """
    device = next(iter(inputs.values())).device
    with torch.no_grad(), torch.autocast(device.type, enabled=False):  # the caller's would poison the cache
        if precision not in MIXED:
            return embed(inputs).cpu()
        try:
            with torch.autocast(device.type, MIXED[precision]):
                embeddings = embed(inputs)
        except torch.OutOfMemoryError:
            raise
        except RuntimeError:  # a few architectures cannot mix types
            embeddings = embed(inputs)
            on_fallback()
            return embeddings.cpu()
        overflowed = ~embeddings.isfinite().all(1)
        if overflowed.any():
            embeddings[overflowed] = embed({name: tensor[overflowed] for name, tensor in inputs.items()})
            if embeddings.isfinite().all():
                on_fallback()
        return embeddings.cpu()


def _has_quick_half(device: torch.device) -> bool:
    return device.type == "cuda" and torch.cuda.get_device_capability(device) >= _FIRST_WITH_TENSOR_CORES


def has_quick_bfloat16(device: torch.device) -> bool:
    """Without these instructions, or oneDNN to use them, bfloat16 is several times slower than float32."""
    if device.type != "cpu" or not (torch.backends.mkldnn.is_available() and torch.backends.mkldnn.enabled):
        return False
    return any(_cpu_capabilities().get(name) for name in ("avx512_bf16", "amx_bf16"))


def _cpu_capabilities() -> Mapping[str, object]:
    if hasattr(torch.cpu, "get_capabilities"):
        return torch.cpu.get_capabilities()
    return {"avx512_bf16": torch.cpu._is_avx512_bf16_supported()}  # older releases; processors with AMX have it too
