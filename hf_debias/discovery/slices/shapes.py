"""From a trait to a slice: for each label, the value of the trait at which the model fails."""

from dataclasses import dataclass
from functools import cached_property
from math import log

import numpy as np

from hf_debias.discovery.slices.errors import RowErrors
from hf_debias.discovery.slices.traits import Trait

NONE = -1


@dataclass(frozen=True, eq=False)
class SliceRule:
    """A slice of rows with `labels` [n]. Each label's choice is `NONE`, a value, or size + v for all values but v.

    `score` is the squared excess of losses, less the cost of the choices.
    """

    trait: Trait
    labels: np.ndarray
    choices: np.ndarray
    score: float

    @cached_property
    def members(self) -> np.ndarray:
        """Which rows [n] are in it."""
        choice, size = self.choices[self.labels], self.trait.size
        return (choice != NONE) & ((self.trait.values == choice % size) == (choice < size))

    @property
    def named(self) -> list[int]:
        """The values that its choices speak of."""
        return np.unique(self.choices[self.choices != NONE] % self.trait.size).tolist()

    def condition(self, label: int) -> str:
        """A label's choice in words."""
        holds, value = divmod(int(self.choices[label]), self.trait.size)
        return self.trait.condition(value, not holds)


def best_shape(trait: Trait, labels: np.ndarray, finding: RowErrors) -> SliceRule:
    """The best of three: one choice for all labels, each label away from its usual value, or a choice per label."""
    size, every = trait.size, np.arange(finding.classes)
    counts, losses = finding.tally(trait.values, size)
    if size > 2:
        counts, losses = (np.hstack([each, each.sum(1, keepdims=True) - each]) for each in (counts, losses))

    pooled = finding.pooled_excess(counts, losses)
    common = np.full(finding.classes, pooled.argmax()), pooled.max().clip(0) ** 2 - 2 * log(len(pooled))

    # This is where a shortcut fails. It follows from the labels alone, so it costs nothing and needs the fewest rows.
    table = np.bincount(labels * size + trait.values, minlength=finding.classes * size).reshape(-1, size)
    usual = (table - table.sum(1, keepdims=True) * table.sum(0) / len(labels)).argmax(1)
    away = usual + size if size > 2 else 1 - usual
    unusual = away, finding.pooled_excess(counts[every, away, None], losses[every, away, None])[0].clip(0) ** 2

    gains = finding.excess(counts, losses).clip(0) ** 2 - 2 * log(counts.size)
    own = np.where(gains.max(1) > 0, gains.argmax(1), NONE), gains.max(1).clip(0).sum()

    choices, score = max(unusual, common, own, key=lambda shape: shape[1])
    return SliceRule(trait, labels, choices, float(score))
