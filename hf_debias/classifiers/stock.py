"""A stock model's logits or features, such that each row gets what it would get alone.

Many architectures let a text's padding or neighbours through: by convolutions, Fourier transforms or pooling, by
counting special tokens, or by scaling with the batch's maximum. So only architectures that are known to mask exactly
are padded. Any other gets batches of one length, if a trial shows that its rows do not disturb each other.
"""

import inspect
import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter
from typing import Any

import torch
from torch import Tensor, nn

from hf_debias.classifiers.source import is_stock
from hf_debias.data.table import Row
from hf_debias.encoders.batching import (
    Batch,
    Tensors,
    image_batches,
    longest_input,
    neighbours_leak,
    text_batches,
    truncation_flags,
)
from hf_debias.encoders.cache import effective, fingerprint_of_json, settings_json
from hf_debias.encoders.calibration import image_samples, text_samples
from hf_debias.encoders.linears import inference_copy
from hf_debias.encoders.precision import BFLOAT16, INT8, cache_marks
from hf_debias.encoders.runner import Outputs, Runner, can_copy
from hf_debias.encoders.settings import asked_precision
from hf_debias.encoders.truncation import may_be_truncated, report_truncation, warn_of_unknown_tokens
from hf_debias.errors import InputError, first_line

BATCHED = frozenset(
    {
        *("albert", "bert", "camembert", "deberta-v2", "distilbert", "electra", "modernbert", "mpnet", "roberta"),
        *("xlm-roberta", "gemma2", "gemma3_text", "gpt2", "gpt_neox", "llama", "mistral", "qwen2", "qwen3"),
    }
)
"""Model types that ignore their batch, and padding on the right. The tests check each."""

ADDED_TO_CONFIG = ("fit_settings", "prompts")
"""What `repair` adds to a stock model's config. It has no bearing on the outputs."""

_NO_TOKEN = -1
_FEWEST_ROWS_FOR_A_TRIAL = 8  # fewer are quicker run one at a time
_HALVES = (torch.bfloat16, torch.float16)


@dataclass(frozen=True)
class Preprocessing:
    """How a stock model with this `config` reads: through a tokenizer, or a processor of `images`."""

    reader: Any
    config: Any
    images: bool

    @cached_property
    def max_length(self) -> int:
        """The most tokens that are read of a text."""
        return longest_input(self.reader, self.config)

    def report_unread(self, inputs: Sequence[Any]) -> None:
        """Warn of unknown tokens and of truncated texts."""
        if not self.images:
            warn_of_unknown_tokens(self.reader, inputs)
            flags = truncation_flags(self.reader, may_be_truncated(inputs, self.max_length), self.max_length)
            report_truncation(sum(map(sum, flags)), len(inputs), self.max_length)

    @cached_property
    def settings(self) -> list[str]:
        """As JSON, for the cache. Kept, since writing out a vocabulary takes longer than hashing the weights."""
        reader = self.reader
        if self.images:
            return [settings_json(effective(reader.to_dict()))]
        limits = [reader.model_max_length, reader.truncation_side, reader.model_input_names]
        return [settings_json(each) for each in (*self._tokenization(), *limits)]

    def _tokenization(self) -> list[Any]:
        with suppress(Exception):  # the kind that tokenizers raises for a step that is written in Python
            if self.reader.is_fast:  # each call to a tokenizer rewrites its padding and truncation
                return [json.loads(self.reader.backend_tokenizer.to_str()) | {"padding": None, "truncation": None}]
        arguments = {key: value for key, value in self.reader.init_kwargs.items() if key != "name_or_path"}
        return [self.reader.get_vocab(), arguments]


def stock_precision(model: Any) -> str:
    """At least float32, unless bfloat16 is asked for: each processor rounds that differently, which flips labels."""
    own = str(model.dtype).removeprefix("torch.")
    if not can_copy(model):
        return own
    if asked_precision() == "bfloat16":
        return BFLOAT16 if model.dtype == torch.float32 else own
    return "float32" if model.dtype in _HALVES else own


