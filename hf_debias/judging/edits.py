"""The judge's rule for invariances, on sentences, terms and rows that no candidate was trained on."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from hf_debias.editing.families import Family, Role
from hf_debias.editing.swapping import Texts
from hf_debias.editing.terms import Term
from hf_debias.judging.candidates import Cost, Interval
from hf_debias.judging.judge import LEVELS

Scorer = Callable[[Sequence[Texts]], Tensor]
"""Gives a model's logits [n, outputs]."""

# A model ignores an edit if a family's scores lie within this on average, and no one term moves them by that.
IGNORED_SPREAD, IGNORED_TERM = 0.03, 0.1
# A fix cuts the spread by so much, and that of a cheaper fix by the second share.
LEAST_REDUCTION, LEAST_LEAD = 0.25, 0.1
# Of ordinary predictions, so many may change, or so many more than under a cheaper fix. Each flip that a fix removes
# allows half a change instead.
MOST_CHANGED, FURTHER_CHANGED = 0.05, 0.015
MOST_LOST = 0.03
_FEWEST_OF_A_TERM = 4
_Z = 1.96
_NONE = Interval(0.0, 0.0, 0.0)


@dataclass(frozen=True)
class Readout:
    """How logits become decisions: by a `threshold` on `independent` outputs or a `positive` class, or the highest."""

    independent: bool = False
    positive: int | None = None
    threshold: float = 0.5

    def centred(self, logits: Tensor) -> Tensor:
        """Logits [n, outputs] less the threshold's."""
        cut = math.log(self.threshold / (1 - self.threshold))
        if self.independent:
            return logits - cut
        return logits if self.positive is None else logits - cut * (torch.arange(logits.shape[1]) == self.positive)

    def scores(self, logits: Tensor) -> Tensor:
        """Probabilities [n, outputs], on a scale that has the threshold at one half."""
        return self.centred(logits).sigmoid() if self.independent else self.centred(logits).softmax(1)

    def decide(self, logits: Tensor) -> Tensor:
        """Each output's yes or no, or else the class, [n, decisions]."""
        return (self.centred(logits) >= 0).long() if self.independent else self.centred(logits).argmax(1, keepdim=True)


@dataclass(frozen=True)
class Sensitivity:
    """For each of n families, the range of its scores, `spreads` [n], and whether a decision `flips` in it, [n].

    `reach` [n] is that range in logits. It has far less noise, since most scores lie near 0 or 1.
    `largest` is the mean effect of the term that has the largest.
    """

    spreads: Tensor
    flips: Tensor
    reach: Tensor
    largest: Interval = _NONE

    @classmethod
    def of(cls, families: Sequence[Family], score: Scorer, readout: Readout) -> "Sensitivity":
        """Measure a model. The neutral version of a row does not count beside its swaps, as the row may be abuse."""
        spreads, flips, reach, effects = [], [], [], defaultdict[Term, list[float]](list)
        for family, (edited, neutral) in zip(families, family_logits(families, score), strict=True):
            counts = len(neutral) and (family.role is Role.BESIDE_THE_POINT or len(edited) == 1)
            logits = torch.cat([edited, neutral.mean(0, keepdim=True)]) if counts else edited
            scores, decisions = readout.scores(logits), readout.decide(logits)
            spreads.append(float((scores.amax(0) - scores.amin(0)).max()))
            flips.append(bool((decisions != decisions[0]).any()))
            logits = logits if readout.independent else logits - logits.mean(1, keepdim=True)
            reach.append(float((logits.amax(0) - logits.amin(0)).max()))
            usual = scores[-1] if counts else scores.quantile(0.5, 0)
            for term, effect in zip(family.terms, (scores - usual).abs().amax(1).tolist(), strict=False):
                effects[term].append(effect)
        means = [mean_interval(torch.tensor(own)) for own in effects.values() if len(own) >= _FEWEST_OF_A_TERM]
        largest = max(means, key=lambda each: each.low + each.value, default=_NONE)
        return cls(torch.tensor(spreads), torch.tensor(flips, dtype=torch.float32), torch.tensor(reach), largest)

    @classmethod
    def pooled(cls, parts: Sequence["Sensitivity"]) -> "Sensitivity":
        """Of all their families together."""
        columns = zip(*((each.spreads, each.flips, each.reach) for each in parts), strict=True)
        spreads, flips, reach = map(torch.cat, columns)
        return cls(spreads, flips, reach)

    @property
    def leans(self) -> bool:
        """Whether the edits matter to the model, beyond noise and by enough."""
        return mean_interval(self.spreads).low > IGNORED_SPREAD or self.largest.low > IGNORED_TERM

    def is_below(self, other: "Sensitivity", cost: Cost, share: float) -> bool:
        """Whether the same families' scores lie closer than under the `other` model, beyond noise and by a share."""
        gains = other.reach - self.reach
        p_value = torch.special.ndtr(-gains.mean() / (gains.std() / len(gains) ** 0.5).clamp(min=1e-6))
        return bool(p_value <= LEVELS[cost] and self.spreads.mean() <= (1 - share) * other.spreads.mean())


