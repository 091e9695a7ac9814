"""True values may follow what can be computed and an encoder hardly sees, such as length or word overlap."""

import math

import torch
from torch import Tensor

from hf_debias.data.examples import Examples
from hf_debias.data.measures import KNOWN_LISTS, OF_IMAGES, OF_TEXTS, OVERLAP
from hf_debias.data.rules import Keywords, Range
from hf_debias.groups.rules import measured, meets
from hf_debias.solvers.association import count_table
from hf_debias.solvers.cuts import Cut, log_evidence
from hf_debias.solvers.membership import UNKNOWN, Clue

_MOST_ROWS = 500


def best_clue(examples: Examples, known: Tensor, size: int, seed: int) -> Clue | None:
    """The property that best explains the `known` values [n], if it does so better than the labels."""
    rows = (known != UNKNOWN).nonzero().flatten()
    rows = rows[torch.randperm(len(rows), generator=torch.Generator().manual_seed(seed))[:_MOST_ROWS]]
    if len(known[rows].unique()) < 2:
        return None
    sample, rules = examples.subset(rows.tolist()), _rules(examples)
    cuts = {name: cut for name, rule in rules.items() if (cut := Cut.of(_numbers(rule, sample), known[rows], size))}
    if not cuts:
        return None
    name = max(cuts, key=lambda name: cuts[name].evidence)
    evidence = cuts[name].evidence - math.log(len(cuts))
    if evidence <= log_evidence(count_table(sample.labels, known[rows], len(examples.label_names), size).float()).sum():
        return None
    return Clue(name, cuts[name].log_probabilities(_numbers(rules[name], examples)), rows, evidence)


def _rules(examples: Examples) -> dict[str, Keywords | Range]:
    if examples.layout.images:
        return {f"the measure {name!r}": Range(name) for name in OF_IMAGES}
    measures = [*OF_TEXTS, *[OVERLAP] * examples.layout.pairs]
    lists = {f"whether there is {name}": Keywords(words) for name, words in KNOWN_LISTS.items()}
    return {f"the measure {name!r}": Range(name) for name in measures} | lists


def _numbers(rule: Keywords | Range, examples: Examples) -> Tensor:
    numbers = measured(rule, examples, "") if isinstance(rule, Range) else meets(rule, examples, "")
    return torch.tensor(numbers, dtype=torch.float32)
