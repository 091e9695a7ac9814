"""New inputs from old ones: a part of one row joined to the rest of another."""

from collections.abc import Sequence
from random import Random
from typing import TYPE_CHECKING, Any

from hf_debias.data.images import open_image
from hf_debias.editing.swapping import Texts

if TYPE_CHECKING:
    from PIL.Image import Image

# The share of a text that comes from the first row, and the share of an image's sides.
_TEXT_SHARES, _IMAGE_SHARES = (0.2, 0.8), (0.5, 0.75)
_LARGEST_SIDE = 512  # all of them are kept in memory


def splices(rows: Sequence[Any], weights: Sequence[float], count: int, seed: int) -> list[Any]:
    """So many texts, pairs or images, each from two rows that are drawn with these `weights`."""
    random = Random(seed)
    drawn = random.choices(rows, weights, k=4 * count)
    pairs = list(zip(drawn[::2], drawn[1::2], strict=True))
    if not isinstance(rows[0], tuple):
        return [_of_images(first, second, random) for first, second in pairs[:count]]
    made = [_of_texts(first, second, random) for first, second in pairs]
    return sorted(made, key=set(rows).__contains__)[:count]  # very short texts often splice to one of the rows


def _of_texts(first: Texts, second: Texts, random: Random) -> Texts:
    share = random.uniform(*_TEXT_SHARES)
    return tuple(
        start[: _cut(start, share)] + end[_cut(end, share) :] for start, end in zip(first, second, strict=True)
    )


def _cut(text: str, share: float) -> int:
    """At the nearest space, if the text has any."""
    aim = round(share * len(text))
    spaces = (place for place, character in enumerate(text) if character.isspace())
    return min(spaces, key=lambda place: abs(place - aim), default=aim)


def _of_images(first: Any, second: Any, random: Random) -> "Image":
    """A box near the middle of the first, within the second, as in CutMix (Yun et al. 2019)."""
    outer, share = open_image(second).copy(), random.uniform(*_IMAGE_SHARES)
    outer.thumbnail((_LARGEST_SIDE, _LARGEST_SIDE))
    left, top = (round(random.triangular(0, 1 - share) * side) for side in outer.size)
    box = left, top, left + round(share * outer.width), top + round(share * outer.height)
    outer.paste(open_image(first).resize(outer.size).crop(box), box)
    return outer
