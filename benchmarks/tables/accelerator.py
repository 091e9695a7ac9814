"""Every workflow on this machine's accelerator and on its CPU: whether they agree, and which is quicker.

The exit status is 1 if any disagrees. Times are seconds on the clock, with loading and without the cache.
Without an accelerator, the default precision stands against float32 on the CPU.
"""

import os
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any
from unittest.mock import patch

import numpy as np
import torch

import hf_debias
from benchmarks.bench import Bench, Rows
from benchmarks.runs import Fit, ZeroShot
from benchmarks.sets import DataSet, load_set

CLASSIFIER = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
EXACT, ROUNDED = 0.001, 0.03
"""The mean differences that pass: where both multiply in float32, and where half precision or training comes in."""
_FINE_TUNING = {"fine_tune": True, "epochs": 1, "method": "prift"}  # a head without a search, which is CPU work


@dataclass(frozen=True)
class Setup:
    """A set of `texts` whose two labels are those of the stock `classifier`, a set of `images`, and other `models`."""

    texts: DataSet
    images: DataSet
    classifier: str
    models: dict[str, str]

    @property
    def label_map(self) -> dict[str, str]:
        """From the classifier's labels to the set's."""
        return dict(zip(("NEGATIVE", "POSITIVE"), self.texts.prompts["labels"], strict=True))

    @property
    def text_encoder(self) -> dict[str, str]:
        """The option that names it, if it is not the default."""
        return {name: model for name, model in self.models.items() if name == "encoder"}


def _scores(model: Any, data: DataSet) -> list[Any]:
    scored = hf_debias.predict(model, {name: data.split("test")[name] for name in data.inputs}, **data.reading)
    return [list(scored[name]) for name in scored.column_names if name.startswith("score_")]


def _fit(setup: Setup, *, images: bool = False, **options: Any) -> list[Any]:
    data = setup.images if images else setup.texts
    models = {"encoder": setup.models["backbone"]} if images and "backbone" in setup.models else {}
    model = Fit(options=options).model(data, 0, **models if images else setup.text_encoder)
    # The fine-tuned encoder may lose, and then only its loss tells of the training.
    losses = model.config.fit_settings.get("fine_tuning", {}).get("held_out_loss")
    return list(losses.values()) if losses else _scores(model, data)


def _audit(setup: Setup) -> list[float]:
    reading = {"model": setup.classifier, "label_map": setup.label_map, "group_column": setup.texts.confounder}
    return [group.accuracy for group in hf_debias.audit(setup.texts.split("test"), **reading).groups]


def _scan(setup: Setup) -> list[float]:
    rows = {"text": setup.texts.split("test")["text"][::10]}
    return [
        test.spread
        for test in hf_debias.scan(setup.classifier, rows, only="gender", highlights=False, verbose=False).tests
    ]


def _discover(setup: Setup) -> list[float]:
    options = {"model": setup.classifier, "label_map": setup.label_map, **setup.text_encoder}
    found = hf_debias.discover(setup.texts.label_free("test"), verbose=False, **options)
    return [tally.accuracy for tally in found.labels.values()]


def _repair(setup: Setup) -> list[Any]:
    options = {"group_column": setup.texts.confounder, "label_map": setup.label_map}
    model = hf_debias.repair(setup.classifier, setup.texts.split("train"), depth="last", verbose=False, **options)
    return _scores(model, setup.texts)


def _deep_repair(setup: Setup) -> list[Any]:
    prompts = {"invariances": {"signature": {"edit": "signature"}}}
    return _scores(hf_debias.repair(setup.classifier, None, prompts, depth="deep", verbose=False), setup.texts)


def _compare(setup: Setup) -> list[float]:
    data, options = setup.texts, {"methods": ["erm", "prift"], "seeds": [0], **setup.text_encoder}
    found = hf_debias.compare(data.split("train"), data.prompts, eval_data=data.split("test"), verbose=False, **options)
    return [result.accuracy for result in sorted(found.results, key=lambda result: result.method)]


WORKFLOWS: dict[str, tuple[Callable[[Setup], list[Any]], float]] = {
    "predict": (lambda setup: _scores(setup.classifier, setup.texts), EXACT),
    "audit": (_audit, EXACT),
    "scan": (_scan, EXACT),
    "discover": (_discover, EXACT),
    "repair": (_repair, ROUNDED),
    "repair --depth deep": (_deep_repair, ROUNDED),
    "fit": (_fit, ROUNDED),
    "fit --fine-tune": (partial(_fit, **_FINE_TUNING), ROUNDED),
    "compare": (_compare, ROUNDED),
    "fit, images": (partial(_fit, images=True), ROUNDED),
    "fit --fine-tune, images": (partial(_fit, images=True, **_FINE_TUNING), ROUNDED),
    "zero-shot": (lambda setup: _scores(ZeroShot().model(setup.images, 0, **setup.models), setup.images), ROUNDED),
}
"""Each gives numbers from 0 to 1, and has a mean difference that passes."""


def rows(bench: Bench) -> Rows:
    """A row per workflow."""
    counts, names = bench.options.rows or [400, 100], bench.options.sets or ["cebab-service", "waterbirds"]
    texts, images = (replace(load_set(names[at], bench.options.folder), limit=counts[at]) for at in (0, -1))
    setup = Setup(texts, images, bench.options.classifier or CLASSIFIER, bench.models)
    device = torch.accelerator.current_accelerator(check_available=True) or "no accelerator"
    yield ["", f"{device}, s", "CPU in float32, s", "mean difference", "allowed", "agrees"]
    for title, (workflow, allowed) in bench.chosen(WORKFLOWS).items():
        found, seconds = _run(workflow, setup, "auto")
        with patch.object(torch.accelerator, "current_accelerator", return_value=None):
            expected, cpu_seconds = _run(workflow, setup, "float32")
        difference = np.abs(np.subtract(found, expected)).mean()
        agrees = bool(difference <= allowed)
        bench.refused |= not agrees
        yield [
            title,
            f"{seconds:.1f}",
            f"{cpu_seconds:.1f}",
            f"{difference:.5f}",
            str(allowed),
            "yes" if agrees else "NO",
        ]


def _run(workflow: Callable[[Setup], list[Any]], setup: Setup, precision: str) -> tuple[Any, float]:
    start, variables = time.perf_counter(), {"HF_DEBIAS_CACHE": "off", "HF_DEBIAS_PRECISION": precision}
    with patch.dict(os.environ, variables), warnings.catch_warnings(action="ignore", category=hf_debias.DebiasWarning):
        return np.array(workflow(setup), float), time.perf_counter() - start
