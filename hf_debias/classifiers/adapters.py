"""PEFT adapters, such as LoRA's, on their base models."""

import copy
import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from transformers.utils import CONFIG_NAME, find_adapter_config_file

from hf_debias.encoders.loading import best_device, load_config, loading, quiet_log
from hf_debias.errors import InputError, listing
from hf_debias.models.hub_files import optional_file

_UNUSUAL_COUNT = 7919  # of labels: no other dimension of a model has this size
_PEFT_NAME_PARTS = re.compile(r"^base_model\.model\.|\.(?:base_layer|modules_to_save)")


@dataclass(frozen=True)
class PeftAdapter:
    """A folder or Hub id with an adapter, and the name of the model that it adapts."""

    name: str
    base: str
    tags_tokens: bool = False

    @classmethod
    def find(cls, name: str) -> "PeftAdapter | None":
        """The adapter that `name` holds, if it holds one."""
        if Path(name).is_file():
            return None
        with loading(name):
            if (file := find_adapter_config_file(name)) is None:
                return None
            settings = json.loads(Path(file).read_bytes())
        try:
            import peft  # noqa: F401
        except ImportError as error:
            raise InputError(f"{name} is a PEFT adapter, and loading one needs peft. Run: pip install peft") from error
        if not (base := settings.get("base_model_name_or_path")):
            raise InputError(f"{name} names no base model. Set base_model_name_or_path in its adapter_config.json.")
        return cls(name, base, settings.get("task_type") == "TOKEN_CLS")

    def config(self) -> Any:
        """The adapter's own config if one was saved with it, else the base model's."""
        with loading(self.name):
            own = optional_file(self.name, CONFIG_NAME)
        return load_config(self.name) if own else load_config(self.base, "base model")

    def load(self, auto_class: Any) -> Any:
        """The base model with the adapter and its head in place."""
        from peft import PeftModel, load_peft_weights

        config = self.config()
        with loading(self.name, "adapter"):
            weights = load_peft_weights(self.name, device="cpu")
            sizes = {_PEFT_NAME_PARTS.sub("", key): len(value) for key, value in weights.items() if value.ndim}
            head, embeddings = _weights_of_note(auto_class, config)
        if (count := next((sizes[key] for key in head if key in sizes), config.num_labels)) != config.num_labels:
            config.num_labels = count
        with loading(self.base, "base model"), quiet_log():  # of a head that the adapter has trained
            base, info = auto_class.from_pretrained(
                self.base,
                config=config,
                ignore_mismatched_sizes=True,
                trust_remote_code=False,
                output_loading_info=True,
            )
        if random := sorted({*info["missing_keys"], *(key for key, *_ in info["mismatched_keys"])} - sizes.keys()):
            raise InputError(
                f"Neither the adapter {self.name!r} nor its base model has weights for {listing(random, 3)}, so its "
                "output would be random. Train it with those layers in modules_to_save."
            )
        if embeddings in sizes:  # tokens were added, usually one for padding
            base.resize_token_embeddings(sizes[embeddings], mean_resizing=False)
        with loading(self.name, "adapter"):
            return unwrapped(PeftModel.from_pretrained(base, self.name, torch_device="cpu").to(best_device()).eval())


def unwrapped(model: Any) -> Any:
    """The transformers model inside a `PeftModel`, with the adapter's layers. Learned prompts need the wrapper."""
    is_wrapper = hasattr(model, "get_base_model") and not model.active_peft_config.is_prompt_learning
    return model.get_base_model() if is_wrapper else model


def _weights_of_note(auto_class: Any, config: Any) -> tuple[list[str], str | None]:
    """The names of the weights that have a row per label, and of the one that has a row per token."""
    config = copy.deepcopy(config)
    config.num_labels = _UNUSUAL_COUNT
    with torch.device("meta"):
        model = auto_class.from_config(config, trust_remote_code=False)
    weights = dict(model.named_parameters())
    tokens = model.get_input_embeddings().weight if model.main_input_name == "input_ids" else None
    head = [name for name, weight in weights.items() if weight.shape[:1] == (_UNUSUAL_COUNT,)]
    return head, next((name for name, weight in weights.items() if weight is tokens), None)
