"""A classifier's scores as columns of a table."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hf_debias.data.table import Table, column_key
from hf_debias.errors import listing, warn


def with_scores(table: Table, labels: Sequence[str], scores: NDArray[np.float32]) -> dict[str, list[Any]]:
    """The table's columns, then `prediction` and one `score_LABEL` per label. A row of NaN scores gets empty cells."""
    known = ~np.isnan(scores).any(1)
    typed = _typed_labels(labels, table)
    added: dict[str, list[Any]] = {
        "prediction": [typed.get(labels[index], labels[index]) for index in scores.argmax(1)]
    }
    for label, column in zip(labels, scores.T, strict=True):
        added[f"score_{label}"] = [float(str(score)) for score in column]  # float32's own digits, and no more
    for cells in added.values():
        for row in np.flatnonzero(~known):
            cells[row] = None
    return _make_room(table, {column_key(name) for name in added}) | added


def _typed_labels(labels: Sequence[str], table: Table) -> dict[str, int]:
    """Labels that are whole numbers or booleans as such, unless the table's own labels are text."""
    if table.find("label") and any(isinstance(cell, str) for cell in table.cells("label", "")):
        return {}
    if set(labels) == {"False", "True"}:
        return {"False": False, "True": True}
    whole = all(re.fullmatch(r"0|-?[1-9][0-9]{0,14}", label) for label in labels)
    return {label: int(label) for label in labels} if whole else {}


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
