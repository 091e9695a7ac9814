"""Making a stock model save and push as a whole folder: with its preprocessor, its licence and its card."""

import json
import os
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from transformers.utils import CONFIG_NAME

from hf_debias.classifiers.classifier import Classifier, load_classifier
from hf_debias.classifiers.source import ModelSource
from hf_debias.classifiers.stock import ADDED_TO_CONFIG
from hf_debias.encoders.cache import effective
from hf_debias.encoders.loading import load_own_model, loading
from hf_debias.hub.cards import write_card
from hf_debias.hub.evaluations import record_evaluation
from hf_debias.hub.model_files import chat_templates, licence_files
from hf_debias.hub.saving import staged_model
from hf_debias.hub.sharing import push_model
from hf_debias.models.hub_files import optional_file
from hf_debias.models.portable import CARD, CHART, PortableModel, take_upload_arguments
from hf_debias.repairing.record import is_repaired

_TOKENIZER_FILES = ("tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json")
_PROCESSOR_FILES = ("preprocessor_config.json", "processor_config.json")


@dataclass(frozen=True)
class _Originals:
    """The base model's own files. Written back as they were, they load in whatever library version loaded it.

    `settings` is the config as it was loaded from the file `config`.
    """

    preprocessor: dict[str, bytes] = field(default_factory=dict)
    config: bytes | None = None
    settings: dict[str, Any] = field(default_factory=dict)


def make_whole(classifier: Classifier) -> Any:
    """The classifier's model, still of its own class, whose `save_pretrained` and `push_to_hub` now bring all parts."""
    model = classifier.model
    if not isinstance(model, PortableModel):
        model.card_files, model.card_path = {}, None
        model.save_pretrained = partial(_save, model, classifier.preprocessor, _originals(classifier))
        model.push_to_hub = partial(push_model, model)
    source = classifier.source
    origin = source.name if source.model is None else source.model.name_or_path
    model.card_files |= licence_files(origin, *([source.adapter.base] if source.adapter else []))
    return model


def load_shareable(name: str) -> Any:
    """Load a model that hf_debias made or repaired, with its card."""
    source = ModelSource.of(name)
    if not is_repaired(source.config):
        model = load_own_model(name)
        model.card_files |= licence_files(name)
        return model
    model = make_whole(load_classifier(source))
    model.card_files |= _files(name, (CARD, CHART))
    return model


def _save(
    model: Any,
    preprocessor: Any,
    originals: _Originals,
    /,
    save_directory: str | os.PathLike[str],
    is_main_process: bool = True,
    *,
    evaluation: Any = None,
    push_to_hub: bool = False,
    **options: Any,
) -> None:
    """Save the weights, the config, the tokenizer or image processor, and the card, all or none."""
    folder = Path(save_directory)
    if folder.is_file():
        raise NotADirectoryError(f"{folder} is a file. Name a folder for the model.")
    upload = take_upload_arguments(options, folder)
    if evaluation is not None:
        record_evaluation(model, {"this model": evaluation})
    if not is_main_process:
        return
    if model.card_path is not None and model.card_path.is_file():  # its owner may have edited it
        model.card_files[CARD] = model.card_path.read_bytes()
    with staged_model(model, folder) as draft:
        for name, content in (model.card_files | originals.preprocessor).items():
            if not (draft / name).exists():
                (draft / name).parent.mkdir(exist_ok=True)
                (draft / name).write_bytes(content)
        if not originals.preprocessor:
            preprocessor.save_pretrained(draft)
        write_card(model, draft)
        type(model).save_pretrained(model, draft, **options)
        _settle_config(draft / CONFIG_NAME, model.config, originals)
    if push_to_hub:
        push_model(model, **upload)


def _settle_config(path: Path, config: Any, originals: _Originals) -> None:
    saved = json.loads(path.read_bytes())
    if originals.config is not None and _settings(config) == originals.settings:
        saved = json.loads(originals.config) | {key: saved[key] for key in ADDED_TO_CONFIG}
    for key in ("auto_map", "custom_pipelines", "_name_or_path"):  # code that does not come along, and a private path
        saved.pop(key, None)
    path.write_text(json.dumps(saved, indent=2) + "\n", encoding="utf-8")


def _originals(classifier: Classifier) -> _Originals:
    source = classifier.source
    if source.model is not None or source.adapter is not None:  # what is in memory may differ from any files
        return _Originals()
    vocabularies = getattr(classifier.preprocessor, "vocab_files_names", {}).values()
    names = _PROCESSOR_FILES if source.takes_images else (*_TOKENIZER_FILES, *vocabularies)
    config = _files(source.name, (CONFIG_NAME,))[CONFIG_NAME]
    return _Originals(
        _files(source.name, names) | chat_templates(source.name), config, _settings(classifier.model.config)
    )


def _settings(config: Any) -> dict[str, Any]:
    return {key: value for key, value in effective(config.to_dict()).items() if key not in ADDED_TO_CONFIG} | {
        "dtype": str(config.dtype)
    }


def _files(name: str, files: tuple[str, ...]) -> dict[str, bytes]:
    """Those of the files that a folder or Hub model has."""
    with loading(name):
        paths = {file: optional_file(name, file) for file in files}
    return {file: path.read_bytes() for file, path in paths.items() if path}
