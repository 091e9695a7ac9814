"""The race for a model's invariances: no change, a new last layer, merged word embeddings, or all layers trained."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor

from hf_debias.editing.families import Editor
from hf_debias.editing.swapping import Texts
from hf_debias.editing.terms import Kind, Term
from hf_debias.groups.membership import Groups
from hf_debias.judging.candidates import NO_CHANGE, Cost
from hf_debias.judging.edits import InvarianceFigures, Scorer, Shift, Standing
from hf_debias.judging.judge import LEAST_GAIN, Judge
from hf_debias.repairing.invariances.curriculum import Curriculum
from hf_debias.repairing.invariances.embeddings import merge_embeddings, token_classes
from hf_debias.repairing.invariances.scoring import Scores
from hf_debias.repairing.invariances.trial import Trial
from hf_debias.repairing.last_layer import LastLayer
from hf_debias.repairing.student import Bundle, Pace, Student, Workshop
from hf_debias.reporting.facts import ALL_LAYERS, EMBEDDINGS, LAST_LAYER, InvarianceFacts
from hf_debias.solvers.ridge import Ridge, Spectrum
from hf_debias.training.loop import as_main_decides

PACE = Pace(size=8, epochs=1, learning_rate=3e-5)
# Where merged embeddings do most of the work.
LIGHT_PACE = replace(PACE, learning_rate=1.5e-5)
_RIDGE = 0.3
_FIXES = {"last": (LAST_LAYER,), "deep": (EMBEDDINGS, ALL_LAYERS), "auto": (LAST_LAYER, EMBEDDINGS, ALL_LAYERS)}


@dataclass(frozen=True)
class _Candidate:
    """The model of `scores`, with `weight` [outputs, d] and `bias` [outputs] added to its last layer.

    `new_terms` has by invariance the spreads over the held-out terms, from before those were taught.
    """

    name: str
    cost: Cost
    scores: Scores
    weight: Tensor
    bias: Tensor
    new_terms: dict[str, Tensor]
    merged: bool = False

    def __call__(self, inputs: Sequence[Texts]) -> Tensor:
        logits = self.scores(inputs)
        return logits + self.scores.features(inputs) @ self.weight.T + self.bias if inputs else logits


@dataclass(frozen=True)
class Mending:
    """A `trial` of the model that `base` scores. `original` is the standing of the model as the user gave it.

    `groups` are those of the pool's labelled rows, if the user named confounders.
    """

    trial: Trial
    base: Scores
    original: Standing
    groups: Groups | None
    workshop: Workshop

    def run(self, depth: str) -> tuple[LastLayer, InvarianceFacts, Standing]:
        """The winner's layer, which may be the base's own, changed. With the facts, and its standing."""
        trial, winner, objections = self.trial, None, dict[str, str]()
        base = best = trial.standing(self.base)
        for name in _FIXES[depth] if self._leaning else ():
            if winner and not best.leaves_gap([each.name for each in self._leaning]):
                break
            merging = objections.get(EMBEDDINGS, "no gain") == "no gain" and self._classes(self.trial.held_terms)
            if name == EMBEDDINGS and not merging:
                continue
            candidate = self._new_last_layer() if name == LAST_LAYER else self._deep(name, merging=bool(merging))
            if candidate is None:
                objections[name] = "diverged"
                continue
            candidate = replace(candidate, bias=candidate.bias + trial.keeping_recall(self.base, candidate))
            standing = trial.standing(candidate)
            objection = self._harm(candidate) or standing.objection(base, best, candidate.cost)
            if as_main_decides(objection is None):
                winner, best = candidate, standing
            else:
                objections[name] = objection or "no gain"
        facts = self._facts(winner, best, objections)
        if winner is None:
            return self.base.layer, facts, best
        winner.scores.layer.add(winner.weight, winner.bias, winner.scores.features(trial.ordinary))
        return winner.scores.layer, facts, best

    @cached_property
    def _leaning(self) -> list[Editor]:
        """The invariances to teach. Those that hold already are only watched."""
        sensitivities = self.trial.sensitivities(self.trial.families, self.base)
        return [each for each in self.trial.editors if sensitivities[each.name].leans]

    @cached_property
    def _curriculum(self) -> Curriculum:
        goals, tokenizer = replace(self.trial.goals, score=self.base), self.base.layer.classifier.preprocessor
        return Curriculum.of(self._leaning, self.trial.held_terms, goals, tokenizer)

    def _new_last_layer(self) -> _Candidate:
        def fitted(bundles: list[Bundle]) -> _Candidate:
            inputs = [texts for bundle in bundles for texts in bundle.inputs]
            features, lacking = (
                self.base.features(inputs),
                torch.cat([each.targets for each in bundles]) - self.base(inputs),
            )
            ridge = Ridge.of(features, lacking, Spectrum.of(features))
            # Training can put nearly all the variance along a few leading axes, so the rest sets the scale.
            rest = ridge.spectrum.variances[min(lacking.shape[1], features.shape[1] - 1) :].mean().clamp(min=1e-6)
            head = ridge.head(_RIDGE * float(rest))
            return _Candidate(LAST_LAYER, Cost.LAST_LAYER, self.base, head.weight, head.bias, {})

        first, then = self._curriculum.first, self._curriculum.then
        return replace(fitted(first + then), new_terms=self._on_new_terms(fitted(first)))

    def _deep(self, name: str, *, merging: bool) -> _Candidate | None:
        """Merge word embeddings, or train all layers and perhaps do that too. None if training diverged."""
        student, trains = Student.of(self.base.layer, self.workshop), name == ALL_LAYERS
        first, then = (self._curriculum.first, self._curriculum.then) if trains else ([], [])
        pace = LIGHT_PACE if merging and all(map(self._can_merge, self._leaning)) else PACE
        if first and not student.distil(first, pace, then=len(then) / len(first)):
            return None
        early = Student.of(student.layer, self.workshop).layer if merging else student.layer
        if merging:
            merge_embeddings(early.classifier, self._classes(self.trial.held_terms))
            # Now, so that the rest of the training goes to what merging does not reach.
            merge_embeddings(student.layer.classifier, self._classes({}))
        new_terms = self._on_new_terms(Scores(early))
        if then and not student.distil(then, pace):
            return None
        outputs, width = len(student.layer.sizes), student.layer.layer.weight.shape[1]
        scores, zeros = Scores(student.layer, self.workshop.progress), torch.zeros(outputs, width)
        return _Candidate(name, Cost.ENCODER, scores, zeros, torch.zeros(outputs), new_terms, merging)

    def _can_merge(self, editor: Editor) -> bool:
        """In a pair it matters whether two terms are the same one."""
        return editor.is_swap and not self.trial.goals.pool.pairs

    def _classes(self, left_out: dict[str, list[Term]]) -> list[tuple[list[int], bool]]:
        """For `merge_embeddings`. Where a model flags things, the words most like those for people may be slurs."""
        tokenizer, classes = self.base.layer.classifier.preprocessor, []
        for editor in filter(self._can_merge, self._leaning):
            terms = [term for term in editor.terms if term not in left_out.get(editor.name, ())]
            spreads = self.trial.goals.resting is None or all(term.kind in (Kind.PLACE, Kind.NAME) for term in terms)
            classes += [(ids, spreads) for ids in token_classes(tokenizer, terms)]
        return classes

    def _on_new_terms(self, score: Scorer) -> dict[str, Tensor]:
        """By invariance, the spreads of the families whose terms are held out."""
        return {name: each.spreads for name, each in self.trial.sensitivities(self.trial.new_families, score).items()}

    def _harm(self, candidate: _Candidate) -> str | None:
        """What the standing does not show: worse on "new terms", or for the worst of the "groups"."""
        before = self._on_new_terms(self.base)
        if any(Shift.of(before[name], spreads).is_rise for name, spreads in candidate.new_terms.items()):
            return "new terms"
        return (
            "groups"
            if any(each.high < 0 and each.before - each.after > LEAST_GAIN for each in self._groups(candidate))
            else None
        )

    def _groups(self, score: Scorer) -> list[Shift]:
        """Worst-group accuracy on held-out rows, for each of the model's decisions."""
        pool = self.trial.goals.pool
        rows = [row for row in self.trial.labelled if row not in pool.reported]
        if self.groups is None or pool.targets is None or not rows:
            return []
        logits = [self.trial.readout.centred(each([pool.inputs[row] for row in rows])) for each in (self.base, score)]
        shifts = []
        for choice, labels in zip(pool.targets.choices, pool.truths[rows].T, strict=True):
            judged = Judge.of(replace(self.groups.subset(torch.tensor(rows)), labels=labels), seed=pool.seed).rows
            old, new = map(choice.logits, logits)
            gain = judged.gain(old, new)
            shifts.append(
                Shift(len(rows), judged.figures(old).worst_group, judged.figures(new).worst_group, gain.low, gain.high)
            )
        return shifts

    def _facts(self, winner: _Candidate | None, best: Standing, objections: dict[str, str]) -> InvarianceFacts:
        original, pool = self.original, self.trial.goals.pool
        before = self._on_new_terms(self.base) if winner else {}
        new_terms = {name: Shift.of(before[name], each) for name, each in winner.new_terms.items()} if winner else {}
        changed = best.changed_from(original)
        return InvarianceFacts(
            winner=winner.name if winner else NO_CHANGE,
            figures=[
                InvarianceFigures.of(name, original.sensitivities[name], each, new_terms.get(name))
                for name, each in best.sensitivities.items()
            ],
            changed=Shift.of(torch.zeros_like(changed), changed),
            synthetic=self.trial.synthetic,
            caught=_recall(original.caught, best.caught),
            caught_synthetic=_recall(original.caught_synthetic, best.caught_synthetic),
            merged=bool(winner and winner.merged),
            groups=min(self._groups(winner), key=lambda each: each.after - each.before, default=None)
            if winner
            else None,
            objections=objections,
            unlabelled=len(pool.inputs) - len(pool.truths),
        )


def _recall(before: Tensor, after: Tensor) -> Shift | None:
    return Shift.of(before, after) if before.any() else None
