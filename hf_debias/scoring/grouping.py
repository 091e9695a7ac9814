"""Which rows belong to which group, for one attribute, several crossed ones, or overlapping memberships."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np

from hf_debias.data.values import is_missing, looks_like_ids, unify, value_key
from hf_debias.errors import InputError, listing
from hf_debias.limits import MAX_GROUPS
from hf_debias.scoring.columns import (
    GROUPS_FIX,
    Column,
    Place,
    argument_place,
    as_sequence,
    check_same_order,
    read_column,
)

_MEMBER = {"1", "true", "yes"}
NON_MEMBER = {"0", "false", "no"}
_COLLECTION = list | set | frozenset | np.ndarray


@dataclass(frozen=True)
class Grouping:
    """Row `rows[i]` belongs to the group `names[codes[i]]`. `rows` is None if every row has exactly one group."""

    title: str
    names: list[str]
    codes: np.ndarray
    size: int
    rows: np.ndarray | None = None

    def spread(self, per_row: np.ndarray) -> np.ndarray:
        """A value per row as a value per membership, in step with `codes`."""
        return per_row if self.rows is None else per_row[self.rows]

    def select(self, keep: np.ndarray) -> "Grouping":
        """The grouping of the rows where `keep` is true."""
        kept = self.spread(keep)
        rows = None if self.rows is None else (np.cumsum(keep) - 1)[self.rows[kept]]
        return Grouping(self.title, self.names, self.codes[kept], int(keep.sum()), rows)

    def only(self, keep: np.ndarray) -> "Grouping":
        """The groups where `keep` is true. The rows of the others stay, as members of none."""
        if keep.all():
            return self
        kept, names = keep[self.codes], list(compress(self.names, keep))
        codes, rows = (np.cumsum(keep) - 1)[self.codes[kept]], self.spread(np.arange(self.size))[kept]
        return Grouping(self.title, names, codes, self.size, rows)


def read_groups(
    groups: Any,
    *,
    overlapping: bool = False,
    group_names: Iterable[Any] | None = None,
    place: Place = argument_place,
    marks: bool = False,
) -> Grouping:
    """Read groups in any of the forms that `split_attributes` lists.

    Several attributes are crossed, unless `overlapping` makes each one's values groups of their own; a 0/1 attribute
    is then one group. `group_names`, like a categorical column's categories, are listed even if they have no rows.
    With `marks`, any other value such as NA is refused as missing.
    """
    attributes = split_attributes(groups)
    declared = [] if group_names is None else list(as_sequence(group_names, "group_names"))
    if len({len(values) for values in attributes.values()}) > 1:
        raise InputError("The attributes in groups differ in length. Give each one value per row.")
    title, values = next(iter(attributes.items()))
    if len(attributes) == 1 and holds_memberships(values):
        grouping = _from_memberships(title, values, place)
    else:
        known = declared if marks else None
        columns = ((name, read_column(cells, name, place, known=known)) for name, cells in attributes.items())
        if overlapping:
            grouping = _side_by_side(columns)
        elif len(attributes) > 1:
            grouping = _crossed(dict(columns))
        else:
            column = next(columns)[1]
            grouping = Grouping(title, column.names, column.codes, len(values))
            declared += list(getattr(getattr(values, "dtype", None), "categories", ()))
    names = list(dict.fromkeys([*grouping.names, *unify(declared, grouping.names)]))
    return Grouping("group" if title == "groups" else grouping.title, names, grouping.codes, len(values), grouping.rows)


def check_not_ids(grouping: Grouping, rows: str = "rows") -> None:
    """Refuse groups that are more likely the rows' ids."""
    count = int(np.count_nonzero(np.bincount(grouping.codes)))
    if looks_like_ids(count, max(grouping.size, len(grouping.codes))):
        raise InputError(f"The {grouping.size:,} {rows} fall into {count:,} groups, too many to score. {GROUPS_FIX}")


