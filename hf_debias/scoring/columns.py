"""Labels or group values, from whatever container they come in, as integer codes with one name each."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np

from hf_debias.data.values import is_missing, is_missing_value, missing_fault, missing_marks, natural_order, unify
from hf_debias.errors import InputError
from hf_debias.limits import MAX_CLASSES, MAX_GROUPS

Place = Callable[[int, str], str]
"""Says, for a message, where a row of a named column is."""

GROUPS_FIX = "Choose groups (--group-column) with few values, not ids or texts, or put the values into bins."

_DENSE_RANGE = 1 << 20  # whole numbers that span less are coded by a look-up table, without sorting


def argument_place(index: int, column: str) -> str:
    """Where a value is in a function's argument."""
    return f"{column}, row {index} (counting from 0)"


@dataclass(frozen=True)
class Column:
    """Row `i` holds the value `names[codes[i]]`. Only a column from `read_with_gaps` has the code -1."""

    names: list[str]
    codes: np.ndarray

    def __len__(self) -> int:
        return len(self.codes)

    def recoded(self, renamed: Sequence[str], names: list[str]) -> "Column":
        """The same rows with each name replaced by the one in `renamed`, as codes into `names`."""
        position = {name: index for index, name in enumerate(names)}
        lookup = np.array([position[name] for name in renamed], dtype=np.intp)
        unchanged = np.array_equal(lookup, np.arange(len(lookup)))
        return Column(names, self.codes if unchanged else lookup[self.codes])

    def renamed(self, names: Sequence[str]) -> "Column":
        """The same rows under new names, some of which may be the same."""
        return self.recoded(names, natural_order(names))

    def select(self, keep: np.ndarray) -> "Column":
        """The rows where `keep` is true, and only their names."""
        used, codes = np.unique(self.codes[keep], return_inverse=True)
        return Column([self.names[code] for code in used], codes)

    def first_row(self, code: int) -> int:
        """The first row that holds a value."""
        return int(np.argmax(self.codes == code))

    def to_list(self) -> list[str]:
        """Each row's name."""
        return [self.names[code] for code in self.codes.tolist()]


def as_sequence(values: Any, title: str) -> Any:
    """A list, an array or a pandas column, from those or from a tensor or any other iterable."""
    if hasattr(values, "detach"):
        values = values.detach().cpu()
        values = (values.float() if values.is_floating_point() else values).numpy()
    if isinstance(values, str | bytes | Mapping | set) or not isinstance(values, Iterable) or _is_scalar(values):
        raise InputError(f"{title} must hold one value per row, not a {type(values).__name__}. Pass a list or array.")
    if isinstance(values, list | np.ndarray) or hasattr(values, "factorize"):
        return values
    for conversion in ("to_pylist", "to_numpy"):
        if hasattr(values, conversion):
            return getattr(values, conversion)()
    return list(values)


def check_same_order(**arguments: Any) -> None:
    """Refuse pandas objects, also within dicts, whose indexes hold the same keys in different orders.

    Rows are paired by position, and pandas would pair them by key.
    """
    indexes = [
        (name if part is None else f"{name}[{part!r}]", values.index)
        for name, argument in arguments.items()
        for part, values in (argument if isinstance(argument, Mapping) else {None: argument}).items()
        if hasattr(getattr(values, "index", None), "equals")
    ]
    orders: list[tuple[str, Any]] = []
    for name, index in indexes:
        if any(index.equals(other) for _, other in orders):
            continue
        for other_name, other in orders:
            if len(index) == len(other) and index.isin(other).all() and other.isin(index).all():
                raise InputError(
                    f"The indexes of {other_name} and {name} hold the same keys in different orders. To pair rows by "
                    "key, call .sort_index() on both; to pair them by position, call .reset_index(drop=True) on both."
                )
        orders.append((name, index))


def blank_rows(values: Any, known: Collection[Any] = ()) -> np.ndarray:
    """Whether each cell of a sequence is empty, or holds one of the `missing_marks`."""
    try:
        distinct, codes = factorize(values)
    except TypeError:
        return np.array([not isinstance(cell, list | set | np.ndarray) and is_missing_value(cell) for cell in values])
    marks = missing_marks(distinct, known)
    return np.array([is_missing_value(cell) or cell in marks for cell in distinct], dtype=bool)[codes]


