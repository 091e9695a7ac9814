"""How often a fit's forecast of its worst group covers the figure on the test rows, and how wide it is."""

from dataclasses import replace
from statistics import fmean

from benchmarks.bench import Bench, Facts, Rows
from benchmarks.sets import NATURAL, SUITE
from benchmarks.tables import suite

RUNS = {title: suite.RUNS[title] for title in ("prompts", "64-answers", "column")}
RUNS |= {f"{title}, 600 rows": replace(RUNS[title], rows=600) for title in ("prompts", "column")}
RUNS |= {
    f"{title}, half the minority": replace(RUNS[title], rows=2000, minority=0.5) for title in ("prompts", "column")
}


def rows(bench: Bench) -> Rows:
    """A row per run, and one for all. Where the verdict gives no interval, a fit is only counted."""
    sets, every = bench.sets(*SUITE, *NATURAL), []
    yield ["run", "fits", "with an interval", "that covers the test figure", "mean width"]
    for title, run in bench.chosen(RUNS).items():
        fits = [facts for data in sets for facts in bench.score(data, run, suite.SEEDS).seeds]
        every += fits
        yield _row(title, fits)
    yield _row("all", every)


def _row(title: str, fits: list[Facts]) -> list[str]:
    given = [(*facts["forecast"], facts["worst"]) for facts in fits if facts["forecast"]]
    covered = sum(low <= worst <= high for low, high, worst in given)
    width = f"{fmean(high - low for low, high, _ in given):.1f}" if given else ""
    return [title, str(len(fits)), str(len(given)), str(covered), width]
