"""Texts to unit embeddings."""

import copy
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from operator import itemgetter
from typing import Any

import numpy as np
import torch
from tokenizers import normalizers
from torch import Tensor, nn
from transformers import DataCollatorWithPadding

from hf_debias.data.table import Row
from hf_debias.encoders.batching import Tensors, longest_input, padding_leaks, text_batches, tokenize, truncation_flags
from hf_debias.encoders.cache import (
    Vectors,
    effective,
    fill_embeddings,
    fill_outputs,
    fingerprint_of_json,
    settings_json,
    text_key,
)
from hf_debias.encoders.calibration import text_samples
from hf_debias.encoders.chat_templates import unroll_template
from hf_debias.encoders.cloze import ask_cloze, drop_top_layers, fills_masks
from hf_debias.encoders.disk_rows import DiskRows, rows_for
from hf_debias.encoders.encoder import Collator
from hf_debias.encoders.loading import (
    check_not_fitted,
    load_config,
    load_tokenizer,
    load_weights,
    loading,
    public_name,
)
from hf_debias.encoders.precision import INT8, cache_marks, precision_of
from hf_debias.encoders.recipes import Recipe, read_recipe
from hf_debias.encoders.runner import Outputs, Runner, kept_runner
from hf_debias.encoders.settings import DEFAULT_BACKEND, announce, check_backend
from hf_debias.encoders.truncation import may_be_truncated, report_truncation, warn_of_unknown_tokens
from hf_debias.errors import InputError
from hf_debias.models.configuration_prift import PriftConfig
from hf_debias.models.modeling_prift import PriftForSequenceClassification, drop_own_pooler, embed, encoder_class
from hf_debias.models.pooling import Pooler
from hf_debias.models.tokenization_prift import PriftTokenizer

DEFAULT_MAX_LENGTH = 256
_SHORTEST_MAX_LENGTH = 8
_MANY_TO_TOKENIZE = 20_000
_ENCODER_SETTINGS = ("encoder_config", "encoder_name", "pooling", "pooling_skip_tokens", "dense_layers", "pooled_token")


