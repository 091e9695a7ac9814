"""The user's rows as invariances see them: labelled or not, with terms or without, for training or held out."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, zip_longest
from random import Random

import torch
from torch import Tensor

from hf_debias.data.examples import Examples, copy_key
from hf_debias.editing.families import HELD_OUT_EVERY, Editor, Material
from hf_debias.editing.swapping import TermFinder, Texts
from hf_debias.repairing.targets import Targets

_MOST_ROWS = 50_000  # that are searched for terms


@dataclass(frozen=True)
class Pool:
    """The `inputs`. The first have `truths` [labelled, choices], and the last of those are the `reported` mistakes."""

    inputs: list[Texts]
    truths: Tensor
    reported: range
    targets: Targets | None
    pairs: bool
    seed: int

    @classmethod
    def of(
        cls,
        labelled: Examples | None,
        mistakes: Examples | None,
        unlabelled: Sequence[Texts],
        targets: Targets | None,
        *,
        pairs: bool,
        seed: int,
    ) -> "Pool":
        """Labelled rows keep their numbers."""
        parts = [each for each in (labelled, mistakes) if each is not None]
        truths = torch.cat([targets.truths(each) for each in parts]) if targets and parts else torch.zeros(0, 1)
        inputs = [*(texts for each in parts for texts in each.inputs), *unlabelled]
        return cls(inputs, truths, range(len(labelled or ()), len(truths)), targets, pairs, seed)

    def material(self, *, held_out: bool) -> Material:
        """One side's rows, in a random order in which the labels take turns, so that a cut keeps a rare one."""
        return Material({row: self.inputs[row] for row in self._sides[held_out]}, held_out, self.pairs)

    def is_labelled(self, row: int) -> bool:
        """Whether a row has a label."""
        return row < len(self.truths)

    def margins(self, rows: Sequence[int], logits: Tensor) -> Tensor:
        """By how much logits [n, outputs] are right for these labelled rows, [n]. Below zero they are wrong."""
        assert self.targets is not None
        return self.targets.margins(logits, self.truths[list(rows)])

    def is_right(self, row: int, logits: Tensor) -> bool | None:
        """Whether logits [outputs] are right for a row. None if it has no label."""
        return bool(self.margins([row], logits[None]) > 0) if self.is_labelled(row) else None

    def within(self, rows: Iterable[int], count: int, characters: int) -> list[int]:
        """The first of these rows, up to a `count` and to so many `characters` in all."""
        taken: list[int] = []
        for row in rows:
            characters -= sum(map(len, self.inputs[row]))
            if len(taken) == count or (characters < 0 and taken):
                break
            taken.append(row)
        return taken

    def without_terms(self, rows: Iterable[int], editors: Sequence[Editor]) -> Iterable[int]:
        """Those of the rows that none of the invariances' terms is in."""
        finder = TermFinder([term for each in editors for term in each.terms])
        return (row for row in rows if row not in self.reported and not finder.found_in(self.inputs[row]))

    @cached_property
    def _sides(self) -> dict[bool, list[int]]:
        """A row's side follows from its text, so its copies share it. Reported mistakes are all trained on."""
        random, others = Random(self.seed), [row for row in range(len(self.inputs)) if row not in self.reported]
        by_label: dict[tuple[int, ...], list[int]] = {}
        for row in random.sample(others, min(len(others), _MOST_ROWS)):
            by_label.setdefault(tuple(self.truths[row].tolist()) if self.is_labelled(row) else (), []).append(row)
        order = [row for row in chain.from_iterable(zip_longest(*by_label.values())) if row is not None]
        taught, sides = {copy_key(self.inputs[row]) for row in self.reported}, {False: [], True: list[int]()}
        for row in order:
            key = copy_key(self.inputs[row])
            sides[key not in taught and (int(key[1:], 16) + self.seed) % HELD_OUT_EVERY == 0].append(row)
        return sides
