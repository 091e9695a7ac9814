"""Group values that are guessed for some rows or all."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import product
from typing import Any

import numpy as np

from hf_debias.scoring.columns import Column
from hf_debias.scoring.estimates import check_estimable
from hf_debias.scoring.grouping import Grouping, read_groups
from hf_debias.scoring.prediction_powered import Guesses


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