@dataclass(frozen=True)
class TextEncoder:
    """A transformer with its pooling and tokenizer. `config` holds the encoder's part of a model's config."""

    transformer: Any
    pooler: Pooler
    tokenizer: PriftTokenizer
    config: PriftConfig
    backend: str = DEFAULT_BACKEND

    @classmethod
    def load(
        cls,
        name: str,
        *,
        prefix: str | None = None,
        max_length: int | None = None,
        backend: str = DEFAULT_BACKEND,
        pairs: bool = False,
    ) -> "TextEncoder":
        """Load a transformers or sentence-transformers encoder from a folder or the Hub.

        For `pairs`, a masked language model reads them as cloze questions.
        """
        check_backend(backend)
        encoder_config = load_config(name, "encoder")
        _check_text_model(encoder_config, name)
        with loading(name, "encoder"):
            recipe = read_recipe(name)
        source = load_tokenizer(name, "encoder")
        if prefix is not None:
            recipe.prefix = prefix
        tokenizer = _prift_tokenizer(name, source, recipe, _max_length(max_length, source, encoder_config, recipe))
        transformer = _load_transformer(name, encoder_config)
        if cloze := pairs and not recipe.is_stated and fills_masks(encoder_config, source):
            ask_cloze(tokenizer.backend_tokenizer, source)
            drop_top_layers(transformer)
        config = PriftConfig(
            encoder_config={**transformer.config.to_dict(), "_name_or_path": ""},
            encoder_name=public_name(name),
            pooling=recipe.pooling,
            pooling_skip_tokens=0 if recipe.pools_prefix else _prefix_length(tokenizer),
            dense_layers=recipe.dense_layers,
            pooled_token=source.mask_token_id if cloze else None,
        )
        pooler = Pooler(config.pooling, config.pooling_skip_tokens, config.dense_layers, config.pooled_token)
        pooler.load_state_dict(recipe.dense_weights)
        return cls(transformer, pooler.to(transformer.device), tokenizer, config, backend)

    @classmethod
    def of(cls, model: PriftForSequenceClassification, backend: str = DEFAULT_BACKEND) -> "TextEncoder":
        """The encoder inside a model."""
        check_backend(backend)
        if model.tokenizer is None:
            raise InputError("This model has no tokenizer. Get one from fit or from_pretrained.")
        return cls(model.encoder, model.pooler, model.tokenizer, model.config, backend)

    def encode(self, rows: Sequence[Row], description: str | None = None) -> Tensor:
        """Unit embeddings [n, d] on the CPU, through the cache. A `description` turns the progress bar on."""
        embeddings = torch.empty(len(rows), self.config.embedding_size, dtype=torch.float32)
        self._fill(embeddings, rows, description)
        return embeddings

    def encode_bulk(self, rows: Sequence[Row], description: str | None = None) -> Tensor | DiskRows:
        """Like `encode`, but many embeddings stay on disk."""
        embeddings = rows_for(len(rows), self.config.embedding_size)
        self._fill(embeddings, rows, description)
        return embeddings

    @property
    def reads_sentences(self) -> bool:
        """Sentences are texts like any other, but a cloze question's embedding is about a pair."""
        return self.config.pooled_token is None

    def embed(self, inputs: Sequence[Row], description: str | None = None) -> tuple[Tensor | DiskRows, dict[int, str]]:
        """`encode_bulk`, and no problems, since every text can be read."""
        return self.encode_bulk(inputs, description), {}

    def embed_sentences(self, sentences: Sequence[str]) -> Tensor:
        """Unit embeddings [n, d]."""
        return self.encode([(sentence,) for sentence in sentences])

    def carrier(self, **settings: Any) -> PriftForSequenceClassification:
        """A model with these config settings and a blank head, which shares this encoder's weights and tokenizer."""
        own = {key: copy.deepcopy(getattr(self.config, key)) for key in _ENCODER_SETTINGS}
        with torch.random.fork_rng(devices=[]):  # the caller's random numbers are not ours to use up
            model = PriftForSequenceClassification(PriftConfig(**own, **settings), encoder=self.transformer)
        model.pooler, model.tokenizer = self.pooler, self.tokenizer
        return model.to(self.transformer.device).eval()

    def training_set(self, inputs: Sequence[Row]) -> tuple[dict[str, list[Any]], Collator]:
        """The tokens, and a collator that pads them."""
        tokens = tokenize(self.tokenizer, inputs, self.tokenizer.model_max_length)
        return dict(tokens), DataCollatorWithPadding(self.tokenizer)

    def record(self) -> dict[str, str]:
        """How the embeddings are computed, for a model's `fit_settings`."""
        return {"backend": self.backend, "precision": self._precision()}

    def _precision(self) -> str:
        return precision_of(self.transformer) if self.backend == DEFAULT_BACKEND else INT8

    def _fill(self, embeddings: Tensor | DiskRows, rows: Sequence[Row], description: str | None) -> None:
        encoder_id, int8 = self._id(), self._precision() == INT8  # every time: training changes the weights in place

        def run(new: Sequence[Row], _: dict[int, str]) -> Outputs:
            runner = kept_runner(self.transformer, encoder_id, self._precision(), self._runner)
            pad = None if padding_leaks(self.transformer, self.tokenizer) else self.tokenizer.pad_token_id
            limit = self.tokenizer.model_max_length
            return runner.run(text_batches(self.tokenizer, new, limit, runner.device, pad=pad, own_padding=int8))

        announce(self._precision())
        warn_of_unknown_tokens(self.tokenizer, rows)
        self._report_truncation(rows, show=bool(description))
        fill_outputs(embeddings, encoder_id, rows, run, "text", description)

    def _runner(self) -> Runner:
        runner = Runner(nn.ModuleList([self.transformer, self.pooler]), _embed, self._precision(), itemgetter(0))
        if runner.precision == INT8:
            samples = text_samples(self.tokenizer, self.tokenizer.model_max_length)
            runner.quantise(self.transformer.config.model_type, samples)
        return runner

    def _report_truncation(self, rows: Sequence[Row], *, show: bool) -> None:
        """Each answer is cached like an embedding of width 1, since tokenizing takes longer than a cached fit."""
        limit = self.tokenizer.model_max_length
        suspects = may_be_truncated(rows, limit, self.tokenizer.prefix)

        def check(missing: list[int]) -> Iterator[tuple[list[int], Vectors]]:
            done = 0
            for flags in truncation_flags(self.tokenizer, [suspects[i] for i in missing], limit):
                yield missing[done : done + len(flags)], np.array(flags, dtype=np.float32)[:, None]
                done += len(flags)

        truncated = torch.zeros(len(suspects), 1, dtype=torch.float32)
        description = "Counting tokens" if show and len(suspects) >= _MANY_TO_TOKENIZE else None
        tokenizer_id = fingerprint_of_json([], self._tokenizer_settings)
        fill_embeddings(truncated, tokenizer_id, map(text_key, suspects), check, description=description)
        report_truncation(int(truncated.count_nonzero()), len(rows), limit)

    def _id(self) -> str:
        settings = [
            settings_json(effective(self.transformer.config.to_dict())),
            self._tokenizer_settings,
            settings_json([self.config.pooling, self.config.pooling_skip_tokens, self.config.dense_layers]),
            *map(settings_json, cache_marks(self._precision())),
        ]
        if padding_leaks(self.transformer, self.tokenizer):
            settings.append(settings_json("unpadded"))
        return fingerprint_of_json([self.transformer, self.pooler], f"[{', '.join(settings)}]")

    @cached_property
    def _tokenizer_settings(self) -> str:
        """Two items of a JSON list. Kept, since writing out a vocabulary takes longer than hashing the weights."""
        tokenization = json.loads(self.tokenizer.backend_tokenizer.to_str())
        settings = [
            # Each call to a tokenizer rewrites these two.
            {key: value for key, value in tokenization.items() if key not in ("padding", "truncation")},
            [self.tokenizer.prefix, self.tokenizer.model_max_length, self.tokenizer.truncation_side],
        ]
        return ", ".join(map(settings_json, settings))


