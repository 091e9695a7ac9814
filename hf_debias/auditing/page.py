"""A report as HTML that needs no script, font or file from elsewhere."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from jinja2 import Environment

from hf_debias.auditing import wording
from hf_debias.auditing.environment import page_environment
from hf_debias.auditing.results import FIGURES, AuditResult
from hf_debias.auditing.threshold_chart import ThresholdChart
from hf_debias.scoring import before_after_text
from hf_debias.scoring.before_after import BeforeAfter
from hf_debias.scoring.measures import MEASURES

_SHOWN_GROUPS = 100
_SHOWN_LABELS = 30


@dataclass(frozen=True)
class _Axis:
    """The chart's scale, from `start` percent to 100."""

    start: int
    step: int

    @classmethod
    def reaching(cls, lowest: float) -> "_Axis":
        step = next(step for step in (1, 2, 5, 10, 25) if 100 - 100 * lowest <= 5 * step)
        return cls(min(math.floor(100 * lowest / step) * step, 100 - step), step)

    @property
    def ticks(self) -> range:
        return range(self.start, 101, self.step)

    def __call__(self, fraction: float) -> str:
        """A position as a share of the chart's width, which lets the chart follow the window."""
        return f"{(100 * fraction - self.start) / (100 - self.start):.2%}"


@dataclass(frozen=True)
class PageFrame:
    """A page's head, style and foot. The `sections` are HTML and must be escaped already; the rest is plain text."""

    kicker: str
    title: str
    subtitle: str = ""
    findings: Sequence[str] = ()
    warnings: Sequence[str] = ()
    sections: Sequence[str] = ()
    footnote: str = ""

    @classmethod
    def of(cls, report: AuditResult) -> "PageFrame":
        """The page of an audit."""
        subtitle = f"{wording.source(report)}, in {len(report.groups)} group{'s' * (len(report.groups) != 1)}"
        if report.comparison:
            subtitle += f". Baseline: {wording.short_name(report.comparison.baseline.name)}"
        warnings = list(filter(None, [wording.estimates(report), *report.warnings]))
        positive = f"The positive class is “{report.positive_labels[0]}”." if len(report.positive_labels) == 1 else ""
        sections = [report_section(report)]
        return cls(
            "Group audit", wording.title(report), subtitle, wording.findings(report), warnings, sections, positive
        )

    def document(self) -> str:
        """A whole document."""
        return _render("frame.html", frame=self, whole=True, title=f"{self.kicker}: {self.title}")

    def fragment(self) -> str:
        """One element, whose styles leave the notebook around it alone."""
        return _render("frame.html", frame=self, whole=False)


def report_section(report: AuditResult) -> str:
    """All of an audit's figures and charts, with the worst group's mistakes."""
    return _render("report.html", report=report, labels=wording.shown_labels(report, _SHOWN_LABELS))


def before_after_section(facts: BeforeAfter, data: str | None = None) -> str:
    """Each group's false positives, misses and AUC for two classifiers. `data` says where the rows are from."""
    return _render("before_after.html", facts=facts, data=data)


def _render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)


def _accuracy_chart(report: AuditResult) -> dict[str, Any]:
    reports = list(wording.compared(report).values())
    shown = wording.shown_groups(reports, _SHOWN_GROUPS)
    lows = [each.groups[index].low for each in reports for index in shown if each.groups[index].count]
    return {
        "reports": reports,
        "shown": shown,
        "axis": _Axis.reaching(min([*lows, *(each.accuracy for each in reports)])),
    }


@cache
def _environment() -> Environment:
    environment = page_environment("hf_debias.auditing")
    environment.globals |= {"say": wording, "figures": FIGURES, "measures": MEASURES}
    environment.globals |= {"accuracy_chart": _accuracy_chart, "threshold_chart": ThresholdChart.of}
    environment.globals["changes"] = before_after_text
    return environment
