"""The default method on the suite, by the number of answers that it gets beside the prompts."""

from pathlib import Path

from benchmarks.bench import Bench, Rows
from benchmarks.runs import Fit
from benchmarks.tables.suite import by_set, worst_groups

RUNS = {str(count): Fit(answers=count) for count in (0, 16, 32, 64, 128)} | {"all": Fit(known=1)}


def rows(bench: Bench) -> Rows:
    """A row per set."""
    return by_set(bench, RUNS)


def draw(bench: Bench, folder: Path) -> None:
    """answers.png."""
    from benchmarks.charts import draw_answers

    draw_answers(list(RUNS), worst_groups(bench, list(RUNS.values())), folder / "answers.png")
