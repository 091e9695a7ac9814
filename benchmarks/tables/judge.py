"""How often `repair` changes a model, in trials on resampled embeddings of the suite.

Each trial splits a set's rows three ways: for a logistic model, for its repair, and for a check on balanced groups. It
calls the repair's own race, since a thousand passes through an encoder would take days.
"""

from collections.abc import Sequence
from functools import cache, partial

import torch
from sklearn.linear_model import LogisticRegression
from torch import Tensor

from benchmarks.bench import Bench, Facts, Rows
from benchmarks.sets import SUITE, DataSet
from hf_debias.data.prompts import Confounder
from hf_debias.encoders.choice import load_encoder
from hf_debias.fixes.fix import Problem
from hf_debias.fixes.offsets import Offsets
from hf_debias.groups.evidence import Evidence
from hf_debias.groups.inference import settled
from hf_debias.groups.membership import Groups
from hf_debias.repairing.refitting import refit

TRIALS = 100
# Whether the model's rows have the shortcut, whether the repair's have, and whether its groups come from a coin.
CASES = {
    "a coin as the group": (True, True, True),
    "no shortcut": (False, False, False),
    "a fine model, skewed rows": (False, True, False),
    "a real shortcut": (True, True, False),
}
_RARE_SHARE = 0.1


def rows(bench: Bench) -> Rows:
    """A row per case. The sets take turns."""
    sets = bench.sets(*SUITE)
    yield ["case", "trials", "weights changed", "a gain foretold", "lose over 2 points", "mean change, where changed"]
    for title, case in bench.chosen(CASES).items():
        trials = []
        for seed in bench.seeds(*range(TRIALS)):
            data = sets[seed % len(sets)]
            trial = partial(_trial, data, bench.options.encoder, case, seed)
            trials.append(bench.once(trial, judge=title, files=data.digest, seed=seed, **bench.models))
        changes = [each["after"] - each["before"] for each in trials if each["changed"]]
        counts = len(trials), len(changes), sum(each["claimed"] for each in trials), sum(c < -0.02 for c in changes)
        yield [title, *map(str, counts), f"{100 * sum(changes) / len(changes):+.1f}" if changes else ""]


def _trial(data: DataSet, encoder: str | None, case: Sequence[bool], seed: int) -> Facts:
    features, labels, values = _embedded(data, encoder)
    generator, groups = torch.Generator().manual_seed(seed), labels * (values.max() + 1) + values
    own, repaired, checked = (
        _resampled(part, labels, groups, skewed=skewed)
        for part, skewed in zip(_thirds(groups, generator), (*case[:2], False), strict=True)
    )
    model = LogisticRegression(C=1 / len(own), max_iter=500).fit(features[own], labels[own])
    logits = torch.tensor(model.predict_log_proba(features)).float()

    told = torch.randint(2, repaired.shape, generator=generator) if case[2] else values[repaired]
    confounder = Confounder("group", {str(value): [] for value in range(int(told.max()) + 1)}, {})
    membership = settled(Evidence(confounder, "oracle", "group", told, told < 0, 0, None))
    problem = Problem(features[repaired], Groups(labels[repaired], [membership]), repaired, seed, logits[repaired])
    found = refit(problem, Offsets(), logits[repaired], positive=1 if logits.shape[1] == 2 else None)
    new = logits if found.solution is None else found.solution(features) + found.solution.anchor_scale * logits

    def worst_group(scores: Tensor) -> float:
        right = (scores.argmax(1) == labels)[checked].float()
        return min(float(right[groups[checked] == group].mean()) for group in groups.unique())

    gain = found.race.gain if found.race and found.solution else None
    figures = {"before": worst_group(logits), "after": worst_group(new + found.biases)}
    return figures | {"changed": found.winner != "no change", "claimed": bool(gain and gain.low > 0)}


@cache
def _embedded(data: DataSet, encoder: str | None) -> tuple[Tensor, Tensor, Tensor]:
    """The standardised embeddings of the training and test rows, with their labels and values."""
    table = {name: cells + data.split("test")[name] for name, cells in data.split("train").items()}
    texts = [(text.strip(),) for text in table["text"]]
    distinct = sorted({text: row for row, text in enumerate(texts)}.values())
    features = load_encoder(encoder, images=False).embed([texts[row] for row in distinct], None)[0][:]
    labels, values = (
        torch.tensor([sorted(set(cells)).index(cells[row]) for row in distinct])
        for cells in (table["label"], table[data.confounder])
    )
    return (features - features.mean(0)) / features.var(0).mean().sqrt(), labels, values


def _thirds(groups: Tensor, generator: torch.Generator) -> list[Tensor]:
    order = torch.randperm(len(groups), generator=generator)
    order = order[groups[order].argsort(stable=True)]
    return [order[start::3] for start in range(3)]


def _resampled(rows: Tensor, labels: Tensor, groups: Tensor, *, skewed: bool) -> Tensor:
    """As many of the rows as give groups of one size, or else each label's largest group nine tenths of it."""
    members = [rows[groups[rows] == group] for group in groups.unique()]
    if not skewed:
        return torch.cat([each[: min(map(len, members))] for each in members])
    kept = []
    for label in labels.unique():
        common, *rare = sorted((each for each in members if labels[each[0]] == label), key=len, reverse=True)
        kept += [common, *(each[: round(len(common) * _RARE_SHARE / (1 - _RARE_SHARE) / len(rare))] for each in rare)]
    return torch.cat(kept)
