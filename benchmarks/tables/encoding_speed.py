"""Encoding beside its peers and the processor's limit, without the cache.

The peers are sentence-transformers, also on OpenVINO with --peer-python, and transformers' `pipeline` for images. The
contestants take turns, and the median round counts. Times are CPU seconds, so set OMP_NUM_THREADS=1. They leave out
set-up. The encoder is called directly, since no public function returns its embeddings.
"""

import json
import os
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any
from unittest.mock import patch

import torch
from PIL import Image
from torch import Tensor, nn

from benchmarks import openvino_peer, products
from benchmarks.bench import Bench, Rows
from benchmarks.timing import timed
from hf_debias import InputError
from hf_debias.encoders.choice import load_encoder
from hf_debias.encoders.settings import using_precision

Encode = Callable[[Sequence[Any]], Tensor]
Contestant = Callable[[Sequence[Any]], tuple[float, Tensor]]
"""From inputs to its CPU seconds and its embeddings."""

WAYS = {"float32": ("torch", "float32"), "bfloat16": ("torch", "bfloat16"), "int8": ("openvino", "auto")}
TEXT_ENCODER, IMAGE_ENCODER = "intfloat/e5-base-v2", "google/siglip-base-patch16-224"
ROWS = {"civilcomments-sample": 96, "yelp": 32, "waterbirds": 16}
BATCH_SIZE = 32  # sentence-transformers' default


def rows(bench: Bench) -> Rows:
    """A row per set and contestant, the peer first."""
    speeds = ["per second", "times the peer (range)", "the limit", "share of it"]
    yield ["set", "", *speeds, "centred cosine (least)", "set-up, s"]
    for data in bench.sets(*ROWS):
        name = bench.options.encoder or (IMAGE_ENCODER if data.images else TEXT_ENCODER)
        count, load = (bench.options.rows or [ROWS.get(data.name, 32)])[0], partial(load_encoder, images=data.images)
        if data.images:
            inputs: list[Any] = list(map(Path, data.split("test")["image"][:count]))
        else:
            inputs = [(text,) for text in whole_batches(data.split("train")[data.inputs[0]], count)]
        ours = load(name)
        contestants = {"the peer": _timing(_pipeline(ours) if data.images else _sentence_transformer(name, ours))}
        with ExitStack() as stack, patch.dict(os.environ, HF_DEBIAS_CACHE="off"):
            if bench.options.peer_python and not data.images:
                contestants["the peer on OpenVINO, int8"] = stack.enter_context(_openvino(bench, name, ours, inputs))
            for title, (backend, precision) in bench.chosen(WAYS).items():
                contestants[title] = _timing(partial(_embed, load(name, backend=backend), precision))
            limit = _limit(ours, inputs, images=data.images)
            yield from ([data.name, *row] for row in _race(contestants, limit, inputs, bench.options.trials or 3))


