"""Where a classifier comes from, and what is known of it before its weights are read."""

import os
from dataclasses import dataclass
from typing import Any

from transformers import (
    MODEL_FOR_IMAGE_CLASSIFICATION_MAPPING,
    AutoImageProcessor,
    AutoModelForImageClassification,
    AutoModelForSequenceClassification,
    PreTrainedModel,
)

from hf_debias.classifiers.adapters import PeftAdapter, unwrapped
from hf_debias.classifiers.functions import FunctionConfig, FunctionModel, is_function
from hf_debias.classifiers.problem_types import check_stated_activation
from hf_debias.encoders.loading import load_config, load_tokenizer, load_weights, loading
from hf_debias.errors import InputError
from hf_debias.models.hub_files import optional_file
from hf_debias.models.portable import PortableModel


@dataclass(frozen=True)
class ModelSource:
    """A classifier's name for messages, its config, and those of its parts that are in memory already."""

    name: str
    config: Any
    model: Any = None
    preprocessor: Any = None
    adapter: PeftAdapter | None = None

    @classmethod
    def of(cls, given: Any) -> "ModelSource":
        """Take a folder, a Hub id, a pipeline or a loaded model."""
        if isinstance(given, ModelSource):
            return given
        if isinstance(given, str | os.PathLike):
            adapter = PeftAdapter.find(name := os.fspath(given))
            config = adapter.config() if adapter else load_config(name)
            if (
                adapter.tags_tokens
                if adapter
                else any("TokenClassification" in each for each in config.architectures or ())
            ):
                raise InputError(
                    f"{name} is a token classifier, which tags each word. Choose a model that classifies whole texts."
                )
            check_stated_activation(name, config)
            return cls(name, config, adapter=adapter)
        if isinstance(given, FunctionModel):
            return cls(given.name, given.config, given)
        if is_function(given):
            raise InputError(
                f"This {type(given).__name__} can only be called, as predict, audit, scan and discover do. Here, give "
                "a classifier's Hub id or folder."
            )
        is_pipeline = hasattr(given, "postprocess")
        model = unwrapped(given.model if is_pipeline else given)
        if not _is_classifier(model):
            raise InputError(
                f"Cannot run a {type(model).__name__}. Give a classifier's Hub id or folder, a transformers pipeline, "
                "a model for sequence or image classification, or a function from examples to their scores."
            )
        check_stated_activation(type(model).__name__, model.config, given)
        preprocessor = None
        if is_pipeline:
            preprocessor = given.image_processor if _takes_images(model.config) else given.tokenizer
        return cls(type(model).__name__, model.config, model, preprocessor)

    @property
    def takes_images(self) -> bool:
        """Whether it classifies images, and not texts."""
        return _takes_images(self.config)

    def load(self) -> tuple[Any, Any]:
        """The model, and its tokenizer or image processor."""
        if isinstance(self.model, FunctionModel):
            return self.model, None
        auto_class = AutoModelForImageClassification if self.takes_images else AutoModelForSequenceClassification
        model = self.model
        if model is None:
            model = self.adapter.load(auto_class) if self.adapter else load_weights(auto_class, self.name, "classifier")
        own = getattr(model, model.preprocessor_name) if isinstance(model, PortableModel) else None
        found = next((each for each in (own, self.preprocessor) if each is not None), None)
        return model, self._find_preprocessor() if found is None else found

    def _find_preprocessor(self) -> Any:
        if self.model is not None:
            try:
                if self.model.name_or_path:
                    return self._load_preprocessor(self.model.name_or_path)
            except InputError:
                pass
            raise InputError(
                f"This {self.name} comes without its tokenizer or image processor. Give a pipeline that holds both."
            )
        if self.adapter is None:
            return self._load_preprocessor(self.name)
        with loading(self.name):
            has_own = optional_file(
                self.name, "preprocessor_config.json" if self.takes_images else "tokenizer_config.json"
            )
        return self._load_preprocessor(self.name if has_own else self.adapter.base)

    def _load_preprocessor(self, name: str) -> Any:
        if not self.takes_images:
            return load_tokenizer(name, "classifier")
        with loading(name, "classifier"):
            return AutoImageProcessor.from_pretrained(name, trust_remote_code=False)


def is_stock(model: Any) -> bool:
    """Whether a model's code is that of transformers, which rules out a user's subclass."""
    return type(model).__module__.startswith("transformers.")


def _takes_images(config: Any) -> bool:
    if isinstance(config, FunctionConfig):
        return config.images
    return type(config) in MODEL_FOR_IMAGE_CLASSIFICATION_MAPPING


def _is_classifier(model: Any) -> bool:
    if is_stock(model):
        return any(task in type(model).__name__ for task in ("ForSequenceClassification", "ForImageClassification"))
    return isinstance(model, PreTrainedModel) or hasattr(model, "get_base_model")
