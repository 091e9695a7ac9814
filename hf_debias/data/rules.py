"""The rules of a prompts file that compute a row's value: keywords, a regular expression, or a range of numbers."""

import math
import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import regex

from hf_debias.data.measures import MEASURES
from hf_debias.errors import InputError, listing

_BOUNDS = {"over": operator.gt, "at_least": operator.ge, "under": operator.lt, "at_most": operator.le}
_RANGES = 3


@dataclass(frozen=True)
class Keywords:
    """Words that put a row in a confounder value. Without any, the value takes all other rows."""

    words: tuple[str, ...]
    column: str | None = None

    def to_dict(self) -> dict[str, Any]:
        """The entry of a prompts file."""
        return _entry(keywords=list(self.words), column=self.column)


@dataclass(frozen=True)
class Pattern:
    """A regular expression that is found in a row's texts, or in its `column`."""

    pattern: str
    column: str | None = None

    def to_dict(self) -> dict[str, Any]:
        """The entry of a prompts file."""
        return _entry(pattern=self.pattern, column=self.column)


@dataclass(frozen=True)
class Range:
    """Bounds on a `measure` of a row's input or of its `column`. Without a measure, on the number in that column."""

    measure: str | None = None
    column: str | None = None
    over: float | None = None
    at_least: float | None = None
    under: float | None = None
    at_most: float | None = None

    def to_dict(self) -> dict[str, Any]:
        """The entry of a prompts file."""
        return _entry(**vars(self))

    def holds(self, numbers: np.ndarray) -> np.ndarray:
        """Which numbers [n] lie within it. NaN lies in no range."""
        tests = [test(numbers, bound) for name, test in _BOUNDS.items() if (bound := getattr(self, name)) is not None]
        return np.all([~np.isnan(numbers), *tests], axis=0)


Rule = Keywords | Pattern | Range
REST = Keywords(())
"""The rule of the value that takes all other rows."""


def takes_rest(rule: Rule) -> bool:
    """Whether this is the rule for all other rows."""
    return isinstance(rule, Keywords) and not rule.words


def read_pattern(entry: Mapping[str, Any], where: str) -> Pattern:
    """Check an entry that has a `pattern`."""
    if not set(entry) <= {"pattern", "column"} or not all(isinstance(each, str) and each for each in entry.values()):
        raise InputError(f"{where} must look like {{ pattern = '\\d+%' }}, with column = \"name\" if you need it.")
    try:
        regex.compile(entry["pattern"])
    except (regex.error, RecursionError, OverflowError) as error:
        raise InputError(f"{where}: the pattern is no regular expression ({error}). Correct it.") from error
    if "\b" in entry["pattern"]:
        raise InputError(f"{where}: between double quotes, \\b is a backspace. Put the pattern in single quotes.")
    return Pattern(**entry)


def read_range(entry: Mapping[str, Any], where: str) -> Range:
    """Check an entry that has a `measure` or bounds."""
    if unknown := [key for key in entry if key not in ("measure", "column", *_BOUNDS)]:
        raise InputError(
            f"{where} has {listing(unknown)}. A value is told by keywords, by a pattern, or by a measure or column "
            f"with {listing(_BOUNDS)}."
        )
    measure, column = entry.get("measure"), entry.get("column")
    if measure is not None and (measure := str(measure).strip().lower().replace("_", "-")) not in MEASURES:
        raise InputError(f"{where}: there is no measure {measure!r}. Choose one of {listing(MEASURES, len(MEASURES))}.")
    if not isinstance(column, str | None) or not (measure or column):
        raise InputError(f'{where} needs measure = "length" or the like, or column = "name" for a column of numbers.')
    bounds = {name: entry[name] for name in _BOUNDS if name in entry}
    for name, bound in bounds.items():
        if isinstance(bound, bool) or not isinstance(bound, int | float) or not math.isfinite(bound):
            raise InputError(f"{where}: {name} is {bound!r}. Write a number, without quotes or a unit.")
    return Range(measure, column, **bounds)


def cuts_at(numbers: np.ndarray, shares: Sequence[float]) -> list[float]:
    """Limits near these quantiles of numbers [n], which read well and have some numbers above and some not."""
    known = numbers[np.isfinite(numbers)]
    if not len(known):
        return []
    quantiles = np.quantile(known, shares)
    digits = 2 - math.floor(math.log10(np.ptp(np.quantile(known, [0.05, 0.95])) or np.ptp(known) or 1))
    cuts = [cut for cut in np.unique(quantiles.round(digits)).tolist() if known.min() <= cut < known.max()]
    return cuts or np.unique(known)[-2:-1].tolist()  # nearly all have the highest number


def ranges_of(numbers: np.ndarray, measure: str | None = None, column: str | None = None) -> dict[str, Range]:
    """Thirds of numbers [n] by name, or fewer ranges where many are equal. None at all if all are."""
    cuts = cuts_at(numbers, [(index + 1) / _RANGES for index in range(_RANGES - 1)])
    ends = zip([None, *cuts], [*cuts, None], strict=True) if cuts else ()
    return {_name(low, high): Range(measure, column, over=low, at_most=high) for low, high in ends}


def _name(low: float | None, high: float | None) -> str:
    if low is None:
        return f"at most {high:.12g}"
    return f"over {low:.12g}" if high is None else f"{low:.12g} to {high:.12g}"


def _entry(**keys: Any) -> dict[str, Any]:
    return {key: value for key, value in keys.items() if value is not None}
