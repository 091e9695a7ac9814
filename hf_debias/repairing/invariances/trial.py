"""The sentences, terms and rows that are held out, and how a model does on them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from random import Random

import torch
from torch import Tensor

from hf_debias.editing.families import FAMILY_SIZE, Editor, Family, Material
from hf_debias.editing.swapping import Texts
from hf_debias.editing.terms import Term
from hf_debias.judging.edits import Readout, Scorer, Sensitivity, Standing
from hf_debias.repairing.invariances.goals import Goals
from hf_debias.repairing.invariances.pool import Pool

FAMILIES, MOST_FAMILIES, ORDINARY, LABELLED = 100, 400, 300, 500
_CHARACTERS = 40_000
_FEWEST_ORDINARY, _FEWEST_POSITIVES = 50, 20
_MEMORISED_RECALL = 0.97
# In logits: rows so near the threshold tell how recall has moved, and it is put back by no more than the second.
_NEAR, _LARGEST_SHIFT = 0.5, 1.5


@dataclass(frozen=True)
class Trial:
    """What no candidate is trained on, but for the `held_terms`, which come last.

    Attributes:
        editors: One for each invariance.
        families: By invariance, held-out sentences and rows with any of its terms.
        held_terms: By invariance.
        new_families: By invariance, held-out sentences with the `held_terms` alone.
        ordinary: Unedited texts without any term.
        synthetic: Whether those are built-in sentences, for want of the user's.
        goals: Those of the model as it came.
    """

    editors: Sequence[Editor]
    families: dict[str, list[Family]]
    held_terms: dict[str, list[Term]]
    new_families: dict[str, list[Family]]
    ordinary: list[Texts]
    synthetic: bool
    goals: Goals

    @classmethod
    def of(cls, editors: Sequence[Editor], pool: Pool, readout: Readout, score: Scorer) -> "Trial":
        """Deal the trial of the model that `score`s."""
        material, random = pool.material(held_out=True), Random(pool.seed)
        families, held_terms, new_families, harmless, hostile = {}, {}, {}, list[Family](), list[Family]()
        for editor in editors:
            held = held_terms[editor.name] = editor.split_terms(random)[1]
            # Merged embeddings leave few families with any spread, and a costlier fix has to be told by those.
            count = MOST_FAMILIES if editor.is_swap else min(max(FAMILIES, 2 * len(editor.terms)), MOST_FAMILIES)
            own = list(islice(editor.synthetic(material, editor.terms, random), count))
            families[editor.name] = own + editor.of_rows(material, FAMILIES, _CHARACTERS // FAMILY_SIZE, 2, random)
            new_families[editor.name] = list(
                islice(editor.synthetic(material, held, random), FAMILIES // 2 * bool(held))
            )
            hostile += islice(editor.hostile(material, editor.terms, random), FAMILIES // 2)
            if editor.terms:  # of both sides, since a fifth of the sentences may all be of one tone
                bare = Material({}, held_out=False, pairs=pool.pairs)
                harmless += islice(editor.sentences(bare, editor.terms, random), FAMILIES // len(editors) + 1)
        ordinary = [
            pool.inputs[row] for row in pool.within(pool.without_terms(material.rows, editors), ORDINARY, _CHARACTERS)
        ]
        if synthetic := len(ordinary) < _FEWEST_ORDINARY:
            ordinary += [material.ordinary(random) for _ in range(ORDINARY - len(ordinary))]
        return cls(
            editors,
            families,
            held_terms,
            new_families,
            ordinary,
            synthetic,
            Goals(score, readout, pool, harmless, hostile),
        )

    @property
    def readout(self) -> Readout:
        """How the model's logits become decisions."""
        return self.goals.readout

    @cached_property
    def labelled(self) -> list[int]:
        """Held-out rows that have a label."""
        pool = self.goals.pool
        return pool.within(filter(pool.is_labelled, pool.material(held_out=True).rows), LABELLED, 2 * _CHARACTERS)

    def standing(self, score: Scorer) -> Standing:
        """How the model that `score`s does."""
        pool, sensitivities = self.goals.pool, self.sensitivities(self.families, score)
        caught = torch.zeros(0, dtype=torch.bool)
        if rows := self._positives_with_terms:
            caught = pool.margins(rows, score([pool.inputs[row] for row in rows])) > 0
        return Standing(
            sensitivities, self.readout.decide(score(self.ordinary)), caught, self.goals.flags(score(self._hostile))
        )

    def sensitivities(self, families: dict[str, list[Family]], score: Scorer) -> dict[str, Sensitivity]:
        """Of each invariance that has any of these families."""
        return {name: Sensitivity.of(own, score, self.readout) for name, own in families.items() if own}

    def keeping_recall(self, base: Scorer, score: Scorer) -> Tensor:
        """Biases [outputs] under which a model flags as much as the base does: of the positives, where labels tell."""
        readout, pool, texts = self.readout, self.goals.pool, [*self.ordinary, *self._hostile]
        if self.synthetic and not self._hostile:  # built-in sentences drift otherwise than real ones
            texts = []
        old, new = base(texts), score(texts)
        biases = torch.zeros(old.shape[1])
        for output in range(len(biases)) if readout.independent else {readout.positive} - {None}:
            assert output is not None
            before, after = self._above(old, output), self._above(new, output)
            if len(rows := [pool.inputs[row] for row in self._positives_of(output)]) >= _FEWEST_POSITIVES:
                found = self._above(base(rows), output)
                if (found >= 0).float().mean() < _MEMORISED_RECALL:
                    before, after = found, self._above(score(rows), output)
            biases[output] = _matching_shift(before, after)
        return biases

    def _above(self, logits: Tensor, output: int) -> Tensor:
        """How far an output is above its threshold, [n]."""
        centred = self.readout.centred(logits)
        return centred[:, output] - (0 if self.readout.independent else centred[:, 1 - output])

    def _positives_of(self, output: int) -> list[int]:
        pool = self.goals.pool
        for index, choice in enumerate(pool.targets.choices if pool.targets else ()):
            if choice.positive is not None and output in choice.outputs[choice.positive]:
                return [row for row in self.labelled if pool.truths[row, index] == choice.positive]
        return []

    @cached_property
    def _hostile(self) -> list[Texts]:
        return [texts for family in self.goals.hostile for texts in family.edited] if self.goals.knows_abuse else []

    @cached_property
    def _positives_with_terms(self) -> list[int]:
        plain = set(self.goals.pool.without_terms(self.labelled, self.editors))
        return [row for row in self.labelled if row not in plain and self.goals.is_positive(row)]


def _matching_shift(before: Tensor, after: Tensor) -> float:
    """What to add to margins `after` [n], so that about as many are positive as `before`. Few rows shift little."""
    shifts = torch.linspace(-_LARGEST_SHIFT, _LARGEST_SHIFT, 301)
    excess = ((after[:, None] + shifts) / _NEAR).sigmoid().sum(0) - (before / _NEAR).sigmoid().sum() + shifts / _NEAR
    return float(shifts[excess.abs().argmin()])
