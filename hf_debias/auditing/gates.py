"""Limits on an audit's figures, for CI."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from hf_debias.auditing.results import FIGURES, AuditResult
from hf_debias.errors import InputError, listing
from hf_debias.scoring.measures import MEASURES, Figure
from hf_debias.scoring.paired import Paired
from hf_debias.terminal import one_line

_PER_GROUP = [measure.name for measure in MEASURES]
_NAMES = [*FIGURES, "auc", *(measure.summary.name for measure in MEASURES if measure.summary), *_PER_GROUP]
_RANGES = {"equalized_odds_gap": (0, 2), "calibration_bias": (-1, 1)}
_FALSE_ALARMS = 0.05
_SHOWN = 5
_IN_DOUBT = (
    "Failed: the groups are only inferred, from prompts that are in doubt, so {} cannot be checked. Reword the "
    "prompts, answer questions with --ask 100, or give the true groups with --group-column."
)


@dataclass(frozen=True)
class Gate:
    """A figure must be at least, or at most, `limit`: for every label and, if it is one per group, in every group."""

    figure: str
    limit: float
    at_least: bool

    @classmethod
    def parse(cls, entry: str, *, at_least: bool) -> "Gate":
        """From "FIGURE=X"."""
        flag = "--min" if at_least else "--max"
        name, _, number = entry.partition("=")
        name = name.strip().lower().replace("-", "_")
        if name not in _NAMES:
            raise InputError(f"Cannot use {flag} {entry!r}. Write FIGURE=X, with one of {listing(_NAMES, 100)}.")
        try:
            limit = float(number)
        except ValueError:
            limit = math.nan
        low, high = _RANGES.get(name, (0, 1))
        if not low <= limit <= high:
            raise InputError(f"Cannot use {flag} {entry!r}. Give a fraction from {low} to {high}, as in {name}=0.8.")
        return cls(name, limit, at_least)

    @property
    def needs_scores(self) -> bool:
        """Whether only an audit of scores has the figure."""
        return self.figure not in FIGURES

    def check(self, report: AuditResult) -> tuple[bool, str]:
        """Whether the report passes, and a sentence that says so. An undefined figure does not pass."""
        title = "worst-group accuracy" if self.figure == "worst_group_accuracy" else self.figure
        inference = None if self.figure in ("accuracy", "auc") else report.inference
        in_doubt = inference is not None and inference.prompts_in_doubt
        if inference and in_doubt and not inference.answers:
            return False, _IN_DOUBT.format(title)
        # With prompts in doubt only the answers count, and they may be few. So the whole interval must pass.
        part = "value" if not in_doubt else "low" if self.at_least else "high"
        found = [
            (getattr(figure, part), ", ".join(filter(None, [label, group])))
            for label, each in (report.labels or {"": report}).items()
            for group, figure in self._figures(each).items()
        ]
        sign = 1 if self.at_least else -1
        value, where = min(found, key=lambda each: -math.inf if math.isnan(each[0]) else sign * each[0])
        passed = sign * value >= sign * self.limit
        estimated = "with prompts in doubt, the 95% bound on " if in_doubt else "estimated " if inference else ""
        shown = ("undefined" if math.isnan(value) else f"{value:.4f}") + (f" ({one_line(where)})" if where else "")
        required = f"{self.limit:g} is required" if self.at_least else f"at most {self.limit:g} is allowed"
        return passed, f"{'Passed' if passed else 'Failed'}: {estimated}{title} is {shown}, and {required}."

    def _figures(self, report: AuditResult) -> dict[str, Figure]:
        """The figure by the group that it belongs to, if any."""
        if not self.needs_scores:
            worst = report.worst_group if self.figure == "worst_group_accuracy" else None
            return {worst.name if worst else "": Figure(getattr(report, self.figure), *report.intervals[self.figure])}
        if report.scores is None:
            raise InputError(f"Only an audit of one class's scores has {self.figure}. Name the class with --pos-label.")
        if self.figure in _PER_GROUP:
            return report.scores.counted(self.figure) or {"": Figure.missing("no group has it")}
        return {"": report.scores.summary[self.figure]}


def check_no_worse(report: AuditResult) -> tuple[bool, str]:
    """Whether no figure of any label and group is worse than the baseline's beyond noise, and a sentence on that.

    The tests share one level (Bonferroni), so more groups bring no more false alarms.
    """
    if report.inference and report.inference.prompts_in_doubt and not report.inference.answers:
        return False, _IN_DOUBT.format("whether one is worse off")
    reports = report.labels or {"": report}
    if any(math.isnan(each.worst_group_accuracy) for each in reports.values()):
        return False, "Failed: no group has enough rows to be compared with the baseline."
    tests = [
        (pair.p_value, f"{title}{f' for {label}' * bool(label)} {pair.before:.3f} to {pair.after:.3f}")
        for label, each in reports.items()
        for title, pair in _paired_figures(each)
        if not math.isnan(pair.p_value)
    ]
    worse = [one_line(text, 200) for p_value, text in sorted(tests) if p_value < _FALSE_ALARMS / len(tests)]
    scope = " on the inferred groups" if report.inference and not report.inference.answers else ""
    if not worse:
        return True, f"Passed: none of {len(tests):,} figures is worse than the baseline's beyond noise{scope}."
    more = f"; and {len(worse) - _SHOWN:,} more" * (len(worse) > _SHOWN)
    return False, f"Failed: worse than the baseline beyond noise{scope}: {'; '.join(worse[:_SHOWN])}{more}."


def _paired_figures(report: AuditResult) -> Iterator[tuple[str, Paired]]:
    """What `check_no_worse` tests, each classifier at its own threshold."""
    if (comparison := report.comparison) is None:
        raise InputError("--no-worse compares two classifiers. Give two models or columns, the baseline first.")
    facts = comparison.before_after
    yield "worst-group accuracy", facts.worst_group_accuracy
    for each in filter(None, [facts.overall, *facts.groups]):
        for title, pair, rows in (
            ("false positives", each.false_positive_rate, each.negatives),
            ("misses", each.false_negative_rate, each.positives),
            ("AUC", each.auc, each.negatives + each.positives),
        ):
            if rows >= comparison.min_group_size:
                yield f"{title} ({'all rows' if each.group is None else each.group})", pair
    # With more than two classes, one class's errors do not cover the others'.
    for old, new, p_value in zip(comparison.baseline.groups, report.groups, comparison.p_values, strict=False):
        if new.counted:
            yield f"accuracy ({new.name})", Paired(old.accuracy, new.accuracy, p_value=p_value)
