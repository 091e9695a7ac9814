"""What an audit found in a classifier's scores, as plain data."""

from dataclasses import dataclass, field
from typing import Any

from hf_debias.scoring.measures import MEASURES, Figure, Measure, PerGroup, ScoredRows, auc_figures
from hf_debias.scoring.thresholds import ErrorCurves


@dataclass(frozen=True)
class ScoreResult:
    """The figures of `MEASURES` for each group value, and their summaries, by name.

    `threshold` is None if the predictions did not come from one. `groups` and `counts` are the group values and their
    rows, in the order of every measure's figures.
    """

    positive_label: str
    threshold: float | None
    groups: list[str]
    counts: list[int]
    measures: dict[str, PerGroup]
    summary: dict[str, Figure]
    min_group_size: int
    curves: ErrorCurves = field(repr=False, compare=False)

    @classmethod
    def of(cls, rows: ScoredRows, positive_label: str, threshold: float | None) -> "ScoreResult":
        """Take every measure."""
        measures = {measure.name: measure.compute(rows) for measure in MEASURES}
        summary = {"auc": auc_figures([rows.overall_auc()]).figures[0]}
        for measure in MEASURES:
            if measure.summary:
                found = measures[measure.name]
                counted = found.counted(rows.min_group_size)
                summary[measure.summary.name] = (
                    measure.summary.combine([found.figures[i] for i in counted], found.rows[counted])
                    if counted
                    else Figure.missing("no group with enough rows has the figure")
                )
        names, counts, curves = rows.grouping.names, rows.counts, ErrorCurves.of(rows, threshold)
        return cls(positive_label, threshold, names, counts, measures, summary, rows.min_group_size, curves)

    def counted(self, name: str) -> dict[str, Figure]:
        """A measure's figure by group value, where it is defined and rests on enough rows."""
        found = self.measures[name]
        return {self.groups[index]: found.figures[index] for index in found.counted(self.min_group_size)}

    def lowest_auc(self) -> tuple[Measure, str, Figure] | None:
        """The lowest AUC that counts, of any kind, with its group value."""
        found = [(m, *each) for m in MEASURES if m.section == "ranking" for each in self.counted(m.name).items()]
        return min(found, key=lambda each: each[2].value, default=None)

    def section(self, name: str) -> list[dict[str, Any]]:
        """One section's figures for each group value, as the JSON has them."""
        names = [measure.name for measure in MEASURES if measure.section == name]
        return [
            {"group": group, "count": count} | flat({name: self.measures[name].figures[index] for name in names})
            for index, (group, count) in enumerate(zip(self.groups, self.counts, strict=True))
        ]

    def threshold_table(self) -> dict[str, Any]:
        """Each group value's error rates at each threshold, as the JSON has them."""
        rates = self.curves.false_positives.values.tolist(), self.curves.false_negatives.values.tolist()
        groups = [
            {"group": group, "false_positive_rate": rates[0][index], "false_negative_rate": rates[1][index]}
            for index, group in enumerate(self.groups)
        ]
        return {"values": self.curves.thresholds, "groups": groups}


def flat(figures: dict[str, Figure]) -> dict[str, Any]:
    """Values by name, beside their `intervals` and the reasons why some are `undefined`."""
    return {name: figure.value for name, figure in figures.items()} | {
        "intervals": {name: {"low": figure.low, "high": figure.high} for name, figure in figures.items()},
        "undefined": {name: figure.undefined for name, figure in figures.items() if figure.undefined},
    }
