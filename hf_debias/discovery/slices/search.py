"""Find slices on one half of the rows, confirm them on the other, and merge those that say the same."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import log

import numpy as np
from scipy.stats import false_discovery_control

from hf_debias.discovery.slices.errors import RowErrors
from hf_debias.discovery.slices.shapes import SliceRule, best_shape
from hf_debias.discovery.slices.traits import SliceKind

FALSE_DISCOVERY_RATE = 0.05
FEWEST_ROWS = 8
_MOST_TESTS = 20
_LEAST_SCORE = 2.0
# Correlations within labels, from which two slices are tested as one, and from which the plainer kind speaks for both.
_ALIKE, _SAME = 0.6, 0.8
_RELATED = 0.3
# It must also reach this share of the other's score, or one word would stand in for a whole style.
_AS_GOOD = 0.85
# A slice is listed after others only if chance would so seldom explain what it adds, in all its kind's tries.
_ADDS = 0.005
# With many rows any rough copy adds something, so this share of its evidence must be its own, too.
_OWN_SHARE = 0.5


@dataclass(eq=False)
class Hypothesis:
    """A slice of some `kind`, with the `twins` that hold much the same rows. `p_value` is adjusted."""

    shape: SliceRule
    kind: SliceKind
    twins: list["Hypothesis"] = field(default_factory=list)
    p_value: float = 1.0

    @property
    def cost(self) -> float:
        """The score that the best of its kind's tries would reach by chance."""
        return 2 * log(self.kind.tries)

    def is_like(self, other: "Hypothesis") -> bool:
        """Whether the two say the same."""
        return likeness(self.shape, other.shape) > (_ALIKE if self.yields_to(other) else _SAME)

    def yields_to(self, other: "Hypothesis") -> bool:
        """Whether the other can explain it away. A guess never explains a column, nor a medley a fixed phrase."""
        return other.kind.recorded >= self.kind.recorded and not (other.shape.trait.mixed and self.shape.trait.fixed)


def find_slices(kinds: Sequence[SliceKind], labels: np.ndarray, errors: RowErrors, seed: int) -> list[Hypothesis]:
    """The confirmed slices of a sample with labels [n], the best supported first. Plainer `kinds` come earlier."""
    finding, confirming = errors.halves(seed)
    hypotheses = [
        Hypothesis(best_shape(trait, labels, finding), kind) for kind in kinds for trait in kind.traits(finding)
    ]
    hypotheses = [
        each for each in hypotheses if each.shape.score > _LEAST_SCORE and each.shape.members.sum() >= FEWEST_ROWS
    ]
    hypotheses.sort(key=lambda each: each.cost - each.shape.score)
    confirmed = _confirmed([_plainest(each, kinds) for each in _distinct(hypotheses)], confirming)
    confirmed.sort(key=lambda each: each.cost - max(errors.strength(each.shape.members), 0) ** 2)
    return _unexplained(confirmed[:1] + _phrases_first(confirmed[1:]), errors)


def likeness(first: SliceRule, second: SliceRule) -> float:
    """The correlation of two slices within labels: 1 if they hold the same rows."""
    labels, sizes = first.labels, np.bincount(first.labels).clip(1)
    one, other = (each.members - (np.bincount(labels, each.members) / sizes)[labels] for each in (first, second))
    return float(one @ other / np.sqrt((one @ one) * (other @ other) + 1e-9))


def _distinct(hypotheses: list[Hypothesis]) -> list[Hypothesis]:
    heads: list[Hypothesis] = []
    for hypothesis in hypotheses:
        if head := next(filter(hypothesis.is_like, heads), None):
            head.twins.append(hypothesis)
        elif len(heads) < _MOST_TESTS:
            heads.append(hypothesis)
    return heads


def _plainest(head: Hypothesis, kinds: Sequence[SliceKind]) -> Hypothesis:
    family = [head, *head.twins]
    rivals = [each for each in family if each.kind.recorded or each.shape.score >= _AS_GOOD * head.shape.score]
    same = [each for each in rivals if each is head or likeness(each.shape, head.shape) > _SAME]
    chosen = min(same, key=lambda each: kinds.index(each.kind))
    head.twins = []
    chosen.twins = [each for each in family if each is not chosen]
    return chosen


def _confirmed(hypotheses: list[Hypothesis], confirming: RowErrors) -> list[Hypothesis]:
    """Benjamini and Hochberg's procedure, with weights that the first half has settled: the likelier, the more."""
    if not hypotheses:
        return []
    weights = 1 / np.arange(1, len(hypotheses) + 1)
    p_values = np.array([confirming.p_value(each.shape.members) for each in hypotheses]) * weights.mean() / weights
    for hypothesis, p_value in zip(hypotheses, false_discovery_control(p_values.clip(0, 1)), strict=True):
        hypothesis.p_value = float(p_value)
    return [each for each in hypotheses if each.p_value <= FALSE_DISCOVERY_RATE]


def _phrases_first(ranked: list[Hypothesis]) -> list[Hypothesis]:
    """Move each fixed phrase before the first medley that partly stands for it."""
    ordered: list[Hypothesis] = []
    for each in ranked:
        rough = (
            place
            for place, better in enumerate(ordered)
            if each.shape.trait.fixed and better.shape.trait.mixed and likeness(each.shape, better.shape) > _RELATED
        )
        ordered.insert(next(rough, len(ordered)), each)
    return ordered


def _unexplained(confirmed: list[Hypothesis], errors: RowErrors) -> list[Hypothesis]:
    """Leave out the slices whose mistakes are those of better ones."""
    kept = confirmed[:1]
    for hypothesis in confirmed[1:]:
        better = [each.shape.members for each in kept if hypothesis.yields_to(each)]
        alone, beside = (errors.p_value(hypothesis.shape.members, apart) for apart in ([], better))
        if beside * hypothesis.kind.tries < _ADDS and beside <= max(alone, 1e-300) ** _OWN_SHARE:
            kept.append(hypothesis)
        elif head := next(filter(hypothesis.is_like, kept), None):
            head.twins += [hypothesis, *hypothesis.twins]
    return kept
