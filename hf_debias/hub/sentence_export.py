"""`hf_debias.export_sentence_transformer`: the debiased encoder, for use without this package."""

import os
import tempfile
from typing import Any

import torch
from torch import Tensor
from transformers import AutoModel, TokenizersBackend

from hf_debias.data.outputs import check_new_folder, staged
from hf_debias.data.paths import user_path
from hf_debias.encoders.loading import load_config, load_weights, quiet_weights
from hf_debias.errors import InputError
from hf_debias.hub.quotations import withhold_quotes
from hf_debias.models.configuration_prift import PriftConfig


def export_sentence_transformer(model: Any, folder: str | os.PathLike[str]) -> None:
    """Write a text model's debiased encoder to a new folder that `SentenceTransformer` loads, with no custom code.

    Its `encode` gives the model's `embeddings` for single texts.

    Args:
        model: A model from `fit`, or its folder or Hub id.
        folder: Where to write.

    Raises:
        InputError: If the projection is not affine, as with the method "prift".
    """
    folder = user_path(folder)
    check_new_folder(folder)
    named = isinstance(model, str | os.PathLike)
    _check_affine(load_config(os.fspath(model)) if named else getattr(model, "config", None))
    model = load_weights(AutoModel, os.fspath(model)) if named else model
    if model.tokenizer is None:
        raise InputError("This model has no tokenizer. Export one that came from fit.")

    from sentence_transformers import SentenceTransformer  # slow to import

    prefix = model.tokenizer.prefix
    with (
        staged(folder) as draft,
        tempfile.TemporaryDirectory(dir=draft.parent, ignore_cleanup_errors=True) as scratch,
        quiet_weights(),
    ):
        exported = SentenceTransformer(
            modules=_modules(model, scratch),
            prompts={"query": prefix, "document": prefix},
            default_prompt_name="query" if prefix else None,
            device="cpu",
        )
        exported.save(str(draft), create_model_card=False)


def _check_affine(config: Any) -> None:
    if not isinstance(config, PriftConfig):
        raise InputError("Only a text model from hf_debias can be exported. Give one that came from fit.")
    if config.pooled_token is not None:
        raise InputError("This model embeds pairs, not sentences. Fit one with a sentence encoder as --encoder.")
    if config.projection == "stratum" and any(confounder["strength"] for confounder in config.confounders):
        raise InputError(
            "This model projects each text along the direction of its own confounder value. That is not an affine "
            "map, so sentence-transformers' built-in modules cannot hold it. Fit with --method prift-refined."
        )


def _modules(model: Any, scratch: str) -> list[Any]:
    from sentence_transformers.sentence_transformer import modules

    def dense(weight: Tensor, bias: Tensor | None, activation: Any) -> Any:
        layer = modules.Dense(weight.shape[1], weight.shape[0], bias is not None, activation)
        layer.linear.load_state_dict({"weight": weight} | ({} if bias is None else {"bias": bias}))
        return layer

    tokenizer, config = model.tokenizer, model.config
    withhold_quotes(model)
    model.encoder.save_pretrained(scratch)
    TokenizersBackend(
        tokenizer_object=tokenizer.backend_tokenizer,
        model_max_length=tokenizer.model_max_length,
        model_input_names=tokenizer.model_input_names,
        **tokenizer.special_tokens_map,
    ).save_pretrained(scratch)
    width = config.encoder_config.hidden_size
    layers = zip(model.pooler.dense, model.pooler.activations, strict=True)
    # An affine map is known from where it takes the origin and the axes.
    origin = model.debias(torch.zeros(1, config.embedding_size, device=model.device))
    axes = model.debias(torch.eye(config.embedding_size, device=model.device)) - origin
    return [
        modules.Transformer(scratch, max_seq_length=tokenizer.model_max_length),
        modules.Pooling(width, tuple(config.pooling), include_prompt=not config.pooling_skip_tokens),
        *(dense(layer.weight, layer.bias, activation) for layer, activation in layers),
        modules.Normalize(),
        dense(axes.T, origin[0], None),
    ]
