"""A table with a text classifier's predictions added."""

from collections.abc import Sequence
from typing import Any

from hf_debias.data.table import Table, column_key
from hf_debias.encoders.text_classifier import TextClassifier
from hf_debias.errors import InputError, listing, warn
from hf_debias.hub.loading import load_config
from hf_debias.text.examples import text_column_names, text_rows


def model_text_columns(model: str, named: Sequence[str] | None) -> list[str]:
    """The columns to read: those named, else those that the model was fitted on, else "text"."""
    fitted_on = getattr(load_config(model), "text_columns", None)
    columns = text_column_names(named or fitted_on or "text")
    if fitted_on and len(columns) != len(fitted_on):
        raise InputError(f"{model} was fitted on {listing(fitted_on)}. Give --text-column once for each.")
    return columns


def with_predictions(table: Table, model: str, text_columns: Sequence[str]) -> dict[str, list[Any]]:
    """The table's columns, then `prediction` and one `score_LABEL` per label."""
    rows = text_rows(table, text_columns)
    classifier = TextClassifier(model)
    scores = classifier.scores(rows)
    added: dict[str, list[Any]] = {"prediction": [classifier.labels[index] for index in scores.argmax(1)]}
    for label, column in zip(classifier.labels, scores.T, strict=True):
        added[f"score_{label}"] = [float(str(score)) for score in column]  # float32's own digits, and no more
    return _make_room(table, {column_key(name) for name in added}) | added


def _make_room(table: Table, taken: set[str]) -> dict[str, list[Any]]:
    """Keep columns whose names we need, such as an earlier model's predictions, under new names."""
    columns = {}
    for name, cells in table.columns.items():
        kept_as = name
        while column_key(kept_as) in taken or (kept_as != name and table.find(kept_as)):
            kept_as = f"previous_{kept_as}"
        columns[kept_as] = cells
    if renamed := [name for name in columns if name not in table.columns]:
        warn(f"{table.name} already had predictions. They are kept as {listing(renamed)}.")
    return columns
