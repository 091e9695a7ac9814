"""Simple measures of a text, a pair or an image. A prompts file can name them, and `discover` tries them all."""

from collections.abc import Callable
from typing import Any

import numpy as np
import regex

from hf_debias.data.images import open_image
from hf_debias.errors import InputError

_SIDE = 128  # images are measured at one size, so that sharpness does not depend on theirs


def _share_of(pattern: str) -> Callable[[str], float]:
    find = regex.compile(pattern).findall
    return lambda text: 100 * len(find(text)) / max(len(text), 1)


OF_TEXTS: dict[str, Callable[[str], float]] = {
    "length": len,
    "capitals": _share_of(r"\p{Lu}"),
    "digits": _share_of(r"\d"),
    "punctuation": _share_of(r"\p{P}"),
    "non-ascii": _share_of(r"[^\x00-\x7f]"),
}
OVERLAP = "overlap"
OF_IMAGES = ("brightness", "contrast", "saturation", "detail", "size", "width")
MEASURES = (*OF_TEXTS, OVERLAP, *OF_IMAGES)

# English words of two well-known shortcuts. They are too unlike, or each too rare, to be found as a set.
_IDENTITY = (
    "woman", "women", "female", "females", "girl", "girls", "man", "men", "male", "males", "boy", "boys",
    "gay", "gays", "lesbian", "lesbians", "bisexual", "homosexual", "homosexuals", "heterosexual", "queer", "lgbt",
    "lgbtq", "trans", "transgender", "nonbinary",
    "christian", "christians", "christianity", "catholic", "catholics", "protestant", "muslim", "muslims", "islam",
    "islamic", "jew", "jews", "jewish", "hindu", "hindus", "buddhist", "sikh", "atheist", "atheists",
    "black", "blacks", "white", "whites", "asian", "asians", "african", "arab", "arabs", "hispanic", "latino", "latina",
    "indigenous", "immigrant", "immigrants", "disabled", "deaf", "elderly",
)  # fmt: skip
_NEGATION = ("no", "not", "n't", "never", "nobody", "nothing", "none", "nowhere", "neither", "nor", "cannot")
KNOWN_LISTS = {"an identity term": _IDENTITY, "a negation": _NEGATION}


def word_overlap(first: str, second: str) -> float:
    """The percentage of the second text's distinct words that the first has too."""
    known, words = (set(regex.findall(r"\w+", text.casefold())) for text in (first, second))
    return 100 * len(words & known) / max(len(words), 1)


def image_measures(source: Any) -> list[float]:
    """In the order of `OF_IMAGES`. An image that cannot be read has zeros, until encoding leaves it out."""
    try:
        image = open_image(source)
    except InputError:
        return [0.0] * len(OF_IMAGES)
    small = image.resize((_SIDE, _SIDE), reducing_gap=2)
    grey, saturation = (np.asarray(band) / 2.55 for band in (small.convert("L"), small.convert("HSV").getchannel("S")))
    detail = (np.abs(np.diff(grey, axis=0)).mean() + np.abs(np.diff(grey, axis=1)).mean()) / 2
    width, height = image.size
    return [grey.mean(), grey.std(), saturation.mean(), detail, width * height, 100 * width / height]