def read_column(
    values: Any,
    title: str,
    place: Place = argument_place,
    *,
    classes: bool = False,
    known: Collection[Any] | None = None,
) -> Column:
    """Code a column. Spellings of one value are merged (see `unify`), and no value may be missing.

    With `classes`, a fraction is refused: it is a score that someone forgot to turn into a label. For a column that
    comes from a user, give the names that are `known` to be real: any other mark such as NA is then missing too.
    """
    values = as_sequence(values, title)
    if getattr(values, "ndim", 1) == 2 and values.shape[1] == 1:
        values = np.asarray(values)[:, 0]
    try:
        distinct, codes = factorize(values)
    except TypeError:
        fix = "These look like scores or logits: pass the class, as with argmax." if classes else "Give one per row."
        raise InputError(f"{title} holds several values in a row. {fix}") from None
    if len(distinct) > (limit := MAX_CLASSES if classes else MAX_GROUPS):
        fix = "Give classes, not scores or ids." if classes else GROUPS_FIX
        row = int(np.sort(np.unique(codes, return_index=True)[1])[limit])
        raise InputError(f"{place(row, title)} brings the different values past the limit of {limit:,}. {fix}")
    distinct = [value.item() if _is_scalar(value) else value for value in distinct]
    column = _named(distinct, codes)
    if (column.codes < 0).any():
        raise InputError(f"{place(column.first_row(-1), title)} is empty. Fill it in or remove the row.")
    if known is not None and (marks := missing_marks(distinct, known)):
        row = int(np.argmax(np.array([value in marks for value in distinct])[codes]))
        raise InputError(f"{place(row, title)} {missing_fault(distinct[codes[row]])} Fill it in or remove the row.")
    for code, value in enumerate(distinct):
        if classes and isinstance(value, float) and not value.is_integer():
            raise scores_error(place(int(np.argmax(codes == code)), title), f"{value:.6g}")
    return column


def read_with_gaps(cells: Iterable[Any], like: Collection[str] = (), known: Collection[Any] = ()) -> Column:
    """Code a column of group values, with -1 where one is missing. Values among `like` take its spelling.

    Those, and the `known` ones, are never taken for a mark such as NA.
    """
    distinct, codes = factorize([None if is_missing(cell) else str(cell) for cell in cells])
    marks = missing_marks(distinct, [*like, *known])
    return _named([None if cell in marks else cell for cell in distinct], codes, like)


def _named(distinct: list[Any], codes: np.ndarray, like: Collection[str] = ()) -> Column:
    """The most frequent spelling of each value comes first, and so wins."""
    by_frequency = np.argsort(-np.bincount(codes, minlength=len(distinct)), kind="stable").tolist()
    filled = [code for code in by_frequency if not is_missing_value(distinct[code]) or str(distinct[code]) in like]
    spelled = unify((distinct[code] for code in filled), like)
    names = natural_order(spelled)
    position, lookup = {name: index for index, name in enumerate(names)}, np.full(len(distinct), -1, np.intp)
    lookup[filled] = [position[name] for name in spelled]
    return Column(names, codes if np.array_equal(lookup, np.arange(len(lookup))) else lookup[codes])


def scores_error(where: str, value: str) -> InputError:
    """The error for a score where a class belongs."""
    return InputError(
        f"{where} is {value}. These look like scores, not classes. Turn them into labels with a threshold or argmax."
    )


def _is_scalar(value: Any) -> bool:
    return getattr(value, "ndim", None) == 0


def rows_by_code(codes: np.ndarray, count: int = 0) -> list[np.ndarray]:
    """The indices that hold each code, in order, for at least `count` codes."""
    return np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes, minlength=count))[:-1])


def factorize(values: Any) -> tuple[list[Any], np.ndarray]:
    """The distinct values and each row's index among them. Raises TypeError if a row holds several values."""
    if getattr(values, "ndim", 1) != 1:
        raise TypeError
    if hasattr(values, "factorize"):
        codes, distinct = values.factorize(use_na_sentinel=False)
        distinct = list(distinct)
    elif isinstance(values, np.ndarray) and values.dtype.kind in "biuf" and len(values):
        return _factorize_numbers(values)
    else:
        cells = values.tolist() if isinstance(values, np.ndarray) else values
        position: dict[Any, int] = defaultdict(count().__next__)  # numbers each new value, in one pass at C speed
        codes = np.fromiter(map(position.__getitem__, cells), np.intp, len(cells))
        distinct = list(position)
    if any(isinstance(value, tuple | frozenset) or getattr(value, "ndim", 0) for value in distinct):
        raise TypeError
    return distinct, codes


def _factorize_numbers(values: np.ndarray) -> tuple[list[Any], np.ndarray]:
    if values.dtype.kind == "f" or max(int(values.max()), -int(values.min())) > _DENSE_RANGE:
        distinct = np.unique(values)
        return distinct.tolist(), np.searchsorted(distinct, values)
    lowest = int(values.min())
    offsets = values.astype(np.intp) - lowest
    present = np.bincount(offsets) > 0
    codes = offsets if present.all() else (np.cumsum(present) - 1)[offsets]
    return (np.flatnonzero(present) + lowest).astype(values.dtype).tolist(), codes
