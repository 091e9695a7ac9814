"""The one way to run a classifier, whether of texts or images, ours or anyone's."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from hf_debias.classifiers.functions import FunctionModel
from hf_debias.classifiers.problem_types import PLAIN_TEXTS, check_plain_logits, is_unstated
from hf_debias.classifiers.source import ModelSource, is_stock
from hf_debias.classifiers.stock import Preprocessing, run_stock, stock_id, stock_precision, stock_runner, without_layer
from hf_debias.encoders.cache import fill_outputs
from hf_debias.encoders.choice import encoder_of
from hf_debias.encoders.disk_rows import DiskRows, rows_for
from hf_debias.encoders.encoder import Encoder
from hf_debias.encoders.precision import INT8
from hf_debias.encoders.runner import Outputs, Runner, can_copy
from hf_debias.encoders.settings import DEFAULT_BACKEND, announce
from hf_debias.errors import InputError
from hf_debias.models.portable import PortableModel
from hf_debias.solvers.rows import BLOCK_ROWS, Rows
from hf_debias.terminal import progress_bar

Scores = NDArray[np.float32]
NO_LABEL = -1
THRESHOLD = 0.5


@dataclass(frozen=True)
class Predictions:
    """Scores [n, labels], as the pipelines give them. A class is its index: two may share a name in `labels`.

    If the scores are `independent`, each is a yes or no of its own. `problems` says by row why an input could not be
    read. Such a row's scores are NaN: one broken file does not cost the whole run.
    """

    scores: Scores
    labels: list[str]
    independent: bool = False
    problems: dict[int, str] = field(default_factory=dict)

    @property
    def readable(self) -> NDArray[np.bool_]:
        """Whether each row has scores."""
        return ~np.isin(np.arange(len(self.scores)), list(self.problems))

    @property
    def indices(self) -> NDArray[np.int64]:
        """Each row's likeliest class. `NO_LABEL` if it was not read, or if independent scores all say no."""
        predicted = self.scores.max(1) > THRESHOLD if self.independent else self.readable
        return np.where(predicted, self.scores.argmax(1), NO_LABEL)


