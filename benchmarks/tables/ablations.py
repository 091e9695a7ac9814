"""PRIFT's Tables 3, 7 and 8 and its Figure 4. Each row changes one thing in `methods`."""

from collections.abc import Callable
from dataclasses import replace

from benchmarks.bench import Bench, Rows
from benchmarks.runs import Fit
from benchmarks.sets import DataSet
from benchmarks.tables.methods import by_run

# Those for Yelp are the paper's, and Beer's follow their pattern.
FEATURES = {
    "Hemingway": "Short, direct, and concise sentences",
    "Shakespeare": "Archaic, ornate, and poetic language",
    "appearance": "Colour, clarity, and head of foam",
    "aroma": "Smell, scent, and nose",
}


def _reversed_labels(data: DataSet) -> Fit:
    labels = data.prompts["labels"]
    prompts = data.prompts | {"labels": dict(zip(labels, reversed(labels.values()), strict=True))}
    return replace(Fit.method("prift"), prompts=prompts)


def _reworded(data: DataSet, words: dict[str, str]) -> Fit:
    values = {value: words.get(value, value) for value in data.prompts["confounders"][data.confounder]}
    return replace(Fit.method("prift-refined"), prompts=data.prompts | {"confounders": {data.confounder: values}})


RUNS: dict[str, Callable[[DataSet], Fit]] = {
    "prift, no projection, no DRO": lambda _: Fit.method("prift", strength=0.0, dro=False),
    "prift, no DRO": lambda _: Fit.method("prift", dro=False),
    "prift, no projection": lambda _: Fit.method("prift", strength=0.0),
    "prift:refined": lambda _: Fit.method("prift:refined"),
    "prift:probe": lambda _: replace(Fit.method("prift:probe"), known=0.1),
    "prift:oracle": lambda _: Fit.method("prift:oracle"),
    "prift, label prompts reversed": _reversed_labels,
    "prift-refined, no projection": lambda _: Fit.method("prift-refined", strength=0.0),
    "prift-refined:prototype": lambda _: Fit.method("prift-refined:prototype"),
    "prift-refined, bare prompts": lambda data: _reworded(data, {}),
    "prift-refined, lists of features": lambda data: _reworded(data, FEATURES),
}


def rows(bench: Bench) -> Rows:
    """A row per change."""
    return by_run(bench, RUNS)
