"""Simple measures of a text or an image."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import regex

from hf_debias.data.images import open_image
from hf_debias.discovery.sample import SearchSample
from hf_debias.discovery.slices.traits import FixedKind, Trait, thresholds

_SIDE = 128  # images are measured at one size, so that sharpness does not depend on theirs


def _share_of(pattern: str) -> Callable[[str], float]:
    find = regex.compile(pattern).findall
    return lambda text: 100 * len(find(text)) / max(len(text), 1)


_OF_TEXTS: dict[tuple[str, str], Callable[[str], float]] = {
    ("length", " characters"): len,
    ("the share of capitals", "%"): _share_of(r"\p{Lu}"),
    ("the share of digits", "%"): _share_of(r"\d"),
    ("the share of punctuation", "%"): _share_of(r"\p{P}"),
    ("the share of characters outside ASCII", "%"): _share_of(r"[^\x00-\x7f]"),
}
_OF_IMAGES = {"brightness": "%", "contrast": "%", "saturation": "%", "fine detail": "%"}
_OF_IMAGES |= {"size": " pixels", "width": "% of height"}


class PropertySlices(FixedKind):
    """Length, capitals and the like, a pair's shared words, or an image's brightness, colour, detail and size."""

    name = "property"

    def propose(self, sample: SearchSample) -> Iterator[Trait]:
        """A few cuts of each measure."""
        inputs, columns = sample.examples.inputs, sample.examples.layout.text_columns
        if sample.examples.layout.images:
            for (subject, unit), numbers in zip(_OF_IMAGES.items(), np.array([*map(_measure, inputs)]).T, strict=True):
                yield from thresholds(numbers, subject, unit)
            return
        for position, column in enumerate(columns):
            for (subject, unit), measure in _OF_TEXTS.items():
                numbers = np.array([measure(row[position]) for row in inputs])
                yield from thresholds(numbers, f"{subject} in {column}" if len(columns) > 1 else subject, unit)
        if len(columns) > 1:
            subject = f"the share of {columns[1]}'s words that {columns[0]} has too"
            yield from thresholds(np.array([_shared_words(*row) for row in inputs]), subject, "%")


def _shared_words(first: str, second: str) -> float:
    known, words = (set(regex.findall(r"\w+", text.casefold())) for text in (first, second))
    return 100 * len(words & known) / max(len(words), 1)


def _measure(source: Any) -> list[float]:
    """In the order of `_OF_IMAGES`."""
    image = open_image(source)
    small = image.resize((_SIDE, _SIDE), reducing_gap=2)
    grey, saturation = (np.asarray(band) / 2.55 for band in (small.convert("L"), small.convert("HSV").getchannel("S")))
    detail = (np.abs(np.diff(grey, axis=0)).mean() + np.abs(np.diff(grey, axis=1)).mean()) / 2
    width, height = image.size
    return [grey.mean(), grey.std(), saturation.mean(), detail, width * height, 100 * width / height]
