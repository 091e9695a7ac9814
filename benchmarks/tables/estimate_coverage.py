"""How often an audit's intervals from 100 answers hold the figures of the true groups, on the suite's test splits.

ERM is compared with the default method. The answers come from the true column, about the rows that `audit` draws. Bad
prompts describe the labels in place of the attribute.
"""

from functools import partial
from typing import Any

import numpy as np

import hf_debias
from benchmarks.bench import Bench, Facts, Rows
from benchmarks.runs import Fit, predictions
from benchmarks.sets import SUITE, DataSet

KINDS = ("good prompts", "bad prompts", "answers alone")
ANSWERS = 100


def rows(bench: Bench) -> Rows:
    """A row per set. Each cell has a figure for each of `KINDS`."""
    trials, sets = bench.options.trials or 200, bench.sets(*SUITE)
    yield [" / ".join(KINDS), "groups covered", "gain covered", "group's width", "gain's width"]
    for data in sets:
        measure = partial(_measure, data, trials, **bench.models)
        facts = bench.once(measure, estimate_coverage=data.name, files=data.digest, trials=trials, **bench.models)
        yield [data.name, *(" / ".join(f"{figure:.0f}" for figure in column) for column in facts["figures"])]


def _measure(data: DataSet, trials: int, **models: str) -> Facts:
    test, good = data.split("test"), data.prompts
    of_labels = dict(zip(good["confounders"][data.confounder], good["labels"].values(), strict=False))
    bad = good | {"confounders": {data.confounder: of_labels}}
    said = {name: predictions(Fit.method(name).model(data, 0, **models), data) for name in ("erm", "offsets")}
    audit = partial(hf_debias.audit, predictions=said, references=test["label"])
    truth, found = audit(groups=test[data.confounder]), []
    values = dict(zip(map(str.strip, test["text"]), test[data.confounder], strict=True))
    for seed in range(trials):
        asked: dict[str, str] = {}

        def ask(text: str, *_: Any, asked: dict[str, str] = asked) -> str:
            return asked.setdefault(text.strip(), values[text.strip()])

        asking = {"texts": test["text"], "ask": ask, "ask_count": ANSWERS, "encoder": models.get("encoder")}
        reports = [audit(prompts=prompts, seed=seed, **asking) for prompts in (good, bad)]
        column = [asked.get(text.strip()) for text in test["text"]]
        reports.append(audit(groups=column, blank_groups="unknown", seed=seed))
        found.append([_coverage(report, truth) for report in reports])
    return {"figures": (100 * np.mean(found, axis=0)).T.tolist()}


def _coverage(report: Any, truth: Any) -> list[float]:
    """The share of both models' groups that are covered, whether the gain is, and the mean widths."""
    pairs = [
        (estimate, next(each.accuracy for each in true.groups if each.name == estimate.name))
        for guessed, true in ((report, truth), (report.comparison.baseline, truth.comparison.baseline))
        for estimate in guessed.groups
    ]
    gain = report.comparison
    return [
        float(np.mean([each.low - 1e-9 <= value <= each.high + 1e-9 for each, value in pairs])),
        gain.low <= truth.comparison.difference <= gain.high,
        float(np.mean([each.high - each.low for each, _ in pairs])),
        gain.high - gain.low,
    ]
