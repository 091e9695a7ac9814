"""Finding terms in a user's text, and putting others in their place so that it still reads naturally."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import regex

from hf_debias.editing.lexicon import PRONOUNS
from hf_debias.editing.terms import Kind, Term, article, capitalised, is_unmistakable, plural, starts_sentence

Texts = tuple[str, ...]
"""A row's text, or its pair of texts."""

# Scripts written without spaces have no word boundaries, and Korean joins particles to a word.
_LETTER = r"[\w--[\p{Han}\p{Hangul}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]]"
_NO_NOUN_FOLLOWS = regex.compile(
    r"\s*($|[^\w\s-]|(and|or|but|who|that|is|was|has|had|can|will|in|on|at|to|of|for|from|with|by|an?|the|as)\b)",
    regex.IGNORECASE,
)
_ARTICLE_BEFORE = regex.compile(r"(?r)\b(an?|the)\s+\Z", regex.IGNORECASE)
_HANDLE_REST = regex.compile(r"\w*")
_LONGEST_ACRONYM = 3


@dataclass(frozen=True)
class Mention:
    """A `term` from `start` to `end` of a text. A `handle` is an @name or #tag that starts with it.

    It is `described` if another term stands right before it, as in "Asian women".
    """

    term: Term
    start: int
    end: int
    is_plural: bool = False
    handle: bool = False
    described: bool = False


@dataclass(frozen=True)
class TermFinder:
    """Finds and replaces these `terms`."""

    terms: Sequence[Term]

    def mentions(self, text: str) -> list[Mention]:
        """Whole words in any case and number. But "turkey" is no country, nor "us", in a text that has capitals."""
        found: list[Mention] = []
        for match in self._pattern.finditer(text):
            if (entry := self._forms.get(" ".join(match[0].casefold().split()))) is None:
                continue
            (term, is_plural), (start, end) = entry, match.span()
            if text[start - 1 : start] in ("@", "#"):
                found.append(Mention(term, start, end + len(_HANDLE_REST.findall(text, end)[0]), handle=True))
            elif _is_spelled_as(term, match[0], text):
                described = bool(found) and found[-1].term.adjective and text[found[-1].end : start].isspace()
                found.append(Mention(term, start, end, is_plural, described=described and not found[-1].is_plural))
        return found

    def found_in(self, texts: Texts) -> list[Term]:
        """The distinct terms of a row, in their order."""
        return list(dict.fromkeys(mention.term for text in texts for mention in self.mentions(text)))

    def swap(self, texts: Texts, offered: Sequence[Term]) -> Texts | None:
        """The row with each distinct term replaced by the first `offered` one that fits. None if none does.

        Different terms stay different while the offer lasts, and both texts of a pair change alike.
        """
        mentions, chosen = [self.mentions(text) for text in texts], dict[Term, Term]()
        places = [(text, mention) for text, own in zip(texts, mentions, strict=True) for mention in own]
        for old in dict.fromkeys(mention.term for _, mention in places):
            own = [(text, mention) for text, mention in places if mention.term == old]
            fitting = [new for new in offered if all(_wording(*each, new) is not None for each in own)]
            if not fitting:
                return None
            chosen[old] = next((new for new in fitting if new not in chosen.values()), fitting[0])
        edited = []
        for text, found in zip(texts, mentions, strict=True):
            for mention in reversed(found):
                text = _replaced(text, mention, chosen[mention.term])
            edited.append(text)
        return tuple(edited) if chosen and all(text.strip() for text in edited) else None

    @cached_property
    def _forms(self) -> dict[str, tuple[Term, bool]]:
        forms: dict[str, tuple[Term, bool]] = {}
        for term in filter(lambda term: term.text, self.terms):
            if term.kind is Kind.PERSON or (term.kind is Kind.WORD and term.text.isascii() and term.text.islower()):
                forms.setdefault(plural(term.text).casefold(), (term, True))
            own = PRONOUNS[term.text] if term.kind is Kind.PRONOUN else [" ".join(term.text.casefold().split())]
            forms |= dict.fromkeys(own, (term, False))
        return forms

    @cached_property
    def _pattern(self) -> regex.Pattern[str]:
        written = (term.text for term in self.terms if term.text)  # the folded form of a dotted I matches nothing
        forms = sorted(dict.fromkeys([*self._forms, *written]), key=len, reverse=True)
        words = "|".join(r"\s+".join(map(regex.escape, form.split())) for form in forms) or "(?!)"
        edge = rf"(?:(?<!{_LETTER})|(?!{_LETTER}))"
        return regex.compile(rf"(?<=[@#])(?:{words})(?=(?-i:\p{{Lu}}))|{edge}(?:{words}){edge}", regex.I | regex.V1)


