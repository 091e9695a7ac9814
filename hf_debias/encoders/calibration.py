"""Inputs that set the scales of int8, and last a trial. They are fixed, so no row's result depends on other rows."""

from typing import Any

from PIL import Image, ImageOps

from hf_debias.encoders.batching import Tensors, tokenize

_TEXTS = (
    "The committee met on Tuesday, 4 March, and agreed that the old bridge (built in 1921) should be repaired rather "
    "than replaced, although nobody could say where the money would come from.",
    "honestly i loved it!! best thing i've bought all year, but my sister thinks it's way too loud and kinda ugly. "
    "Would you order it again?",
    "Cells use oxygen to turn sugar into energy; when the supply runs low, muscles tire quickly. She closed the door, "
    "sat down by the window and waited for the rain to stop.",
    "Nothing in this sentence was used to choose the scales, so it shows how well they carry over.",
)


def text_samples(tokenizer: Any, max_length: int) -> list[Tensors]:
    """Batches of one text each."""
    return [dict(tokenize(tokenizer, [(text,)], max_length).convert_to_tensors("pt")) for text in _TEXTS]


def image_samples(processor: Any) -> list[Tensors]:
    """Batches of one image each, from two photographs that come with scikit-learn."""
    from sklearn.datasets import load_sample_image

    temple, flower = (Image.fromarray(load_sample_image(name)) for name in ("china.jpg", "flower.jpg"))
    pictures = temple, flower, ImageOps.mirror(temple.crop((40, 40, 340, 340)))
    return [dict(processor(picture, return_tensors="pt")) for picture in pictures]
