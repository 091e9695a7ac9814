"""The suite: plain and label-free baselines beside the default method, as it is told more."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean

from benchmarks.bench import Bench, Rows, Score, mean_cell
from benchmarks.runs import Fit
from benchmarks.sets import SUITE

SEEDS = (5,)
RUNS = {
    "erm": Fit(None, options={"method": "erm"}),
    "biases-only": Fit.method("biases-only"),
    "xrm": Fit(None, options={"method": "xrm"}),
    "prift-refined": Fit.method("prift-refined"),
    "prompts": Fit(),
    "64-answers": Fit(answers=64),
    "column": Fit(None, known=1),
}


def rows(bench: Bench) -> Rows:
    """A row per set."""
    return by_set(bench, RUNS)


def draw(bench: Bench, folder: Path) -> None:
    """gains.png. Its plain classifier is the stronger of ERM and ERM with its biases moved."""
    from benchmarks.charts import draw_gains

    runs = [RUNS[title] for title in ("erm", "biases-only", "prompts", "64-answers", "column")]
    *sets, (title, _) = worst_groups(bench, runs).items()
    lines = {name: [max(erm, moved), *others] for name, (erm, moved, *others) in sets}
    draw_gains(lines | {title: list(map(fmean, zip(*lines.values(), strict=True)))}, folder / "gains.png")


def by_set(bench: Bench, runs: Mapping[str, Fit], sets: Sequence[str] = SUITE) -> Rows:
    """A column per run and a row per set, and then the mean of those sets that are in the suite."""
    runs, loaded = bench.chosen(runs), bench.sets(*sets)
    if bench.options.rows:
        runs = {title: replace(run, rows=min(bench.options.rows)) for title, run in runs.items()}
    averaged: list[list[Score]] = []
    yield ["set", *runs]
    for data in loaded:
        scores = [bench.score(data, run, SEEDS) for run in runs.values()]
        averaged += [scores] * (data.name in SUITE)
        yield [data.name, *map(str, scores)]
    if len(averaged) > 1:
        yield [mean_title(len(averaged)), *map(mean_cell, zip(*averaged, strict=True))]


def mean_title(count: int) -> str:
    """Only the mean of all its sets is called the suite's."""
    return "suite mean" if count == len(SUITE) else f"mean of {count} sets"


def worst_groups(bench: Bench, runs: Sequence[Fit]) -> dict[str, list[float]]:
    """By set, each run's worst-group accuracy. The last entry is the mean of all these sets."""
    lines = {data.name: [bench.score(data, run, SEEDS)["worst"] for run in runs] for data in bench.sets(*SUITE)}
    title = "suite mean" if set(lines) == set(SUITE) else "mean"
    return lines | {title: [sum(column) / len(lines) for column in zip(*lines.values(), strict=True)]}
