"""A table with a text classifier's predictions added."""

from collections.abc import Sequence
from typing import Any

from hf_debias.data.table import Table
from hf_debias.data.texts import text_rows
from hf_debias.encoders.score_columns import with_scores
from hf_debias.encoders.text_classifier import TextClassifier


def with_predictions(table: Table, model: str, text_columns: Sequence[str]) -> dict[str, list[Any]]:
    """The table's columns, then `prediction` and one `score_LABEL` per label."""
    rows = text_rows(table, text_columns)
    classifier = TextClassifier(model)
    return with_scores(table, classifier.labels, classifier.scores(rows))
