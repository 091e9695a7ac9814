"""The default method with a frozen encoder and with --fine-tune, on Beer and the suite."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from benchmarks.bench import Bench, Rows, Score, mean_cell
from benchmarks.runs import Fit
from benchmarks.sets import SUITE
from benchmarks.tables.suite import mean_title

SEEDS = (0,)


def rows(bench: Bench) -> Rows:
    """A row per set."""
    return frozen_and_tuned(bench, {"default": Fit()}, ["beer", *SUITE])


def frozen_and_tuned(bench: Bench, runs: Mapping[str, Fit], sets: Sequence[str]) -> Rows:
    """A row per run and set, and each run's mean on those sets that are in the suite."""
    loaded = bench.sets(*sets)
    yield ["set", "method", "frozen", "with --fine-tune", "its worst group's interval", "winner"]
    for title, run in runs.items():
        averaged: list[list[Score]] = []
        for data in loaded:
            frozen = bench.score(data, run, SEEDS)
            tuned = bench.score(data, replace(run, options=run.options | {"fine_tune": True}), SEEDS)
            winners = ", ".join(facts["fine_tuning"]["winner"] for facts in tuned.seeds)
            averaged += [[frozen, tuned]] * (data.name in SUITE)
            yield [data.name, title, str(frozen), str(tuned), tuned.interval, winners]
        if len(averaged) > 1:
            yield [mean_title(len(averaged)), title, *map(mean_cell, zip(*averaged, strict=True)), "", ""]
