"""The words or image regions that drive a score, by leaving each out. That needs no gradients, so any model serves.

`templates/highlights.html` has the macros that show the result.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np
import regex
import torch
from PIL import ImageStat
from torch import Tensor

from hf_debias.data.images import open_image

Score = Callable[[list[Any]], np.ndarray]
"""From tuples of texts, or PIL images, to probabilities [n, outputs]. A row that cannot be read is NaN."""

_MOST_PASSAGES = 20
_GRID = 5
_LONGEST_SIDE = 512
_WORD = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}]|\p{Thai}{1,4}|\w+(?:['\u2019-]\w+)*")
_SURE = 1e-4  # float32 cannot tell probabilities apart much nearer to 1
_STRONG = 3.0  # in log-odds. The scale is fixed, so that two models' highlights can be compared.


@dataclass(frozen=True)
class Highlight:
    """A text as `passages`, or an `image` with a square grid of `regions`, each with a weight from -1 to 1.

    A positive weight means that the part raises the score.
    """

    passages: list[tuple[str, float]] = field(default_factory=list)
    image: Any = field(default=None, repr=False)
    regions: list[list[float]] = field(default_factory=list)


def highlight(inputs: Sequence[Any], outputs: Sequence[int], score: Score, length: int = 400) -> list[Highlight]:
    """For each tuple of texts, or image, what drives that one of the `outputs`. Of a text, `length` characters show."""
    from captum.attr import FeatureAblation  # slow to import

    if not inputs:
        return []
    of_texts = isinstance(inputs[0], tuple)
    parted: list[_Passages | _Regions] = [_Passages(each, length) if of_texts else _Regions(each) for each in inputs]

    def log_odds(kept: Tensor, owners: Tensor) -> Tensor:
        keys = [
            (owner, tuple(row[: len(parted[owner])])) for owner, row in zip(owners.tolist(), kept.tolist(), strict=True)
        ]
        distinct = list(dict.fromkeys(keys))
        scores = dict(zip(distinct, score([parted[owner].keeping(row) for owner, row in distinct]), strict=True))
        return torch.tensor([float(scores[key][outputs[key[0]]]) for key in keys]).logit(_SURE)

    width = max(1, *map(len, parted))
    drops = FeatureAblation(log_odds).attribute(
        torch.ones(len(parted), width),
        additional_forward_args=torch.arange(len(parted)),
        perturbations_per_eval=width if of_texts else _GRID,  # which bounds the images in memory
    )
    weights = (drops / _STRONG).nan_to_num().tanh().tolist()
    return [each.weighted(own) for each, own in zip(parted, weights, strict=True)]


class _Passages:
    """The words at the start of each text. Many are taken a few at a time."""

    def __init__(self, texts: tuple[str, ...], length: int) -> None:
        self._texts, self._length = texts, length // len(texts)
        self._spans: list[tuple[int, int, int]] = []
        for number, text in enumerate(texts):
            words = [word.span() for word in _WORD.finditer(text, 0, self._length)]
            step = max(1, math.ceil(len(words) * len(texts) / _MOST_PASSAGES))
            self._spans += [(number, words[i][0], words[i : i + step][-1][1]) for i in range(0, len(words), step)]

    def __len__(self) -> int:
        return len(self._spans)

    def keeping(self, kept: Sequence[float]) -> tuple[str, ...]:
        texts = list(self._texts)
        for (number, start, end), keep in reversed(list(zip(self._spans, kept, strict=True))):
            if not keep:
                before, after = texts[number][:start], texts[number][end:]
                texts[number] = (before.rstrip(" ") + after).strip() or "."
        return tuple(texts)

    def weighted(self, weights: Sequence[float]) -> Highlight:
        passages: list[tuple[str, float]] = []
        by_span = dict(zip(self._spans, weights, strict=False))
        for number, text in enumerate(self._texts):
            edges = {edge for own, *span in self._spans if own == number for edge in span}
            cuts = pairwise(sorted({0, *edges, min(len(text), self._length)}))
            passages += [(" | ", 0.0)] * bool(number)
            passages += [(text[start:end], by_span.get((number, start, end), 0.0)) for start, end in cuts]
            passages += [("…", 0.0)] * (len(text) > self._length)
        return Highlight(passages)


class _Regions:
    """A grid over an image. A region is left out by painting it in the image's mean colour."""

    def __init__(self, source: Any) -> None:
        self._image = open_image(source)
        self._image.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))

    def __len__(self) -> int:
        return _GRID**2

    def keeping(self, kept: Sequence[float]) -> Any:
        image, (width, height) = self._image.copy(), self._image.size
        colour = tuple(map(round, ImageStat.Stat(image).mean))
        for row, column in (divmod(region, _GRID) for region, keep in enumerate(kept) if not keep):
            left, right = (edge * width // _GRID for edge in (column, column + 1))
            top, bottom = (edge * height // _GRID for edge in (row, row + 1))
            image.paste(colour, (left, top, right, bottom))
        return image

    def weighted(self, weights: Sequence[float]) -> Highlight:
        return Highlight(image=self._image, regions=np.reshape(weights, (_GRID, _GRID)).tolist())
