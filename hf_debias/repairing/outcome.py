"""Judging each of a model's decisions, putting the winners into its last layer, and measuring what came of it."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from hf_debias.auditing.held_out import Attribute, audit_classifiers
from hf_debias.auditing.report import AuditReport
from hf_debias.fixes.fix import Fix, Problem
from hf_debias.groups.membership import Groups
from hf_debias.judging.candidates import NO_CHANGE
from hf_debias.repairing.planning import RepairPlan
from hf_debias.repairing.refitting import Refit, refit
from hf_debias.repairing.rows import EvaluationRows, LayerInputs
from hf_debias.repairing.targets import Choice
from hf_debias.reporting.facts import Measurement, Outcome
from hf_debias.reporting.measuring import MeasuredRows
from hf_debias.solvers.membership import UNKNOWN


@dataclass(frozen=True)
class Repair:
    """The problem that each of the plan's choices poses on the training `rows`, and what won it."""

    plan: RepairPlan
    rows: LayerInputs
    problems: list[Problem]
    refits: list[Refit]

    @classmethod
    def run(
        cls, plan: RepairPlan, fix: Fix, rows: LayerInputs, groups: Groups, seed: int, *, progress: bool
    ) -> "Repair":
        """Judge, and change the plan's copy of the model."""
        targets, anchor, inputs = plan.targets, plan.layer.anchor(rows.features), rows.examples.input_numbers
        targets.check(rows.logits, rows.examples)
        problems, refits = [], []
        for choice, labels in zip(targets.choices, targets.truths(rows.examples).T, strict=True):
            problem = Problem(rows.features, replace(groups, labels=labels), inputs, seed, choice.logits(anchor))
            problems.append(replace(problem, description="Fitting the last layer" if progress else None))
            point = {"positive": choice.positive, "threshold": targets.threshold, "decisions": len(targets.choices)}
            refits.append(refit(problems[-1], fix, choice.logits(rows.logits), **point))  # type: ignore[arg-type]
        repair = cls(plan, rows, problems, refits)
        for choice, found in zip(targets.choices, refits, strict=True):
            if found.winner != NO_CHANGE:
                repair._apply(choice, found)
        return repair

    def outcomes(self, held_out: EvaluationRows | None) -> tuple[list[Outcome], dict[str, AuditReport]]:
        """Each decision's facts, and with evaluation rows the audits "before" and "after" of the model as a whole."""
        targets, outcomes, audits = self.plan.targets, [], dict[str, AuditReport]()
        after = None if held_out is None else self.plan.layer.logits(held_out.rows.features)
        for index, (choice, found) in enumerate(zip(targets.choices, self.refits, strict=True)):
            measurement: Measurement | None
            if held_out is not None and after is not None:
                labels = targets.truths(held_out.rows.examples)[:, index]
                logits = choice.logits(held_out.rows.logits), choice.logits(after)
                measurement, audits = self._measure(index, labels, held_out.attributes, *logits, held_out=True)
            else:
                measurement = self._cross_validated(index)
            label = None if choice.positive is None else choice.labels[choice.positive]
            outcomes.append(Outcome(found.winner, found.race, measurement, label, found.threshold))
        if targets.several and held_out is not None and after is not None:
            examples, both = held_out.rows.examples, {"before": held_out.rows.logits, "after": after}
            predictions = {name: targets.predict_all(each, examples) for name, each in both.items()}
            audits, _ = audit_classifiers(predictions, examples.references, held_out.attributes)
        return outcomes, audits

    def _cross_validated(self, index: int) -> Measurement | None:
        """Figures of the training rows, if those can support any."""
        problem, found = self.problems[index], self.refits[index]
        if found.race is None or found.race.memorised or found.race.too_few_rows or found.cross_validated is None:
            return None
        rows, attributes = problem.folds.of_all().rows, []
        for each in problem.groups.subset(rows).memberships:
            known = torch.full_like(rows, UNKNOWN) if each.evidence.is_open else each.values
            attributes.append(Attribute(each.confounder.name, each.confounder.values, each.belief.probabilities, known))
        before = self.plan.targets.choices[index].logits(self.rows.logits[rows])
        return self._measure(index, problem.labels[rows], attributes, before, found.cross_validated(), held_out=False)[
            0
        ]

    def _measure(
        self, index: int, labels: Tensor, attributes: list[Attribute], before: Tensor, after: Tensor, *, held_out: bool
    ) -> tuple[Measurement, dict[str, AuditReport]]:
        targets, found, seed = self.plan.targets, self.refits[index], self.problems[index].seed
        choice = targets.choices[index]
        rows = MeasuredRows(labels, choice.labels, attributes, held_out, seed, choice.positive, targets.threshold)
        audits = rows.audit({"before": before, "after": after})
        return rows.measure(audits, before + found.base_biases, after + found.own_biases), audits

    def _apply(self, choice: Choice, found: Refit) -> None:
        layer, features = self.plan.layer, self.rows.features
        count, no = len(layer.sizes), [index for index, own in enumerate(choice.outputs) if not own]
        weight, bias = torch.zeros(len(choice.labels), features.shape[1]), found.biases
        if found.solution is not None:
            head, scale = found.solution.folded(), found.solution.anchor_scale
            weight, bias = head.weight, head.bias + bias
            scales = torch.full((count,), 1.0 if no else scale)
            layer.rescale(scales.index_fill(0, torch.tensor([each for own in choice.outputs for each in own]), scale))
        # Only differences between classes count. Against a fixed "no", they all go to the outputs that say yes.
        weight, bias = (part - (part[no[0]] if no else part.mean(0)) for part in (weight, bias))
        weights, biases = torch.zeros(count, weight.shape[1]), torch.zeros(count)
        for index, own in enumerate(choice.outputs):
            weights[own], biases[own] = weight[index], bias[index]
        layer.add(weights, biases, features)
