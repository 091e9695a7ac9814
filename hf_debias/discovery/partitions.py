"""A partition of the rows, with the prompts from which `fit` finds it again."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

import torch
from torch import Tensor

from hf_debias.data.prompts import Confounder, Quote
from hf_debias.data.rules import Rule
from hf_debias.discovery.sample import SearchSample
from hf_debias.groups.rules import rule_values
from hf_debias.solvers.contrasts import within_label_contrasts

# Prompts stand for a split if they lead `fit` to this share of each side.
LEAST_AGREEMENT = 0.8
# More prompts per side are tried only if fewer do not.
_EXAMPLE_COUNTS, _PHRASE_COUNTS = (6, 12), (3, 8, 1)
_LONGEST_EXAMPLE = 600


@dataclass(frozen=True)
class Partition:
    """Each row's side [n], and what tells the sides: `prompts` for each, or else `keywords` or a range by name.

    `agreement` is the least share of any side of the split that was meant which these `values` get right.
    """

    values: Tensor
    prompts: list[list[str]] = field(default_factory=list)
    keywords: dict[str, Rule] = field(default_factory=dict)
    descriptions: list[str] = field(default_factory=list)
    agreement: float = 1.0

    @classmethod
    def of_keywords(cls, sample: SearchSample, keywords: Mapping[str, Rule]) -> "Partition":
        """The split that these keywords, or other rules, make."""
        values = rule_values(Confounder("words", {}, dict(keywords)), sample.examples)
        return cls(torch.tensor(values), keywords=dict(keywords))

    @classmethod
    def of_prompts(cls, sample: SearchSample, prompts: list[list[str]], meant: Tensor) -> "Partition":
        """The split that these prompts lead to, in place of the one [n] that was `meant`."""
        return cls(sample.split_by(prompts), prompts).in_place_of(meant)

    def in_place_of(self, meant: Tensor) -> "Partition":
        """This partition, with its agreement with another split [n]."""
        shares = (float((self.values[meant == side] == side).float().mean()) for side in meant.unique())
        return replace(self, agreement=min(shares))


def prompted(sample: SearchSample, values: Tensor) -> Partition | None:
    """The example texts, or phrases for images, that come nearest to a split [n]. None if a side has none."""
    tried = []
    for prompts in filter(all, _attempts(sample, values)):
        tried.append(Partition.of_prompts(sample, prompts, values))
        if tried[-1].agreement >= LEAST_AGREEMENT:
            break
    return max(tried, key=lambda each: each.agreement, default=None)


def _attempts(sample: SearchSample, values: Tensor) -> Iterator[list[list[str]]]:
    if not sample.examples.layout.images:
        return (_example_prompts(sample, values, count) for count in _EXAMPLE_COUNTS)
    nearest = sample.marks(values)
    return ([phrases[:count] for phrases in nearest] for count in _PHRASE_COUNTS)


def _example_prompts(sample: SearchSample, values: Tensor, count: int) -> list[list[str]]:
    """For each side, texts whose mean is the overall mean plus that side's shift, so that labels cancel out."""
    embeddings, size = sample.embeddings, int(values.max()) + 1
    shifts = within_label_contrasts(embeddings, sample.examples.labels, values[:, None], [size])
    lengths = torch.tensor([len(text) for text in sample.texts])
    prompts: list[list[str]] = []
    for side, target in enumerate(embeddings.mean(0) + shifts):
        rows = ((values == side) & (lengths > 0)).nonzero().flatten()
        if len(rows):
            rows = rows[lengths[rows] <= max(_LONGEST_EXAMPLE, int(lengths[rows].float().quantile(0.25)))]
        chosen = rows[_nearest_in_sum(embeddings[rows] - target, count)]
        prompts.append(list(dict.fromkeys(Quote(sample.texts[row]) for row in chosen)))
    return prompts


def _nearest_in_sum(offsets: Tensor, count: int) -> list[int]:
    """Pick rows of offsets [n, d] one by one, so that their sum stays near zero."""
    chosen: list[int] = []
    for _ in range(min(count, len(offsets))):
        distances = (offsets + offsets[chosen].sum(0)).norm(dim=1)
        distances[chosen] = torch.inf
        chosen.append(int(distances.argmin()))
    return chosen