def split_attributes(groups: Any) -> dict[str, Any]:
    """The values of each attribute.

    `groups` holds a value or a list of memberships per row, or is several attributes: a dict of columns, a data
    frame, a 2-D array, or a tuple or dict per row.
    """
    if groups is None:
        raise InputError("There are no groups. Pass groups=, with each row's group value.")
    check_same_order(groups=groups)
    if hasattr(groups, "column_names") or hasattr(groups, "columns"):
        groups = {name: groups[name] for name in getattr(groups, "column_names", None) or groups.columns}
    if isinstance(groups, Mapping):
        if not groups:
            raise InputError("groups names no attribute. Give at least one, with a value per row.")
        return {str(name): as_sequence(values, str(name)) for name, values in groups.items()}
    rows = as_sequence(groups, "groups")
    first = next(iter(rows), None)
    if getattr(rows, "ndim", 1) == 2:
        return _numbered(list(rows.T))
    if isinstance(first, Mapping | tuple):
        for index, row in enumerate(rows):
            if not isinstance(row, Mapping if isinstance(first, Mapping) else tuple) or len(row) != len(first):
                raise InputError(f"{argument_place(index, 'groups')} lacks the first row's attributes. Give all.")
        if isinstance(first, Mapping):
            return split_attributes({name: [row.get(name) for row in rows] for name in first})
        return _numbered([list(values) for values in zip(*rows, strict=True)])
    return {"groups": rows}


def holds_memberships(values: Any) -> bool:
    """Whether each row is a list of the groups that it belongs to."""
    return isinstance(next(iter(values), None), _COLLECTION)


def are_flags(names: Iterable[str]) -> bool:
    """Whether values say only whether a row is a member, as 0 and 1 do."""
    return set(map(value_key, names)) <= _MEMBER | NON_MEMBER


def _numbered(columns: list[Any]) -> dict[str, Any]:
    return split_attributes({"groups": columns[0]} if len(columns) == 1 else dict(enumerate(columns)))


def _from_memberships(title: str, values: Any, place: Place) -> Grouping:
    for index, row in enumerate(values):
        if not isinstance(row, _COLLECTION):
            problem = "is empty" if is_missing(row) else "is not a list like the first row"
            raise InputError(f"{place(index, title)} {problem}. List the row's groups, or write [] if it has none.")
    sizes = np.array([len(row) for row in values])
    rows = np.repeat(np.arange(len(values)), sizes)
    members = read_column([name for row in values for name in row], title, lambda i, _: place(int(rows[i]), title))
    if sizes.min() == sizes.max() > 1 and are_flags(members.names):  # a 0/1 matrix as lists
        flags = members.codes.reshape(len(values), -1).T
        return _side_by_side((str(index), Column(members.names, codes)) for index, codes in enumerate(flags))
    width = max(len(members.names), 1)
    rows, codes = np.divmod(np.unique(rows * width + members.codes), width)  # a repeated name counts once
    return Grouping(title, members.names, codes, len(values), rows)


def _crossed(columns: dict[str, Column]) -> Grouping:
    codes = np.zeros(len(next(iter(columns.values()))), dtype=np.intp)
    for column in columns.values():  # recoding at each step keeps the product small
        _, first_rows, codes = np.unique(codes * len(column.names) + column.codes, True, True)
        if len(first_rows) > MAX_GROUPS:
            raise InputError(f"Crossing {listing(columns)} makes more than {MAX_GROUPS:,} groups. {GROUPS_FIX}")
    names = [", ".join(f"{t}={c.names[c.codes[row]]}" for t, c in columns.items()) for row in first_rows]
    return Grouping("group", names, codes, len(codes))


def _side_by_side(columns: Iterable[tuple[str, Column]]) -> Grouping:
    members = {}
    for title, column in columns:
        keys = [value_key(name) for name in column.names]
        if are_flags(keys):
            members[title] = np.flatnonzero(np.isin(keys, list(_MEMBER))[column.codes])
        else:
            members |= {f"{title}={n}": np.flatnonzero(column.codes == code) for code, n in enumerate(column.names)}
    codes = np.repeat(np.arange(len(members)), [len(rows) for rows in members.values()])
    return Grouping("group", list(members), codes, len(column), np.concatenate(list(members.values())))
