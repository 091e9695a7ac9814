"""A confounder's true values in a column, which may have gaps."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from hf_debias.data.prompts import Confounder
from hf_debias.data.rules import Range, ranges_of
from hf_debias.data.table import Table, column_key
from hf_debias.data.values import natural_order, value_key
from hf_debias.errors import InputError, listing, warn
from hf_debias.scoring.columns import read_with_gaps
from hf_debias.scoring.continuous import as_numbers
from hf_debias.solvers.membership import UNKNOWN

COLUMN_FIX = "Name the groups' column with --group-column."
_GAP_LIKE = {"-1", "unknown"}  # which name a group as often as a gap
_MOST_FRACTIONS, _MOST_CODES = 10, 20
_GENERIC = {"yes", "no", "y", "n", "true", "false", "present", "absent", "with", "without", "high", "low", "other"}


def values_in(table: Table, column: str, like: Sequence[str] = ()) -> list[str | None]:
    """Each row's value, in the spelling of `like` where it is among those, and None for a gap."""
    found = read_with_gaps(table.cells_like(column, COLUMN_FIX, like), like, table.classes_of(column))
    return [found.names[code] if code >= 0 else None for code in found.codes.tolist()]


def values_of(table: Table, column: str, confounder: Confounder) -> list[str | None]:
    """`values_in` a confounder's column. If it has ranges, a number gives the name of its own."""
    numbers = _numbers(table, column) if confounder.ranges else None
    if numbers is None:
        return values_in(table, column, confounder.values)
    return np.select([each.holds(numbers) for each in confounder.ranges.values()], [*confounder.ranges], None).tolist()  # type: ignore[call-overload]


def column_of(table: Table, confounder: Confounder) -> str | None:
    """The column of a confounder's name. Beside a measure, one of numbers is only somebody's own take on that."""
    title = table.find(confounder.name)
    if title and confounder.is_measured and not set(values_in(table, title, confounder.values)) & {*confounder.values}:
        return None
    return title


def numbered(names: Sequence[str | None], values: Sequence[str]) -> Tensor:
    """Names as indices into `values` [n], with `UNKNOWN` for a gap."""
    index_of = {None: UNKNOWN} | {value: index for index, value in enumerate(values)}
    return torch.tensor([index_of[name] for name in names])


def known_values(table: Table, column: str, confounder: Confounder) -> Tensor:
    """Each row's value [n], or `UNKNOWN`. A value that the confounder lacks is refused."""
    names, values = values_of(table, column, confounder), confounder.values
    if strays := set(names) - {None, *values}:
        row = next(row for row, name in enumerate(names) if name in strays)
        raise InputError(
            f"{table.place(row, column)} holds {names[row]!r}, but the confounder {confounder.name!r} has "
            f"{listing(values)}. Use the same names in both, and leave a cell empty if its value is not known."
        )
    return numbered(names, values)


def confounder_in(table: Table, column: str, described: Sequence[Confounder]) -> Confounder:
    """The confounder that a column is about: a described one of its name or with its values, or else a new one."""
    if named := [each for each in described if column_key(each.name) == column_key(column)]:
        table.cells(column, COLUMN_FIX)
        return named[0]
    values = natural_order(filter(None, set(values_in(table, column))))
    keys = set(map(value_key, values))
    # Words can tell which confounder is meant, but numbers, or yes and no, cannot.
    if any(map(str.isalpha, "".join(keys - _GENERIC))):
        alike = [each for each in described if keys <= set(map(value_key, each.values)) and not table.find(each.name)]
        if len(alike) == 1:
            return alike[0]
    if ranges := _ranges(table, column, len(values)):
        return Confounder(table.find(column) or column, {value: [] for value in ranges}, {}, ranges=ranges)
    _check_values(table, column, values)
    return Confounder(table.find(column) or column, {value: [] for value in values}, {})


def _numbers(table: Table, column: str) -> np.ndarray | None:
    numbers = as_numbers(table.cells(column, COLUMN_FIX))
    return numbers if numbers is not None and numbers.ndim == 1 else None


def _ranges(table: Table, column: str, distinct: int) -> dict[str, Range]:
    """The ranges of a column of amounts. A few numbers are rather codes, and whole ones that never recur are ids."""
    if distinct <= _MOST_FRACTIONS or table.classes_of(column) or (numbers := _numbers(table, column)) is None:
        return {}
    known = numbers[np.isfinite(numbers)]
    if (known == known.round()).all() and (distinct <= _MOST_CODES or distinct == len(known)):
        return {}
    return ranges_of(numbers)


def _check_values(table: Table, column: str, values: list[str]) -> None:
    where = f"Column {column!r} of {table.name}"
    if len(values) < 2:
        raise InputError(
            f"{where} has {f'only the value {listing(values)}' if values else 'no values'}. Fill in rows of each "
            f"value, or describe the values in [confounders.{column}]."
        )
    if len(values) > max(20, len(table) / 10):
        raise InputError(f"{where} has {len(values):,} different values, too many for groups. Merge some.")
    if gaps := [value for value in values if value_key(value) in _GAP_LIKE and len(values) > 2]:
        warn(f"{where}: {listing(gaps)} is taken for a group of its own. If it means 'not known', empty those cells.")
