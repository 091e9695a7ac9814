"""When two cells mean the same label or group value."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping
from decimal import Decimal
from functools import lru_cache

INVISIBLE = dict.fromkeys(map(ord, "\0\u200b\u200e\u200f\u2060\ufeff"))
"""For `str.translate`: the padding and zero-width marks that exports and copied text bring along."""

# Three zeros may mean a thousand, and an exponent without a sign may be a code, such as 1E5.
_WHOLE = re.compile(r"([-+\u2212]?)([0-9]+)(?:[.,](?:0{1,2}|0{4,}))?")
_EXPONENT = re.compile(r"[-+]?[0-9](?:[.,][0-9]{1,30})?[eE][-+][0-9]{1,2}")
_TRIMMINGS = re.compile(r"^\+(?=[0-9]+$)|(?<=[^\W\d_]{2})\.$")  # +1, and a full stop after a word
_INTEGER = re.compile(r"-?\d{1,100}")
_THREE_ZEROS = re.compile(r"^(-?[0-9]+)[.,]000$")
# What R, pandas, spreadsheets, databases and people write for a missing value.
_MARKS = frozenset({
    *("na", "n/a", "n.a.", "<na>", "null", "none", "\\n", "missing", "unlabeled", "unlabelled", "(blank)"),
    *("#n/a", "#na", "#nv", "#null!", "#ref!", "#value!", "#div/0!", "#name?", "#num!", "#error!"),
    *("?", "??", "???", ".", "-", "--", "---", "\u2013", "\u2014"),
})  # fmt: skip
_REGIONS = frozenset({"eu", "emea", "apac", "apj", "latam", "sa", "oce", "mea", "mena", "anz", "euw", "eune", "row"})
_CODES = frozenset({"-1", "-9", "-99", "-100", "-999", "99", "999"})
_RAREST_END = 0.08
_MOST_CLASSES_WITH_CODES = 20  # among more, such a number may well be a class
_COUNTRY_CODE = re.compile(r"(?!OK)[A-Z]{2}")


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


def is_missing_value(cell: object) -> bool:
    """Whether a label or group value is missing. NumPy and the csv module turn NaN into text."""
    return is_missing(cell) or (isinstance(cell, str) and cell in ("nan", "NaN"))


def missing_marks(distinct: Iterable[object], known: Iterable[object] = ()) -> set[str]:
    """Those of a column's different cells that stand for a missing value, such as NA, unless they are `known` names.

    One that looks like the others is a name too: NA beside EU, None beside Mild, or - beside +.
    """
    names = {cell: value_name(cell) for cell in distinct if isinstance(cell, str)}
    if not (marks := {cell for cell, name in names.items() if _key(name) in _MARKS}):
        return marks
    others, declared = [names[cell] for cell in names.keys() - marks if names[cell]], set(map(value_key, known))
    return {cell for cell in marks if _key(cell) not in declared and not _is_like(names[cell], others)}


def _is_like(mark: str, others: list[str]) -> bool:
    if _key(mark) == "na":  # North America, or Namibia
        are_countries = mark == "NA" and len(others) > 1 and all(map(_COUNTRY_CODE.fullmatch, others))
        return are_countries or not _REGIONS.isdisjoint(map(_key, others))
    if _key(mark) == "none":  # only in Python's spelling is it more than a word
        return mark != "None" or any(
            name[:2].istitle() and name[1:2].islower() for name in set(others) - {"True", "False"}
        )
    if _key(mark) == "missing":  # as against present
        return len(set(map(_key, others))) == 1
    return not any(map(str.isalnum, mark)) and any(not any(map(str.isalnum, name)) for name in others)


def missing_code(counts: Mapping[str, int]) -> str | None:
    """A label such as -1 or 999 that stands apart from two or more classes, and so seems to mark unlabelled rows."""
    if len(counts) < 3:
        return None
    for code in sorted(_CODES.intersection(counts)):
        if code == "-1" and counts.keys() == {"-1", "0", "1"}:  # a scale, unless one end is nearly empty
            is_apart = counts[code] < _RAREST_END * sum(counts.values())
        else:
            is_apart = str(int(code) - 1) not in counts and len(counts) <= _MOST_CLASSES_WITH_CODES
        if is_apart and counts[code] < sum(counts.values()) / len(counts):
            return code
    return None


def missing_fault(cell: object) -> str:
    """What is wrong with a missing value, for a message that starts with its place and goes on with the cure."""
    if is_missing_value(cell):
        return "is empty."
    return f"is {str(cell)!r}, which marks a missing value (a real one needs another name)."


def value_name(cell: object) -> str:
    """A cell as a name: trimmed, and `1.0` or `1E+00` read as `1`. Leading zeros stay, so "01" is not "1"."""
    name = str(cell).translate(INVISIBLE).strip()
    if _EXPONENT.fullmatch(name) and (number := Decimal(name.replace(",", "."))) == int(number):
        return str(int(number))
    if name.isdigit() or not (whole := _WHOLE.fullmatch(name)):
        return name
    sign, digits = whole.groups()
    if sign == "+":
        return sign + digits  # it may be a name, such as a dialling code
    return "-" * bool(sign and digits.strip("0")) + digits


def value_key(cell: object) -> str:
    """What cells that mean the same value share: `Toxic` and `toxic `, `0` and `0.0`, `TRUE` and `True`."""
    return _key(str(cell))


@lru_cache(maxsize=4096)  # callers ask for each cell of a column, and few differ
def _key(text: str) -> str:
    name = value_name(unicodedata.normalize("NFKC", text))
    return " ".join(_TRIMMINGS.sub("", name).casefold().replace("\u2019", "'").split())


def unify(cells: Iterable[object], known: Iterable[str] = ()) -> list[str]:
    """Give each cell its value's one name: the spelling in `known`, else the most frequent one."""
    texts = list(map(str, cells))
    frequencies = Counter(texts)
    names = {text: value_name(text) for text in frequencies}
    if not {"0.000", "0,000"}.isdisjoint(names.values()):  # so 1.000 is no thousand here
        names = {text: _THREE_ZEROS.sub(r"\1", name) for text, name in names.items()}
    counts: Counter[str] = Counter()
    for text, name in names.items():
        counts[name] += frequencies[text]
    spelling = {value_key(name): name for name in known}
    chosen = {name: spelling.setdefault(value_key(name), name) for name, _ in counts.most_common()}
    unified = {text: chosen[name] for text, name in names.items()}
    return list(map(unified.__getitem__, texts))


def natural_order(names: Iterable[str]) -> list[str]:
    """The distinct names, with whole numbers by value (2 before 10) ahead of words."""
    return sorted(set(names), key=lambda name: (0, int(name), name) if _INTEGER.fullmatch(name) else (1, 0, name))


def looks_like_ids(distinct: int, rows: int) -> bool:
    """Whether a column has too many different values to hold labels or groups: fewer than two rows share each."""
    return distinct > max(20, rows / 2)
