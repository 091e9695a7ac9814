"""Group values that are guessed for some rows or all."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import compress, product
from typing import Any

import numpy as np

from hf_debias.data.values import value_key
from hf_debias.limits import are_crossed
from hf_debias.scoring.columns import Column
from hf_debias.scoring.estimates import check_estimable
from hf_debias.scoring.grouping import NON_MEMBER, Grouping, are_flags, read_groups
from hf_debias.scoring.prediction_powered import Guesses

_OUTSIDE = "none of these"


@dataclass(frozen=True)
class Attribute:
    """What is known of one attribute: each row's value [n] as an index into `values`, or -1 where it is unknown.

    `probabilities` [n, V] guess every row's value, and must have been made without the `known` ones. None is no guess.
    """

    name: str
    values: Sequence[str]
    probabilities: Any
    known: Any

    @property
    def complete(self) -> bool:
        """Whether every row's value is known."""
        return bool((np.asarray(self.known) >= 0).all())

    def select(self, keep: np.ndarray) -> "Attribute":
        """The rows where `keep` is true."""
        probabilities = None if self.probabilities is None else np.asarray(self.probabilities)[keep]
        return Attribute(self.name, self.values, probabilities, np.asarray(self.known)[keep])

    def _guess(self) -> np.ndarray:
        if self.complete:
            return np.eye(len(self.values))[np.asarray(self.known)]
        if self.probabilities is None:
            return np.full((len(self.known), len(self.values)), 1 / len(self.values))
        return np.asarray(self.probabilities, dtype=float)


def memberships(attributes: Sequence[Attribute]) -> list[list[str]] | None:
    """Each row's groups, where attributes are too many to cross and all are known. Otherwise None.

    A 0/1 attribute makes one group, and the rows that are in no such group make another.
    """
    if are_crossed([len(each.values) for each in attributes]) or not all(each.complete for each in attributes):
        return None
    columns, flags = [], []
    for each in attributes:
        flags.append(are_flags(each.values))
        names = [f"{each.name}={value}" for value in each.values]
        if flags[-1]:
            names = ["" if value_key(value) in NON_MEMBER else each.name for value in each.values]
        columns.append([names[value] for value in np.asarray(each.known).tolist()])
    return [
        [*filter(None, row), *[_OUTSIDE] * (any(flags) and not any(compress(row, flags)))]
        for row in zip(*columns, strict=True)
    ]


def crossed(attributes: Sequence[Attribute]) -> tuple[Grouping, Guesses | None]:
    """Each row's likeliest combination of values, and the guesses behind it unless all are known."""
    if all(each.complete for each in attributes):
        return read_groups({a.name: Column(list(a.values), np.asarray(a.known)).to_list() for a in attributes}), None
    check_estimable(1, math.prod(len(each.values) for each in attributes))
    probabilities = reduce(
        lambda a, b: (a[:, :, None] * b[:, None]).reshape(len(a), -1), (each._guess() for each in attributes)
    )
    known = np.array([np.asarray(each.known) for each in attributes])
    codes = np.ravel_multi_index(tuple(known), [len(each.values) for each in attributes], mode="clip")
    guesses = Guesses(probabilities, np.where((known >= 0).all(axis=0), codes, -1))
    title, names = attributes[0].name, list(attributes[0].values)
    if len(attributes) > 1:
        parts = ([f"{each.name}={value}" for value in each.values] for each in attributes)
        title, names = "group", list(map(", ".join, product(*parts)))
    return Grouping(title, names, guesses.best, len(codes)), guesses
