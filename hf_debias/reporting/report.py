"""The report of a fit or a repair, with the ways to show it."""

import os
from dataclasses import asdict
from typing import Any

from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from hf_debias.auditing.console import before_after_view
from hf_debias.auditing.environment import page_environment
from hf_debias.auditing.page import PageFrame, before_after_section
from hf_debias.auditing.wording import span
from hf_debias.data.outputs import check_output_file, staged
from hf_debias.data.paths import user_path
from hf_debias.errors import InputError, listing
from hf_debias.hub.evaluations import record_report
from hf_debias.judging.candidates import NO_CHANGE
from hf_debias.reporting import invariances
from hf_debias.reporting.facts import Facts, GroupFacts, InvarianceFacts, Measurement, Outcome
from hf_debias.reporting.verdict import BIASES_ONLY_MEANING, TITLES, verdict
from hf_debias.scoring.scores import without_nan
from hf_debias.tasks.task import LeftOut
from hf_debias.terminal import as_plain_text, one_line

FORMAT_VERSION = 1


class Report(Facts):
    """What `fit` or `repair` did, and how sure that is. `Report.of(model)` gives a model's; `Facts` lists its parts.

    Print it for the verdict, leave it as a notebook cell's value for a page, or use `to_dict` and `save_html`.
    It quotes no row.
    """

    @classmethod
    def of(cls, model: Any) -> "Report":
        """The report that a model's config keeps. A save drops it if the weights have changed since."""
        if not (data := getattr(model.config, "fit_settings", {}).get("report")):
            raise InputError("This model has no report. Make one with fit or repair, or audit the model.")
        if data["format_version"] > FORMAT_VERSION:
            raise InputError("This model's report was written by a later hf_debias. Upgrade to read it.")
        parts = {
            "left_out": LeftOut(**data["left_out"]),
            "groups": [GroupFacts(**each) for each in data["groups"]],
            "outcomes": list(map(Outcome.from_dict, data["outcomes"])),
            "invariances": data["invariances"] and InvarianceFacts.from_dict(data["invariances"]),
        }
        return cls(**{key: value for key, value in (data | parts).items() if key != "format_version"})

    def to_dict(self) -> dict[str, Any]:
        """The facts as strict JSON data."""
        return {"format_version": FORMAT_VERSION, **without_nan(asdict(self))}

    def record(self, model: Any) -> None:
        """Keep the facts and their wording in a model's config, from which its card is made."""
        record_report(model, self.to_dict(), verdict(self))

    def save_html(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write one self-contained page."""
        path = user_path(path)
        check_output_file(path, overwrite=overwrite)
        with staged(path) as draft:
            draft.write_text(self._page().document(), encoding="utf-8", errors="replace")

    def __rich__(self) -> RenderableType:
        parts: list[RenderableType] = []
        for outcome, found in self._measurements:
            if found.change.overall and outcome.threshold:
                parts += [before_after_view(found.change, _source(found)), ""]
            parts += [Text(self._heading(outcome, found)), _accuracy_table(found), ""]
        if self.invariances:
            parts += [Text(invariances.HEADING), _invariance_table(self.invariances), ""]
        grid = Table.grid(padding=(0, 1))
        grid.add_column(style="bold", no_wrap=True)
        grid.add_column(overflow="fold")
        for title, text in self._lines.items():
            grid.add_row(f" {title}", Text(one_line(text, 10_000)))
        return Group(*parts, Text("Verdict", "bold"), grid, "")

    def __repr__(self) -> str:
        return as_plain_text(self.__rich__())

    def _repr_html_(self) -> str:
        return self._page().fragment()

    @property
    def _lines(self) -> dict[str, str]:
        return {TITLES[key]: text for key, text in verdict(self).items() if text}

    @property
    def _measurements(self) -> list[tuple[Outcome, Measurement]]:
        return [(each, each.measurement) for each in self.outcomes if each.measurement]

    def _heading(self, outcome: Outcome, found: Measurement) -> str:
        which = f" of {one_line(outcome.label or '')}" if len(self.outcomes) > 1 else ""
        return f"Accuracy{which} on {_source(found)}. “Before” is {self.base}. {BIASES_ONLY_MEANING}"

    def _page(self) -> PageFrame:
        parts = page_environment("hf_debias.reporting").get_template("sections.html").module
        sections = [parts.verdict(self._lines)]  # type: ignore[attr-defined]
        for outcome, found in self._measurements:
            if found.change.overall and outcome.threshold:
                sections.append(before_after_section(found.change, _source(found)))
            sections.append(parts.accuracy(self._heading(outcome, found), found))  # type: ignore[attr-defined]
        if self.invariances:
            sections.insert(1, parts.examples(self.invariances.examples))  # type: ignore[attr-defined]
            sections.insert(1, parts.invariances(invariances, invariances.table(self.invariances)))  # type: ignore[attr-defined]
        names = listing(each.name for each in (*self.groups, *(self.invariances.figures if self.invariances else ())))
        method = f", by the method {self.method}" * (bool(self.groups or not self.layer) and not self.is_deep)
        subtitle = (
            f"From {f'{self.rows:,}' if self.rows else 'no'} labelled rows{f', for {names}' * bool(names)}{method}"
        )
        return PageFrame("Repair" if self.layer else "Fit", self._headline, subtitle, sections=sections)

    @property
    def _headline(self) -> str:
        if not self.changed:
            return "The model was not changed" if self.layer else "No correction was made"
        edits = self.invariances if self.layer and self.invariances and self.invariances.winner != NO_CHANGE else None
        if not edits and not any(each.is_fixed for each in self.outcomes):
            return "Only the last layer's bias terms were moved"
        done = "The model was repaired" if self.is_deep else "The last layer was retrained"
        done = done if self.layer else "A new classifier"
        if edits and not self.groups:
            if any(found.change.outcome == "loss" for _, found in self._measurements):
                return f"{done}, at a loss on the evaluation rows"
            return (
                f"{done}, and {'leans less on' if any(each.leans for each in edits.figures) else 'ignores'} the edits"
            )
        return f"{done}, {'and the gain holds on held-out rows' if self.shows_gain else 'with no gain proved yet'}"


def _source(found: Measurement) -> str:
    return "the evaluation data" if found.held_out else "the training data, cross-validated"


def _invariance_table(facts: InvarianceFacts) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, caption_justify="left", collapse_padding=True)
    for index, title in enumerate(invariances.COLUMNS):
        table.add_column(title, justify="left" if index < 2 else "right", no_wrap=index > 1, overflow="fold")
    for name, *cells in invariances.table(facts):
        table.add_row(Text(one_line(name)), *cells)
    table.caption = invariances.EXPLANATION
    return table


def _accuracy_table(found: Measurement) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, caption_justify="left")
    table.add_column(Text(f"label / {one_line(found.change.attribute)}"), overflow="fold")
    for title in ("rows", "before", "biases only", "after", "(95% interval)"):
        table.add_column(title, justify="right", no_wrap=True)
    mark = "~" * bool(found.change.inferred)
    for row in (*found.groups, found.mean, found.worst_group):
        own = mark * (row is not found.mean)
        cells = [f"{own}{each:.1%}" for each in (row.before, row.biases_only, row.after)]
        count = "" if row is found.worst_group else f"{own}{row.rows:,}"
        style = "bold" if row is found.mean or row is found.worst_group else ""
        table.add_row(Text(one_line(row.name)), count, *cells, Text(f"({span(row.low, row.high)})", "dim"), style=style)
    table.caption = "~ marks estimates, which can be wrong: the groups were not all known." if mark else None
    return table
