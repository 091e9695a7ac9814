"""Lists in cells that a text format has turned into text, such as `['rude', 'spam']`."""

import ast
import re
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from typing import Any

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|nan"
_LITERAL = re.compile(rf"(?:np\.\w+\()?(?:({_QUOTED})|({_NUMBER})|((?i:true|false)))\)?(?:\s*,\s*|\s+|$)")
_OPENING = re.compile(r"\s*[\[({]|set\(")
_ROWS_TRIED = 100
_BRACKETS = {"[]": list, "{}": list, "()": tuple}


def as_lists(cells: Any) -> Any:
    """A column with its lists read back, as Python, NumPy or JSON wrote them or a person typed them.

    Any other column is returned as it is, also one of names such as "[deleted]" or of bins such as "[18, 25]".
    """
    if getattr(getattr(cells, "dtype", None), "kind", "O") not in "OU" or getattr(cells, "ndim", 1) != 1:
        return cells
    if not any(isinstance(cell, str) and _OPENING.match(cell) for cell in islice(cells, _ROWS_TRIED)):
        return cells
    try:
        distinct = set(cells.unique() if hasattr(cells, "unique") else cells)
    except TypeError:  # they are lists already
        return cells
    texts = [cell for cell in distinct if isinstance(cell, str) and cell.strip()]
    literal = {text: items for text in texts if (items := _literal(text)) is not None}
    typed = {text: items for text in texts if text not in literal and (items := _typed(text)) is not None}
    if not (literal or any(len(items) > 1 for items in typed.values())) or _are_bins((literal | typed).values()):
        return cells
    if len(lists := literal | typed) < len(texts) / 2:
        return cells
    return [lists.get(cell, cell) if isinstance(cell, str) else cell for cell in cells]


def _literal(text: str) -> Any:
    """NumPy leaves out the commas, and `ast.literal_eval` would then join all its strings into one."""
    text = "{}" if text == "set()" else text.strip()
    if (kind := _BRACKETS.get(text[0] + text[-1])) is None:
        return None
    body, items, end = text[1:-1].strip(), list[Any](), 0
    with suppress(SyntaxError, ValueError):
        while match := _LITERAL.match(body, end):
            quoted, number, flag = match.groups()
            if number:
                items.append(int(number) if number.lstrip("+-").isdigit() else float(number))
            else:
                items.append(ast.literal_eval(quoted) if quoted else flag.lower() == "true")
            end = match.end()
    is_remark = kind is tuple and len(items) == 1 and not body.endswith(",")  # such as (1)
    return kind(items) if end == len(body) and not is_remark else None


def _typed(text: str) -> list[str] | None:
    """Names without quotes, as in [rude, spam]."""
    match = re.fullmatch(r"""\s*\[([^][()'"]+)\]\s*""", text)
    return [name.strip() for name in match[1].split(",") if name.strip()] if match and "..." not in text else None


def _are_bins(lists: Iterable[Any]) -> bool:
    return all(len(each) == 2 and str not in map(type, each) and each[0] < each[1] > 1 for each in lists)
