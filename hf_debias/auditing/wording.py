"""Figures and findings in words, the same in the terminal and on the page."""

import math
from pathlib import PurePath

from hf_debias.auditing.results import ESTIMATES, AuditResult, BaselineComparison, GroupResult
from hf_debias.auditing.score_results import ScoreResult
from hf_debias.errors import listing
from hf_debias.scoring import before_after_text
from hf_debias.scoring.before_after import BeforeAfter
from hf_debias.scoring.measures import MEASURES, Figure

RANDOM_SAMPLE = (
    "The rows whose group was given are taken as a random sample of their label. If they were chosen for their "
    "content or their group, the intervals do not hold."
)
MEANINGS = {
    "accuracy": "All rows together",
    "worst_group_accuracy": "The least accurate group",
    "accuracy_gap": "Accuracy minus worst-group accuracy",
    "equal_opportunity_gap": "Widest difference between groups in true positive rate",
    "equalized_odds_gap": "The same, plus the difference in false positive rate",
}
"""Of the headline figures."""
AUC = "The chance that a positive row outscores a negative one: 1 is perfect, 0.5 is a coin toss."
POWER_MEAN = "An average over the groups that leans towards the lowest."

_LOW_AUC = {
    "subgroup_auc": "Subgroup AUC falls when the scores mix up the group's own positives and negatives.",
    "bpsn_auc": "BPSN AUC falls when the group's negative rows score too high, which brings false positives.",
    "bnsp_auc": "BNSP AUC falls when the group's positive rows score too low, which brings misses.",
}


def mark(report: AuditResult, name: str = "") -> str:
    """What stands before a figure that rests on inferred groups. Those of all rows together do not."""
    return "~" if report.inference and name not in ("accuracy", "auc") else ""


def estimates(report: AuditResult) -> str | None:
    """What the mark means, if the report has any."""
    return f"{ESTIMATES[:-1]} (marked ~). {report.inference.caveat}" if report.inference else None


def percent(fraction: float) -> str:
    """A fraction as "85.3%"."""
    return "undefined" if math.isnan(fraction) else f"{fraction:.1%}"


def span(low: float, high: float) -> str:
    """An interval in percentage points, as "81.0 to 88.9"."""
    return "" if math.isnan(low) else f"{100 * low:.1f} to {100 * high:.1f}"


def figure(report: AuditResult, name: str) -> str:
    """A headline figure with its unit: accuracies in percent, gaps in points."""
    value = getattr(report, name)
    return _marked(report, name, value, f"{100 * value:.1f} pts" if name.endswith("_gap") else percent(value))


def measured(report: AuditResult, name: str, section: str, found: Figure) -> tuple[str, str]:
    """A figure of the scores, and its interval: AUCs as decimals, gaps in points, and the rest in percent."""
    if section == "ranking":
        value, bounds = f"{found.value:.3f}", "" if found.undefined else f"{found.low:.3f} to {found.high:.3f}"
    else:
        value = f"{100 * found.value:.1f} pts" if name.endswith("_gap") else percent(found.value)
        bounds = span(found.low, found.high)
    return _marked(report, name, found.value, value), bounds


def _marked(report: AuditResult, name: str, value: float, text: str) -> str:
    return "undefined" if math.isnan(value) else mark(report, name) + text


def threshold(value: float) -> str:
    """A threshold as one would type it."""
    return f"{value:.12g}"


def rows(count: int) -> str:
    """A number of rows, with its noun."""
    return f"{count:,} row{'s' * (count != 1)}"


def short_name(name: str) -> str:
    """A Hub id whole, and a long path as its last two parts, which keeps the sender's folders off a shared page."""
    path = PurePath(name)
    return "/".join(path.parts[1:][-2:]) if path.is_absolute() else name


def title(report: AuditResult) -> str:
    """The classifier's name, or for predictions that have none, what they are split by."""
    named = report.name not in ("prediction", "predictions", "scores")
    return short_name(report.name) if named else f"Predictions by {report.attribute}"


def source(report: AuditResult) -> str:
    """The audited rows: "2,000 rows of test.csv"."""
    return rows(report.count) + (f" of {short_name(report.data)}" if report.data else "")


def describe(report: AuditResult, group: GroupResult) -> str:
    """A group in a sentence: "label 0, style Hemingway"."""
    value = group.group if report.attribute == "group" else f"{report.attribute} {group.group}"
    return value if group.label is None else f"label {group.label}, {value}"


