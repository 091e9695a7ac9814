"""How an encoder is meant to be used: its pooling, dense layers and prefix.

Read from sentence-transformers' files directly, since importing that library takes longer than a cached fit.
"""

import json
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor

from hf_debias.errors import InputError
from hf_debias.models.hub_files import optional_file
from hf_debias.models.pooling import ACTIVATIONS, POOLINGS

_SETTINGS = "config_sentence_transformers.json"
_POOLING_FLAGS = {
    "pooling_mode_cls_token": "cls",
    "pooling_mode_max_tokens": "max",
    "pooling_mode_mean_tokens": "mean",
    "pooling_mode_mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "pooling_mode_weightedmean_tokens": "weightedmean",
    "pooling_mode_lasttoken": "lasttoken",
}
# These models' files need not record what their cards ask for. The first match counts.
_PREFIXES = {
    r"\be5\b.*\binstruct\b": "Instruct: Classify the given text\nQuery: ",
    r"\be5\b": "query: ",
    r"\bnomic-embed\b(?!-code)|\bmodernbert-embed\b": "classification: ",
    r"\bembedding-?gemma\b": "task: classification | query: ",
}


@dataclass
class Recipe:
    """The defaults are those for a plain transformers encoder. One with a `message_format` uses its chat template.

    It `is_stated` if the model's files name a pooling.
    """

    is_stated: bool = False
    prefix: str = ""
    pooling: list[str] = field(default_factory=lambda: ["mean"])
    pools_prefix: bool = True
    lower_case: bool = False
    max_length: int | None = None
    dense_layers: list[dict[str, Any]] = field(default_factory=list)
    dense_weights: dict[str, Tensor] = field(default_factory=dict)
    message_format: str | None = None
    template_options: dict[str, Any] = field(default_factory=dict)
    width: int = 0


def read_recipe(name: str) -> Recipe:
    """The recipe of a local folder or a Hub model."""
    settings = _read_json(name, _SETTINGS) or {}
    recipe = Recipe(prefix=prefix_for(name, settings))
    modules = _read_json(name, "modules.json") or []
    for position, module in enumerate(modules, 1):
        kind = module["type"].rpartition(".")[2]
        if kind == "Transformer" and not module["path"]:
            _read_transformer(name, recipe)
        elif kind == "Pooling":
            _read_pooling(name, module["path"], recipe)
        elif kind == "Dense":
            _read_dense(name, module["path"], recipe)
        elif not (kind == "Dropout" or (kind == "Normalize" and position == len(modules))):
            raise unsupported(name, f"a {kind} module")
    if (kept := settings.get("truncate_dim")) and kept < recipe.width:  # as a layer that hands on the first dimensions
        recipe.dense_weights[f"dense.{len(recipe.dense_layers)}.weight"] = torch.eye(kept, recipe.width)
        shape = {"in_features": recipe.width, "out_features": kept, "bias": False}
        recipe.dense_layers.append({**shape, "activation": "Identity"})
    return recipe


def recipe_files(name: str) -> dict[str, Path]:
    """Those of a model's files that hold its recipe, by their names within the model."""
    files = [_SETTINGS, "modules.json", "sentence_bert_config.json"]
    for module in _read_json(name, "modules.json") or []:
        if module["type"].endswith(("Pooling", "Dense")):
            files.append(f"{module['path']}/config.json")
        if module["type"].endswith("Dense"):
            files.append(f"{module['path']}/model.safetensors")
    return {
        file: path
        for file in files
        if ".." not in file and not Path(file).anchor and (path := optional_file(name, file))
    }


def transformer_folder(name: str) -> str:
    """The sub-folder in which a sentence-transformers model keeps its transformer. Usually there is none."""
    return (_read_json(name, "modules.json") or [{"path": ""}])[0]["path"]


def prefix_for(name: str, settings: dict[str, Any]) -> str:
    """From sentence-transformers' settings, their default prompt or that for classification. Else by the name."""
    prompts = settings.get("prompts") or {}
    if default := settings.get("default_prompt_name"):
        return prompts[default]
    if prompt := next((text for task, text in prompts.items() if task.lower() == "classification"), None):
        return prompt
    family = family_name(name).lower().replace("_", "-")
    return next((prefix for pattern, prefix in _PREFIXES.items() if re.search(pattern, family)), "")


def family_name(name: str) -> str:
    """The part of a Hub id or a path that names the model, also inside the Hub's cache."""
    path = Path(name).resolve() if name in (".", "..") else Path(name)
    return next((part for part in path.parts if part.startswith("models--")), path.name)


def _read_transformer(name: str, recipe: Recipe) -> None:
    settings = _read_json(name, "sentence_bert_config.json") or {}
    processing = settings.get("processing_kwargs") or {}
    recipe.max_length = processing.get("text", {}).get("max_length") or settings.get("max_seq_length")
    recipe.lower_case = settings.get("do_lower_case", False)
    if message := (settings.get("modality_config") or {}).get("message"):
        recipe.message_format = message.get("format", "flat")
        recipe.template_options = processing.get("chat_template", {})


def _read_pooling(name: str, folder: str, recipe: Recipe) -> None:
    settings = _read_json(name, f"{folder}/config.json") or {}
    modes = settings.get("pooling_mode") or [mode for flag, mode in _POOLING_FLAGS.items() if settings.get(flag)]
    recipe.pooling = [modes] if isinstance(modes, str) else list(modes)
    recipe.is_stated = True
    recipe.pools_prefix = settings.get("include_prompt", True) or recipe.message_format is not None
    recipe.width = len(recipe.pooling) * settings.get(
        "embedding_dimension", settings.get("word_embedding_dimension", 0)
    )
    if not recipe.pooling or not set(recipe.pooling) <= POOLINGS.keys():
        raise unsupported(name, f"the pooling {modes!r}")


def _read_dense(name: str, folder: str, recipe: Recipe) -> None:
    settings = _read_json(name, f"{folder}/config.json") or {}
    activation = settings.get("activation_function", "Tanh").rpartition(".")[2]
    weights = optional_file(name, f"{folder}/model.safetensors")
    if activation not in ACTIVATIONS or settings.get("use_residual") or weights is None:
        raise unsupported(name, "a Dense module with a residual, an unusual activation or no safetensors weights")
    for key, tensor in load_file(weights).items():
        recipe.dense_weights[f"dense.{len(recipe.dense_layers)}.{key.removeprefix('linear.')}"] = tensor
    shape = {key: settings[key] for key in ("in_features", "out_features", "bias")}
    recipe.dense_layers.append({**shape, "activation": activation})
    recipe.width = shape["out_features"]


def _read_json(name: str, file: str) -> Any:
    path = optional_file(name, file)
    return None if path is None else json.loads(path.read_text(encoding="utf-8"))


def unsupported(name: str, part: str) -> InputError:
    """The error for an encoder with such a `part`."""
    return InputError(f"The encoder {name!r} has {part}, which a saved model cannot hold. Choose another --encoder.")
