"""What came of each of a model's decisions: on evaluation rows, or else on the training rows in cross-validation."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from hf_debias.auditing.held_out import Attribute, audit_classifiers
from hf_debias.auditing.report import AuditReport
from hf_debias.judging.candidates import NO_CHANGE
from hf_debias.judging.edits import Readout
from hf_debias.repairing.confounders import ConfounderRepair
from hf_debias.repairing.rows import EvaluationRows
from hf_debias.repairing.targets import Targets
from hf_debias.reporting.facts import DISTILLED, Measurement, Outcome, Threshold
from hf_debias.reporting.measuring import MeasuredRows
from hf_debias.solvers.membership import UNKNOWN
from hf_debias.solvers.parity import SoftGroups, even_biases


@dataclass(frozen=True)
class Measuring:
    """After the `confounders` were repaired, if any, and then the invariances, whose `winner` this is."""

    targets: Targets
    confounders: ConfounderRepair | None
    winner: str
    seed: int

    def outcomes(
        self, held_out: EvaluationRows | None, after: Tensor | None
    ) -> tuple[list[Outcome], dict[str, AuditReport]]:
        """Each decision's facts. With evaluation rows and their logits `after`, also the whole model's two audits."""
        targets, outcomes, audits = self.targets, [], dict[str, AuditReport]()
        for index, choice in enumerate(targets.choices if held_out or self.confounders else ()):
            kept = None if choice.positive is None else Threshold(targets.threshold)
            outcome = self.confounders.outcome(index) if self.confounders else Outcome(NO_CHANGE, threshold=kept)
            is_last_word = outcome.winner != DISTILLED and self.winner == NO_CHANGE
            measurement: Measurement | None = None
            if held_out is not None and after is not None:
                labels = targets.truths(held_out.rows.examples)[:, index]
                logits = choice.logits(held_out.rows.logits), choice.logits(after)
                moves = self._moves(index) if is_last_word else None
                measurement, audits = self._measure(index, labels, held_out.attributes, *logits, moves, held_out=True)
            elif is_last_word:
                measurement = self._cross_validated(index)
            if self.winner != NO_CHANGE:
                outcome = replace(outcome, winner=outcome.winner if outcome.is_fixed else self.winner, threshold=kept)
            label = None if choice.positive is None else choice.labels[choice.positive]
            outcomes.append(replace(outcome, measurement=measurement, label=label))
        if targets.several and held_out is not None and after is not None:
            examples, both = held_out.rows.examples, {"before": held_out.rows.logits, "after": after}
            predictions = {name: targets.predict_all(each, examples) for name, each in both.items()}
            audits, _ = audit_classifiers(predictions, examples.references, held_out.attributes)
        return outcomes, audits

    def _moves(self, index: int) -> tuple[Tensor, Tensor] | None:
        """The biases that serve the groups best before and after, as the training rows tell them."""
        found = self.confounders.refits[index] if self.confounders else None
        return (found.base_biases, found.own_biases) if found else None

    def _cross_validated(self, index: int) -> Measurement | None:
        """Figures of the training rows, if those can support any."""
        assert self.confounders is not None
        problem, found = self.confounders.problems[index], self.confounders.refits[index]
        if found.race is None or found.race.memorised or found.race.too_few_rows or found.cross_validated is None:
            return None
        rows, attributes = problem.folds.of_all().rows, []
        for each in problem.groups.subset(rows).memberships:
            known = torch.full_like(rows, UNKNOWN) if each.evidence.is_open else each.values
            attributes.append(Attribute(each.confounder.name, each.confounder.values, each.belief.probabilities, known))
        logits = self.targets.choices[index].logits(self.confounders.rows.logits[rows]), found.cross_validated()
        return self._measure(index, problem.labels[rows], attributes, *logits, self._moves(index), held_out=False)[0]

    def _measure(
        self,
        index: int,
        labels: Tensor,
        attributes: list[Attribute],
        before: Tensor,
        after: Tensor,
        moves: tuple[Tensor, Tensor] | None,
        *,
        held_out: bool,
    ) -> tuple[Measurement, dict[str, AuditReport]]:
        choice, threshold = self.targets.choices[index], self.targets.threshold
        readout = Readout(False, choice.positive, threshold)
        if moves is None:  # set on the measured rows themselves, which can only flatter the moved biases
            groups = SoftGroups.of(labels, list(map(_memberships, attributes)), torch.ones(len(labels)))
            old, new = (even_biases(readout.centred(each), groups) for each in (before, after))
            moves = old, new * (choice.positive is not None)
        rows = MeasuredRows(labels, choice.labels, attributes, held_out, self.seed, choice.positive, threshold)
        audits = rows.audit({"before": before, "after": after})
        changed = float((readout.decide(before) != readout.decide(after)).float().mean())
        return replace(rows.measure(audits, before + moves[0], after + moves[1]), changed=changed), audits


def _memberships(attribute: Attribute) -> Tensor:
    known, size = torch.as_tensor(attribute.known), len(attribute.values)
    guesses = torch.full((len(known), size), 1 / size) if attribute.probabilities is None else attribute.probabilities
    return torch.eye(size)[known].where((known != UNKNOWN)[:, None], guesses)
