"""Whether `discover --model` finds a known shortcut, and how often it finds a slice in mistakes that are random.

The models are those of the table `repair`. The true slice is the test rows whose confounder is not their label's
commonest value in `train`. A slice matches it if the two correlate by 0.5 or more within labels. No model makes random
mistakes, so for those the search inside `discover` is called directly.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd

import hf_debias
from benchmarks.bench import Bench, Facts, Rows
from benchmarks.sets import DataSet
from benchmarks.stock import trained_on
from hf_debias.discovery import api


def rows(bench: Bench) -> Rows:
    """A row per set, with the true slice's rank under each seed."""
    trials, seeds = bench.options.trials or 100, list(bench.seeds(*range(10)))
    sets = bench.sets("airline-tweets", "waterbirds")
    yield ["set", "rank", "without the column", "random mistakes with a slice"]
    for data in sets:
        about = {"slices": data.name, "files": data.digest, "seeds": seeds, "trials": trials, **bench.models}
        facts = bench.once(partial(_measure, bench, data, seeds, trials), **about)
        yield [data.name, *map(" ".join, facts["ranks"]), f"{facts['alarms']} of {trials}"]


def _measure(bench: Bench, data: DataSet, seeds: list[int], trials: int) -> Facts:
    options = {"model": trained_on(data, bench), "encoder": bench.options.encoder, "backbone": bench.options.backbone}
    discover = partial(hf_debias.discover, **options, **data.reading, verbose=False)
    train, test = pd.DataFrame(data.split("train")), pd.DataFrame(data.split("test"))
    usual = pd.crosstab(train["label"], train[data.confounder]).idxmax(axis=1)
    truth = test["label"].map(usual) != test[data.confounder]

    def centred(members: Any) -> Any:
        return pd.Series(members, dtype=float).groupby(test["label"]).transform(lambda each: each - each.mean())

    def rank(found: Any) -> str:
        matches = [centred(test.index.isin(each.rows)).corr(centred(truth)) >= 0.5 for each in found.slices]
        return str(matches.index(True) + 1) if any(matches) else "-"

    tables = data.split("test"), data.label_free("test")
    ranks = [[rank(discover(table, seed=seed)) for seed in seeds] for table in tables]
    return {"ranks": ranks, "alarms": _false_alarms(partial(discover, tables[0]), trials)}


def _false_alarms(discover: Callable[[], Any], trials: int) -> int:
    with patch.object(api, "find_slices", wraps=api.find_slices) as search:
        discover()
    kinds, labels, errors, _ = search.call_args.args
    alarms = 0
    for seed in range(trials):
        order = np.random.default_rng(seed).permutation(len(errors.rows))
        shuffled = replace(errors, wrong=errors.wrong[order], losses=errors.losses[order])
        alarms += bool(api.find_slices(kinds, labels, shuffled, seed))
    return alarms
