"""Encoding beside sentence-transformers for texts, and beside transformers' `pipeline` for images, without the cache.

The contestants take turns, and the median round counts. Times are CPU seconds, so set OMP_NUM_THREADS=1. They leave out
the set-up of openvino. The encoder is called directly, since no public function returns its embeddings.
"""

import os
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any
from unittest.mock import patch

import torch
from torch import Tensor, nn

from benchmarks.bench import Bench, Rows
from hf_debias.encoders.choice import load_encoder
from hf_debias.encoders.settings import using_precision

Encode = Callable[[Sequence[Any]], Tensor]
WAYS = {"float32": ("torch", "float32"), "int8": ("openvino", "auto"), "bfloat16": ("torch", "bfloat16")}
TEXT_ENCODER, IMAGE_ENCODER = "intfloat/e5-base-v2", "google/siglip-base-patch16-224"
BATCH_SIZE = 32  # sentence-transformers' default


def rows(bench: Bench) -> Rows:
    """A row per set and contestant, the peer first."""
    yield ["set", "", "per second", "times the peer (range)", "centred cosine (least)", "set-up, s"]
    for data in bench.sets("yelp", "waterbirds"):
        name = bench.options.encoder or (IMAGE_ENCODER if data.images else TEXT_ENCODER)
        count = (bench.options.rows or [16 if data.images else 64])[0]
        if data.images:
            inputs: list[Any] = list(map(Path, data.split("test")["image"][:count]))
        else:
            inputs = [(text,) for text in whole_batches(data.split("train")[data.inputs[0]], count)]
        contestants = {"the peer": _pipeline(name) if data.images else _sentence_transformer(name)}
        for title, (backend, precision) in bench.chosen(WAYS).items():
            contestants[title] = partial(_embed, load_encoder(name, images=data.images, backend=backend), precision)
        with patch.dict(os.environ, HF_DEBIAS_CACHE="off"):
            yield from ([data.name, *row] for row in _race(contestants, inputs, bench.options.trials or 3))


def whole_batches(texts: list[str], count: int) -> list[str]:
    """About `count` texts, in batches that sentence-transformers would form from all of them.

    It pads less the more texts it can sort, so a random sample would flatter us.
    """
    ordered = sorted(set(texts), key=lambda text: (-len(text), text))
    batches = [ordered[start : start + BATCH_SIZE] for start in range(0, len(ordered), BATCH_SIZE)]
    wanted = min(len(batches), max(1, count // BATCH_SIZE))
    return [text for step in range(wanted) for text in batches[int((step + 0.5) * len(batches) / wanted)]]


def _race(contestants: dict[str, Encode], inputs: Sequence[Any], rounds: int) -> Rows:
    seconds: dict[str, list[float]] = {name: [] for name in contestants}
    embeddings = {}
    for turn in range(rounds + 1):  # the first only warms up
        for name in list(contestants)[:: -1 if turn % 2 else 1]:
            start = time.process_time()
            embeddings[name] = contestants[name](inputs if turn else inputs[-1:]).cpu()
            seconds[name].append(time.process_time() - start)
    peer = next(iter(contestants))
    centre = embeddings[peer].mean(0)  # E5's embeddings are nearly parallel, so a plain cosine is always near 1
    for name, (set_up, *times) in seconds.items():
        ratios = [theirs / ours for theirs, ours in zip(seconds[peer][1:], times, strict=True)]
        cosines = torch.cosine_similarity(embeddings[name] - centre, embeddings[peer] - centre)
        speed = f"{median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"
        likeness = f"{cosines.mean():.5f} ({cosines.min():.5f})"
        yield [name, f"{len(inputs) / median(times):.2f}", speed, likeness, f"{set_up:.1f}"]


def _embed(encoder: Any, precision: str, inputs: Sequence[Any]) -> Tensor:
    with using_precision(precision):
        return encoder.embed(inputs)[0][:]


def _sentence_transformer(name: str) -> Encode:
    """With the same prefix and length as ours."""
    from sentence_transformers import SentenceTransformer

    ours: Any = load_encoder(name, images=False)
    peer = SentenceTransformer(name)
    peer.max_seq_length = ours.tokenizer.model_max_length
    options = {"prompt": ours.tokenizer.prefix, "normalize_embeddings": True, "convert_to_tensor": True}
    return lambda rows: peer.encode([text for (text,) in rows], **options)


def _pipeline(name: str) -> Encode:
    """On the same stock backbone and processor, with its output pooled and scaled as ours is."""
    from transformers import pipeline

    ours: Any = load_encoder(name, images=True)
    tower = ours.tower
    extract = pipeline("image-feature-extraction", model=tower.encoder, image_processor=ours.processor)

    @torch.no_grad()
    def encode(files: Sequence[Path]) -> Tensor:
        states = torch.cat(extract(list(map(str, files)), pool=tower.pooling == "pooler", return_tensors=True))
        if tower.pooling != "pooler":
            states = states[:, 0] if tower.pooling == "cls" else states.mean(1 if states.ndim == 3 else (2, 3))
        return nn.functional.normalize(tower.projection(states.flatten(1).to(extract.device)), dim=-1)

    return encode