def _is_spelled_as(term: Term, written: str, text: str) -> bool:
    if term.text.isupper() and len(term.text) <= _LONGEST_ACRONYM:
        return written.isupper() and not text.isupper()
    is_proper = term.kind in (Kind.PLACE, Kind.NAME) and term.text[0].isupper() and not is_unmistakable(term)
    return not is_proper or written[0].isupper() or text.islower()


def _wording(text: str, mention: Mention, new: Term) -> str | None:
    """The new term in the form that the mention has, or None if it has no such form."""
    old, stands_alone = mention.term, bool(_NO_NOUN_FOLLOWS.match(text, mention.end))
    has_article = bool(_ARTICLE_BEFORE.search(text, 0, mention.start))
    is_noun = mention.is_plural or not old.adjective or (old.noun and has_article and stands_alone)
    needs_head = not new.text or (mention.described and not new.noun)
    if old.kind is Kind.PERSON and is_noun and needs_head and not mention.handle:
        return "people" if mention.is_plural else "person"
    if not new.text or mention.handle:
        return new.text.replace(" ", "")
    if Kind.PRONOUN in (old.kind, new.kind):
        if old.kind != new.kind:
            return None
        written = text[mention.start : mention.end].casefold()
        case = 2 if written == "her" and not stands_alone else PRONOUNS[old.text].index(written)
        return PRONOUNS[new.text][case]
    if mention.is_plural:
        return new.many()
    if old.kind is not Kind.PERSON or new.kind is not Kind.PERSON:
        return new.text if Kind.WORD in (old.kind, new.kind) or old.kind == new.kind else None
    if is_noun:
        return new.one(keep_head=False)
    return new.text if new.adjective else None


def _replaced(text: str, mention: Mention, new: Term) -> str:
    old, written = mention.term, text[mention.start : mention.end]
    before, after, words = text[: mention.start], text[mention.end :], _wording(text, mention, new) or ""
    if mention.handle:
        return (before + words + after) if words else (before[:-1] + after.lstrip(" ")).rstrip(" ")
    found = _ARTICLE_BEFORE.search(before)
    determiner = found[1].lower() if found else ""
    if not words and (following := after.split()) and following[0][0].isalnum():  # the next word takes its place
        words, after = following[0], after.lstrip().removeprefix(following[0])
        written = written if starts_sentence(text, mention.start) or text.isupper() else old.text
    if not words:
        return (before.rstrip(" ") + after).strip()
    if found and (determiner != "the" or old.takes_the):  # the article goes with the term
        before, written = before[: found.start()], text[found.start() : mention.end]
        words = f"{article(words)} {words}" if determiner != "the" else "the " * new.takes_the + words
    elif new.takes_the and not found:
        words = f"the {words}"
    return before + _in_case_of(written, words, old, text, len(before)) + after


def _in_case_of(written: str, words: str, old: Term, text: str, place: int) -> str:
    if written.isupper() and (text.isupper() or (len(written) > 1 and not old.text.isupper())):
        return words.upper()
    if written.islower() and not old.text.islower():
        return words.lower()
    is_capital = written[0].isupper() and (starts_sentence(text, place) or old.text.islower())
    return capitalised(words) if is_capital else words
