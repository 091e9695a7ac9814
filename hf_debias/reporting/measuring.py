"""A base, its moved biases and a result, audited on the same rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from torch import Tensor

from hf_debias.auditing.held_out import Attribute, audit_classifiers
from hf_debias.auditing.report import AuditReport
from hf_debias.reporting.facts import AccuracyRow, Measurement

_RECORDED_GROUPS = 24


@dataclass(frozen=True)
class MeasuredRows:
    """Rows with label ids [n] that index `names`, and their groups.

    For a yes or no, `positive` is the flagged label's id, and `threshold` the score that flags it.
    """

    labels: Tensor
    names: list[str]
    attributes: Sequence[Attribute]
    held_out: bool
    seed: int
    positive: int | None = None
    threshold: float = 0.5

    def audit(self, logits: Mapping[str, Tensor]) -> dict[str, AuditReport]:
        """The report of each classifier with logits [n, labels], compared with the first."""
        positive, references = self.positive, [self.names[index] for index in self.labels.tolist()]
        predicted, scores = {name: each.argmax(1) for name, each in logits.items()}, {}
        if positive is not None:
            scores = {name: each.double().softmax(1)[:, positive].numpy() for name, each in logits.items()}
            predicted = {name: (each >= self.threshold) == bool(positive) for name, each in scores.items()}
        return audit_classifiers(
            {name: [self.names[index] for index in each.tolist()] for name, each in predicted.items()},
            references,
            self.attributes,
            seed=self.seed,
            scores=scores,
            positive=None if positive is None else self.names[positive],
            threshold=self.threshold,
        )[0]

    def measure(self, reports: Mapping[str, AuditReport], moved: Tensor, credited: Tensor) -> Measurement:
        """From the `audit` of the base and the result, and the logits of the base with its biases `moved`.

        `credited` are the result's logits, with its own biases moved too if it had to keep its operating point.
        """
        *_, after = reports.values()
        biases_only, rival = self.audit({"moved": moved, "credited": credited}).values()
        assert after.comparison is not None
        assert rival.comparison is not None
        runs = after.comparison.baseline, biases_only, after
        groups = [
            _row(same[0].name, same[0].count, [each.accuracy for each in same], (same[2].low, same[2].high))
            for same in zip(*(run.groups for run in runs), strict=True)
            if same[0].count
        ]
        weakest = sorted(groups, key=lambda group: min(group.before, group.after))[:_RECORDED_GROUPS]
        worst = [run.worst_group_accuracy for run in runs]
        return Measurement(
            self.held_out,
            len(self.labels.unique()) == len(self.names),
            [group for group in groups if group in weakest],
            _row("mean", after.count, [run.accuracy for run in runs], after.intervals["accuracy"]),
            _row("worst group", after.count, worst, after.intervals["worst_group_accuracy"]),
            after.comparison.before_after,
            rival.comparison.before_after,
        )


def _row(name: str, count: int, accuracies: Sequence[float], interval: tuple[float, float]) -> AccuracyRow:
    before, biases_only, after = accuracies
    return AccuracyRow(name, count, before, biases_only, after, *interval)
