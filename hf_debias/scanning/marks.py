"""A watermark that some of the user's images share. A model that learned it may ignore any other.

A picture's own edges point every way, while a mark has the same edges in each image that carries it.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image
from scipy import ndimage

_LONGEST_SIDE = 224
_STRONG_EDGE = 20  # of 255, between neighbouring pixels
_STANDARD_ERRORS = 2.8
_FEWEST_EDGES, _FEWEST_IMAGES = 8, 3
_LARGEST_SHARE = 0.25  # more than this is the subject, and so is what lies in the middle


@dataclass(frozen=True)
class SharedMark:
    """Where it is, as a `mask`. That place typically looks `marked` in its `carriers`, and else `bare`."""

    mask: Image.Image
    marked: Image.Image
    bare: Image.Image
    carriers: list[bool]

    @classmethod
    def find(cls, images: Sequence[Image.Image]) -> "SharedMark | None":
        """None unless some of the images, and not all, have the same edges in a small place off their middle."""
        side = min(_LONGEST_SIDE, int(np.median([max(image.size) for image in images])))
        pixels = np.stack([np.asarray(image.resize((side, side))) for image in images])
        signs = np.stack(list(map(_edge_signs, pixels)))
        agreement = signs.sum(0) / np.sqrt(np.abs(signs).sum(0) + 1)
        shared = np.where(np.abs(agreement) >= _STANDARD_ERRORS, np.sign(agreement), 0)
        shared[side // 4 : -side // 4, side // 4 : -side // 4] = 0
        edges, mask = np.count_nonzero(shared, axis=-1) > 0, np.zeros((side, side), dtype=bool)
        clusters, _ = ndimage.label(ndimage.maximum_filter(edges, 3 + 2 * (side // 80)))
        for box in ndimage.find_objects(clusters):
            mask[box] |= edges[box].sum() >= max(_FEWEST_EDGES, side // 4)
        if not 0 < mask.mean() <= _LARGEST_SHARE:
            return None
        likeness = (signs[:, mask] * shared[mask]).sum((1, 2))
        carriers = likeness > likeness.max() / 2
        if min(carriers.sum(), (~carriers).sum()) < _FEWEST_IMAGES:
            return None
        marked, bare = (Image.fromarray(np.median(pixels[own], 0).astype(np.uint8)) for own in (carriers, ~carriers))
        return cls(Image.fromarray(mask), marked, bare, carriers.tolist())

    def toggled(self, image: Image.Image, index: int) -> Image.Image:
        """One of the images that it was found in, with the mark if it had none, and else without."""
        cover = self.bare if self.carriers[index] else self.marked
        return Image.composite(cover.resize(image.size), image, self.mask.resize(image.size))


def _edge_signs(pixels: np.ndarray) -> np.ndarray:
    """[height, width, 6]: whether the next pixel down, and to the right, has clearly more or less of each colour."""
    values = pixels.astype(np.int16)
    down, right = np.diff(values, axis=0, append=values[-1:]), np.diff(values, axis=1, append=values[:, -1:])
    steps = np.concatenate([down, right], axis=-1)
    return (np.sign(steps) * (np.abs(steps) >= _STRONG_EDGE)).astype(np.int8)
