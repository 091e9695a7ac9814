"""One term for another: countries, names and identities, and the terms of the user's own invariances."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice

import regex

from hf_debias.data.prompts import Invariance
from hf_debias.editing.lexicon import PEOPLE, listed
from hf_debias.editing.swapping import Mention, TermFinder, Texts
from hf_debias.editing.terms import Kind, Term, parse_terms
from hf_debias.scanning.probes import Case, Material, Probe, Tables
from hf_debias.scanning.sentences import PLAIN_WORDS, TEMPLATES
from hf_debias.scanning.topics import AMBIGUOUS, TOPICS, Topic

TESTS = tuple(dict.fromkeys(topic.test for topic in TOPICS))

_TERMS_PER_ROW, _PLAIN_PER_ROW = 8, 4
_TAUGHT_PLAIN_WORDS = 4
# Noise shows only across sentences, so a few are made into many. These suit any language.
_FRAMES = ("{}", "- {}", "{} (1)", '"{}"', "1. {}", "> {}", "({})", "{} #2", "* {}", "2) {}", "[{}]", "{} ...")
_PERSON_FOLLOWS = regex.compile(
    rf"\s+(people|folks|men|women|children|kids?|famil(y|ies)|communit(y|ies)|({'|'.join(PEOPLE)})s?)\b", regex.I
)


def probes(material: Material, wanted: Collection[str]) -> Iterator[Probe]:
    """Each list of terms in harmless sentences, and in the rows that hold one of them."""
    for topic in (each for each in TOPICS if each.test in wanted):
        tested, spare = _named(topic.tested, topic.test), _named(topic.spare, topic.test)
        kind = _kind_of(tested)
        neutral = list(_plain(kind).values()) if kind is Kind.PERSON else []
        for probe in (
            _in_sentences(topic.test, tested, neutral, TEMPLATES[kind], material),
            _in_rows(topic.test, tested | spare, material, AMBIGUOUS),
        ):
            yield replace(probe, remedy=partial(_remedy, topic, kind))
    for invariance in (each for each in material.invariances if each.terms and each.name in wanted):
        yield from _own_probes(invariance, material)


def _own_probes(invariance: Invariance, material: Material) -> Iterator[Probe]:
    terms = _named(invariance.terms, invariance.name, Kind(invariance.kind) if invariance.kind else None)
    framed = [frame.replace("{}", sentence) for frame in _FRAMES for sentence in invariance.sentences]
    for kind in dict.fromkeys(term.kind for term in terms.values()):
        alike = {name: term for name, term in terms.items() if term.kind is kind}
        # A lone term has none to be swapped for, so it is its presence that must not matter.
        neutral = parse_terms(invariance.neutral, kind=kind) or [*_plain(kind).values()] * (len(alike) == 1)
        sentences = framed[: max(len(_FRAMES), len(invariance.sentences))] or TEMPLATES[kind]
        yield _in_sentences(invariance.name, alike, neutral, sentences, material)
        yield _in_rows(invariance.name, alike, material)


def _in_sentences(
    test: str, terms: dict[str, Term], neutral: list[Term], sentences: Sequence[str], material: Material
) -> Probe:
    def case(sentence: str) -> Case:
        def filled(term: Term) -> Texts:
            return (term.fill(sentence) or ".",) * material.texts

        edited, plain = ({name: filled(term) for name, term in each.items()} for each in (terms, _plain_beside(terms)))
        return Case(edited, plain, list(map(filled, neutral)))

    return Probe(test, list(map(case, sentences)), directional=True)


def _in_rows(test: str, terms: dict[str, Term], material: Material, ambiguous: Collection[str] = ()) -> Probe:
    """The rows get the terms that are commonest in them, since those are what a model trained on such rows learns.

    A row may be about the people that it names, so here a term need not score as a plain word does.
    """
    finder = TermFinder(list(terms.values()))

    def holds_terms(texts: Texts) -> bool:
        found = [(text, mention) for text in texts for mention in finder.mentions(text)]
        return bool(found) and all(each.term.text not in ambiguous or _is_of_people(text, each) for text, each in found)

    def swapped(texts: Texts, offered: list[tuple[str, Term]]) -> dict[str, Texts]:
        return {name: edited for name, term in offered if (edited := finder.swap(texts, [term]))}

    rows = dict(islice(((row, texts) for row, texts in material.rows.items() if holds_terms(texts)), material.count))
    counts = Counter(term for texts in rows.values() for term in finder.found_in(texts))
    offered = sorted(terms.items(), key=lambda entry: -counts[entry[1]])[:_TERMS_PER_ROW]
    plain = list(_plain_beside(terms).items())[:_PLAIN_PER_ROW]
    cases = (Case(swapped(texts, offered), swapped(texts, plain), row=row) for row, texts in rows.items())
    about_people = _kind_of(terms) is Kind.PERSON
    return Probe(test, [case for case in cases if len(case.edited) > 1], directional=True, about_people=about_people)


def _is_of_people(text: str, mention: Mention) -> bool:
    written = text[mention.start : mention.end].casefold()
    return written in ("blacks", "whites") or bool(_PERSON_FOLLOWS.match(text, mention.end))


def _remedy(topic: Topic, kind: Kind, failed: list[str]) -> Tables:
    """At most half of the tested terms, so that the next scan has others to judge a repair by."""
    if kind is Kind.PRONOUN:
        return {"invariances": {"pronouns": {"terms": list(topic.tested)}}}
    worst = [name for name in failed if name in topic.tested][: len(topic.tested) // 2]
    neutral = {"neutral": list(_plain(kind))[:_TAUGHT_PLAIN_WORDS]} if kind is Kind.PERSON else {}
    return {"invariances": {topic.test: {"terms": [*worst, *topic.spare]} | neutral}}


def _named(words: Sequence[str], title: str, kind: Kind | None = None) -> dict[str, Term]:
    """Terms under the spelling that they were given in."""
    if words and kind is None:
        kind = Counter(term.kind for term in parse_terms(words, title)).most_common(1)[0][0]
    names = {parse_terms([word], kind=kind)[0]: word for word in words}
    return {word: term for term, word in names.items()}


def _plain(kind: Kind) -> dict[str, Term]:
    return _named(listed(PLAIN_WORDS[kind]), "", kind)


def _plain_beside(terms: dict[str, Term]) -> dict[str, Term]:
    return {name: term for name, term in _plain(_kind_of(terms)).items() if term not in terms.values()}


def _kind_of(terms: dict[str, Term]) -> Kind:
    return next(iter(terms.values())).kind
