"""Which of the files in a model's folder or repository are what."""

import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

from huggingface_hub import HfApi, try_to_load_from_cache
from huggingface_hub.utils import httpx
from transformers.utils import ADAPTER_CONFIG_NAME, CONFIG_NAME

from hf_debias.errors import warn

# A model brings one set of each. What is left of an earlier one could be loaded in its place.
_WEIGHTS = re.compile(r"model(-\d{5}-of-\d{5})?\.safetensors|model\.safetensors\.index\.json")
_PREPROCESSOR = re.compile(
    r"(tokenizer(_config)?|special_tokens_map|added_tokens|(pre)?processor_config|vocab)\.json|(vocab|merges)\.txt"
    r"|chat_template\.(jinja|json)"
)
_CHAT_TEMPLATES = re.compile(r"chat_template\.(jinja|json)|additional_chat_templates/[^/]+\.jinja")
_LICENCES = re.compile(
    r"(?!.*\.py$)(third.party.)?(licen[cs]e|notice|copying|copyright|use_policy)[^/]*", re.IGNORECASE
)

_RUNTIME_FORMATS = r"onnx|onnx[._]data(_\d+)?|ort|gguf|ggml|tflite|mlmodel|pte|engine|plan|mlpackage/.+|mlmodelc/.+"
_TENSOR_FORMATS = r"safetensors|bin|pt|pth|h5|msgpack|ot|npz|xml|pb|pdparams"
_CONVERTED = re.compile(
    rf"(onnx|openvino|coreml|tflite|gguf|saved_model)/.+|.+\.({_RUNTIME_FORMATS})|[^/]+\.(ckpt|keras)"
    rf"|[^/]*(model|weights|consolidated)[^/]*\.({_TENSOR_FORMATS})(\.index(\.\w+)?\.json)?|adapter_config\.json"
)


def superseded(old: Iterable[str], new: Collection[str], *, with_preprocessor: bool) -> list[str]:
    """The `old` files that a model with the `new` ones replaces, though they have other names."""
    kinds = (_WEIGHTS, _PREPROCESSOR) if with_preprocessor else (_WEIGHTS,)
    brought = [kind for kind in kinds if any(map(kind.fullmatch, new))]
    return [name for name in old if name not in new and any(kind.fullmatch(name) for kind in brought)]


def other_weights(old: Iterable[str], new: Collection[str]) -> list[str]:
    """The adapter among the `old` files, and the weights in other formats, if the `new` ones are a whole model."""
    if not any(map(_WEIGHTS.fullmatch, new)):
        return []
    return [name for name in old if name not in new and _CONVERTED.fullmatch(name) and not _WEIGHTS.fullmatch(name)]


def file_names(folder: Path) -> list[str]:
    """The files in a folder and its sub-folders, one level down, as a repository would name them."""
    files = [*folder.glob("*"), *folder.glob("*/*")]
    return sorted(file.relative_to(folder).as_posix() for file in files if file.is_file())


def licence_files(*models: str) -> dict[str, bytes]:
    """The licences and notices of a model, and of those that it was made from."""
    found: dict[str, bytes] = {}
    for model in models:
        folder = _downloaded(model)
        if folder is not None and folder != Path(model):
            _fetch_licences(model, folder)
        for name, content in _contents(folder, _LICENCES).items():
            found[name if found.get(name, content) == content else f"{name}.base_model"] = content
    return found


def chat_templates(model: str) -> dict[str, bytes]:
    """The templates of a model whose tokenizer has been loaded, and has so fetched them."""
    return _contents(_downloaded(model), _CHAT_TEMPLATES)


def _contents(folder: Path | None, pattern: re.Pattern[str]) -> dict[str, bytes]:
    if folder is None:
        return {}
    return {name: (folder / name).read_bytes() for name in filter(pattern.fullmatch, file_names(folder))}


def _downloaded(model: str) -> Path | None:
    """A model's own folder, or that in the Hub's cache. One that was built in memory has neither."""
    if model and Path(model).is_dir():
        return Path(model)
    with suppress(ValueError):  # which is no repository's name
        for name in (CONFIG_NAME, ADAPTER_CONFIG_NAME):
            if isinstance(config := try_to_load_from_cache(model, name), str):
                return Path(config).parent
    return None


def _fetch_licences(repo_id: str, snapshot: Path) -> None:
    api = HfApi()
    try:
        for name in filter(_LICENCES.fullmatch, api.list_repo_files(repo_id, revision=snapshot.name)):
            api.hf_hub_download(repo_id, name, revision=snapshot.name)
    except (OSError, httpx.HTTPError):
        if not _contents(snapshot, _LICENCES):
            warn(f"The Hub cannot be asked whether {repo_id} has a licence file. If so, copy it to the new model.")