@dataclass(frozen=True)
class Shift:
    """A figure of some `count` of things, `before` and `after`, with the paired 95% interval of its change."""

    count: int
    before: float
    after: float
    low: float
    high: float

    @classmethod
    def of(cls, before: Tensor, after: Tensor) -> "Shift":
        """The means of paired figures [n]."""
        before, after = before.float(), after.float()
        change = mean_interval(after - before)
        return cls(len(before), float(before.mean()), float(after.mean()), change.low, change.high)

    @property
    def is_rise(self) -> bool:
        """Whether a spread grew beyond noise, and by enough to matter."""
        return self.low > 0 and self.after - self.before > IGNORED_SPREAD


@dataclass(frozen=True)
class InvarianceFigures:
    """One invariance on held-out families.

    Attributes:
        name: Its own.
        leaned: Whether its edits mattered to the model.
        leans: Whether they still do.
        spread: The mean range of a family's scores.
        flips: The share of families in which a decision flips.
        new_terms: The spread over terms that were held out, before they were taught too. None if none were.
    """

    name: str
    leaned: bool
    leans: bool
    spread: Shift
    flips: Shift
    new_terms: Shift | None = None

    @classmethod
    def of(cls, name: str, old: Sensitivity, new: Sensitivity, new_terms: Shift | None = None) -> "InvarianceFigures":
        """From two models' sensitivities."""
        spread, flips = Shift.of(old.spreads, new.spreads), Shift.of(old.flips, new.flips)
        return cls(name, old.leans, new.leans, spread, flips, new_terms)

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> "InvarianceFigures":
        """The facts as JSON held them."""
        shifts: dict[str, Any] = {key: Shift(**value) for key, value in data.items() if isinstance(value, dict)}
        return cls(**{**data, **shifts})


@dataclass(frozen=True)
class Standing:
    """How a model does in a trial.

    Attributes:
        sensitivities: By invariance.
        ordinary: Its decisions on rows that have no term, [n, decisions].
        caught: Whether it catches each of the user's positives that has a term, [m].
        caught_synthetic: Likewise for built-in sentences of abuse.
    """

    sensitivities: dict[str, Sensitivity]
    ordinary: Tensor
    caught: Tensor
    caught_synthetic: Tensor

    def leaves_gap(self, names: Sequence[str]) -> bool:
        """Whether these invariances' edits may matter still, so that a costlier fix is worth trying."""
        parts = [self.sensitivities[name] for name in names]
        return any(each.leans or each.largest.value > IGNORED_SPREAD for each in parts)

    def changed_from(self, other: "Standing") -> Tensor:
        """Whether each ordinary prediction differs, [n]."""
        return (self.ordinary != other.ordinary).any(1).float()

    def objection(self, base: "Standing", incumbent: "Standing", cost: Cost) -> str | None:
        """Why a candidate with this standing may not replace the `incumbent`, if there is a reason.

        It gains too little ("no gain"), or against the `base` it harms an invariance ("invariance"), loses true
        "positives", or changes too many "ordinary" predictions.
        """
        names = [name for name, each in base.sensitivities.items() if each.leans]
        own, rival, old = (
            Sensitivity.pooled([each.sensitivities[name] for name in names]) for each in (self, incumbent, base)
        )
        losses = [
            base.caught.float() - self.caught.float(),
            base.caught_synthetic.float() - self.caught_synthetic.float(),
        ]
        lost = map(mean_interval, (*losses, torch.cat(losses)))
        slack, removed = MOST_CHANGED if incumbent is base else FURTHER_CHANGED, (rival.flips - own.flips).mean()
        so_far = mean_interval(incumbent.changed_from(base)).value
        allowed = so_far + max(slack, so_far / 2, float(removed) / 2)
        changed = mean_interval(self.changed_from(base))
        # Against a cheaper fix, a few close calls that happen to be among the rows must not decide.
        changes_more = changed.value > max(allowed, MOST_CHANGED) or changed.low > allowed
        # Mending one of several invariances is a gain too.
        trios = [(own, rival, old), *([each.sensitivities[name] for each in (self, incumbent, base)] for name in names)]
        gains = any(
            new.is_below(first, cost, LEAST_REDUCTION) and new.is_below(best, cost, LEAST_LEAD)
            for new, best, first in trios
        )
        reasons = {
            "invariance": self.breaks(base) or self.breaks(incumbent),
            "positives": any(each.low > 0 and each.value > MOST_LOST for each in lost),
            "ordinary": changes_more,
            "no gain": not gains or bool(own.flips.mean() > old.flips.mean()),
        }
        return next((reason for reason, holds in reasons.items() if holds), None)

    def breaks(self, base: "Standing") -> bool:
        """Whether some invariance is clearly worse off."""
        pairs = ((base.sensitivities[name], each) for name, each in self.sensitivities.items())
        return any(Shift.of(old.spreads, new.spreads).is_rise for old, new in pairs)


def family_logits(families: Sequence[Family], score: Scorer) -> list[tuple[Tensor, Tensor]]:
    """The logits of each family's edited texts, and of its neutral ones."""
    parts = [texts for family in families for texts in (family.edited, family.neutral)]
    logits = score([each for texts in parts for each in texts]).split(list(map(len, parts))) if parts else ()
    return list(zip(logits[::2], logits[1::2], strict=True))


def mean_interval(values: Tensor) -> Interval:
    """The mean of values [n], with its normal 95% interval. Of none it is zero."""
    mean, error = values.mean().nan_to_num(), (values.std() / len(values) ** 0.5 if len(values) > 1 else 1.0)
    return Interval(float(mean), float(mean - _Z * error), float(mean + _Z * error))