def _embed(parts: Any, tokens: Tensors) -> Tensor:
    return embed(parts[0], parts[1], tokens)


def _check_text_model(config: Any, name: str) -> None:
    check_not_fitted(config, name)
    if (config.is_encoder_decoder and encoder_class(config).__name__ == "AutoModel") or not hasattr(
        config, "vocab_size"
    ):
        raise InputError(
            f"{name!r} is a {config.model_type} model, not a text encoder. Choose another --encoder, or leave it out. "
            "If the data holds images, name their column with --image-column."
        )


def _load_transformer(name: str, config: Any) -> Any:
    transformer = load_weights(encoder_class(config), name, "encoder", unused="pooler.", dtype=torch.float32)
    drop_own_pooler(transformer)
    return transformer


def _max_length(asked: int | None, tokenizer: Any, config: Any, recipe: Recipe) -> int:
    limit = longest_input(tokenizer, config)
    if asked is None:
        return min(DEFAULT_MAX_LENGTH, limit, recipe.max_length or limit)
    if not _SHORTEST_MAX_LENGTH <= asked <= limit:
        raise InputError(f"--max-length is {asked}, but this encoder takes {_SHORTEST_MAX_LENGTH} to {limit} tokens.")
    return asked


def _prift_tokenizer(name: str, source: Any, recipe: Recipe, max_length: int) -> PriftTokenizer:
    if not hasattr(source, "backend_tokenizer"):
        raise InputError(f"The encoder {name!r} has no usable tokenizer.json. Add one, or choose another --encoder.")
    backend = copy.deepcopy(source.backend_tokenizer)
    backend.no_padding()
    backend.no_truncation()
    if recipe.lower_case:
        backend.normalizer = normalizers.Sequence([normalizers.Lowercase(), *filter(None, [backend.normalizer])])
    prefix = unroll_template(name, source, recipe, backend) if recipe.message_format else recipe.prefix
    return PriftTokenizer(
        tokenizer_object=backend,
        prefix=prefix,
        model_max_length=max_length,
        model_input_names=source.model_input_names,
        padding_side="right",  # keeps absolute positions, and so embeddings, independent of the batch
        **{"pad_token": source.eos_token or source.unk_token, **source.special_tokens_map},
    )


def _prefix_length(tokenizer: PriftTokenizer) -> int:
    """Tokens up to the end of the prefix."""
    ids = tokenizer("")["input_ids"]
    return len(ids) - (ids[-1] in tokenizer.all_special_ids) if tokenizer.prefix else 0
