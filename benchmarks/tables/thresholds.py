"""`repair` of a toxicity model at the user's threshold, with a coin and with the true column as the groups.

It is repaired on `train`. The errors on `test` are counted here, by the true groups and without hf_debias. Where a
repair changes only the last layer, one pass through the layers below serves every count.
"""

import random
from collections.abc import Sequence
from functools import cache, partial
from typing import Any

import numpy as np
import torch
import transformers as tf
from numpy.typing import NDArray

import hf_debias
from benchmarks.bench import Bench, Facts, Rows
from benchmarks.sets import DataSet
from benchmarks.tables.repair import recorded, recorded_cells

MODEL, FLAGGED = "unitary/toxic-bert", "toxic"
RUNS = {f"{groups}:{threshold}": (groups, threshold) for threshold in (0.5, 0.1) for groups in ("column", "coin")}


def rows(bench: Bench) -> Rows:
    """Per repair, a row before it, one after, and one after with the threshold moved to the recall of before."""
    for data in bench.sets("civilcomments-sample"):
        test = data.split("test")
        positive, groups = np.array(test["label"]) == FLAGGED, np.array(test[data.confounder])
        errors = [f"{kind}: {value}" for kind in ("false positives", "misses") for value in np.unique(groups)]
        yield ["groups:threshold", "seed", "changed", "model", "recorded", "threshold", "recall", *errors]
        for title, (source, threshold) in bench.chosen(RUNS).items():
            for seed in bench.seeds(0):
                measure = partial(_measure, data, source, threshold, seed)
                facts = bench.once(measure, thresholds=title, model=MODEL, files=data.digest, seed=seed)
                before, after = np.array(facts["before"]), np.array(facts["after"])
                equal = threshold_for(after[positive], int((before[positive] >= threshold).sum()))
                *accuracies, changed = recorded_cells(facts)
                lines = {"before": (before, threshold), "after": (after, threshold), "at equal recall": (after, equal)}
                for (name, (scores, cut)), accuracy in zip(lines.items(), [*accuracies, ""], strict=True):
                    rates = [f"{rate:.1%}" for rate in error_rates(scores >= cut, positive, groups)]
                    yield [title, str(seed), changed, name, accuracy, f"{cut:.3g}", *rates]


def threshold_for(positives: NDArray[np.float64], caught: int) -> float:
    """The highest threshold that flags `caught` of these scores."""
    return float(np.sort(positives)[-caught]) if caught else np.inf


def error_rates(flagged: NDArray[np.bool_], positive: NDArray[np.bool_], groups: NDArray[np.str_]) -> list[float]:
    """Overall recall, each group's rate of false positives, and each group's rate of misses."""
    members = [groups == value for value in np.unique(groups)]
    false_positives = [flagged[each & ~positive].mean() for each in members]
    return [flagged[positive].mean(), *false_positives, *(1 - flagged[each & positive].mean() for each in members)]


def _measure(data: DataSet, source: str, threshold: float, seed: int) -> Facts:
    train, test, column = data.split("train"), data.split("test"), data.confounder
    if source == "coin":
        toss, column = random.Random(seed).choices, "coin"
        train, test = data.label_free("train"), data.label_free("test")
        for table in (train, test):
            table[column] = toss(["heads", "tails"], k=len(table["label"]))
    options = {"group_column": column, "eval_data": test, "threshold": threshold, "seed": seed, "verbose": False}
    repaired = hf_debias.repair(MODEL, train, **options).cpu()
    base, features = _shipped(MODEL, tuple(test["text"]))
    name, weights = _last_layer(base)[0], repaired.state_dict()
    below = (key for key in base.state_dict() if not key.startswith(f"{name}."))
    same = all(torch.equal(base.state_dict()[key], weights[key]) for key in below)
    own = features if same else _features(repaired, MODEL, test["text"])
    return recorded(repaired) | {"before": _scores(base, features), "after": _scores(repaired, own)}


def _last_layer(model: Any) -> tuple[str, torch.nn.Linear]:
    return [(name, each) for name, each in model.named_modules() if isinstance(each, torch.nn.Linear)][-1]


@cache
def _shipped(name: str, texts: Sequence[str]) -> tuple[Any, torch.Tensor]:
    model = tf.AutoModelForSequenceClassification.from_pretrained(name)
    return model, _features(model, name, texts)


@torch.no_grad()
def _features(model: Any, name: str, texts: Sequence[str]) -> torch.Tensor:
    tokenizer = tf.AutoTokenizer.from_pretrained(name)
    features: list[torch.Tensor] = []
    with _last_layer(model)[1].register_forward_pre_hook(lambda _, inputs: features.append(inputs[0])):
        for text in texts:
            model(**tokenizer(text, truncation=True, return_tensors="pt"))
    return torch.cat(features)


@torch.no_grad()
def _scores(model: Any, features: torch.Tensor) -> list[float]:
    """The model has one sigmoid per label."""
    return _last_layer(model)[1](features)[:, model.config.label2id[FLAGGED]].sigmoid().tolist()
