"""Which encoder or backbone a name, or a model of ours, stands for."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from hf_debias.encoders.backbone import Backbone, load_transformers_backbone
from hf_debias.encoders.encoder import Encoder
from hf_debias.encoders.image import ImageEncoder
from hf_debias.encoders.loaded import as_folder, origin_of
from hf_debias.encoders.loading import check_not_fitted, load_config, public_name
from hf_debias.encoders.settings import (
    DEFAULT_BACKBONE,
    DEFAULT_BACKEND,
    DEFAULT_ENCODER,
    DEFAULT_PAIR_ENCODER,
    check_backend,
)
from hf_debias.encoders.text import TextEncoder
from hf_debias.encoders.vision import load_vision_encoder
from hf_debias.errors import InputError
from hf_debias.models.modeling_prift import PriftForSequenceClassification


def load_encoder(
    source: Any,
    *,
    images: bool,
    pairs: bool = False,
    prefix: str | None = None,
    max_length: int | None = None,
    backend: str = DEFAULT_BACKEND,
) -> Encoder:
    """Load an encoder of images or of texts.

    `source` is a Hub id, a folder, None for the default, or a `SentenceTransformer` or `PreTrainedModel`. Such an
    object is copied, so that fine-tuning leaves it as it is. One for `pairs` may be unable to read sentences.
    """
    check_backend(backend)
    if images:
        _refuse_text_options(prefix, max_length)
    if source is None:
        source = DEFAULT_BACKBONE if images else DEFAULT_PAIR_ENCODER if pairs else DEFAULT_ENCODER

    def load(name: str) -> ImageEncoder | TextEncoder:
        if images:
            return replace(_load_image_encoder(name), backend=backend)
        return TextEncoder.load(name, prefix=prefix, max_length=max_length, backend=backend, pairs=pairs)

    if isinstance(source, str | os.PathLike):
        return load(os.fspath(source))
    with as_folder(source) as folder:
        encoder = load(folder)
    field = "encoder_name" if hasattr(encoder.config, "encoder_name") else "backbone_name"
    setattr(encoder.config, field, public_name(origin_of(source)))
    return encoder


def encoder_of(model: Any, backend: str = DEFAULT_BACKEND) -> Encoder:
    """The encoder inside any model of ours. Its embeddings go into the model's `classify`."""
    if isinstance(model, PriftForSequenceClassification):
        return TextEncoder.of(model, backend)
    check_backend(backend)
    if model.image_processor is None:
        raise InputError("This model has no image processor. Get one from fit, zero_shot or from_pretrained.")
    return ImageEncoder(model.tower, model.image_processor, model.config, backend=backend)


def _load_image_encoder(name: str) -> ImageEncoder:
    if not is_open_clip(name):
        config = load_config(name, "encoder")
        check_not_fitted(config, name)
        if hasattr(config, "vocab_size") and not hasattr(config, "image_size"):
            raise InputError(
                f"The data holds images, but {name!r} is a {config.model_type} model, which reads texts. Leave out "
                "--encoder, or name an image model such as facebook/dinov2-small."
            )
        is_classifier = any(kind.endswith("ForImageClassification") for kind in config.architectures or ())
        if is_classifier or config.model_type not in ("clip", "siglip"):
            return load_vision_encoder(name, config)
    backbone = load_backbone(name)
    return replace(backbone.images, sentences=backbone.texts.encode)


def _refuse_text_options(prefix: str | None, max_length: int | None) -> None:
    for flag, value in {"--prefix": prefix, "--max-length": max_length}.items():
        if value is not None:
            raise InputError(f"{flag} is for texts, and these are images. Leave it out.")


def is_open_clip(name: str) -> bool:
    """Whether a name or a folder is one for open_clip, and not for transformers."""
    if Path(name).exists():
        return (Path(name) / "open_clip_config.json").is_file() and not (Path(name) / "config.json").is_file()
    return "/" not in name or ":" in name


def load_backbone(name: str) -> Backbone:
    """Load a backbone with the library that its name or its files call for."""
    if not is_open_clip(name):
        return load_transformers_backbone(name)
    from hf_debias.encoders.open_clip_backbone import load_open_clip_backbone  # slow to import

    return load_open_clip_backbone(f"local-dir:{name}" if Path(name).exists() else name)
