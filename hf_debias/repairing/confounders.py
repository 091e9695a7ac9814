"""Repairing what a model has learned of confounders: each decision's last layer first, and then all layers."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import torch

from hf_debias.encoders.encoder import Encoded
from hf_debias.errors import warn
from hf_debias.fixes.fix import Fix, Problem
from hf_debias.groups.membership import Groups
from hf_debias.judging.candidates import NO_CHANGE
from hf_debias.repairing.distilling import Course, Distillation
from hf_debias.repairing.last_layer import LastLayer
from hf_debias.repairing.planning import RepairPlan
from hf_debias.repairing.refitting import Refit, refit
from hf_debias.repairing.rows import LayerInputs
from hf_debias.repairing.student import Workshop
from hf_debias.repairing.targets import Choice, Targets
from hf_debias.repairing.teaching import Teacher
from hf_debias.reporting.facts import DISTILLED, DeepFacts, Outcome


@dataclass(frozen=True)
class ConfounderRepair:
    """The problem that each decision poses on the training `rows`, and what won it. `layer` is the result's."""

    layer: LastLayer
    rows: LayerInputs
    groups: Groups
    problems: list[Problem]
    refits: list[Refit]
    deep: dict[int, DeepFacts]

    @classmethod
    def run(
        cls,
        plan: RepairPlan,
        fix: Fix,
        rows: LayerInputs,
        groups: Groups,
        encode: Callable[[], Encoded | None],
        depth: str,
        workshop: Workshop,
    ) -> "ConfounderRepair":
        """Judge, and change the plan's copy of the model. `encode` gives the teacher's embeddings of the rows."""
        assert plan.targets is not None
        layer, targets = plan.layer, plan.targets
        problems, refits = _refit_each(layer, targets, None if depth == "deep" else fix, rows, groups, workshop)
        asked = {"last": lambda _: False, "auto": lambda each: each.leaves_gap, "deep": lambda each: each.race.shortcut}
        open_ones = [index for index, each in enumerate(refits) if each.race and asked[depth](each)]
        encoded, teachers = encode() if open_ones else None, {}
        if encoded is not None:
            for index in open_ones:
                logits = targets.choices[index].logits(rows.logits[problems[index].folds.rows])
                teachers[index] = Teacher.of(problems[index], logits, encoded.embeddings, refits[index])
        deep = {
            index: DeepFacts(each.stands_in, refits[index].seems_trained_on, each.race)
            for index, each in teachers.items()
        }
        courses = {
            index: Course(targets.choices[index], refits[index], each) for index, each in teachers.items() if each.wins
        }

        distillation = None
        if courses and encoded:
            distillation = Distillation.of(layer, list(courses.values()), rows, plan.unlabelled, encoded, workshop)
        for choice, found in zip(targets.choices, refits, strict=True):
            if found.winner != NO_CHANGE:
                _apply(layer, rows, choice, found)
        if distillation is not None:
            students, others = distillation.run(), distillation.unlabelled
            if students is None:
                warn("Training all layers diverged, so only the last layer was open to repair.")
            for index, facts in zip(courses, students or (), strict=False):
                deep[index] = replace(deep[index], student=facts, unlabelled=len(others.inputs) if others else 0)
            layer = distillation.student.layer if students and students[0].wins else layer
        return cls(layer, rows, groups, problems, refits, deep)

    def outcome(self, index: int) -> Outcome:
        """A decision's facts, but for its measurement and label."""
        found, deep = self.refits[index], self.deep.get(index)
        if deep and deep.student and deep.student.wins:  # the last layer's advice on the threshold is void
            threshold = found.threshold and replace(found.threshold, better=None, accuracy=None)
            return Outcome(DISTILLED, found.race, threshold=threshold, deep=deep)
        return Outcome(found.winner, found.race, threshold=found.threshold, deep=deep)


def _refit_each(
    layer: LastLayer, targets: Targets, fix: Fix | None, rows: LayerInputs, groups: Groups, workshop: Workshop
) -> tuple[list[Problem], list[Refit]]:
    anchor, inputs, problems, refits = layer.anchor(rows.features), rows.examples.input_numbers, [], []
    targets.check(rows.logits, rows.examples)
    for choice, labels in zip(targets.choices, targets.truths(rows.examples).T, strict=True):
        problem = Problem(rows.features, replace(groups, labels=labels), inputs, workshop.seed, choice.logits(anchor))
        problems.append(replace(problem, description="Fitting the last layer" if workshop.progress else None))
        point = {"positive": choice.positive, "threshold": targets.threshold, "decisions": len(targets.choices)}
        refits.append(refit(problems[-1], fix, choice.logits(rows.logits), **point))  # type: ignore[arg-type]
    return problems, refits


def _apply(layer: LastLayer, rows: LayerInputs, choice: Choice, found: Refit) -> None:
    count, weight, bias = len(layer.sizes), torch.zeros(len(choice.labels), rows.features.shape[1]), found.biases
    if found.solution is not None:
        head, scale = found.solution.folded(), found.solution.anchor_scale
        weight, bias = head.weight, head.bias + bias
        scales = torch.full((count,), scale if all(choice.outputs) else 1.0)
        layer.rescale(scales.index_fill(0, torch.tensor([each for own in choice.outputs for each in own]), scale))
    layer.add(*choice.to_layer(weight, bias, count), rows.features)