@dataclass(frozen=True)
class Classifier:
    """A model with its tokenizer or image processor. One of ours has an `encoder`. A function can only predict."""

    source: ModelSource
    model: Any
    preprocessor: Any
    encoder: Encoder | None = None
    in_int8: bool = False

    @property
    def name(self) -> str:
        """Its folder or Hub id, or the class of a model that came loaded."""
        return self.source.name

    @property
    def labels(self) -> list[str]:
        """The names of its outputs, in their order."""
        config = self.model.config
        return [str(config.id2label[index]) for index in range(config.num_labels)]

    @property
    def is_regression(self) -> bool:
        """Whether its outputs are numbers, and no classes."""
        return self.model.config.problem_type == "regression"

    @property
    def independent(self) -> bool:
        """Whether each of its outputs is a yes or no of its own."""
        return self.model.config.num_labels == 1 or self.model.config.problem_type == "multi_label_classification"

    @property
    def unit(self) -> str:
        """What it classifies: "text" or "image"."""
        return "image" if self.source.takes_images else "text"

    @property
    def precision(self) -> str:
        """What it is run in."""
        if self.encoder is not None:
            return self.encoder.record()["precision"]
        return INT8 if self.in_int8 else stock_precision(self.model)

    @property
    def caches_logits(self) -> bool:
        """Whether its weights and config decide its logits. A model that came loaded may have hooks or adapters on."""
        from_files = self.source.model is None and self.source.adapter is None
        return self.encoder is not None or (from_files and is_stock(self.model) and can_copy(self.model))

    def predict(self, inputs: Sequence[Any], description: str | None = None) -> Predictions:
        """Score tuples of one or two texts, or what `open_image` reads. A `description` turns the progress bar on."""
        if isinstance(self.model, FunctionModel):
            returned, problems = self.model.scores(inputs, description)
            return Predictions(returned, self.labels, self.independent, problems)
        logits, problems = self.logits(inputs, description)
        scores = logits if self.is_regression else logits.sigmoid() if self.independent else logits.softmax(-1)
        predictions = Predictions(scores.numpy(), self.labels, self.independent, problems)
        if scores.isnan().numpy()[predictions.readable].any():
            raise InputError(f"{self.name} gives NaN scores, so it predicts nothing. Check its weights.")
        return predictions

    def logits(self, inputs: Sequence[Any], description: str | None = None) -> tuple[Tensor, dict[int, str]]:
        """Logits [n, labels], and by row why an input could not be read. Such a row is NaN."""
        logits = torch.full((len(inputs), len(self.labels)), torch.nan, dtype=torch.float32)
        announce(self.precision)
        if not len(inputs):
            return logits, {}
        if self.encoder is not None:
            embeddings, problems = self.encoder.embed(inputs, description)
            for block, outputs in self._classify(embeddings):
                logits[block] = outputs
            return logits, problems
        self._preprocessing.report_unread(inputs)
        if self.caches_logits:
            return logits, self._fill_cached(logits, self.model, "logits", inputs, description)
        return logits, self._fill(logits, self.model, inputs, description)

    def features(
        self, inputs: Sequence[Any], layer_path: str, description: str | None = None
    ) -> tuple[Rows, dict[int, str]]:
        """Like `logits`, but the inputs [n, d] of the linear layer that gives them. Many stay on disk."""
        layer = self.model.get_submodule(layer_path)
        features = rows_for(len(inputs), layer.weight.shape[1])
        announce(self.precision)
        if self.encoder is None:
            self._preprocessing.report_unread(inputs)
            body = without_layer(self.model, layer_path)
            return features, self._fill_cached(features, body, "last layer's features", inputs, description)
        embeddings, problems = self.encoder.embed(inputs, description)
        seen: list[Tensor] = []
        with layer.register_forward_pre_hook(lambda _, given: seen.append(given[0])):
            for block, _ in self._classify(embeddings):
                features[block] = seen.pop().float().cpu()
        return features, problems

    def trial(self, inputs: Sequence[Any], layer_path: str | None = None) -> tuple[Tensor, dict[int, str]]:
        """A stock model's `logits`, or its `features` at a path, for a few rows: with no cache and no warning."""
        model = self.model if layer_path is None else without_layer(self.model, layer_path)
        width = len(self.labels) if layer_path is None else model.get_submodule(layer_path).weight.shape[1]
        outputs = torch.full((len(inputs), width), torch.nan, dtype=torch.float32)
        return outputs, self._fill(outputs, model, inputs, None)

    @cached_property
    def _preprocessing(self) -> Preprocessing:
        return Preprocessing(self.preprocessor, self.model.config, self.source.takes_images)

    def _classify(self, embeddings: Rows) -> Iterator[tuple[slice, Tensor]]:
        for start in range(0, len(embeddings), BLOCK_ROWS):
            block = slice(start, start + BLOCK_ROWS)
            with torch.no_grad():
                logits = self.model.classify(embeddings[block].to(self.model.device)).logits.cpu()
            yield block, logits

    def _fill(self, out: Tensor, model: Any, inputs: Sequence[Any], description: str | None) -> dict[int, str]:
        problems: dict[int, str] = {}
        with progress_bar(description or "", len(inputs), unit=self.unit, show=bool(description)) as bar:
            for rows, outputs in self._run(model, inputs, problems):
                out[rows] = outputs
                bar.update(len(rows))
        return dict(sorted(problems.items()))

    def _fill_cached(
        self, out: Tensor | DiskRows, model: Any, outputs: str, inputs: Sequence[Any], description: str | None
    ) -> dict[int, str]:
        model_id = stock_id(model, self._preprocessing, outputs, self.precision)
        return fill_outputs(out, model_id, inputs, partial(self._run, model), self.unit, description)

    def _run(self, model: Any, inputs: Sequence[Any], problems: dict[int, str]) -> Outputs:
        is_kept = self.in_int8 and model is self.model
        runner = self._int8_runner if is_kept else stock_runner(model, self._preprocessing, self.precision)
        return run_stock(runner, self._preprocessing, inputs, problems)

    @cached_property
    def _int8_runner(self) -> Runner:
        """Kept, since quantising takes seconds."""
        return stock_runner(self.model, self._preprocessing, INT8)


def load_classifier(model: Any, backend: str = DEFAULT_BACKEND) -> Classifier:
    """Load a folder or Hub id, which may hold a PEFT adapter, or take a pipeline, a loaded model or a `ModelSource`."""
    source = ModelSource.of(model)
    loaded, preprocessor = source.load()
    if isinstance(loaded, PortableModel):
        return Classifier(source, loaded, preprocessor, encoder_of(loaded, backend))
    if backend != DEFAULT_BACKEND and (isinstance(loaded, FunctionModel) or not can_copy(loaded)):
        raise InputError(
            f"The back end {backend!r} needs a model's plain weights, which {source.name} lacks. Drop --backend."
        )
    classifier = Classifier(source, loaded, preprocessor)
    if is_unstated(loaded.config) and not source.takes_images:  # many softmax models of images have only low logits
        check_plain_logits(source.name, classifier.trial(PLAIN_TEXTS)[0])
    return replace(classifier, in_int8=backend != DEFAULT_BACKEND)
