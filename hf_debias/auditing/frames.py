"""Reports as data frames."""

from dataclasses import asdict
from typing import Any

import pandas as pd

from hf_debias.auditing.results import AuditResult, BaselineComparison
from hf_debias.scoring.paired import Paired


def group_frame(report: AuditResult) -> pd.DataFrame:
    """A row per group, and with several labels per label and group."""
    if report.labels:
        return pd.DataFrame({"label_name": name} | row for name, each in report.labels.items() for row in _rows(each))
    return pd.DataFrame(_rows(report))


def comparison_frame(comparison: BaselineComparison[AuditResult]) -> pd.DataFrame:
    """One row, so that several comparisons can be stacked."""
    facts = comparison.before_after
    row = {"baseline": comparison.baseline.name, "name": comparison.name} | {
        "baseline_worst_group_accuracy": facts.worst_group_accuracy.before,
        "worst_group_accuracy": facts.worst_group_accuracy.after,
    }
    thresholds = [*facts.thresholds, facts.matched_threshold]
    more = dict(zip(("baseline_threshold", "threshold", "matched_threshold"), thresholds, strict=True))
    return pd.DataFrame([row | comparison.figures() | more | _changes(facts, skip="worst_group_accuracy")])


def _changes(facts: Any, skip: str = "") -> dict[str, Any]:
    """The columns of each paired figure. A matched one's first column is the baseline at equal recall."""
    columns = {}
    for name, pair in vars(facts).items():
        if isinstance(pair, Paired) and name != skip:
            name = "subgroup_auc" if name == "auc" else name
            columns[name if name.startswith("matched_") else f"baseline_{name}"] = pair.before
            columns |= {f"{name}_change": pair.difference, f"{name}_change_low": pair.low}
            columns[f"{name}_change_high"] = pair.high
    return columns


def _rows(report: AuditResult) -> list[dict[str, Any]]:
    rows: list[dict[str, Any]] = [
        asdict(group) | ({"estimated": True} if report.inference else {}) for group in report.groups
    ]
    if report.comparison:
        for row, old in zip(rows, report.comparison.baseline.groups, strict=True):
            row |= {"baseline_accuracy": old.accuracy, "baseline_low": old.low, "baseline_high": old.high}
    if report.scores:
        place = {group: index for index, group in enumerate(report.scores.groups)}
        for row in rows:
            for name, found in report.scores.measures.items():
                figure = found.figures[place[row["group"]]]
                row |= {name: figure.value, f"{name}_low": figure.low, f"{name}_high": figure.high}
    if report.comparison:
        changes = {each.group: _changes(each) for each in report.comparison.before_after.groups}
        rows = [row | changes.get(row["group"], {}) for row in rows]
    return rows
