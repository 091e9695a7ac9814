"""What `discover` finds, and what `fit` makes of it, with no prompt written by anyone.

The confounder's column only scores the candidates and the test rows.
"""

import random
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from scipy.optimize import linear_sum_assignment
from scipy.stats.contingency import crosstab
from sklearn.metrics import adjusted_rand_score

import hf_debias
from benchmarks.bench import PAPER_SEEDS, Bench, Facts, Rows
from benchmarks.runs import Fit
from benchmarks.sets import DataSet


def rows(bench: Bench) -> Rows:
    """A row per set."""
    shuffles = bench.options.trials or 5
    sets = bench.sets("yelp", "beer", "civilcomments-sample", "multinli-sample")
    yield ["set", "closest candidate", "agreement", "the first, then prift-refined", "shuffles with a finding"]
    for data in sets:
        measure = partial(_measure, data, shuffles, bench.options.encoder)
        facts = bench.once(measure, discovery=data.name, files=data.digest, shuffles=shuffles, **bench.models)
        cells = ["none", "", ""]
        if "prompts" in facts:
            score = bench.score(data, replace(Fit.method("prift-refined"), prompts=facts["prompts"]), PAPER_SEEDS)
            cells = [f"{facts['rank']} ({facts['kind']})", f"{facts['agreement']:.1%}", str(score)]
        yield [data.name, *cells, f"{facts['alarms']} of {shuffles}"]


def agreement(values: Sequence[str | None], truth: Sequence[str]) -> float:
    """The share of rows on which a split equals the true values, under the best one-to-one naming of its sides."""
    table = crosstab(*_known(values, truth)).count
    return float(table[linear_sum_assignment(table, maximize=True)].sum() / table.sum())


def _known(values: Sequence[str | None], truth: Sequence[str]) -> list[Sequence[str]]:
    """Both columns, for the rows that were in the sample."""
    return list(zip(*(pair for pair in zip(values, truth, strict=True) if pair[0] is not None), strict=True))


def _measure(data: DataSet, shuffles: int, encoder: str | None) -> Facts:
    train, truth = data.label_free("train"), data.split("train")[data.confounder]
    discover = partial(hf_debias.discover, **data.reading, encoder=encoder, verbose=False)
    shuffled = (random.Random(seed).sample(train["label"], len(truth)) for seed in range(shuffles))
    facts: Facts = {"alarms": sum(bool(discover(train | {"label": labels}).candidates) for labels in shuffled)}
    if not (candidates := (found := discover(train)).candidates):
        return facts
    # Not by agreement, which any split with one large side has much of.
    closest = max(candidates, key=lambda each: adjusted_rand_score(*_known(each.values, truth)))
    about = {"rank": candidates.index(closest) + 1, "kind": closest.kind, "agreement": agreement(closest.values, truth)}
    return facts | about | {"prompts": found.prompts}
