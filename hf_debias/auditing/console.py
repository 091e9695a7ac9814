"""Reports as terminal tables that fit 80 columns."""

import re
from collections.abc import Mapping

from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from hf_debias.auditing import wording
from hf_debias.auditing.results import FIGURES, AuditResult, GroupResult
from hf_debias.auditing.score_results import ScoreResult
from hf_debias.scoring import before_after_text
from hf_debias.scoring.before_after import BeforeAfter
from hf_debias.scoring.measures import MEASURES, Figure
from hf_debias.terminal import legend, one_line

_WORST = "bold red"
_TONES = {"": "", "better": "green", "worse": _WORST}
_ESTIMATE_WIDTH = len("100.0% (100.0 to 100.0)")
_BESIDE_SCORES = 8
_SHOWN_LABELS = 20


def report_view(report: AuditResult) -> RenderableType:
    """A whole report: the finding, the figures behind it, and the notes."""
    reports = wording.compared(report)
    if len(reports) > 1 and max(map(len, reports)) > _ESTIMATE_WIDTH:  # the verdict spells the names out
        reports = dict(zip(("baseline", "audited"), reports.values(), strict=True))
    heading = _text(f"{wording.title(report)}: {wording.source(report)}", "bold")
    top = [heading, *map(_text, wording.findings(report))]
    if caveat := wording.estimates(report):
        top.append(_text(caveat, "yellow"))
    tables: list[RenderableType]
    if report.labels:
        tables = [_label_table(report)]
    elif report.scores:
        tables = [_group_table(reports, _BESIDE_SCORES), _figure_table(reports), _ranking_table(report, report.scores)]
    else:
        tables = [_group_table(reports), _figure_table(reports)]
    if report.labels and report.comparison:
        tables.append(_label_changes(report))
    if facts := wording.changes(report):
        title = f"Before and after{f', for {report.worst_label}' if report.labels else ''}"
        tables.append(Group(_text(title, "bold"), before_after_view(facts, wording.data_name(report))))
    notes = [_text(f"Note: {note}", "dim") for note in report.notes]
    return Group(*top, *(part for table in tables for part in ("", table)), *[""] * bool(notes), *notes)


def before_after_view(facts: BeforeAfter, data: str | None = None) -> RenderableType:
    """Each group's false positives, misses and AUC for two classifiers. `data` says where the rows are from."""
    parts: list[RenderableType] = list(map(_text, before_after_text.introduction(facts, data)))
    for found in before_after_text.tables(facts, _BESIDE_SCORES):
        table = _table([found.title])
        for title in found.columns:
            table.add_column(re.sub(" (?=only|equal)", "\n", title), justify="right", no_wrap=True)
        for name, _, line in found.lines:
            cells = [Text.assemble((c.text, _TONES[c.tone]), (c.interval and f"\n{c.interval}", "dim")) for c in line]
            table.add_row(Text(name), *cells)
        parts += ["", table, _text(f"{found.title}: {found.meaning}", "dim")]
    remarks = [_text(each, "dim") for each in before_after_text.remarks(facts, _BESIDE_SCORES)]
    return Group(*parts, *[""] * bool(remarks), *remarks)


def _label_changes(report: AuditResult) -> Table:
    table = _table(["Worst-group accuracy"])
    for title in ("before", "threshold only", "after", "outcome"):
        table.add_column(title, justify="right", no_wrap=True)
    for name, each in wording.shown_labels(report, _SHOWN_LABELS).items():
        if each.comparison:
            facts = each.comparison.before_after
            own, matched = facts.worst_group_accuracy, facts.matched_worst_group_accuracy
            cells = [wording.mark(each) + wording.percent(value) for value in (own.before, matched.before, own.after)]
            table.add_row(Text(one_line(name)), *cells, facts.outcome)
    return table


def _group_table(reports: Mapping[str, AuditResult], limit: int = 40) -> Table:
    first = next(iter(reports.values()))
    by_label = any(group.label is not None for group in first.groups)
    table = _table(["label"] * by_label + [first.attribute])
    table.add_column("rows", justify="right", no_wrap=True)
    _add_classifiers(table, reports, "accuracy (95% interval)", _ESTIMATE_WIDTH)
    shown = wording.shown_groups(list(reports.values()), limit)
    for index in shown:
        group = first.groups[index]
        names = [group.label or ""] * by_label + [group.group]
        cells = [_group_cell(report.groups[index], report) for report in reports.values()]
        table.add_row(*(Text(one_line(name)) for name in names), f"{wording.mark(first)}{group.count:,}", *cells)
    if len(shown) < len(first.groups):
        table.caption = f"The {len(shown)} least accurate of {len(first.groups):,} groups."
    return table


