"""What training images add to the default of `zero_shot`, beside the methods that need labelled ones."""

from benchmarks.bench import Bench, Rows
from benchmarks.runs import ZeroShot
from benchmarks.tables.zero_shot import by_method

RUNS = {
    **{f"default, {images}": ZeroShot(images=images) for images in ("unlabeled", "labeled")},
    **{f"{name}, labeled": ZeroShot(name, images="labeled") for name in ("fairerclip", "doublecca+adapter")},
    **{f"kinds, {images}": ZeroShot(kinds=True, images=images) for images in ("unlabeled", "labeled")},
}


def rows(bench: Bench) -> Rows:
    """A row per method and use of the images."""
    return by_method(bench, RUNS)
