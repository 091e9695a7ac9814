"""Let the Auto classes find our models, and `evaluate.load` our metrics, in any order of imports."""

from functools import partial
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

import wrapt

from hf_debias.data.paths import packaged_folder
from hf_debias.hub.privacy import guard_private_pushes
from hf_debias.internals import redirect_metrics

_FEATURE_PIPELINES = {
    "feature_extraction": "FeatureExtractionPipeline",
    "image_feature_extraction": "ImageFeatureExtractionPipeline",
}
METRICS = tuple(
    sorted(file.stem for file in packaged_folder("metrics").glob("*/*.py") if file.stem == file.parent.name)
)


def register_models_on_import() -> None:
    """Register with transformers now if it is imported, and otherwise as soon as it is."""
    wrapt.register_post_import_hook(_register, "transformers")
    guard_private_pushes()
    for module, kind in _FEATURE_PIPELINES.items():
        wrapt.register_post_import_hook(partial(_give_embeddings, kind), f"transformers.pipelines.{module}")


def _give_embeddings(kind: str, module: ModuleType) -> None:
    """A pipeline that is handed a loaded model does not tell it the task, so the pipeline has to know our models."""

    def postprocess(wrapped: Any, pipeline: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        from hf_debias.models.portable import PortableModel, as_features

        if isinstance(pipeline.model, PortableModel) and args and "embeddings" in args[0]:
            args = (as_features(args[0]), *args[1:])
        return wrapped(*args, **kwargs)

    wrapt.wrap_function_wrapper(module, f"{kind}.postprocess", postprocess)


def _register(_: ModuleType) -> None:
    from transformers import (
        AutoConfig,
        AutoModel,
        AutoModelForImageClassification,
        AutoModelForSequenceClassification,
        AutoTokenizer,
    )

    from hf_debias.models.configuration_doublecca import DoubleCCAConfig
    from hf_debias.models.configuration_prift import PriftConfig
    from hf_debias.models.configuration_prift_image import PriftImageConfig
    from hf_debias.models.modeling_debiased import DebiasedClassifier
    from hf_debias.models.modeling_doublecca import DoubleCCAForImageClassification
    from hf_debias.models.modeling_prift import PriftForSequenceClassification
    from hf_debias.models.modeling_prift_image import PriftForImageClassification
    from hf_debias.models.portable import PortableModel
    from hf_debias.models.tokenization_prift import PriftTokenizer

    PortableModel.sharing = partial(import_module, "hf_debias.hub.sharing")
    DebiasedClassifier.untrained = partial(import_module, "hf_debias.encoders.untrained")

    AutoTokenizer.register(PriftConfig, tokenizer_class=PriftTokenizer, exist_ok=True)
    for config, model, task_class in (
        (PriftConfig, PriftForSequenceClassification, AutoModelForSequenceClassification),
        (PriftImageConfig, PriftForImageClassification, AutoModelForImageClassification),
        (DoubleCCAConfig, DoubleCCAForImageClassification, AutoModelForImageClassification),
    ):
        AutoConfig.register(config.model_type, config, exist_ok=True)
        for auto_class in (AutoModel, task_class):
            auto_class.register(config, model, exist_ok=True)


def metric_folder(name: str) -> Path:
    """A metric's folder."""
    return packaged_folder("metrics") / name


def register_metrics_on_import() -> None:
    """Register with evaluate now if it is imported, and otherwise as soon as it is."""
    wrapt.register_post_import_hook(partial(redirect_metrics, redirect=_ours_first), "evaluate.loading")
    wrapt.register_post_import_hook(_carry_groups, "evaluate")


def _carry_groups(_: object) -> None:
    from hf_debias.hub.evaluate_hooks import install

    install()


def _ours_first(path: str) -> str:
    return str(metric_folder(path) / f"{path}.py") if path in METRICS else path
