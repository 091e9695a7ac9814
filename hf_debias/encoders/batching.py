"""Batches of texts or images, for encoders and classifiers alike. Texts of similar length go together."""

import copy
import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor
from transformers import MODEL_MAPPING, AutoModel

from hf_debias.data.table import Row
from hf_debias.encoders.linears import inference_copy
from hf_debias.encoders.pixels import read_pixels
from hf_debias.errors import InputError

Tensors = dict[str, Tensor]
Batch = tuple[list[int], Tensors]
"""Row indices, and what a model takes for those rows."""

_CPU_IMAGES, _ACCELERATOR_IMAGES = 4, 64  # on a CPU, more is no quicker per image
_CPU_TOKEN_BUDGET = 1024  # more is no quicker per token, and the activations fall out of the processor's cache
_ACCELERATOR_TOKEN_BUDGET = 16384
_OWN_PADDING_STEP = 4
_ROWS_SORTED_TOGETHER = 8192
_CHARACTERS_TOKENIZED_TOGETHER = 1 << 20
_CHARACTERS_PER_TOKEN = 50  # ten times what prose has
_TRIAL = "the food was fine and the place was not bad"
_TRIAL_TOKENS, _TRIAL_PADS, _TRIAL_ROWS, _TRIAL_WORDS = 9, 5, 3, 5000
_ROUNDING = 2e-5  # of the largest state

_leaks: WeakKeyDictionary[Any, bool] = WeakKeyDictionary()


def text_batches(
    tokenizer: Any,
    rows: Sequence[Row],
    max_length: int,
    device: torch.device,
    *,
    pad: int | None,
    alone: bool = False,
    own_padding: bool = False,
) -> Iterator[Batch]:
    """Tokens, padded on the right with `pad`. Without one, a batch holds texts of one length; if `alone`, one text.

    Padding changes the last bit of a sum, which rounding to int8 would blow up. With `own_padding`, a text's length
    alone decides how much it gets.
    """
    step = _OWN_PADDING_STEP if own_padding and pad is not None else 1
    budget = 0 if alone else _CPU_TOKEN_BUDGET if device.type == "cpu" else _ACCELERATOR_TOKEN_BUDGET
    for start in range(0, len(rows), _ROWS_SORTED_TOGETHER):
        tokens: dict[str, list[list[int]]] = defaultdict(list)
        for part in _tokenize_in_parts(tokenizer, rows[start : start + _ROWS_SORTED_TOGETHER], max_length):
            for key, cells in part.items():
                lone = [{"input_ids": tokenizer.eos_token_id or 0, "attention_mask": 1}.get(key, 0)]
                tokens[key] += [cell or lone for cell in cells]  # a decoder's tokenizer gives an empty text none
        lengths = [max(len(ids), min(max_length, step * math.ceil(len(ids) / step))) for ids in tokens["input_ids"]]
        for batch in length_batches(lengths, budget, equal_lengths=pad is None or own_padding):
            yield [start + row for row in batch], _padded(tokens, batch, lengths[batch[0]], pad or 0)


def image_batches(
    processor: Any, sources: Sequence[Any], device: torch.device, problems: dict[int, str], *, alone: bool = False
) -> Iterator[Batch]:
    """The pixels of what `open_image` reads. Why an image cannot be read is added to `problems`."""
    size = 1 if alone else _CPU_IMAGES if device.type == "cpu" else _ACCELERATOR_IMAGES
    images = enumerate(read_pixels(processor, sources, device))
    while some := list(islice(images, size)):
        by_shape: dict[Any, dict[int, Tensors]] = defaultdict(dict)  # some processors keep the aspect ratio
        for row, pixels in some:
            if isinstance(pixels, InputError):
                problems[row] = str(pixels)
            else:
                by_shape[tuple(part.shape for part in pixels.values())][row] = pixels
        for alike in by_shape.values():
            parts = list(alike.values())
            yield list(alike), {key: torch.cat([part[key] for part in parts]) for key in parts[0]}


def single_rows(tensors: Tensors) -> list[Tensors]:
    """A batch as batches of one row."""
    return [
        dict(zip(tensors, row, strict=True)) for row in zip(*(each.split(1) for each in tensors.values()), strict=True)
    ]


