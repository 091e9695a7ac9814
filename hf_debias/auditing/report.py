"""An audit's result, with the ways to show it."""

import html
import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from hf_debias.auditing import wording
from hf_debias.auditing.console import report_view
from hf_debias.auditing.results import SMALL_GROUP, AuditResult, BaselineComparison
from hf_debias.data.outputs import check_output_file, staged
from hf_debias.data.paths import user_path
from hf_debias.terminal import as_plain_text

if TYPE_CHECKING:
    import pandas as pd

__all__ = ["SMALL_GROUP", "AuditReport", "ComparisonReport"]


class AuditReport(AuditResult):
    """A classifier's scores per group. Figures are fractions, and NaN where undefined; `AuditResult` lists them.

    Print it for a table, leave it as a notebook cell's value for a chart, or use `to_dict`, `to_pandas` and
    `save_html`.
    """

    comparison: "ComparisonReport | None"
    labels: Mapping[str, "AuditReport"]

    def to_pandas(self) -> "pd.DataFrame":
        """A row per group, with its accuracy, the baseline's, and its group value's other figures and their changes."""
        from hf_debias.auditing.frames import group_frame

        return group_frame(self)

    def save_html(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write one self-contained page. It quotes the worst group's mistakes, so share it as you would the data."""
        from hf_debias.auditing.page import PageFrame

        path = user_path(path)
        check_output_file(path, overwrite=overwrite)
        with staged(path) as draft:
            draft.write_text(PageFrame.of(self).document(), encoding="utf-8", errors="replace")

    def __rich__(self) -> Any:
        return report_view(self)

    def __repr__(self) -> str:
        return as_plain_text(self.__rich__())

    def _repr_html_(self) -> str:
        from hf_debias.auditing.page import PageFrame

        return PageFrame.of(self).fragment()


class ComparisonReport(BaselineComparison[AuditReport]):
    """A comparison that prints as a sentence."""

    def to_pandas(self) -> "pd.DataFrame":
        """One row: both worst-group accuracies, that of the threshold alone, and the differences."""
        from hf_debias.auditing.frames import comparison_frame

        return comparison_frame(self)

    def __repr__(self) -> str:
        return wording.difference(self) or "The difference is undefined: no group has enough rows."

    def _repr_html_(self) -> str:
        return f'<p class="tex2jax_ignore mathjax_ignore">{html.escape(repr(self))}</p>'
