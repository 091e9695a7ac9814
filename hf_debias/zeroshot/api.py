"""`hf_debias.zero_shot`: from a prompts file to an image classifier."""

import copy
import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from hf_debias.data.prompts import read_prompts
from hf_debias.encoders.endpoint import check_endpoint
from hf_debias.encoders.loading import public_name
from hf_debias.encoders.settings import DEFAULT_BACKEND, takes_precision
from hf_debias.errors import InputError
from hf_debias.hub.quotations import record_prompts
from hf_debias.models.modeling_doublecca import DoubleCCAForImageClassification
from hf_debias.terminal import console
from hf_debias.zeroshot.classes import scored_classes
from hf_debias.zeroshot.heads import Head, Words, load_words
from hf_debias.zeroshot.images import read_labeled, read_unlabeled
from hf_debias.zeroshot.language_model import write_sentences
from hf_debias.zeroshot.learning import encode_examples, learned_head
from hf_debias.zeroshot.settings import (
    DEFAULT_BACKBONE,
    DEFAULT_CALIBRATION,
    DEFAULT_RIDGE,
    DEFAULT_SENTENCE_ENCODER,
    Settings,
    Supervision,
    check_prompts,
    check_settings,
    default_method,
)
from hf_debias.zeroshot.summary import attribute_bias_score, describe


@takes_precision
def zero_shot(
    prompts: str | os.PathLike[str] | Mapping[str, Any],
    *,
    method: str | None = None,
    backbone: str | os.PathLike[str] = DEFAULT_BACKBONE,
    sentence_encoder: str | os.PathLike[str] = DEFAULT_SENTENCE_ENCODER,
    backend: str = DEFAULT_BACKEND,
    precision: str | None = None,
    unlabeled: Any = None,
    labeled: Any = None,
    label_column: str = "label",
    image_column: str | None = None,
    encoding: str | None = None,
    language_model: str | os.PathLike[str] | None = None,
    endpoint: str | None = None,
    sentences: int | None = None,
    dimensions: int | None = None,
    ridge: float = DEFAULT_RIDGE,
    first_cca_only: bool = False,
    calibration: float = DEFAULT_CALIBRATION,
    seed: int = 0,
    verbose: bool = True,
) -> DoubleCCAForImageClassification:
    """Build an image classifier from words, one that does not lean on the shortcuts that `prompts` describes.

    Args:
        prompts: A TOML prompts file, or the same structure as a dict.
        method: "plain", "waffle", "doublecca", "orth-cali", "perception", "doublecca+orth-cali",
            "doublecca+perception" or "doublecca+neutral"; with images also "fairerclip", and with labelled ones
            "doublecca+adapter". By default "doublecca+neutral"; with kinds, "perception", or "doublecca" if there
            is no confounder.
        backbone: A transformers CLIP or SigLIP model (Hub id or folder), or an open_clip model: "RN50:openai",
            "hf-hub:owner/name" or "local-dir:folder".
        sentence_encoder: DoubleCCA's sentence-transformers model: its Hub id or folder.
        backend: What runs the backbone on `unlabeled` or `labeled` images, as in `fit`. Words stay in float32.
        precision: "auto" (the quickest on this machine), "float32" (exact) or "bfloat16".
        unlabeled: Images (a folder, a `Dataset` or a table) to adjust the head to. Their labels and confounder
            values are inferred, never read.
        labeled: Images with labels, to adjust the head to. Their confounder column is never read.
        label_column: The column of `labeled` with the labels.
        image_column: The column of either table with the images or their paths, if it has no usual name.
        encoding: The text encoding of either table, such as "utf-8". By default it is guessed.
        language_model: A transformers model that writes more sentences for DoubleCCA, or its name at `endpoint`.
        endpoint: The URL of a chat completion server that writes them. Its key comes from `HF_DEBIAS_API_KEY`.
        sentences: Built-in sentences per class. The default is 76 or 84, by the method, or fewer beyond seven classes.
        dimensions: Size of the first CCA's common space. The default is 64, or more beyond 32 classes.
        ridge: The first CCA's regularisation, as a multiple of the embeddings' mean variance.
        first_cca_only: Add up Eq. 6's two scores and skip the second CCA, as the paper's ablation does.
        calibration: The λ of Orth-Cali, and of "doublecca+neutral". 0 turns the calibration off.
        seed: For the random sequences, the language model, and learning from images.
        verbose: Whether to show progress and a summary. Warnings are issued either way.

    Returns:
        The model, with its image processor. `model.config.fit_settings` records how it was built.

    Raises:
        InputError: If the prompts, the images or a setting is wrong.
    """
    checked = read_prompts(prompts)
    check_prompts(checked)
    method = method or default_method(checked)
    settings = Settings(method, sentences, dimensions, ridge, first_cca_only, calibration, int(seed))
    seed = settings.seed
    if unlabeled is not None and labeled is not None:
        raise InputError("Give --unlabeled or --labeled, not both.")
    given: Supervision = "labeled" if labeled is not None else None if unlabeled is None else "unlabeled"
    check_settings(settings, checked, has_language_model=bool(language_model or endpoint), images=given)
    check_endpoint(endpoint)
    if given is None and backend != DEFAULT_BACKEND:
        raise InputError("Without --unlabeled or --labeled, no image is run. Give --backend to predict instead.")
    images = None
    if unlabeled is not None:
        images = read_unlabeled(unlabeled, checked, image_column, encoding)
    if labeled is not None:
        images = read_labeled(labeled, checked, label_column, image_column, encoding)

    second_encoder = os.fspath(sentence_encoder) if settings.uses("doublecca") else None
    words = load_words(checked, os.fspath(backbone), second_encoder, progress=verbose, backend=backend)
    classes = scored_classes(checked)
    record = settings.record(len(classes)) | {"supervision": "prompts"}
    if images is not None:
        record["encoding"] = words.backbone.images.record()
    if second_encoder is not None:
        record["sentence_encoder"] = public_name(second_encoder)
    if language_model or endpoint:
        name = os.fspath(language_model) if language_model else None
        written = write_sentences(classes, name, endpoint, seed=seed, progress=verbose)
        record |= {"language_model": name and public_name(name), "written_sentences": written}
        words = replace(words, written=written)

    if method not in ("plain", "waffle", "fairerclip"):
        record["attribute_bias"] = _attribute_bias(words)
    head = learned_head(words, settings, encode_examples(images, words) if images else None, record)
    if verbose:
        console().print(describe(record))
    return _assemble(words, head, record)


