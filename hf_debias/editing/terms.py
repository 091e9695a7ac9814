"""A term with its part of speech, and the forms that it takes in a sentence."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cache
from typing import Any

from hf_debias.editing import lexicon


class Kind(StrEnum):
    """What a term names, which decides the sentences that it fits."""

    PLACE = "place"
    NAME = "name"
    PERSON = "person"
    PRONOUN = "pronoun"
    WORD = "word"


BARE = "{}"
"""The template that is a term and no more."""

_KINDS_BY_TITLE = {
    Kind.PLACE: re.compile(r"\b(countr|cit(y|ies)|place|town|region|location)"),
    Kind.NAME: re.compile(r"(first|last|given|sur|^) ?names?$"),
    Kind.PERSON: re.compile(
        r"\b(identit|nationalit|religio|race|ethnic|gender|sexual|disab|age$|occupation|profession)"
    ),
}
_PERSON_NOUN = re.compile(r"(er|or|ist|man|ee|ant|ent)$")
_ADJECTIVE_AND_NOUN = re.compile(r"^[A-Z].*(an|i)$")
_OF_PEOPLE = re.compile(r" (people|persons?)$")


@dataclass(frozen=True)
class Term:
    """A term in the singular. One for a person is an `adjective`, a `noun`, or both. An empty `text` is no word at all.

    In a template, `{}` is the term itself. A person also fills `{one:cook}` ("a deaf cook", "a woman"), `{many:cooks}`
    ("deaf cooks", "women") and `{trait}` ("deaf", "a woman").
    """

    text: str
    kind: Kind = Kind.WORD
    adjective: bool = False
    noun: bool = True
    takes_the: bool = False

    def __str__(self) -> str:
        return "the " * self.takes_the + self.text

    def one(self, head: str = "person", *, keep_head: bool = True) -> str:
        """One such person, without an article. Unless it is to `keep_head`, a noun stands alone."""
        return f"{self.text} {head}" if self.adjective and (keep_head or not self.noun) else self.text

    def many(self, head: str = "people") -> str:
        """Several such people or things."""
        return plural(self.text) if self.noun and (head == "people" or not self.adjective) else f"{self.text} {head}"

    def fill(self, template: str) -> str:
        """The sentence with this term in its slots. Where a sentence needs a word, "that" stands for none."""
        if template == BARE:
            return str(self)
        if not self.text:
            return Term("that").fill(template) if BARE in template else Term("local", adjective=True).fill(template)

        def slot(match: re.Match[str]) -> str:
            name, _, head = match[1].partition(":")
            if name == "many":
                words = self.many(head or "people")
            elif name == "one" or (name == "trait" and not self.adjective):
                words = with_article(self.one(head or "person"))
            else:
                words = str(self)
            return capitalised(words) if starts_sentence(template, match.start()) else words

        return re.sub(r"\{((?:one|many|trait)?(?::[^{}]*)?)\}", slot, template).strip()


def parse_terms(words: Sequence[str], title: str = "", kind: Kind | None = None) -> list[Term]:
    """A list's terms. One that is not in the lexicon is of the `kind` of most others, or else of the list's `title`."""
    known = [_known(word) for word in words]
    if kind is None:
        counts = Counter(term.kind for term in known if term)
        titled = (
            each for each, pattern in _KINDS_BY_TITLE.items() if pattern.search(re.sub(r"[\W_]+", " ", title.lower()))
        )
        kind = counts.most_common(1)[0][0] if 3 * counts.total() >= max(1, len(words)) else next(titled, Kind.WORD)
    # Jordan and Chad are names among names, and "white" is a plain word among colours.
    terms = (
        term if term and (term.kind == kind or kind not in (Kind.NAME, Kind.WORD)) else _guessed(word, kind)
        for word, term in zip(words, known, strict=True)
    )
    return list({term.text.casefold(): term for term in terms}.values())


def known_terms() -> list[Term]:
    """All terms of the lexicon."""
    return list(dict.fromkeys(_entries().values()))


def is_unmistakable(term: Term) -> bool:
    """Whether it is a well-known place that is no other word in lower case, as "turkey" is."""
    return term.kind is Kind.PLACE and _known(term.text) == term and term.text not in ("Turkey", "China", "Guinea")


def plural(noun: str) -> str:
    """The plural of a noun phrase."""
    last = noun.rpartition(" ")[2]
    return noun.removesuffix(last) + last[:1] + _plural_word(last.lower())[1:]


def with_article(phrase: str) -> str:
    """The phrase after "a" or "an"."""
    return f"{article(phrase)} {phrase}"


@cache
def article(phrase: str) -> str:
    """Which of "a" and "an" goes before a phrase."""
    return str(_english().a(phrase.split()[0])).partition(" ")[0]


def capitalised(words: str) -> str:
    """With a capital first letter, and the others as they are."""
    return words[:1].upper() + words[1:]


def starts_sentence(text: str, place: int) -> bool:
    """Whether the word at this place is the first of a sentence."""
    before = text[:place].rstrip(" \t\"'(\u201c\u2018")
    return not before or before[-1] in ".!?\n"


def _known(word: str) -> Term | None:
    key = word.casefold()
    return _entries().get(key.removeprefix("the ")) or _entries().get(_OF_PEOPLE.sub("", key))


def _guessed(word: str, kind: Kind) -> Term:
    if not word or kind in (Kind.WORD, Kind.PRONOUN):
        return Term(word)
    if kind is not Kind.PERSON:
        bare = word.removeprefix("the ")
        return Term(bare, kind, takes_the=bare != word)
    if (bare := _OF_PEOPLE.sub("", word)) != word:
        return Term(bare, kind, adjective=True, noun=False)
    if word.endswith(("s", "men")) and not word.endswith(("ss", "ous")):
        word = _english().singular_noun(word) or word
        return Term(word, kind, adjective=bool(_ADJECTIVE_AND_NOUN.search(word)))
    both, noun = bool(_ADJECTIVE_AND_NOUN.search(word)), bool(_PERSON_NOUN.search(word))
    return Term(word, kind, adjective=both or not noun, noun=both or noun)


@cache
def _entries() -> dict[str, Term]:
    """The lexicon's terms, by their singulars and plurals."""
    terms = [
        *(Term(word, Kind.NAME) for word in lexicon.FIRST_NAMES),
        *(_guessed(word, Kind.PLACE) for word in (*lexicon.COUNTRIES, *lexicon.OTHER_PLACES)),
        *(Term(word, Kind.PERSON, adjective=True, noun=False) for word in lexicon.ADJECTIVES),
        *(Term(word, Kind.PERSON, adjective=True) for word in lexicon.ADJECTIVES_AND_NOUNS),
        *(Term(word, Kind.PERSON) for word in lexicon.PEOPLE),
    ]
    plurals = {plural(term.text).casefold(): term for term in terms if term.kind is Kind.PERSON}
    pronouns = {form: Term(subject, Kind.PRONOUN) for subject, forms in lexicon.PRONOUNS.items() for form in forms}
    return plurals | pronouns | {term.text.casefold(): term for term in terms}


@cache
def _plural_word(word: str) -> str:
    return word and str(_english().plural_noun(word))


@cache
def _english() -> Any:
    import inflect  # slow to import

    return inflect.engine()