def stock_id(model: Any, preprocessing: Preprocessing, outputs: str, precision: str) -> str:
    """Identify a model's `outputs` for the cache."""
    config = {key: value for key, value in effective(model.config.to_dict()).items() if key not in ADDED_TO_CONFIG}
    settings = [
        *map(settings_json, (outputs, type(model).__name__, config)),
        *preprocessing.settings,
        *map(settings_json, cache_marks(precision) + ["widened"] * _is_widened(model)),
    ]
    return fingerprint_of_json([model], f"[{', '.join(settings)}]")


def without_layer(model: Any, path: str) -> Any:
    """A copy in which the layer at `path` hands on its input.

    Its "logits" are then that layer's features, pooled however the model pools: a decoder picks its last token's.
    """
    body = inference_copy(model, model.device)
    layer = body.get_submodule(path)
    vars(layer)["forward"] = nn.Identity().forward
    for name in ("weight", "bias"):  # so that a repaired model finds its forerunner's features in the cache
        if (values := getattr(layer, name)) is not None:
            setattr(layer, name, nn.Parameter(torch.zeros_like(values), requires_grad=False))
    return body


def stock_runner(model: Any, preprocessing: Preprocessing, precision: str) -> Runner:
    """What gives the logits of the model's own `forward`, in its `stock_precision` or in int8."""
    if _is_widened(model):
        model = inference_copy(model, model.device).float()
    runner, reader = Runner(model, _logits, precision, attrgetter("base_model")), preprocessing.reader
    if precision == INT8:
        samples = image_samples(reader) if preprocessing.images else text_samples(reader, preprocessing.max_length)
        runner.quantise(model.config.model_type, samples)
    return runner


def run_stock(runner: Runner, preprocessing: Preprocessing, inputs: Sequence[Any], problems: dict[int, str]) -> Outputs:
    """The logits from a `stock_runner`. Why it cannot read or run a row is added to `problems`."""
    if preprocessing.images:
        alone = runner.precision == INT8 or not is_stock(runner.module)
        return runner.run(image_batches(preprocessing.reader, inputs, runner.device, problems, alone=alone))
    return _run_texts(runner, preprocessing, inputs, problems)


def _is_widened(model: Any) -> bool:
    return model.dtype in _HALVES and stock_precision(model) == "float32"


def _run_texts(runner: Runner, preprocessing: Preprocessing, rows: Sequence[Row], problems: dict[int, str]) -> Outputs:
    model, tokenizer = runner.module, preprocessing.reader
    known = is_stock(model) and can_copy(model) and model.config.model_type in BATCHED
    # A decoder reads its last token that is not the config's padding, whatever the tokenizer pads with.
    pad = model.config.pad_token_id if known else None
    if can_copy(model) and hasattr(model, "score") and getattr(model.config, "pad_token_id", _NO_TOKEN) is None:
        model.config.pad_token_id = _NO_TOKEN  # it would refuse even a batch that needs no padding
    can_pad = pad is not None and 0 <= pad < model.config.vocab_size and "attention_mask" in tokenizer.model_input_names
    is_worth_a_trial = can_copy(model) and len(rows) >= _FEWEST_ROWS_FOR_A_TRIAL
    alone = not known and (not is_worth_a_trial or neighbours_leak(model, tokenizer, _logits))

    def give_up(batch: Batch, error: Exception) -> None:
        [row], length = batch[0], batch[1]["input_ids"].shape[1]
        problems[row] = f"The model fails on this text of {length} tokens ({first_line(error)})."

    limit, pad, int8 = preprocessing.max_length, pad if can_pad else None, runner.precision == INT8
    batches = text_batches(tokenizer, rows, limit, runner.device, pad=pad, alone=alone, own_padding=int8)
    return runner.run(batches, None if known else give_up)


def _logits(model: Any, tensors: Tensors) -> Tensor:
    inputs = {key: cells.to(model.dtype) if cells.is_floating_point() else cells for key, cells in tensors.items()}
    options = {"use_cache": False} if "use_cache" in inspect.signature(model.forward).parameters else {}
    output = model(**inputs, **options)
    logits = output.get("logits") if isinstance(output, Mapping) else output[0]
    if logits is None or logits.ndim != 2:
        raise InputError(f"{type(model).__name__} gives no row of logits per input. Choose a classifier.")
    return logits.float()
