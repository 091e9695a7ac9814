"""What a comparison found, as figures, a table and files."""

import html
import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from hf_debias.auditing.held_out import audit_classifiers
from hf_debias.auditing.report import SMALL_GROUP
from hf_debias.comparing import CHART, FILES, MAP, TABLE
from hf_debias.comparing.results import MethodResult
from hf_debias.comparing.trials import Trials
from hf_debias.data.outputs import check_output_file, staged
from hf_debias.data.paths import user_path
from hf_debias.data.tables import write_table
from hf_debias.errors import listing, warn
from hf_debias.fixes import DEFAULT_FIX
from hf_debias.judging.candidates import BIASES_ONLY
from hf_debias.scoring.scores import score_groups, without_nan
from hf_debias.terminal import as_plain_text

_PLAIN = ("erm", "plain without kinds", "plain")
_HEADINGS = {
    "accuracy": "mean",
    "worst_group_accuracy": "worst\ngroup",
    "spread": "spread",
    "accuracy_gap": "gap",
    "equal_opportunity_gap": "opp.\ngap",
    "equalized_odds_gap": "odds\ngap",
}


@dataclass(frozen=True)
class Comparison:
    """Methods side by side, the best worst-group accuracy first. `hf_debias.compare` makes one; print it for a table.

    `count` is the number of evaluation rows, and `smallest_group` that of the smallest group that has any.
    `caveats` name what makes the worst group less than it seems: groups that have no rows, or were inferred. `verdict`
    says whether the default method, or else the best, differs by more than noise from the plain one, and from
    `biases_only`: the plain one with only its biases moved. The table always shows that, asked for or not.

    Where rows have several labels, `labels` has a comparison for each, and `results` the worst group of them all.
    """

    results: list[MethodResult]
    seeds: list[int]
    count: int
    smallest_group: int
    caveats: list[str]
    _trials: Trials = field(repr=False, compare=False)
    verdict: str = ""
    biases_only: MethodResult | None = None
    labels: dict[str, "Comparison"] = field(default_factory=dict)

    @classmethod
    def _of(cls, trials: Trials, seeds: Sequence[int], *, lists_biases_only: bool) -> "Comparison":
        results = [MethodResult.among(trial, trials) for trial in trials.trials]
        results.sort(key=lambda result: -result.worst_group_accuracy)
        scores = score_groups(trials.references, trials.references, trials.grouping)
        sizes, caveats = scores.group_accuracies.totals, []
        if empty := [
            f"{label} / {value}" for (label, value), size in zip(scores.group_keys, sizes, strict=True) if not size
        ]:
            caveats.append(
                f"No evaluation row is in {listing(empty)}, so a method that fails there can still come first. "
                "Give rows of every group with --eval."
            )
        caveats += _estimate_caveats(trials)
        for caveat in caveats:
            warn(caveat)
        biases_only = next(result for result in results if result.method == BIASES_ONLY)
        return cls(
            [result for result in results if lists_biases_only or result is not biases_only],
            list(seeds),
            len(trials.references),
            int(sizes[sizes > 0].min()),
            caveats,
            trials,
            _verdict(trials, results),
            biases_only,
        )

    @classmethod
    def _of_labels(cls, labels: dict[str, "Comparison"]) -> "Comparison":
        """The verdict and the map are those of the label on which the best method does worst."""

        def joined(method: str) -> MethodResult:
            own = [result for each in labels.values() for result in each._shown if result.method == method]
            return MethodResult.of_labels(own)

        name, hardest = min(labels.items(), key=lambda item: item[1].results[0].worst_group_accuracy)
        results = [joined(result.method) for result in hardest.results]
        return replace(
            hardest,
            results=sorted(results, key=lambda result: -result.worst_group_accuracy),
            smallest_group=min(each.smallest_group for each in labels.values()),
            caveats=list(dict.fromkeys(caveat for each in labels.values() for caveat in each.caveats)),
            verdict=f"The worst group is that of all {len(labels)} labels. {name!r} is the hardest. {hardest.verdict}",
            biases_only=joined(BIASES_ONLY),
            labels=labels,
        )

    def to_dict(self) -> dict[str, Any]:
        """The figures, ready for JSON: None stands for NaN."""
        facts = {"seeds": self.seeds, "count": self.count, "smallest_group": self.smallest_group}
        return without_nan(
            {
                "results": [asdict(result) for result in self.results],
                **facts,
                "caveats": self.caveats,
                "verdict": self.verdict,
                "biases_only": self.biases_only and asdict(self.biases_only),
                **({"labels": {name: each.to_dict() for name, each in self.labels.items()}} if self.labels else {}),
            }
        )

    def to_pandas(self) -> Any:
        """The figures as a `DataFrame`, one row per method."""
        from pandas import DataFrame

        return DataFrame([asdict(result) for result in self.results])

    def save(self, folder: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write results.csv, accuracy.png (mean against worst group) and embeddings.png (t-SNE before and after)."""
        from hf_debias.comparing.charts import draw_accuracy, draw_embeddings  # matplotlib is slow to import

        folder = user_path(folder)
        check_results_folder(folder, overwrite=overwrite)
        rows = without_nan(list(map(asdict, self._shown)))
        with staged(folder) as draft:
            draft.mkdir()
            write_table(draft / TABLE, {name: [row[name] for row in rows] for name in rows[0]})
            draw_accuracy(self._shown, draft / CHART)
            draw_embeddings(self._trials, draft / MAP)

    def __rich__(self) -> RenderableType:
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
        table.add_column("method", overflow="fold")
        table.add_column("true group\nlabels used", no_wrap=True)
        for heading in _HEADINGS.values():
            table.add_column(heading, justify="right", no_wrap=True)
        for result in self._shown:
            figures = [getattr(result, name) for name in _HEADINGS]
            table.add_row(result.method, result.group_labels, *map(self._cell, figures))
        seeds = f"the mean of {len(self.seeds)} seeds" if len(self.seeds) > 1 else "with one seed"
        noise = f"so a true accuracy of 80% could read {196 * (0.8 * 0.2 / self.smallest_group) ** 0.5:.0f} points off"
        return Group(
            f"Accuracy and gaps in percent on {self.count:,} evaluation rows, {seeds}",
            table,
            "\nSpread is the worst group's standard deviation over the seeds. Gap is mean minus worst group; the other "
            "two are the equal opportunity and equalized odds gaps. The method biases-only is a plain classifier with "
            "only its thresholds tuned for the worst group: it removes no shortcut, so a fix has to beat it.",
            f"Rows in the smallest group: {self.smallest_group:,}, "
            f"{noise if self.smallest_group >= SMALL_GROUP else 'too few to rank the methods by'}. "
            "Confirm your choice on other rows.",
            *(Text(line, "bold") for line in [self.verdict, *self.caveats] if line),
        )

    def __str__(self) -> str:
        return as_plain_text(self)

    def _repr_html_(self) -> str:
        formats = dict.fromkeys(_HEADINGS, self._cell)
        frame = replace(self, results=self._shown).to_pandas()
        table = frame.to_html(index=False, na_rep="-", formatters=formats, border=0)
        lines = [f"In percent, on {self.count:,} evaluation rows.", self.verdict, *self.caveats]
        return table + "".join(f"<p>{html.escape(line)}</p>" for line in lines if line)

    @property
    def _shown(self) -> list[MethodResult]:
        extra = [] if self.biases_only is None or self.biases_only in self.results else [self.biases_only]
        return sorted([*self.results, *extra], key=lambda result: -result.worst_group_accuracy)

    def _cell(self, fraction: float) -> str:
        return "-" if np.isnan(fraction) else f"{'~' * bool(self._trials.attributes)}{100 * fraction:.1f}"


def _estimate_caveats(trials: Trials) -> list[str]:
    unsure = [each for each in trials.attributes if not each.complete]
    if blind := [each.name for each in unsure if (np.asarray(each.known) < 0).all()]:
        return [
            f"The evaluation rows have no values of {listing(blind)}, so their groups were inferred. The figures (~) "
            "are estimates that can be wrong, even in their order: they favour methods that infer the same groups."
        ]
    names = listing(each.name for each in unsure)
    return [f"Only some evaluation rows have a value of {names}, so the figures (~) are estimates."] * bool(unsure)


def _verdict(trials: Trials, ranked: Sequence[MethodResult]) -> str:
    first_runs = {trial.method: trial.predictions[0] for trial in trials.trials}
    plain = next((name for name in _PLAIN if name in first_runs), None)
    rivals = list(filter(None, [plain, BIASES_ONLY]))
    others = [name for name in (DEFAULT_FIX, *(each.method for each in ranked)) if name in first_runs.keys() - rivals]
    if not others:
        return ""
    pairs = ({name: first_runs[name] for name in (rival, others[0])} for rival in rivals)
    sentences = " ".join(audit_classifiers(pair, trials.references, trials.known_attributes)[1] for pair in pairs)
    return sentences.strip() and f"With the first seed: {sentences}"


def check_results_folder(folder: Path, *, overwrite: bool) -> None:
    """Refuse a folder in which the files cannot or may not be written. Its other files always stay."""
    for name in FILES:
        check_output_file(folder / name, overwrite=overwrite)
