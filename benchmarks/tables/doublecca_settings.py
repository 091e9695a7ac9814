"""DoubleCCA's Figures 6 to 8. Each row changes one setting of `doublecca`, built from the labels' prompts alone."""

from typing import Any

from benchmarks.bench import Bench, Rows
from benchmarks.runs import ZeroShot
from benchmarks.tables.zero_shot import by_method

SETTINGS: dict[str, list[Any]] = {
    "sentences": [2, 10, 30, 200, 500],
    "dimensions": [2, 8, 16, 32, 128],
    "first_cca_only": [True],
    "ridge": [0.001, 0.1, 1, 100, 1000],
    "sentence_encoder": [
        "sentence-transformers/all-MiniLM-L6-v2",
        "sentence-transformers/all-mpnet-base-v2",
        "facebook/bart-base",
        "Hierarchy-Transformers/HiT-MiniLM-L12-WordNetNoun",
    ],
}


def rows(bench: Bench) -> Rows:
    """A row per value."""
    changes = {f"{name}={value}": {name: value} for name, values in SETTINGS.items() for value in values}
    return by_method(bench, {title: ZeroShot("doublecca", False, options=each) for title, each in changes.items()})
