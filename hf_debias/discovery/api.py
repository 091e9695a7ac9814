"""`hf_debias.discover`."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from hf_debias.data.examples import read_training
from hf_debias.data.layout import Layout
from hf_debias.data.prompts import read_prompts
from hf_debias.discovery import DEFAULT_CANDIDATES
from hf_debias.discovery.classifying import MappedClassifier, read_for
from hf_debias.discovery.descriptions import describe
from hf_debias.discovery.findings import Discovery, image_strips, show_images
from hf_debias.discovery.profiles import error_rates, profile_shortcut, profile_slices
from hf_debias.discovery.results import ErrorRate, Slice, Tally
from hf_debias.discovery.sample import SearchSample, distinct_rows
from hf_debias.discovery.saved_predictions import SavedPredictions
from hf_debias.discovery.search import find_shortcuts
from hf_debias.discovery.slices.kinds import KINDS
from hf_debias.discovery.slices.search import Hypothesis, find_slices
from hf_debias.discovery.swaps import try_swaps
from hf_debias.encoders.endpoint import check_endpoint
from hf_debias.encoders.language_model import open_language_model
from hf_debias.encoders.settings import DEFAULT_BACKEND, takes_precision
from hf_debias.errors import InputError
from hf_debias.fitting.encoders import EncoderChoice
from hf_debias.fitting.settings import check_seed
from hf_debias.terminal import console, show_result

_FEW_MISTAKES = 20
_HIGHLIGHTED = 2  # mistakes per slice. Each takes some twenty runs of the model.


@dataclass(frozen=True)
class DiscoveryRequest:
    """What to read and how. See `hf_debias.discover`."""

    data: Any
    model: Any
    prediction_column: str | None
    label_map: Mapping[Any, Any]
    threshold: float | None
    pos_label: Any
    layout: Layout
    encoders: EncoderChoice
    count: int
    llm: str | os.PathLike[str] | None
    endpoint: str | None
    seed: int
    highlights: bool
    progress: bool

    def __post_init__(self) -> None:
        if self.count < 1:
            raise InputError(f"--count is {self.count}. Ask for at least one candidate.")
        if self.llm and "://" in os.fspath(self.llm):
            raise InputError("--llm takes a model's name. Give the server's URL to --endpoint.")
        check_endpoint(self.endpoint)
        if self.prediction_column is not None and self.model is not None:
            raise InputError("--prediction-column stands in for --model. Give one of them.")
        if self.prediction_column is not None and self.threshold is not None:
            raise InputError("--prediction-column holds labels, so a threshold has no score to cut. Leave it out.")
        if self.has_classifier and self.asks_llm:
            raise InputError("A model's slices are named without a language model. Leave out --llm and --endpoint.")
        if not self.has_classifier and self.label_map:
            raise InputError("--label-map translates the labels of a classifier. Name one with --model.")
        if not self.has_classifier and (self.threshold is not None or self.pos_label is not None):
            raise InputError(
                "--threshold and --pos-label say how to read a classifier's scores. Name one with --model."
            )
        if self.threshold is not None and not (isinstance(self.threshold, Real) and 0 < self.threshold < 1):
            raise InputError(f"The threshold is {self.threshold!r}. Give a score between 0 and 1, such as 0.5.")

    @property
    def has_classifier(self) -> bool:
        """Whether there are predictions to find slices in."""
        return self.model is not None or self.prediction_column is not None

    @property
    def asks_llm(self) -> bool:
        """Whether a language model is to describe the candidates."""
        return bool(self.llm or self.endpoint)


@takes_precision
def discover(
    train: Any,
    *,
    model: Any = None,
    prediction_column: str | None = None,
    label_map: Mapping[Any, Any] | None = None,
    threshold: float | None = None,
    pos_label: Any = None,
    count: int = DEFAULT_CANDIDATES,
    llm: str | os.PathLike[str] | None = None,
    endpoint: str | None = None,
    encoder: Any = None,
    backbone: Any = None,
    backend: str = DEFAULT_BACKEND,
    precision: str | None = None,
    text_column: str | Sequence[str] = "text",
    image_column: str | None = None,
    label_column: str = "label",
    encoding: str | None = None,
    prefix: str | None = None,
    max_length: int | None = None,
    seed: int = 0,
    highlights: bool = True,
    verbose: bool = True,
) -> Discovery:
    """Rank candidate shortcuts in labelled texts or images, or with a `model` the slices on which it fails.

    Only a person can tell a shortcut from the real signal.

    Args:
        train: A `Dataset`, a `DataFrame`, a path or a Hub dataset id. Of over 20,000 distinct rows, a sample is read.
        model: A classifier that was not trained on these rows: a folder, a Hub id, a pipeline, a loaded model, or a
            function from a list of examples to a list of `{label: score}`.
        prediction_column: In place of a model, the column with the labels that one predicted.
        label_map: The data's name for each of the model's labels, where they differ.
        threshold: The score from which a binary or multi-label model's row counts as positive. By default one half.
        pos_label: The data's label that the score is of. By default that of a binary model's second output.
        count: The most candidates or slices to list.
        llm: A language model to describe each candidate: its Hub id or folder, or its name at `endpoint`.
        endpoint: The URL of a chat completion server. It is sent the starts of a few texts per candidate.
        encoder: As in `fit`, like the arguments that follow. Use the same ones in both.
        highlights: Whether to find the words or regions that drive a few mistakes, which only a page shows.
        verbose: Whether to show progress and the findings. Warnings are issued either way.

    Returns:
        The `candidates`, which may be none. Its `prompts` go straight into `fit` or `repair`, and `save` writes them
        to a file. With a model, it also has `slices` and `swaps`.

    Raises:
        InputError: If the data or a setting is wrong. Nothing has been encoded by then.
    """
    layout = Layout.of(text_column, image_column, label_column, encoding)
    encoders = EncoderChoice(encoder, backbone, backend, prefix, max_length)
    seed = check_seed(seed)
    scoring = model, prediction_column, label_map or {}, threshold, pos_label
    found = run(DiscoveryRequest(train, *scoring, layout, encoders, count, llm, endpoint, seed, highlights, verbose))
    if verbose:
        in_notebook = show_result(found, is_returned=True)
        if image_strips(found) and not in_notebook:
            console().print(f"The images are shown in {show_images(found)}", soft_wrap=True)
    return found


def run(request: DiscoveryRequest) -> Discovery:
    """Search, and print nothing but progress."""
    return _discover_slices(request) if request.has_classifier else _discover_shortcuts(request)


def _discover_shortcuts(request: DiscoveryRequest) -> Discovery:
    whole = read_training(request.data, read_prompts({}), request.layout)
    if request.asks_llm and whole.layout.images:
        raise InputError("A language model reads texts, and these are images. Leave out --llm and --endpoint.")
    chosen = distinct_rows(whole, request.seed)
    llm = os.fspath(request.llm) if request.llm else None
    answer = open_language_model(llm, request.endpoint, request.seed) if request.asks_llm else None
    sample = SearchSample.of(whole, chosen, request.encoders, request.seed, progress=request.progress)
    candidates = []
    for rank, partition in enumerate(find_shortcuts(sample, request.count), 1):
        candidate = profile_shortcut(sample, f"shortcut_{rank}", partition)
        if answer and (described := describe(candidate, partition, sample, answer)):
            candidate = profile_shortcut(sample, candidate.name, described)
        candidates.append(candidate)
    return Discovery(candidates, len(sample.examples), _notes_on_rows(sample))


def _discover_slices(request: DiscoveryRequest) -> Discovery:
    progress, threshold = request.progress, None if request.threshold is None else float(request.threshold)
    matching = request.label_map, request.pos_label
    model: MappedClassifier | SavedPredictions
    if request.prediction_column is None:
        source, whole = read_for(request.model, request.data, request.layout)
        chosen = distinct_rows(whole, request.seed)
        model = MappedClassifier.of(source, whole, *matching, threshold)
    else:
        model, whole = SavedPredictions.read(request.data, request.layout, request.prediction_column, *matching)
        chosen = distinct_rows(whole, request.seed)
    sample = SearchSample.of(whole, chosen, request.encoders, request.seed, progress=progress)
    examples = sample.examples
    predicted, errors = model.try_on(examples, "Predicting" if progress else None)

    kinds = [kind(sample) for kind in KINDS]
    hypotheses = find_slices(kinds, examples.labels.numpy(), errors, request.seed)[: request.count]
    slices = profile_slices(sample, hypotheses, errors, predicted, model.positive)
    swaps = []
    if isinstance(model, MappedClassifier):
        swaps = (
            try_swaps(model, sample, predicted, _words(hypotheses), progress=progress)
            if not examples.layout.images
            else []
        )
        slices = [_highlighted(each, model) for each in slices] if request.highlights else slices
        threshold = None if model.positive is None else threshold or 0.5

    notes = [*(note for kind in kinds for note in kind.notes), *_notes_on_rows(sample)]
    if (mistakes := int(errors.wrong.sum())) < _FEW_MISTAKES:
        notes.append(
            f"Mistakes are few ({mistakes}), so slices are easily missed. Give more rows that the model has not seen."
        )
    labels = {
        examples.label_names[label]: Tally.of(errors.wrong[errors.labels == label])
        for label in np.unique(errors.labels)
    }
    return Discovery(
        [each.candidate for each in slices if each.candidate],
        len(errors.rows),
        notes,
        model=model.name,
        overall=Tally.of(errors.wrong),
        labels=labels,
        slices=slices,
        swaps=swaps,
        threshold=threshold,
        pos_label=model.positive,
        **error_rates({name: ErrorRate.of(tally) for name, tally in labels.items()}, model.positive),
    )


def _highlighted(found: Slice, model: MappedClassifier) -> Slice:
    return replace(found, examples=[*model.highlighted(found.examples[:_HIGHLIGHTED]), *found.examples[_HIGHLIGHTED:]])


def _notes_on_rows(sample: SearchSample) -> list[str]:
    """How the counts follow from the user's file, where they differ from it."""
    total, read = len(sample.whole), len(sample.examples)
    copies = f" {sample.copies:,} repeat another row, and copies count once." if sample.copies else ""
    return [f"Of the data's {total:,} rows, {read:,} were searched.{copies}"] if read < total else []


def _words(hypotheses: list[Hypothesis]) -> Iterator[Sequence[str]]:
    """The words behind each slice, or behind the best of its twins that has some."""
    for hypothesis in hypotheses:
        if words := next(filter(None, (each.shape.trait.words for each in [hypothesis, *hypothesis.twins])), None):
            yield words
