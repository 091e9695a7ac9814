"""`hf_debias.audit`."""

from typing import Any

from hf_debias.auditing.assembly import Source, assemble_report
from hf_debias.auditing.report import AuditReport
from hf_debias.auditing.scores import score_groups


def audit(*, predictions: Any, references: Any, groups: Any, **options: Any) -> AuditReport:
    """Report a classifier's accuracy per group."""
    scores = score_groups(predictions, references, groups, **options)
    return assemble_report({"predictions": scores}, Source(None, range(len(scores.correct))), None, 0)
