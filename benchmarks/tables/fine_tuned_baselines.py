"""The default method beside the baselines on Beer, each frozen and fine-tuned in its own way."""

from benchmarks.bench import Bench, Rows
from benchmarks.runs import Fit
from benchmarks.tables.fine_tuning import frozen_and_tuned

RUNS = {name: Fit.method(name) for name in ("offsets", "jtt", "afr", "ccr", "dfr", "group-dro")}


def rows(bench: Bench) -> Rows:
    """A row per method."""
    return frozen_and_tuned(bench, bench.chosen(RUNS), ["beer"])
