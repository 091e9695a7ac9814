"""Audits of several classifiers on the same held-out rows, for the workflows that fit or compare models."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from hf_debias.auditing import wording
from hf_debias.auditing.attributes import Attribute, memberships
from hf_debias.auditing.inputs import Inputs, Output, Source, Target
from hf_debias.auditing.measuring import AuditOptions, measure
from hf_debias.auditing.report import AuditReport
from hf_debias.data.values import unify
from hf_debias.scoring.columns import read_column
from hf_debias.scoring.continuous import read_scores
from hf_debias.scoring.grouping import read_groups
from hf_debias.scoring.outcomes import scored_label

__all__ = ["Attribute", "audit_classifiers"]


def audit_classifiers(
    predictions: Mapping[str, Any],
    references: Any,
    attributes: Sequence[Attribute],
    *,
    seed: int = 0,
    scores: Mapping[str, Any] | None = None,
    positive: str | None = None,
    threshold: float | Mapping[str, float] | None = None,
) -> tuple[dict[str, AuditReport], str]:
    """Each classifier's report, compared with the first's, and a sentence on how the last differs from the first.

    `scores` has some classifiers' scores for the label `positive`, and `threshold` says where the `predictions` cut
    them. Figures are exact if every row's values are known, and otherwise estimates. Warnings stay in the reports.
    """
    labels, outputs = read_column(references, "references", classes=True), []
    for name, values in predictions.items():
        output = Output(name, read_column(values, name, classes=True))
        if scores and name in scores:
            cut = threshold.get(name) if isinstance(threshold, Mapping) else threshold
            output = replace(output, scores=read_scores(scores[name], name), threshold=cut)
        outputs.append(output)
    # Rows that are held out may happen to lack the positive label.
    positive = unify([positive], labels.names)[0] if positive is not None else scored_label(labels.names, None)
    pos_label = positive if scores and positive in labels.names else None
    inputs = Inputs.ungrouped(Source(None, range(len(labels))))
    if (overlapping := memberships(attributes)) is not None:
        inputs.grouping = read_groups(overlapping)
    elif attributes:
        inputs.group_by(attributes)
    if inputs.guesses and inputs.guesses.answered.any() and not inputs.guesses.answered.all():
        inputs.notes.append(wording.RANDOM_SAMPLE)

    def report(*compared: Output) -> AuditReport:
        inputs.targets = [Target("label", labels, list(compared), pos_label, positive)]
        return measure(inputs, AuditOptions(seed=seed))

    first, *others = outputs
    reports = [report(first, other) for other in others]
    # Beside a single other, the first is estimated together with it, so that the difference is that of the figures.
    baseline = reports[0].comparison.baseline if len(reports) == 1 and reports[0].comparison else report(first)
    sentence = wording.verdict(reports[-1]) if reports else None
    return dict(zip(predictions, [baseline, *reports], strict=True)), sentence or ""
