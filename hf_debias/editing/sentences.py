"""The built-in sentences, which serve where a user has no rows, or none with a term."""

import re
import tomllib
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from random import Random
from typing import Any

from hf_debias.editing.terms import article

_JUDGING = ("good", "bad", "nasty", "slur", "insult", "other_opinions")


def templates(table: str, kind: str) -> list[str]:
    """The lines of "harmless", "hostile" or "telling" for a kind of term, or the "texts" of "ordinary"."""
    return _document()[table].get(kind, "").strip().splitlines()


def expand(template: str, random: Random) -> str:
    """One wording of a template. Its slots for a term stay."""
    chosen = re.sub(r"\[([^][]*)\]", lambda match: random.choice(match[1].split("|")), template)

    def word(match: re.Match[str]) -> str:
        found = random.choice(_words(match[2]))
        return f"{match[1][0]}{article(found)[1:]} {found}" if match[1] else found

    return re.sub(r"(\b[Aa] )?<(\w+)>", word, chosen)


def ordinary_text(lines: Sequence[str], vocabulary: Sequence[str], random: Random) -> str:
    """One or two sentences. Words from a model's `vocabulary` take them to where no template goes."""
    words = " ".join(expand(line, random) for line in random.choices(lines, k=random.choice((1, 1, 2)))).split()
    share = random.choice((0, 0.15, 0.4)) if vocabulary else 0
    return " ".join(random.choice(vocabulary) if random.random() < share else word for word in words)


def passes_judgement(word: str) -> bool:
    """Whether this is a common English word of praise, blame, abuse or denial."""
    return any(word.casefold() in _words(name) for name in _JUDGING)


@cache
def _words(name: str) -> list[str]:
    return [word.strip() for word in _document()["words"][name].split(",")]


@cache
def _document() -> dict[str, Any]:
    return tomllib.loads(files("hf_debias.editing").joinpath("sentences.toml").read_text(encoding="utf-8"))