def _attribute_bias(words: Words) -> dict[str, dict[str, float]]:
    encoders = {"backbone": None} | ({"sentence_encoder": words.sentence_encoder} if words.sentence_encoder else {})
    return {
        confounder.name: {
            role: round(attribute_bias_score(words.group_embeddings(confounder, encoder)), 4)
            for role, encoder in encoders.items()
        }
        for confounder in words.prompts.confounders
    }


def _assemble(words: Words, head: Head, record: dict[str, Any]) -> DoubleCCAForImageClassification:
    encoder = words.backbone.images
    config = copy.deepcopy(encoder.config)
    config.update(
        {
            "id2label": dict(enumerate(words.prompts.labels)),
            "label2id": {label: index for index, label in enumerate(words.prompts.labels)},
            "kinds_per_label": head.kinds_per_label,
            "num_contexts": head.weight.shape[1],
            "adapter_size": head.adapter.down.out_features if head.adapter else None,
            "fit_settings": record,
        }
    )
    model = DoubleCCAForImageClassification(config, encoder.tower)
    record_prompts(model, words.prompts, images=True)
    model.class_head.load_state_dict({"weight": head.weight.flatten(0, 1), "bias": head.bias.flatten()})
    model.adapter = head.adapter and head.adapter.requires_grad_()
    model.image_processor = encoder.processor
    return model.to(next(encoder.tower.parameters()).device).eval()
