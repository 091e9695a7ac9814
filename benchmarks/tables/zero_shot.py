"""DoubleCCA's Tables 1 and 2: the methods of `zero_shot`, without kinds."""

from collections.abc import Mapping

from benchmarks.bench import PAPER_SEEDS, Bench, Rows
from benchmarks.runs import ZeroShot

_WITH_CONFOUNDER = ("orth-cali", "perception", "doublecca+perception", "doublecca+orth-cali", "doublecca+neutral")
RUNS = {
    **{name: ZeroShot(name, confounder=False) for name in ("plain", "waffle", "doublecca")},
    **{name: ZeroShot(name) for name in _WITH_CONFOUNDER},
    "fairerclip": ZeroShot("fairerclip", images="unlabeled"),
    "doublecca, with the phrases": ZeroShot("doublecca"),
}


def rows(bench: Bench) -> Rows:
    """A row per method."""
    return by_method(bench, RUNS)


def by_method(bench: Bench, runs: Mapping[str, ZeroShot]) -> Rows:
    """A row per set and run. The weighted mean gives each group its share of the training split."""
    runs, sets = bench.chosen(runs), bench.sets("waterbirds")
    yield ["set", "run", "worst group (mean)", "its interval", "weighted mean", "mean top probability"]
    for data in sets:
        for title, run in runs.items():
            score = bench.score(data, run, PAPER_SEEDS)
            others = [f"{score[figure]:.1f}" if score.seeds else "" for figure in ("weighted", "confidence")]
            yield [data.name, title, str(score), score.interval, *others]
