"""Accuracy on the test rows before and after `repair` from prompts, as it records them.

On Yelp the model is a shipped one. On any other set a small one is trained on `train`, and then repaired on `val`,
which it has not seen, and on `train`, which it has.
"""

import tempfile
from collections.abc import Callable
from functools import partial
from typing import Any

import hf_debias
from benchmarks.bench import Bench, Facts, Rows, cell
from benchmarks.sets import DataSet
from benchmarks.stock import trained_on

SST2 = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"


def rows(bench: Bench) -> Rows:
    """A row per repair."""
    sets = bench.sets("airline-tweets", "politeness-site", "crisis-type", "waterbirds", "yelp")
    runs = {f"{data.name}:{title}": (data, run) for data in sets for title, run in _runs(bench, data).items()}
    yield ["set:repaired on", "seed", "before", "after", "changed"]
    for title, (data, run) in bench.chosen(runs).items():
        for seed in bench.seeds(0):
            facts = bench.once(partial(run, seed), repair=title, files=data.digest, seed=seed, **bench.models)
            yield [title, str(seed), *recorded_cells(facts)]


def recorded(model: Any) -> Facts:
    """What a repaired model says of its repair."""
    return {name: model.config.fit_settings.get(name) for name in ("repair", "evaluation", "report", "verdict")}


def recorded_cells(facts: Facts) -> list[str]:
    """The accuracies before and after, and how deep the weights changed."""
    reports = [facts["evaluation"][name] for name in ("before", "after")]
    cells = [cell(100 * each["worst_group_accuracy"], 100 * each["accuracy"]) for each in reports]
    return [*cells, facts["repair"]["depth"]]


def _runs(bench: Bench, data: DataSet) -> dict[str, Callable[[int], Facts]]:
    table, told = data.label_free, {"prompts": data.prompts, "encoder": bench.options.encoder}
    repair = partial(hf_debias.repair, **told, **data.reading, verbose=False)

    def measure(model: Any, train: Any, seed: int) -> Facts:
        return recorded(repair(model, train, eval_data=data.split("test"), seed=seed))

    def trained(split: str, seed: int) -> Facts:
        return measure(trained_on(data, bench), table(split), seed)

    def again(seed: int) -> Facts:
        first, second = ({name: cells[start::2] for name, cells in table("train").items()} for start in (0, 1))
        with tempfile.TemporaryDirectory() as fine:
            repair(SST2, first, seed=seed).save_pretrained(fine)
            return measure(fine, second, seed)

    if data.name == "yelp":
        return {"train": partial(measure, SST2, table("train")), "other-half": again}
    return {split: partial(trained, split) for split in ("val", "train")}
