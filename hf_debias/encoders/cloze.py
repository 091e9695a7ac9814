"""Reading a pair of texts as a cloze question (Schick and Schütze 2021): "first? [MASK], second".

A masked language model has learned whether "yes", "no" or "maybe" goes there. So its state at the mask tells how the
two texts relate, which a mean over their tokens hardly does.
"""

from typing import Any

from tokenizers import Regex, normalizers, pre_tokenizers
from tokenizers.processors import TemplateProcessing
from torch import nn

# The top layers turn that relation into a choice of word, and a linear head does worse on them.
_KEPT_LAYERS = 3 / 4
# These were trained to spot replaced words, and have never seen a mask.
_DISCRIMINATORS = {"ElectraForPreTraining", "FunnelForPreTraining"}
_SETTINGS_PER_LAYER = ("layer_types", "attention_window")


def fills_masks(config: Any, tokenizer: Any) -> bool:
    """Whether a model was last trained to fill in masked words."""
    kinds = set(config.architectures or ()) - _DISCRIMINATORS
    trained = any(kind.endswith(("ForMaskedLM", "ForPreTraining")) for kind in kinds)
    return trained and None not in (tokenizer.mask_token_id, tokenizer.cls_token_id, tokenizer.sep_token_id)


def ask_cloze(backend: Any, source: Any) -> None:
    """Make the `backend` of a `source` tokenizer join a pair so. A single text is followed by the mask."""
    word, joined = source(["a", f"a? {source.mask_token}, a"], add_special_tokens=False)["input_ids"]
    parts = {"[START]": [source.cls_token_id], "[CLOZE]": joined[len(word) : -1], "[END]": [source.sep_token_id]}
    backend.post_processor = TemplateProcessing(
        single="[START] $A [CLOZE] [END]",
        pair="[START] $A [CLOZE] $B:0 [END]",
        special_tokens=[
            {"id": name, "ids": ids, "tokens": source.convert_ids_to_tokens(ids)} for name, ids in parts.items()
        ],
    )
    steps = [*filter(None, [backend.normalizer]), normalizers.Replace(Regex(r"[.\s]+\z"), "")]
    if isinstance(backend.pre_tokenizer, pre_tokenizers.ByteLevel):  # whose words begin with their space
        steps.append(normalizers.Prepend(" "))
    backend.normalizer = normalizers.Sequence(steps)


def drop_top_layers(transformer: Any) -> None:
    """Keep the lower three quarters of a transformer's layers."""
    config, count = transformer.config, transformer.config.num_hidden_layers
    stacks = (each for each in transformer.modules() if isinstance(each, nn.ModuleList) and len(each) == count)
    if (stack := next(stacks, None)) is not None:
        config.num_hidden_layers = kept = max(1, round(_KEPT_LAYERS * count))
        del stack[kept:]
        for name in _SETTINGS_PER_LAYER:
            if isinstance(settings := getattr(config, name, None), list | tuple):
                setattr(config, name, settings[:kept])
