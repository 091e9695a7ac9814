"""True values may follow what can be computed and an encoder hardly sees, such as length or word overlap."""

import math

import torch
from torch import Tensor

from hf_debias.data.examples import Examples
from hf_debias.data.measures import KNOWN_LISTS, OF_IMAGES, OF_TEXTS, OVERLAP
from hf_debias.data.rules import Keywords, Range
from hf_debias.groups.rules import measured, meets
from hf_debias.solvers.association import count_table
from hf_debias.solvers.cuts import Cuts, log_evidence
from hf_debias.solvers.membership import UNKNOWN, Clue
from hf_debias.solvers.rows import some_of

_MOST_ROWS, _MOST_VALUES = 500, 8


def best_clue(examples: Examples, known: Tensor, size: int, seed: int) -> Clue | None:
    """The property that best explains the `known` values [n], if it does so better than the labels."""
    rows = some_of((known != UNKNOWN).nonzero().flatten(), _MOST_ROWS, seed)
    if size > _MOST_VALUES or len(known[rows].unique()) < 2:
        return None
    sample, rules = examples.subset(rows.tolist()), _rules(examples)
    found = {name: cuts for name, rule in rules.items() if (cuts := Cuts.of(_numbers(rule, sample), known[rows], size))}
    if not found:
        return None
    name = max(found, key=lambda name: found[name].evidence)
    evidence = found[name].evidence - math.log(len(found))
    if evidence <= log_evidence(count_table(sample.labels, known[rows], len(examples.label_names), size).float()).sum():
        return None
    return Clue(name, found[name].probabilities(_numbers(rules[name], examples)).log(), rows, evidence)


def by_clue(name: str, examples: Examples, values: Tensor, size: int, others: Examples) -> Tensor | None:
    """The probabilities [m, size] of other rows' values, by the clue of this `name` that these values [n] follow."""
    rows, rule = some_of(torch.arange(len(values)), _MOST_ROWS), _rules(examples)[name]
    cuts = Cuts.of(_numbers(rule, examples.subset(rows.tolist())), values[rows], size)
    return None if cuts is None else cuts.probabilities(_numbers(rule, others))


def _rules(examples: Examples) -> dict[str, Keywords | Range]:
    if examples.layout.images:
        return {f"the measure {name!r}": Range(name) for name in OF_IMAGES}
    measures = [*OF_TEXTS, *[OVERLAP] * examples.layout.pairs]
    lists = {f"whether there is {name}": Keywords(words) for name, words in KNOWN_LISTS.items()}
    return {f"the measure {name!r}": Range(name) for name in measures} | lists


def _numbers(rule: Keywords | Range, examples: Examples) -> Tensor:
    numbers = measured(rule, examples, "") if isinstance(rule, Range) else meets(rule, examples, "")
    return torch.tensor(numbers, dtype=torch.float32)
