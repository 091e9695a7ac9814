"""On a CPU, a batch's texts go through the blocks end to end, without padding, and each attends to itself alone.

The blocks stay those of transformers. Only their attention is ours, by way of its `AttentionInterface`.
"""

from itertools import groupby
from typing import Any

import torch
from torch import Tensor, nn
from transformers import AttentionInterface, AttentionMaskInterface, PreTrainedModel

# In these, every token attends to all of its own text or image, and the blocks know nothing of positions.
PACKED_TEXTS = {
    **dict.fromkeys(("bert", "camembert", "electra", "roberta", "xlm-roberta"), "encoder.layer"),
    "distilbert": "transformer.layer",
}
"""Model types, with the path of their blocks. The tests check each."""
PACKED_IMAGES = frozenset({"clip_vision_model", "dinov2", "siglip_vision_model", "vit"})

_ATTENTION = "hf_debias_packed"
_OTHER_USES = ("is_decoder", "output_attentions", "output_hidden_states")
_KNOWN_CODE = ("hf_debias", "torch", "transformers")


def packable_bodies(module: nn.Module) -> list[Any]:
    """The transformers inside a module that `use_packing` takes."""
    parts = list(module.modules())
    if any(type(part).__module__.partition(".")[0] not in _KNOWN_CODE for part in parts):
        return []  # other code may read the states between the blocks, or mask in its own way
    bodies = [part for part in parts if isinstance(part, PreTrainedModel) and _can_pack(part)]
    inner = {part for body in bodies for part in body.modules() if part is not body}
    return [body for body in bodies if body not in inner]


def text_blocks(body: Any) -> Any:
    """The blocks of a body that takes texts, each of which ends in a norm. There are none if it takes images."""
    path = PACKED_TEXTS.get(body.config.model_type)
    return body.get_submodule(path) if path else nn.ModuleList()


def use_packing(body: Any) -> None:
    """Change a body of an `inference_copy`."""
    body.config._attn_implementation = _ATTENTION
    if blocks := text_blocks(body):
        blocks[0].register_forward_pre_hook(_pack)
        blocks[-1].register_forward_hook(_unpack)


def packed_bodies(module: nn.Module) -> list[Any]:
    """The transformers inside a module that went through `use_packing`."""
    return [body for body in packable_bodies(module) if body.config._attn_implementation == _ATTENTION]


def _can_pack(model: Any) -> bool:
    config = model.config
    is_known = config.model_type in PACKED_TEXTS or config.model_type in PACKED_IMAGES
    return is_known and model.base_model is model and not any(getattr(config, name, None) for name in _OTHER_USES)


def _pack(_: nn.Module, inputs: tuple[Any, ...]) -> tuple[Any, ...]:
    """States [n, t, d] to [1, tokens, d]."""
    states, mask = inputs[:2]
    return inputs if mask is None else (states[mask][None], *inputs[1:])


def _unpack(_: nn.Module, inputs: tuple[Any, ...], states: Tensor) -> Tensor:
    if (mask := inputs[1]) is None:
        return states
    return states.new_zeros(*mask.shape, states.shape[-1]).index_put_((mask,), states[0])


def _token_mask(*_: Any, attention_mask: Tensor | None = None, **__: Any) -> Tensor | None:
    """The mask [n, t] as it is, where other kinds of attention get one of [n, 1, t, t]. None without padding."""
    return None if attention_mask is None or attention_mask.all() else attention_mask


def _attend(
    _: nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None,
    *,
    scaling: float | None = None,
    **__: Any,
) -> tuple[Tensor, None]:
    """From three of [n, heads, t, size] to [n, t, heads, size]. With a mask, n is 1 and t holds its rows' tokens."""
    rows, heads, tokens, size = query.shape
    lengths = [tokens] * rows if attention_mask is None else attention_mask.sum(1).tolist()
    by_token = [each.transpose(1, 2).flatten(0, 1) for each in (query, key, value)]
    attend = _attend_in_bfloat16 if query.dtype == torch.bfloat16 else _attend_exactly
    output, start = query.new_empty(rows * tokens, heads, size), 0
    for length, alike in groupby(lengths):
        span = slice(start, start + length * len(list(alike)))
        queries, keys, values, result = (
            each[span].unflatten(0, (-1, length)).transpose(1, 2) for each in (*by_token, output)
        )
        result.copy_(attend(queries, keys, values, scaling or size**-0.5))
        start = span.stop
    return output.view(rows, tokens, heads, size), None


def _attend_exactly(query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
    return nn.functional.scaled_dot_product_attention(query, key, value, scale=scale)


def _attend_in_bfloat16(query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
    """Two batched products, which take a third less time than torch's fused attention does in this type."""
    query, key, value = (each.contiguous() for each in (query, key, value))
    scores = torch.baddbmm(query.new_zeros(()), query.flatten(0, 1), key.flatten(0, 1).mT, beta=0, alpha=scale)
    return torch.bmm(scores.softmax(-1), value.flatten(0, 1)).view(query.shape)


AttentionInterface.register(_ATTENTION, _attend)
AttentionMaskInterface.register(_ATTENTION, _token_mask)
