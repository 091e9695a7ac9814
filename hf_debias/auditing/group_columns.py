"""From group columns, which may hold fractions and blanks, to an audit's groups."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hf_debias.auditing import wording
from hf_debias.auditing.attributes import Attribute
from hf_debias.auditing.inputs import Inputs
from hf_debias.data.lists import as_lists
from hf_debias.data.values import missing_fault, value_key
from hf_debias.errors import InputError, listing
from hf_debias.scoring.columns import Place, argument_place, blank_rows, factorize, read_column, read_with_gaps
from hf_debias.scoring.continuous import as_fractions, from_half
from hf_debias.scoring.grouping import NON_MEMBER, are_flags, check_not_ids, holds_memberships, read_groups

BLANKS = ("none", "drop", "unknown")
_BLANK_FIX = (
    "Fill it in, or say what a blank means with --blank-groups (blank_groups in Python): none (in no such group), "
    "drop (leave the row out) or unknown (estimate from the other rows)."
)
_FEW_CATEGORIES = 10
_NO_VALUE = "(none)"


@dataclass(frozen=True)
class _Coded:
    """A list of cells that was gone through once, since the checks below each look at every cell."""

    distinct: list[Any]
    codes: np.ndarray

    @classmethod
    def of(cls, values: Any) -> Any:
        """A list of plain cells coded, and anything else as it is."""
        try:
            distinct, codes = factorize(values) if isinstance(values, list) else ([], np.empty(0))
        except TypeError:
            return values
        return cls(distinct, codes.astype(np.min_scalar_type(len(distinct)))) if distinct else values

    def factorize(self, **_: Any) -> tuple[np.ndarray, list[Any]]:
        """As a pandas column answers."""
        return self.codes.astype(np.intp), self.distinct

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.distinct, dtype)[self.codes]

    def __iter__(self) -> Iterator[Any]:
        return map(self.distinct.__getitem__, self.codes)

    def __len__(self) -> int:
        return len(self.codes)


@dataclass(frozen=True)
class GroupReader:
    """How to read. In an audit of `scores`, any numbers from 0 to 1 are the shares of raters who saw an identity.

    Where they only `may_be_fractions`, a few different numbers without a zero are categories, such as doses. The
    `classes` of a ClassLabel, like the `group_names`, are real values even if they read NA.
    """

    overlapping: bool = False
    group_names: Sequence[Any] | None = None
    blanks: str | None = None
    scores: bool = False
    may_be_fractions: bool = False
    place: Place = argument_place
    rows: str = "rows"
    classes: Sequence[str] = ()

    def __post_init__(self) -> None:
        if self.blanks not in (None, *BLANKS):
            raise InputError(f"--blank-groups is {self.blanks!r}. Choose from {listing(BLANKS)}.")

    def read(self, columns: Mapping[str, Any], inputs: Inputs) -> np.ndarray:
        """Set the inputs' groups, and return which rows to keep."""
        columns = self.halved({name: _Coded.of(_memberships(values)) for name, values in columns.items()}, inputs)
        blank = {name: rows for name, values in columns.items() if (rows := blank_rows(values, self._known)).any()}
        keep = np.ones(len(inputs.source.row_numbers), dtype=bool)
        if sizes := {len(values) for values in columns.values()} - {len(keep)}:
            raise InputError(f"There are {len(keep)} references but {sizes.pop()} group values. Give one each.")
        if blank and self.blanks is None:
            name, rows = next(iter(blank.items()))
            row = int(rows.argmax())
            raise InputError(f"{self.place(row, name)} {missing_fault(_cells(columns[name])[row])} {_BLANK_FIX}")
        if blank and self.blanks == "unknown":
            inputs.group_by([self.attribute(name, values) for name, values in columns.items()])
            inputs.notes.append(wording.RANDOM_SAMPLE)
            return keep
        for name, rows in blank.items():
            columns[name] = self._filled(name, columns[name], rows)
            keep &= ~rows | (self.blanks == "none")
        if not keep.any():
            raise InputError(f"Every row has a blank in {listing(blank)}, so none is left to audit.")
        if not keep.all():
            inputs.notes.append(f"Left out for a blank in {listing(blank)}: {wording.rows(int((~keep).sum()))}.")
        options: dict[str, Any] = {"overlapping": self.overlapping, "group_names": self.group_names}
        inputs.grouping = read_groups(columns, place=self.place, **options)
        if blank:
            kept = [name != _NO_VALUE and f"={_NO_VALUE}" not in name for name in inputs.grouping.names]
            inputs.grouping = inputs.grouping.only(np.array(kept, dtype=bool))
        check_not_ids(inputs.grouping, self.rows)
        return keep

    def halved(self, columns: Mapping[str, Any], inputs: Inputs) -> dict[str, Any]:
        """The columns, with those of fractions as 0 and 1."""
        result, changed = dict(columns), []
        for name, values in columns.items() if self.scores or self.may_be_fractions else ():
            fractions = as_fractions(values, lists=True)
            if fractions is not None and (self.scores or 0 in fractions or len(np.unique(fractions)) > _FEW_CATEGORIES):
                result[name] = from_half(fractions) if fractions.ndim == 1 else list(from_half(fractions))
                changed.append(name)
        inputs.notes += [f"The fractions in {listing(changed, 3)} count as 1 from 0.5."] * bool(changed)
        return result

    def attribute(self, name: str, values: Any) -> Attribute:
        """A column whose blanks are unknown."""
        if self.overlapping or holds_memberships(values):
            raise InputError("Overlapping groups cannot be estimated. Audit one group column at a time.")
        column = read_with_gaps(values, known=self._known)
        if not column.names:
            raise InputError(f"No row has a value for {name!r}. Fill in a random hundred, or give --prompts.")
        return Attribute(name, column.names, None, column.codes)

    @property
    def _known(self) -> list[Any]:
        return [*(self.group_names or ()), *self.classes]

    def _filled(self, name: str, values: Any, blank: np.ndarray) -> Any:
        """The column with its blanks as "not a member". Rows that will be dropped get any value that occurs."""
        cells = _cells(values).copy()
        others = cells[~blank]
        if holds_memberships(others):
            return [[] if empty else cell for cell, empty in zip(cells, blank, strict=True)]
        names = read_column(others, name).names
        if self.blanks == "drop" and names:
            cells[blank] = others[0]
        elif are_flags(names):
            cells[blank] = next((each for each in names if value_key(each) in NON_MEMBER), "0")
        else:
            cells = cells.astype(object)
            cells[blank] = _NO_VALUE
        return cells


def _memberships(values: Any) -> Any:
    """A column with its lists of groups read back from text. A tuple's text names one crossed group, and stays."""
    listed = as_lists(values)
    return listed if listed is not values and list in map(type, listed) else values


def _cells(values: Any) -> np.ndarray:
    is_numeric = isinstance(values, np.ndarray) and values.dtype.kind == "f"
    return values if is_numeric else np.fromiter(values, object, len(values))