def _figure_table(reports: Mapping[str, AuditResult]) -> RenderableType:
    table = _table([""])
    _add_classifiers(table, reports, "value (95% interval)", 26)
    for name, title in FIGURES.items():
        table.add_row(title, *(_estimate(wording.figure(r, name), *r.intervals[name]) for r in reports.values()))
    if weighted := [r.weighted_accuracy for r in reports.values() if r.weighted_accuracy is not None]:
        mark = wording.mark(next(iter(reports.values())))
        table.add_row("Weighted accuracy", *(mark + wording.percent(each) for each in weighted))
    return Group(table, legend({FIGURES[name]: f"{wording.MEANINGS[name]}." for name in FIGURES if "_gap" in name}))


def _ranking_table(report: AuditResult, scores: ScoreResult) -> RenderableType:
    measures = [measure for measure in MEASURES if measure.section == "ranking"]
    table, shown = _table([report.attribute]), wording.shown_values(scores, _BESIDE_SCORES)
    for measure in measures:
        table.add_column(measure.title, justify="right", no_wrap=True)
    for index in shown:
        cells = [_auc(report, scores.measures[measure.name].figures[index]) for measure in measures]
        table.add_row(Text(one_line(scores.groups[index])), *cells)
    means = [_auc(report, scores.summary[m.summary.name]) if m.summary else "" for m in measures]
    table.add_row("power mean", *means, style="bold")
    some = f"The {len(shown)} lowest of {len(scores.groups):,} groups. " * (len(shown) < len(scores.groups))
    table.caption = _text(f"{some}{wording.flagging(scores)} The page and the JSON add error rates and calibration.")
    meanings = {measure.title: measure.meaning for measure in measures}
    return Group(table, legend({"AUC": wording.AUC, **meanings, "power mean": wording.POWER_MEAN}))


def _label_table(report: AuditResult) -> Table:
    table = _table(["label", "worst group"])
    table.add_column("its accuracy", justify="right", no_wrap=True)
    if report.scores:
        table.add_column("lowest AUC", justify="right", no_wrap=True)
    shown = wording.shown_labels(report, _SHOWN_LABELS)
    for name, each in shown.items():
        accuracy = _estimate(wording.figure(each, "worst_group_accuracy"), *each.intervals["worst_group_accuracy"])
        cells = [Text(one_line(name)), Text(one_line(each.worst_group.name) if each.worst_group else ""), accuracy]
        if lowest := each.scores and each.scores.lowest_auc():
            cells.append(_auc(report, lowest[2]))
        table.add_row(*cells, style=_WORST if name == report.worst_label else "")
    some = f"The {len(shown)} worst of {len(report.labels):,} labels. " * (len(shown) < len(report.labels))
    auc = "The lowest AUC is that of any group: 1 is perfect, 0.5 is a coin toss. " * bool(report.scores)
    table.caption = f"{some}{auc}The page and the JSON have each label's whole report."
    return table


def _auc(report: AuditResult, auc: Figure) -> Text:
    if auc.undefined:
        return Text("undefined", "dim")
    return Text.assemble(f"{wording.mark(report)}{auc.value:.2f}", (f" ({auc.low:.2f} to {auc.high:.2f})", "dim"))


def _add_classifiers(table: Table, reports: Mapping[str, AuditResult], title_if_alone: str, width: int) -> None:
    """A fixed width makes long group names wrap instead of the figures."""
    marked = any(report.inference for report in reports.values())
    for title in reports if len(reports) > 1 else [title_if_alone]:
        table.add_column(_text(title), justify="right", overflow="fold", width=width + marked)


def _table(name_columns: list[str]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True, caption_justify="left")
    for title in name_columns:
        table.add_column(_text(title), overflow="fold")
    return table


def _group_cell(group: GroupResult, report: AuditResult) -> Text:
    if not group.count:
        return Text("no rows", "dim")
    style = _WORST if group is report.worst_group and group.accuracy < 1 else "" if group.counted else "dim"
    return _estimate(wording.mark(report) + wording.percent(group.accuracy), group.low, group.high, style)


def _estimate(value: str, low: float, high: float, style: str = "") -> Text:
    interval = wording.span(low, high)
    return Text.assemble((value, style), (f" {f'({interval})':>15}" if interval else "", "dim"))


def _text(text: str, style: str = "") -> Text:
    return Text(one_line(text, 1000), style)
