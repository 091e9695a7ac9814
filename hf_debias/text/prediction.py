"""A table with a text classifier's predictions added."""

import re
from collections.abc import Sequence
from typing import Any

from hf_debias.data.table import Table
from hf_debias.data.texts import text_rows
from hf_debias.encoders.score_columns import with_scores
from hf_debias.encoders.text_classifier import TextClassifier, model_text_columns

__all__ = ["model_text_columns", "with_predictions"]


def with_predictions(table: Table, model: str, text_columns: Sequence[str]) -> dict[str, list[Any]]:
    """The table's columns, then `prediction` and one `score_LABEL` per label."""
    rows = text_rows(table, text_columns)
    classifier = TextClassifier(model)
    columns = with_scores(table, classifier.labels, classifier.scores(rows))
    typed = _typed_labels(classifier.labels, table)
    return columns | {"prediction": [typed.get(label, label) for label in columns["prediction"]]}


def _typed_labels(labels: list[str], table: Table) -> dict[str, int]:
    """Labels that are whole numbers or booleans as such, unless the table's own labels are text."""
    if table.find("label") and any(isinstance(cell, str) for cell in table.cells("label", "")):
        return {}
    if set(labels) == {"False", "True"}:
        return {"False": False, "True": True}
    whole = all(re.fullmatch(r"0|-?[1-9][0-9]{0,14}", label) for label in labels)
    return {label: int(label) for label in labels} if whole else {}
