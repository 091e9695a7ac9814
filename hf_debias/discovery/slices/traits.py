"""What every kind of slice provides: ways to divide the rows, and words for their sides."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import torch

from hf_debias.data.rules import REST, Range, cuts_at
from hf_debias.discovery.partitions import Partition, prompted
from hf_debias.discovery.sample import SearchSample
from hf_debias.discovery.slices.errors import RowErrors

# A prompts file lists all of a trait's values up to so many, and else only those that a slice names.
MOST_VALUES = 8
_SHARES = (0.1, 0.25, 0.5, 0.75, 0.9)


@dataclass(frozen=True, eq=False)
class Trait(ABC):
    """Each row's value [n], counted from 0."""

    values: np.ndarray

    @property
    def size(self) -> int:
        """How many values there are."""
        return int(self.values.max()) + 1

    @abstractmethod
    def condition(self, value: int, holds: bool) -> str:
        """Words that follow "rows", for those that have a value or, unless it `holds`, for all others."""

    def confounder(self, sample: SearchSample, named: Sequence[int]) -> tuple[str | None, Partition | None]:
        """Its name in a prompts file, if it has one of its own, and prompts that tell the `named` values apart."""
        values = self.values
        if self.size > MOST_VALUES:
            values = np.where(np.isin(values, named), values, -1)
        return None, prompted(sample, torch.from_numpy(np.unique(values, return_inverse=True)[1]))

    @property
    def fixed(self) -> bool:
        """Whether it is a fixed phrase, and so surely one thing."""
        return False

    @property
    def mixed(self) -> bool:
        """Whether its values can cross several things."""
        return False

    @property
    def words(self) -> Sequence[str]:
        """The words that decide it, which can be swapped or removed in a text."""
        return ()


class SliceKind(ABC):
    """One source of traits. It is made without the model's mistakes, and later shown only half of them.

    `tries` is how many traits it has to choose from: the more, the more evidence each needs. `notes` are for the user.
    A kind is `recorded` if the user's data states its traits. They are then listed even where a guess explains more.
    """

    name: ClassVar[str]
    recorded: ClassVar[bool] = False
    tries: int
    notes: Sequence[str] = ()

    @abstractmethod
    def __init__(self, sample: SearchSample) -> None: ...

    @abstractmethod
    def traits(self, finding: RowErrors) -> Sequence[Trait]:
        """The traits that are worth a look."""


class FixedKind(SliceKind):
    """A kind with so few traits that all get a look."""

    def __init__(self, sample: SearchSample) -> None:
        self._traits = [trait for trait in self.propose(sample) if trait.values.min() < trait.values.max()]
        self.tries = len(self._traits)

    @abstractmethod
    def propose(self, sample: SearchSample) -> Iterator[Trait]:
        """All of its traits."""

    def traits(self, finding: RowErrors) -> Sequence[Trait]:
        """All of them, whatever the mistakes."""
        return self._traits


@dataclass(frozen=True, eq=False)
class Cutoff(Trait):
    """Whether a number is above the limit of a `rule`, as 1, or not. `subject` names it, and `unit` follows it."""

    subject: str
    rule: Range
    unit: str

    def condition(self, value: int, holds: bool) -> str:
        """Such as "where length is over 40 characters"."""
        over = self.rule.over or 0
        limit = f"{over:,.0f}" if abs(over) >= 10_000 else f"{over:g}"
        return f"where {self.subject} is {'over' if value == holds else 'at most'} {limit}{self.unit}"

    def confounder(self, sample: SearchSample, named: Sequence[int]) -> tuple[str | None, Partition | None]:
        """The rule itself, under the name of what it measures."""
        return self.rule.measure or self.rule.column, Partition.of_keywords(sample, {"low": REST, "high": self.rule})


def thresholds(numbers: np.ndarray, source: Range, subject: str, unit: str = "") -> Iterator[Cutoff]:
    """Cuts near a few quantiles of the numbers [n] that a `source` gives. NaN is above no limit."""
    for limit in cuts_at(numbers, _SHARES):
        yield Cutoff((numbers > limit).astype(int), subject, replace(source, over=limit), unit)