def finding(report: AuditResult) -> str:
    """The audit's result in two sentences."""
    worst = report.worst_group
    if worst is None:
        return f"Accuracy is {percent(report.accuracy)}. No group has enough rows to be scored."
    if worst.accuracy == 1:
        return f"Accuracy is {percent(report.accuracy)}, and no scored group has a mistake."
    noise = "beyond noise" if report.intervals["accuracy_gap"][0] > 0 else "within noise"
    remark = "That is too few rows to judge." if worst.small else f"The accuracy gap is {noise}."
    if report.inference and not report.inference.answers:
        remark = "The true groups may score otherwise."
    which = f"Of {len(report.labels)} labels, the worst is {report.worst_label}. Its" if report.labels else "The"
    return (
        f"{which} worst group ({describe(report, worst)}) scores {figure(report, 'worst_group_accuracy')} on "
        f"{mark(report)}{rows(worst.count)}, against {percent(report.accuracy)} overall. {remark}"
    )


def score_finding(report: AuditResult) -> str | None:
    """The lowest AUC of any label and group, if the audit had scores."""
    found = [
        (label, each.scores, *lowest)
        for label, each in (report.labels or {"": report}).items()
        if each.scores and (lowest := each.scores.lowest_auc())
    ]
    if not found:
        return None
    label, scores, measure, group, auc = min(found, key=lambda each: each[4].value)
    value, bounds = measured(report, measure.name, measure.section, auc)
    where = group if report.attribute == "group" else f"{report.attribute} {group}"
    return (
        f"At any threshold, the scores{f' of {label}' if label else ''} rank worst for {where}: {measure.title} "
        f"{value} ({bounds}), against {scores.summary['auc'].value:.3f} overall. {_LOW_AUC[measure.name]}"
    )


def findings(report: AuditResult) -> list[str]:
    """What a reader should see first."""
    return list(filter(None, (_comparison_finding(report), finding(report), score_finding(report))))


def _comparison_finding(report: AuditResult) -> str | None:
    """The verdict and the overall errors. Of several labels they are the worst's, so the others' losses are named."""
    if (sentence := verdict(report)) is None:
        return None
    if facts := changes(report):
        sentence = f"{sentence} {before_after_text.overall_errors(facts)}"
    if not report.labels:
        return sentence
    lost = [name for name, each in report.labels.items() if each.comparison and each.comparison.outcome == "loss"]
    others = [name for name in lost if name != report.worst_label]
    loss = f" There is a loss beyond noise for {listing(others, 5)}." * bool(others)
    return f"For the label {report.worst_label}: {sentence}{loss}"


def flagging(scores: ScoreResult) -> str:
    """What the scores are of, and how rows are flagged."""
    rule = "by their prediction" if scores.threshold is None else f"from a score of {threshold(scores.threshold)}"
    return f"Rows are flagged as label {scores.positive_label} {rule}."


def verdict(report: AuditResult) -> str | None:
    """How the classifier compares with its baseline, if it has one."""
    return difference(report.comparison) if report.comparison else None


def difference(comparison: BaselineComparison[AuditResult]) -> str | None:
    """The verdict on a comparison, with the classifiers' names."""
    names = short_name(comparison.baseline.name), short_name(comparison.name)
    return before_after_text.verdict(comparison.before_after, names)


def changes(report: AuditResult) -> BeforeAfter | None:
    """The facts for the tables of before and after. Without any scores, the groups' accuracies say the same."""
    comparison = report.comparison
    return comparison.before_after if comparison and (report.scores or comparison.baseline.scores) else None


def data_name(report: AuditResult) -> str | None:
    """Where the rows are from, if from a file."""
    return short_name(report.data) if report.data else None


def compared(report: AuditResult) -> dict[str, AuditResult]:
    """The report by its name, after its baseline if it has one."""
    return {each.name: each for each in ([report.comparison.baseline, report] if report.comparison else [report])}


def shown_groups(reports: list[AuditResult], limit: int) -> list[int]:
    """The indices of the groups to list: all, or if there are too many, the least accurate."""

    def rank(index: int) -> tuple[bool, bool, float]:
        groups = [report.groups[index] for report in reports]
        is_worst = any(group is report.worst_group for group, report in zip(groups, reports, strict=True))
        return not is_worst, not groups[0].counted, min(group.accuracy if group.count else 2 for group in groups)

    return sorted(sorted(range(len(reports[0].groups)), key=rank)[:limit])


def shown_values(scores: ScoreResult, limit: int) -> list[int]:
    """The indices of the group values to list: those with rows, or if there are too many, with the lowest AUCs."""
    aucs = [scores.counted(measure.name) for measure in MEASURES if measure.section == "ranking"]

    def rank(index: int) -> float:
        return min((each[scores.groups[index]].value for each in aucs if scores.groups[index] in each), default=2)

    return sorted(sorted((index for index, count in enumerate(scores.counts) if count), key=rank)[:limit])


def shown_labels(report: AuditResult, limit: int) -> dict[str, AuditResult]:
    """The labels' reports, the worst first."""
    ranked = sorted(report.labels.items(), key=lambda each: each[1].worst_group_accuracy if each[1].worst_group else 2)
    return dict(ranked[:limit])
