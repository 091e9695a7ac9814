"""Several labels per row, as one column per label."""

import re
from collections.abc import Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np

from hf_debias.data.lists import as_lists
from hf_debias.data.values import is_missing, natural_order, unify, value_key
from hf_debias.errors import InputError, listing
from hf_debias.limits import MAX_CELLS
from hf_debias.scoring.columns import Place, as_sequence
from hf_debias.scoring.continuous import as_numbers

_COLLECTION = list | tuple | set | frozenset | np.ndarray
_WORD = re.compile(r"[^\W_]+")
_ENTITY_TAG = re.compile(r"[BI]-[A-Za-z_]+")
_IGNORED_TOKEN = -100
_ROWS_TRIED = 100
_MOST_REPEATING = 0.05  # of the rows, by a slip
_PREFIX = re.compile(r"^(score|prediction|pred|label)[_ ]")


def split_labels(
    values: Any, title: str, place: Place, *, names: Sequence[str] = (), scores: bool = False
) -> dict[str, Any] | None:
    """A column per label from a dict, a data frame, a matrix, or a list of labels per row. None for one label per row.

    A list of labels per row gives a column for each of `names`, if there are any, and for no other.
    """
    if hasattr(values, "columns") or isinstance(values, Mapping):
        columns = {str(name): values[name] for name in getattr(values, "columns", values)}
        return columns if len(columns) > 1 else None
    rows = as_lists(as_sequence(values, title))
    if not _holds_lists(rows):
        return None
    matrix = as_numbers(rows)
    if matrix is not None and matrix.ndim == 2 and matrix.shape[1] == 1 and not names:
        return None
    if matrix is not None and matrix.ndim == 2 and matrix.shape[1] > 1 and (scores or _are_flags(matrix)):
        return {str(index): column for index, column in enumerate(matrix.T)}
    for index, row in enumerate(rows):
        if not isinstance(row, _COLLECTION):
            problem = "is empty" if is_missing(row) else "is not a list like the first row"
            raise InputError(f"{place(index, title)} {problem}. List the row's labels, or write [] if it has none.")
    listed = unify((name for row in rows for name in row), names)
    _refuse_tags(rows, set(listed), title, place)
    if names and listed and set(names).isdisjoint(listed):
        raise InputError(f"{title} lists {listing(natural_order(listed))}, but the labels are {listing(names)}.")
    position = {name: index for index, name in enumerate(names or natural_order(listed))}
    if len(position) * len(rows) > MAX_CELLS or not position:
        raise InputError(f"{title} lists {len(position):,} labels in {len(rows):,} rows, which cannot be audited.")
    flags = np.zeros((len(position) + 1, len(rows)), np.int8)
    flags[[position.get(name, -1) for name in listed], np.repeat(np.arange(len(rows)), list(map(len, rows)))] = 1
    return dict(zip(position, flags, strict=False))


def _holds_lists(rows: Any) -> bool:
    kinds = set(map(type, rows)) if isinstance(rows, list) else map(type, islice(rows, _ROWS_TRIED))
    return any(issubclass(kind, _COLLECTION) for kind in kinds)


def _are_flags(matrix: np.ndarray) -> bool:
    return not ((matrix > 1) | (matrix == _IGNORED_TOKEN)).any()


def _refuse_tags(rows: Any, names: set[str], title: str, place: Place) -> None:
    """A tag per word would pass for labels that nearly every row has, and any guess would score well."""
    repeating = [index for index, row in enumerate(rows) if len(set(map(str, row))) < len(row)]
    are_entities = "O" in names and any(map(_ENTITY_TAG.fullmatch, names))
    if are_entities or len(repeating) > _MOST_REPEATING * len(rows):
        raise InputError(
            f"{place(repeating[0] if repeating else 0, title)} seems to list a tag for each word, or a vote of each "
            "rater. Give the labels of the whole row, each once."
        )


def aligned(names: Sequence[str], columns: Mapping[str, Any], what: str) -> tuple[list[str], bool]:
    """The title of each label's column, and whether it is named after it, as score_NAME is, or only in its place."""
    by_key = {label_key(title): title for title in columns}
    if len(by_key) == len(columns) and by_key.keys() >= set(map(label_key, names)):
        return [by_key[label_key(name)] for name in names], True
    owners = {title: owner for title in columns if (owner := _named_in(title, names)) is not None}
    if sorted(owners.values()) == sorted(names):
        return sorted(owners, key=lambda title: names.index(owners[title])), True
    if len(columns) != len(names):
        raise InputError(f"There are {len(names)} labels ({listing(names)}) but {len(columns)} {what}. Give one each.")
    misplaced = [title for title, name in zip(columns, names, strict=True) if owners.get(title, name) != name]
    if misplaced and not are_positions(names) and not are_positions(list(columns)):
        raise InputError(
            f"Of the {what}, {misplaced[0]!r} is named after the label {owners[misplaced[0]]!r} but is in another's "
            f"place. Give them in the order {listing(names)}, or name each after its label."
        )
    return list(columns), False


def are_positions(names: Sequence[str]) -> bool:
    """Whether names only number a matrix's columns."""
    return list(names) == [str(index) for index in range(len(names))]


def _named_in(title: str, names: Sequence[str]) -> str | None:
    """The longest name whose words are all in a title: p_severe_toxic is named after severe_toxic, not toxic."""
    words = {name: set(_WORD.findall(label_key(name))) for name in names}
    own = set(_WORD.findall(value_key(title)))
    return max((name for name in names if words[name] and words[name] <= own), key=len, default=None)


def label_key(title: str) -> str:
    """What a label and the column of its scores share."""
    return _PREFIX.sub("", value_key(title))