def whole_batches(texts: list[str], count: int) -> list[str]:
    """About `count` texts, in batches that sentence-transformers would form from all of them.

    It pads less the more texts it can sort, so a random sample would flatter us.
    """
    ordered = sorted(set(texts), key=lambda text: (-len(text), text))
    batches = [ordered[start : start + BATCH_SIZE] for start in range(0, len(ordered), BATCH_SIZE)]
    wanted = min(len(batches), max(1, count // BATCH_SIZE))
    return [text for step in range(wanted) for text in batches[int((step + 0.5) * len(batches) / wanted)]]


def _race(
    contestants: dict[str, Contestant], limit: Callable[[str], float], inputs: Sequence[Any], rounds: int
) -> Rows:
    set_up = {name: contestant(inputs[-1:])[0] for name, contestant in contestants.items()}
    seconds, limits, embeddings = defaultdict[str, list[float]](list), defaultdict[str, list[float]](list), {}
    for turn in range(rounds):
        for name in list(contestants)[:: -1 if turn % 2 else 1]:
            if name in WAYS:  # just before, since a shared machine's speed drifts
                limits[name].append(limit(name))
            taken, embeddings[name] = contestants[name](inputs)
            seconds[name].append(taken)

    def ratios(above: list[float], below: list[float]) -> list[float]:
        return [first / second for first, second in zip(above, below, strict=True)]

    peer = next(iter(contestants))
    centre = embeddings[peer].mean(0)  # E5's embeddings are nearly parallel, so a plain cosine is always near 1
    for name, times in seconds.items():
        gains, bound = ratios(seconds[peer], times), ["", ""]
        if name in limits:
            bound = [f"{median(ratios(seconds[peer], limits[name])):.2f}", f"{median(ratios(limits[name], times)):.0%}"]
        cosines = torch.cosine_similarity(embeddings[name] - centre, embeddings[peer] - centre)
        speed = f"{median(gains):.2f} ({min(gains):.2f} to {max(gains):.2f})"
        likeness = f"{cosines.mean():.5f} ({cosines.min():.5f})"
        yield [name, f"{len(inputs) / median(times):.2f}", speed, *bound, likeness, f"{set_up[name]:.1f}"]


def _timing(encode: Encode) -> Contestant:
    return lambda inputs: timed(lambda: encode(inputs).cpu())


def _limit(ours: Any, inputs: Sequence[Any], *, images: bool) -> Callable[[str], float]:
    """By precision, the seconds of the products for these inputs' real tokens."""
    if images:
        pixels = ours.processor(Image.new("RGB", (224, 224)), return_tensors="pt").pixel_values
        shapes, each = products.shapes_of(ours.tower, lambda: ours.tower(pixels.to(next(ours.tower.parameters()))))
        tokens = each * len(inputs)
    else:
        ids, model = ours.tokenizer([text for (text,) in inputs], truncation=True)["input_ids"], ours.transformer
        shapes, _ = products.shapes_of(model, lambda: model(torch.tensor(ids[-1:], device=model.device)))
        tokens = sum(map(len, ids))
    return lambda precision: tokens * products.seconds_per_token(shapes, precision)


def _embed(encoder: Any, precision: str, inputs: Sequence[Any]) -> Tensor:
    with using_precision(precision):
        return encoder.embed(inputs)[0][:]


@contextmanager
def _openvino(bench: Bench, name: str, ours: Any, calibration: Sequence[Any]) -> Iterator[Contestant]:
    """sentence-transformers' quickest back end on a CPU, in a process of its own."""
    settings = {"prefix": ours.tokenizer.prefix, "max_length": ours.tokenizer.model_max_length}
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryFile("w+") as log:
        folder = Path(bench.options.models or scratch, f"openvino-{Path(name).name}")
        command = [bench.options.peer_python, openvino_peer.__file__, name, folder]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log, text=True) as peer:

            def encode(rows: Sequence[Any]) -> tuple[float, Tensor]:
                print(json.dumps({"texts": [text for (text,) in rows], **settings}), file=peer.stdin, flush=True)
                if not (peer.stdout and (answer := peer.stdout.readline())):
                    log.seek(0)
                    raise InputError(f"--peer-python needs sentence-transformers[openvino]: {log.read()[-500:]}")
                seconds, embeddings = json.loads(answer)
                return seconds, torch.tensor(embeddings)

            encode(calibration[:: max(1, len(calibration) // openvino_peer.CALIBRATION_TEXTS)])
            yield encode


def _sentence_transformer(name: str, ours: Any) -> Encode:
    """With the same prefix and length as ours."""
    from sentence_transformers import SentenceTransformer

    peer = SentenceTransformer(name)
    peer.max_seq_length = ours.tokenizer.model_max_length
    options = {"prompt": ours.tokenizer.prefix, "normalize_embeddings": True, "convert_to_tensor": True}
    return lambda rows: peer.encode([text for (text,) in rows], **options)


def _pipeline(ours: Any) -> Encode:
    """On the same stock backbone and processor, with its output pooled and scaled as ours is."""
    from transformers import pipeline

    tower = ours.tower
    extract = pipeline("image-feature-extraction", model=tower.encoder, image_processor=ours.processor)

    @torch.no_grad()
    def encode(files: Sequence[Path]) -> Tensor:
        states = torch.cat(extract(list(map(str, files)), pool=tower.pooling == "pooler", return_tensors=True))
        if tower.pooling != "pooler":
            states = states[:, 0] if tower.pooling == "cls" else states.mean(1 if states.ndim == 3 else (2, 3))
        return nn.functional.normalize(tower.projection(states.flatten(1).to(extract.device)), dim=-1)

    return encode
