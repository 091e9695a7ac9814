"""Training rows of which none breaks the pattern: the default method beside the rows alone and the prompts alone."""

from dataclasses import replace

from benchmarks.bench import Bench, Rows
from benchmarks.runs import TERMS, Fit
from benchmarks.tables.suite import SEEDS

_RUNS = {
    "erm": Fit(None, options={"method": "erm"}),
    "zero-shot": Fit.method("zero-shot"),
    "prompts": Fit(),
    "prompts and column": Fit(known=1),
    "with an invariance": Fit("invariant"),
}
RUNS = {title: replace(run, minority=0) for title, run in _RUNS.items()}


def rows(bench: Bench) -> Rows:
    """A row per set. Only the airlines' names make an invariance."""
    runs = bench.chosen(RUNS)
    yield ["set", *runs]
    for data in bench.sets("airline-tweets", "crisis-type", "politeness-site"):
        lacking = {"with an invariance"} if data.name not in TERMS else set()
        yield [
            data.name,
            *("" if title in lacking else str(bench.score(data, run, SEEDS)) for title, run in runs.items()),
        ]
