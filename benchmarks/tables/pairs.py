"""Sentence pairs: the default beside plain heads, frozen and fine-tuned, on MultiNLI and on the rows of HANS."""

from benchmarks.bench import Bench, Rows
from benchmarks.runs import Fit
from benchmarks.tables import natural
from benchmarks.tables.suite import by_set

RUNS = {
    **{title: natural.RUNS[title] for title in ("erm", "biases-only", "class-balanced")},
    "default": Fit(),
    "erm, fine-tuned": Fit(None, options={"method": "erm", "fine_tune": True}),
}


def rows(bench: Bench) -> Rows:
    """A row per set. Both sets' confounders are computed."""
    return by_set(bench, RUNS, ["multinli-sample", "hans"])
