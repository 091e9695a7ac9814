"""Any function from a list of examples to a list of {label: score}, as a model."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import torch

from hf_debias.data.images import open_image
from hf_debias.data.values import natural_order
from hf_debias.encoders.cache import image_key, text_key
from hf_debias.errors import InputError, listing
from hf_debias.internals import pipeline_options
from hf_debias.terminal import one_line, progress_bar

_BATCH = 64
_FIRST_ROWS = 16
_ROUNDING = 0.021  # of a sum of scores that were written with two decimals
_OVERSHOOT = 0.5  # a probability with noise on it is clipped, but a logit or a percentage is refused
_SHAPE = 'Return a list with one dict per example, such as [{"other": 0.1, "spam": 0.9}].'


@dataclass(frozen=True)
class FunctionConfig:
    """What a function's first answers show of it, under the names of a transformers config."""

    id2label: dict[int, str]
    problem_type: str
    images: bool

    @property
    def num_labels(self) -> int:
        """How many scores it gives."""
        return len(self.id2label)


class FunctionModel:
    """Calls a function in batches, with texts, tuples of two texts or PIL images.

    It is shown the first of the `inputs` at once, since only its answers tell its labels. If their scores add up to
    one, it picks one class, and else each score is a yes or no of its own.
    """

    device = torch.device("cpu")

    def __init__(self, given: Any, inputs: Sequence[Any]) -> None:
        self.name = _name_of(given)
        self._function, self._images = _as_function(given), not isinstance(inputs[0], tuple)
        self._labels: list[str] = []
        self._first: dict[bytes, list[float]] = {}
        problems: dict[int, str] = {}
        readable = (each for row, each in enumerate(inputs) if self._example(each, row, problems) is not None)
        if not (first := list(islice(readable, _FIRST_ROWS))):
            raise InputError(f"No image can be read. {problems[0]}")
        scores = self._answers([self._example(each, 0, problems) for each in first])
        self._first = dict(zip(map(self._key, first), scores, strict=True))
        picks_one = len(self._labels) > 1 and np.allclose(np.sum(scores, axis=1), 1, atol=_ROUNDING)
        problem_type = f"{'single' if picks_one else 'multi'}_label_classification"
        self.config = FunctionConfig(dict(enumerate(self._labels)), problem_type, self._images)

    def scores(self, inputs: Sequence[Any], description: str | None) -> tuple[np.ndarray, dict[int, str]]:
        """Scores [n, labels], and by row why an image could not be read. Copies are asked about once."""
        keys, known, problems = list(map(self._key, inputs)), dict(self._first), dict[int, str]()
        # Only what cannot be read has an empty key, and each such row needs its own reason.
        new = list({key or row: row for row, key in enumerate(keys) if key not in known}.values())
        unit = "image" if self._images else "text"
        with progress_bar(description or "", len(new), unit=unit, show=bool(description and new)) as bar:
            for start in range(0, len(new), _BATCH):
                examples = {row: self._example(inputs[row], row, problems) for row in new[start : start + _BATCH]}
                if rows := [row for row in examples if row not in problems]:
                    answers = self._answers([examples[row] for row in rows])
                    known |= {keys[row]: answer for row, answer in zip(rows, answers, strict=True)}
                bar.update(len(examples))
        reasons = {keys[row]: reason for row, reason in problems.items()}
        problems = {row: problems.get(row, reasons[key]) for row, key in enumerate(keys) if key not in known}
        scores = [known.get(key, [np.nan] * len(self._labels)) for key in keys]
        return np.array(scores, dtype=np.float32).reshape(len(keys), len(self._labels)), problems

    def _key(self, given: Any) -> bytes:
        return image_key(given) if self._images else text_key(given)

    def _example(self, given: Any, row: int, problems: dict[int, str]) -> Any:
        if not self._images:
            return given if len(given) > 1 else given[0]
        try:
            return open_image(given)
        except InputError as error:
            problems[row] = str(error)
            return None

    def _answers(self, examples: list[Any]) -> list[list[float]]:
        returned = self._function(list(examples))
        if isinstance(returned, Mapping | str) or not hasattr(returned, "__iter__"):
            raise InputError(f"{self.name} returned a {type(returned).__name__} for a list of examples. {_SHAPE}")
        answers = list(map(self._by_label, returned))
        if len(answers) != len(examples):
            raise InputError(f"{self.name} returned {len(answers)} results for {len(examples)} examples. {_SHAPE}")
        self._labels = self._labels or list(answers[0])
        for answer in answers:
            if answer.keys() != set(self._labels):
                raise InputError(
                    f"{self.name} scored {listing(self._labels)} for one example, and {listing(answer)} for another. "
                    "Return every label's score each time, with 0 for one that does not apply."
                )
            if wrong := [score for score in answer.values() if not -_OVERSHOOT <= score <= 1 + _OVERSHOOT]:
                raise InputError(f"{self.name} returned the score {wrong[0]:g}. Return probabilities, from 0 to 1.")
        return [[min(max(answer[label], 0), 1) for label in self._labels] for answer in answers]

    def _by_label(self, answer: Any) -> dict[str, float]:
        try:
            if scores := {str(label): float(score) for label, score in _as_mapping(answer).items()}:
                return scores
        except (AttributeError, IndexError, KeyError, TypeError, ValueError):
            pass
        raise InputError(f"{self.name} returned {one_line(repr(answer), 80)} for an example. {_SHAPE}")


def is_function(given: Any) -> bool:
    """Whether a model is only to be called: a function, a zero-shot pipeline or a scikit-learn classifier."""
    if hasattr(given, "postprocess"):
        return type(given).__name__ in ("ZeroShotClassificationPipeline", "ZeroShotImageClassificationPipeline")
    return hasattr(given, "predict_proba") or (callable(given) and not isinstance(given, torch.nn.Module | type))


def _as_function(given: Any) -> Callable[[list[Any]], Any]:
    if hasattr(given, "predict_proba"):
        return lambda examples: [dict(zip(given.classes_, row, strict=True)) for row in given.predict_proba(examples)]
    if not hasattr(given, "postprocess"):
        return given
    if not (labels := pipeline_options(given).get("candidate_labels")):
        raise InputError('This zero-shot pipeline has no labels. Make it with candidate_labels=["spam", "other"].')

    def classify(examples: list[Any]) -> list[dict[str, float]]:
        answers = map(_as_mapping, given(examples, candidate_labels=labels))
        return [{label: answer[label] for label in labels} for answer in answers]

    return classify


def _as_mapping(answer: Any) -> Mapping[Any, Any]:
    """An answer as it is, or from either shape that pipelines give. They sort by score, which is no order of labels."""
    if isinstance(answer, list):
        scores = {str(each["label"]): each["score"] for each in answer}
    elif isinstance(answer.get("labels"), list):
        scores = dict(zip(answer["labels"], answer["scores"], strict=True))
    else:
        return answer
    return {label: scores[label] for label in natural_order(scores)}


def _name_of(given: Any) -> str:
    inner = given.func if isinstance(given, partial) else given
    name = getattr(inner, "__name__", type(inner).__name__)
    return "the function" if name == "<lambda>" else str(name)
