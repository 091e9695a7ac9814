"""How an encoder is meant to be used: its pooling, dense layers and prefix.

Read from sentence-transformers' files directly, since importing that library takes longer than a cached fit.
"""

import json
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from safetensors.torch import load_file
from torch import Tensor
from transformers.utils import cached_file

from hf_debias.errors import InputError
from hf_debias.models.pooling import ACTIVATIONS, POOLINGS

_E5_NAME = re.compile(r"(^|[^a-z0-9])e5([^a-z0-9]|$)", re.IGNORECASE)
_POOLING_FLAGS = {
    "pooling_mode_cls_token": "cls",
    "pooling_mode_max_tokens": "max",
    "pooling_mode_mean_tokens": "mean",
    "pooling_mode_mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "pooling_mode_weightedmean_tokens": "weightedmean",
    "pooling_mode_lasttoken": "lasttoken",
}


@dataclass
class Recipe:
    """The defaults are those for a plain transformers encoder."""

    prefix: str = ""
    pooling: list[str] = field(default_factory=lambda: ["mean"])
    pools_prefix: bool = True
    lower_case: bool = False
    max_length: int | None = None
    dense_layers: list[dict[str, Any]] = field(default_factory=list)
    dense_weights: dict[str, Tensor] = field(default_factory=dict)


def read_recipe(name: str) -> Recipe:
    """The recipe of a local folder or a Hub model."""
    recipe = Recipe(prefix=_prefix(name))
    modules = _read_json(name, "modules.json") or []
    for position, module in enumerate(modules, 1):
        kind = module["type"].rpartition(".")[2]
        if kind == "Transformer" and not module["path"]:
            settings = _read_json(name, "sentence_bert_config.json") or {}
            recipe.max_length = settings.get("max_seq_length")
            recipe.lower_case = settings.get("do_lower_case", False)
        elif kind == "Pooling":
            _read_pooling(name, module["path"], recipe)
        elif kind == "Dense":
            _read_dense(name, module["path"], recipe)
        elif not (kind == "Dropout" or (kind == "Normalize" and position == len(modules))):
            raise _unsupported(name, f"a {kind} module")
    return recipe


def _prefix(name: str) -> str:
    settings = _read_json(name, "config_sentence_transformers.json") or {}
    if default := settings.get("default_prompt_name"):
        return settings["prompts"][default]
    # E5's files do not record the prefix that it was trained with.
    names = [Path(name).name, *(part for part in Path(name).parts if part.startswith("models--"))]  # the Hub's cache
    return "query: " if any(map(_E5_NAME.search, names)) else ""


def _read_pooling(name: str, folder: str, recipe: Recipe) -> None:
    settings = _read_json(name, f"{folder}/config.json") or {}
    modes = settings.get("pooling_mode") or [mode for flag, mode in _POOLING_FLAGS.items() if settings.get(flag)]
    recipe.pooling = [modes] if isinstance(modes, str) else list(modes)
    recipe.pools_prefix = settings.get("include_prompt", True)
    if not recipe.pooling or not set(recipe.pooling) <= POOLINGS.keys():
        raise _unsupported(name, f"the pooling {modes!r}")


def _read_dense(name: str, folder: str, recipe: Recipe) -> None:
    settings = _read_json(name, f"{folder}/config.json") or {}
    activation = settings.get("activation_function", "Tanh").rpartition(".")[2]
    weights = _find(name, f"{folder}/model.safetensors")
    if activation not in ACTIVATIONS or settings.get("use_residual") or weights is None:
        raise _unsupported(name, "a Dense module with a residual, an unusual activation or no safetensors weights")
    for key, tensor in load_file(weights).items():
        recipe.dense_weights[f"dense.{len(recipe.dense_layers)}.{key.removeprefix('linear.')}"] = tensor
    shape = {key: settings[key] for key in ("in_features", "out_features", "bias")}
    recipe.dense_layers.append({**shape, "activation": activation})


def _find(name: str, file: str) -> str | None:
    return cached_file(
        name, file, _raise_exceptions_for_missing_entries=False, _raise_exceptions_for_connection_errors=False
    )


def _read_json(name: str, file: str) -> Any:
    path = _find(name, file)
    return None if path is None else json.loads(Path(path).read_text(encoding="utf-8"))


def _unsupported(name: str, part: str) -> InputError:
    return InputError(f"The encoder {name!r} has {part}, which a saved model cannot hold. Choose another --encoder.")
