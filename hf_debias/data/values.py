"""When two cells mean the same label or group value."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable

_WHOLE_FLOAT = re.compile(r"(-?\d+)[.,]0{1,2}")


def is_missing(cell: object) -> bool:
    """Whether a cell is None, NaN or blank. The texts "NA" and "None" are not missing."""
    if cell is None:
        return True
    if isinstance(cell, str):
        return not cell.strip()
    try:
        return bool(cell != cell)
    except TypeError:  # pandas.NA has no truth value
        return True


def value_name(cell: object) -> str:
    """A cell as a name: trimmed, and `1.0` read as `1`. Leading zeros stay, so "01" is not "1"."""
    name = str(cell).strip()
    whole = _WHOLE_FLOAT.fullmatch(name)
    return whole[1] if whole else name


def value_key(cell: object) -> str:
    """What cells that mean the same value share: `Toxic` and `toxic `, `0` and `0.0`, `TRUE` and `True`."""
    return value_name(unicodedata.normalize("NFKC", str(cell))).casefold()


def unify(cells: Iterable[object], known: Iterable[str] = ()) -> list[str]:
    """Give each cell its value's one name: the spelling in `known`, else the most frequent one."""
    names = [value_name(cell) for cell in cells]
    counts = Counter(names)
    spelling = {value_key(name): name for name in known}
    for name, _ in counts.most_common():
        spelling.setdefault(value_key(name), name)
    unified = {name: spelling[value_key(name)] for name in counts}
    return [unified[name] for name in names]


def natural_order(names: Iterable[str]) -> list[str]:
    """The distinct names, with whole numbers by value (2 before 10) ahead of words."""
    return sorted(set(names), key=lambda name: (0, int(name), name) if re.fullmatch(r"-?\d+", name) else (1, 0, name))