def length_batches(lengths: Sequence[int], token_budget: int, *, equal_lengths: bool = False) -> Iterator[list[int]]:
    """Row indices, longest first, in batches that hold at most `token_budget` tokens once padded."""
    order = np.argsort(-np.asarray(lengths), kind="stable").tolist()
    start = 0
    while start < len(order):
        longest = lengths[order[start]]
        batch = order[start : start + max(1, token_budget // max(1, longest))]
        if equal_lengths:
            batch = [row for row in batch if lengths[row] == longest]
        yield batch
        start += len(batch)


def tokenize(tokenizer: Any, rows: Sequence[Row], max_length: int) -> Any:
    """Tokens of texts or pairs, truncated and not padded."""
    most = _CHARACTERS_PER_TOKEN * max_length

    def shortened(text: str) -> str:
        """A tokenizer reads a whole text before it cuts. Both ends stay, since some keep the last tokens."""
        return text if len(text) <= 2 * most else f"{text[:most]} {text[-most:]}"

    columns = ([shortened(text) for text in texts] for texts in zip(*rows, strict=True))
    return tokenizer(*columns, truncation=True, max_length=max_length)


def truncation_flags(tokenizer: Any, rows: Sequence[Row], max_length: int) -> Iterator[list[bool]]:
    """Whether each row has more than `max_length` tokens, some rows at a time."""
    for tokens in _tokenize_in_parts(tokenizer, rows, max_length):
        if tokens.encodings:
            yield [bool(encoding.overflowing) for encoding in tokens.encodings]
        else:  # a tokenizer that is written in Python does not say
            yield [len(ids) == max_length for ids in tokens["input_ids"]]


def longest_input(tokenizer: Any, config: Any) -> int:
    """The most tokens that a model takes."""
    positions = getattr(config, "max_position_embeddings", None) or 0
    if positions <= 0:  # relative positions set no limit
        return min(tokenizer.model_max_length, 512)
    # A tokenizer that states no limit has a huge one.
    return min(tokenizer.model_max_length, positions - _reserved_positions(config))


def padding_leaks(transformer: Any, tokenizer: Any) -> bool:
    """Whether padding reaches a text's own states, as it does through Fourier mixing, convolutions or pooling."""
    if transformer not in _leaks:
        tokens = tokenizer(
            _TRIAL, max_length=min(_TRIAL_TOKENS, tokenizer.model_max_length - _TRIAL_PADS), truncation=True
        )
        length = len(tokens["input_ids"])
        trial: Any = inference_copy(transformer, transformer.device)

        def states(total: int) -> Tensor:
            batch = tokenizer.pad([dict(tokens)], padding="max_length", max_length=total, return_tensors="pt")
            return trial(**batch.to(trial.device))[0][0, :length].float()

        with torch.inference_mode(), torch.autocast(trial.device.type, enabled=False):
            alone, padded = states(length), states(length + _TRIAL_PADS)
        _leaks[transformer] = _differ(alone, padded, transformer.dtype)
    return _leaks[transformer]


def neighbours_leak(model: Any, tokenizer: Any, forward: Callable[[Any, Tensors], Tensor]) -> bool:
    """Whether a text's outputs depend on other texts of its length in the batch, or the model takes no such batch."""
    tokens = tokenize(tokenizer, [(" ".join([_TRIAL] * 2),)] * _TRIAL_ROWS, 2 * _TRIAL_TOKENS).convert_to_tensors("pt")
    ordinary = torch.from_numpy(np.setdiff1d(np.arange(min(len(tokenizer), _TRIAL_WORDS)), tokenizer.all_special_ids))
    inner = tokens["input_ids"][:, 1:-1]
    inner.copy_(ordinary[torch.randint(len(ordinary), inner.shape, generator=torch.Generator().manual_seed(0))])
    trial, batch = inference_copy(model, model.device), dict(tokens.to(model.device))
    with torch.no_grad(), torch.autocast(model.device.type, enabled=False):
        try:
            together, alone = forward(trial, batch), torch.cat([forward(trial, row) for row in single_rows(batch)])
        except (IndexError, RuntimeError, ValueError):
            return True
    return _differ(alone, together, model.dtype)


def _differ(expected: Tensor, found: Tensor, dtype: torch.dtype) -> bool:
    tolerance = max(_ROUNDING, 4 * torch.finfo(dtype).eps) * expected.abs().max()
    return expected.shape != found.shape or bool((expected - found).abs().max() > tolerance)


def one_batch(tokenizer: Any, rows: Sequence[Row], max_length: int, pad: int) -> Tensors:
    """The tokens of all these rows in their order, padded on the right."""
    tokens = dict(tokenize(tokenizer, rows, max_length))
    return _padded(tokens, list(range(len(rows))), max(1, *map(len, tokens["input_ids"])), pad)


def _padded(tokens: dict[str, list[list[int]]], rows: list[int], length: int, pad: int) -> Tensors:
    padded = {key: np.full((len(rows), length), pad * (key == "input_ids"), np.int64) for key in tokens}
    for key, cells in tokens.items():
        for place, row in enumerate(rows):
            padded[key][place, : len(cells[row])] = cells[row]
    return {key: torch.from_numpy(cells) for key, cells in padded.items()}


def _reserved_positions(config: Any) -> int:
    """RoBERTa and its kind count positions from their padding token's id. Only the model's layers tell."""
    if type(config) not in MODEL_MAPPING:
        return 0
    with torch.device("meta"), torch.random.fork_rng(devices=[]):
        layers = AutoModel.from_config(copy.deepcopy(config)).named_modules()
    pads = [getattr(layer, "padding_idx", None) for name, layer in layers if name.endswith("position_embeddings")]
    return max((pad + 1 for pad in pads if pad is not None), default=0)


def _tokenize_in_parts(tokenizer: Any, rows: Sequence[Row], max_length: int) -> Iterator[Any]:
    """A tokenizer's result also holds the tokens that it cut off, so long texts go a few at a time."""
    start = characters = 0
    for stop, row in enumerate(rows, 1):
        characters += sum(map(len, row))
        if characters >= _CHARACTERS_TOKENIZED_TOGETHER or stop == len(rows):
            yield tokenize(tokenizer, rows[start:stop], max_length)
            start, characters = stop, 0
