"""The natural sets, whose shortcuts were not induced: the baselines beside the default method, as it is told more."""

from benchmarks.bench import Bench, Rows
from benchmarks.runs import Fit
from benchmarks.sets import NATURAL
from benchmarks.tables import suite

RUNS = {
    **{title: suite.RUNS[title] for title in ("erm", "biases-only")},
    "class-balanced": Fit(None, options={"method": "class-balanced"}),
    **{title: suite.RUNS[title] for title in ("prompts", "64-answers", "column")},
}


def rows(bench: Bench) -> Rows:
    """A row per set."""
    return suite.by_set(bench, RUNS, NATURAL)
