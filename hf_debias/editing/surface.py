"""Edits of a text's surface, which leave its meaning alone. An invariance names one with `edit`."""

from collections.abc import Callable
from random import Random

Edit = Callable[[str, Random], str]


def _case(text: str, random: Random) -> str:
    return random.choice((str.lower, str.upper, str.title))(text)


EDITS: dict[str, Edit] = {"case": _case}
