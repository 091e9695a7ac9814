"""A table's texts: one column, or two for sentence pairs."""

from collections.abc import Sequence

from hf_debias.data.table import Table
from hf_debias.errors import InputError

Row = tuple[str, ...]
"""One text, or a pair."""


def text_column_names(text_column: str | Sequence[str]) -> list[str]:
    """One column's name, or two for pairs."""
    names = [text_column] if isinstance(text_column, str) else list(text_column)
    if len(names) not in (1, 2):
        raise InputError(f"{len(names)} text columns were named. Name one, or two for sentence pairs.")
    return names


def text_rows(table: Table, text_columns: Sequence[str]) -> list[Row]:
    """Each row's text, or pair of texts."""
    return list(zip(*(table.texts(column) for column in text_columns), strict=True))
