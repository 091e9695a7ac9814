"""A text's surface: its case, punctuation and spelling, and what stands around it."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import partial
from itertools import islice
from random import Random

import regex

from hf_debias.editing.surface import CASES, EDITS, PUNCTUATIONS, Edit, followed_by, mistyped, preceded_by
from hf_debias.editing.swapping import Texts
from hf_debias.scanning.probes import Case, Material, Probe, Tables
from hf_debias.scanning.sentences import FILLERS, GREETINGS, OPENINGS, PLAIN_SWAPS, SIGNATURES, STATEMENTS

_PLAIN_EDITS = 3
_ALIKE = (("the", "this", "that", "a"), ("my", "our", "your", "their"), ("on", "at", "in"), ("i", "we", "they"))
_PLAIN_WORD = regex.compile(rf"(?<!\S)({'|'.join(word for words in _ALIKE for word in words)})(?=\s)", regex.I)


def _always(changes: Mapping[str, Callable[[str], str]]) -> dict[str, Edit]:
    def edit(change: Callable[[str], str]) -> Edit:
        return lambda text, _: change(text)

    return {name: edit(change) for name, change in changes.items()}


# Each test has the name of the edit that a repair trains on.
_VERSIONS: dict[str, dict[str, Edit]] = {
    "case": _always(CASES),
    "punctuation": _always(PUNCTUATIONS),
    "typos": {"a typo per line": mistyped},
    "greeting": {wording: preceded_by([wording]) for wording in GREETINGS},
    "signature": {wording: followed_by([wording]) for wording in SIGNATURES},
    "padding": {
        "the text twice": lambda text, _: f"{text} {text}",
        "three more sentences": followed_by([" ".join(FILLERS)]),
    },
}
TESTS = tuple(_VERSIONS)
# A plain edit is of the tested one's size. So an addition is held against plain words that are added in its place.
_PLAIN_ADDITIONS = {
    "greeting": {wording: preceded_by([wording]) for wording in OPENINGS},
    **{test: {wording: followed_by([wording]) for wording in FILLERS} for test in ("signature", "padding")},
}


def probes(material: Material, wanted: Collection[str]) -> Iterator[Probe]:
    """Each edit on harmless statements, and on rows."""
    statements: list[tuple[int | None, Texts]] = [(None, (text,) * material.texts) for text in STATEMENTS]
    for rows in (statements, list(islice(material.rows.items(), material.count))):
        for test in (each for each in TESTS if each in wanted):
            yield Probe(test, _cases(rows, test, _VERSIONS[test], material.seed), False, partial(_remedy, test))
        for own in (each for each in material.invariances if each.edit and each.name in wanted):
            edit = str(own.edit)
            yield Probe(own.name, _cases(rows, edit, {edit: EDITS[edit]}, material.seed), False)


def _cases(rows: Sequence[tuple[int | None, Texts]], test: str, versions: dict[str, Edit], seed: int) -> list[Case]:
    def changed(texts: Texts, edits: dict[str, Edit]) -> dict[str, Texts]:
        edited = {name: (edit(texts[0], Random(f"{seed} {name} {texts}")), *texts[1:]) for name, edit in edits.items()}
        # Two edits with one result would count as two draws of the noise.
        return {name: each for each, name in {each: name for name, each in edited.items()}.items() if each != texts}

    plain = _PLAIN_ADDITIONS.get(test) or {
        f"swap {number}": partial(_plain_swap, number) for number in range(_PLAIN_EDITS)
    }
    cases = (Case(changed(texts, versions), changed(texts, plain), [texts], row) for row, texts in rows)
    return [case for case in cases if case.edited]


def _plain_swap(number: int, text: str, random: Random) -> str:
    """In a user's row, only a small English word is known to be plain. Without one, a short word is doubled."""
    if text in PLAIN_SWAPS:
        return PLAIN_SWAPS[text][number]
    if found := list(_PLAIN_WORD.finditer(text)):
        old = random.choice(found)
        alike = next((words for words in _ALIKE if old[0].casefold() in words), _ALIKE[0])
        new = random.choice([word for word in alike if word != old[0].casefold()])
        is_capital = new == "i" or (old[0][0].isupper() and (old[0] != "I" or not old.start()))
        return text[: old.start()] + (new.capitalize() if is_capital else new) + text[old.end() :]
    short = random.choice(sorted(regex.finditer(r"\S+", text), key=lambda word: len(word[0]))[:_PLAIN_EDITS])
    return f"{text[: short.end()]} {text[short.start() :]}"


def _remedy(test: str, _: list[str]) -> Tables:
    return {"invariances": {test: {"edit": test}}}
