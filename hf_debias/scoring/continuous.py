"""Columns of real numbers: a classifier's scores, and the fractions of raters who chose a label or an identity."""

from typing import Any

import numpy as np

from hf_debias.data.values import is_missing_value, missing_marks, value_name
from hf_debias.errors import InputError
from hf_debias.scoring.columns import Place, argument_place, as_sequence, factorize


def read_scores(values: Any, title: str, place: Place = argument_place) -> np.ndarray:
    """A finite number per row [n]. Floats keep their precision, so a threshold cuts them as it would in NumPy."""
    values = as_sequence(values, title)
    scores = as_numbers(values)
    if scores is not None and scores.ndim == 2 and scores.shape[1] == 1:
        scores = scores[:, 0]
    if scores is not None and scores.ndim == 1 and np.isfinite(scores).all():
        return scores
    row, cell = next((row, cell) for row, cell in enumerate(values) if not np.isfinite(_number(cell)))
    if np.ndim(cell):
        raise InputError(f"{title} holds several values in a row. Give the positive class's score alone.")
    problem = "is empty" if is_missing_value(cell) else f"is {str(cell)[:60]!r}, not a score"
    raise InputError(f"{place(row, title)} {problem}. Give every row a number, higher for the positive class.")


def as_numbers(values: Any) -> np.ndarray | None:
    """A sequence as floats, with NaN for a blank. None if a cell is no number."""
    try:
        return np.asarray(values, dtype=None if getattr(values, "dtype", None) in ("float16", "float32") else float)
    except (TypeError, ValueError, OverflowError):
        pass  # blanks, decimal commas or words
    try:
        distinct, codes = factorize(values)
    except TypeError:
        return None
    numbers = np.array([_number(cell) for cell in distinct])
    words = [distinct[i] for i in np.flatnonzero(np.isnan(numbers)) if not is_missing_value(distinct[i])]
    return numbers[codes] if missing_marks(words).issuperset(words) else None


def as_fractions(values: Any, *, lists: bool = False) -> np.ndarray | None:
    """A sequence of numbers from 0 to 1, not all of them whole, with NaN for a blank. None for any other.

    With `lists`, each row may also hold one number per identity.
    """
    if getattr(getattr(values, "dtype", None), "kind", "O") in "biu":
        return None
    numbers = as_numbers(values)
    if numbers is None or numbers.ndim not in (1, 1 + lists) or ((numbers < 0) | (numbers > 1)).any():
        return None
    return numbers if ((numbers > 0) & (numbers < 1)).any() else None


def from_half(fractions: np.ndarray) -> np.ndarray:
    """1 from 0.5 upwards and 0 below, as CivilComments counts. A blank stays one."""
    flags, blank = (fractions >= 0.5).astype(np.int8), np.isnan(fractions)
    return np.where(blank, np.float32("nan"), flags) if blank.any() else flags


def _number(cell: Any) -> float:
    text = value_name(cell).replace(",", ".").replace("\N{MINUS SIGN}", "-")
    try:
        return float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        return np.nan
