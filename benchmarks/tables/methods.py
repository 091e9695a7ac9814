"""PRIFT's Tables 1 and 2: every method on a frozen encoder, with the true groups that it is defined on."""

from collections.abc import Callable, Mapping
from functools import partial

from benchmarks.bench import PAPER_SEEDS, Bench, Rows
from benchmarks.runs import Fit
from benchmarks.sets import DataSet

LABEL_FREE = ("zero-shot", "erm", "class-balanced", "xrm", "prift", "prift-refined", "offsets")
SUPERVISED = ("jtt", "afr", "ccr", "dfr", "group-dro", "group-balanced", "leace", "inlp")
METHODS = (*LABEL_FREE, *SUPERVISED, "prift-refined:oracle", "offsets:oracle")


def rows(bench: Bench) -> Rows:
    """A row per method."""
    return by_run(bench, {name: partial(_method, name) for name in METHODS})


def by_run(bench: Bench, runs: Mapping[str, Callable[[DataSet], Fit]]) -> Rows:
    """A row per run and a column per set."""
    sets = bench.sets("yelp", "beer")
    yield ["method", "true group labels", *(data.name for data in sets)]
    for title, run_on in bench.chosen(runs).items():
        run = run_on(sets[0])
        told = [f"{run.known:.0%} of training"] * bool(run.known) + ["validation"] * run.validation
        yield [title, ", ".join(told) or "none", *(str(bench.score(data, run_on(data), PAPER_SEEDS)) for data in sets)]


def _method(name: str, _: DataSet) -> Fit:
    return Fit.method(name)
