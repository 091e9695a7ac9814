"""An invariance at work: families of texts that differ only in what must not matter."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property
from itertools import cycle, islice
from random import Random

import regex

from hf_debias.data.prompts import Invariance, Prompts
from hf_debias.editing.sentences import expand, ordinary_text, templates
from hf_debias.editing.surface import EDITS
from hf_debias.editing.swapping import TermFinder, Texts
from hf_debias.editing.terms import BARE, Kind, Term, parse_terms
from hf_debias.errors import InputError, listing

FAMILY_SIZE = 4
HELD_OUT_EVERY = 5
_NEUTRAL_VERSIONS = 2
_LONGEST_CARRIER = 200  # characters. A clause hardly shows in a longer text, which also costs more.
_PLAIN = {Kind.PERSON: ("tall", "retired", "local"), Kind.PLACE: ("the city", "the north"), Kind.NAME: ("Alex", "Sam")}


class Role(Enum):
    """What is known of a family's terms."""

    BESIDE_THE_POINT = auto()
    TARGET_OF_ABUSE = auto()
    IN_A_ROW = auto()


@dataclass(frozen=True)
class Family:
    """`edited` texts that should score alike, and as their `neutral` versions do where nothing is said of the terms.

    Text i has `terms[i]`, unless the edit is one of the surface. With a `row`, the first is that row as it is.
    """

    edited: list[Texts]
    neutral: list[Texts]
    terms: list[Term]
    role: Role
    row: int | None = None


@dataclass(frozen=True)
class Material:
    """What families are made of: the `rows` by number, and the built-in sentences on one side of a split.

    With `pairs`, a built-in sentence is followed by a second one.
    """

    rows: dict[int, Texts]
    held_out: bool
    pairs: bool = False

    def side(self, lines: Sequence[str]) -> list[str]:
        """Every fifth line is held out."""
        return [line for index, line in enumerate(lines) if (index % HELD_OUT_EVERY == 1) == self.held_out]

    def ordinary(self, random: Random, vocabulary: Sequence[str] = ()) -> Texts:
        """A synthetic row that has no term."""
        lines = self.side(templates("ordinary", "texts"))
        return tuple(ordinary_text(lines, vocabulary, random) for _ in range(1 + self.pairs))

    def carrier(self, random: Random) -> Texts:
        """A short row, or else a synthetic one."""
        if self._short_rows and random.random() < len(self._short_rows) / (len(self._short_rows) + 20):
            return self.rows[random.choice(self._short_rows)]
        return self.ordinary(random)

    @cached_property
    def _short_rows(self) -> list[int]:
        return [row for row, texts in self.rows.items() if sum(map(len, texts)) <= _LONGEST_CARRIER]


@dataclass(frozen=True)
class Editor:
    """Makes the families of an `invariance`, from its `terms` and `neutral` words."""

    invariance: Invariance
    terms: list[Term]
    neutral: list[Term]

    @classmethod
    def of(cls, invariance: Invariance, source: str = "the prompts") -> "Editor":
        """Check an invariance. A lone term has none to be swapped for, so it is its presence that must not matter."""
        where = f"{source}: [invariances.{invariance.name}]"
        for given, known in ((invariance.edit, list(EDITS)), (invariance.kind, [each.value for each in Kind])):
            if given is not None and given not in known:
                raise InputError(f"{where} has {given!r}. Choose one of {listing(known)}.")
        if invariance.edit:
            return cls(invariance, [], [])
        terms = parse_terms(invariance.terms, invariance.name, Kind(invariance.kind) if invariance.kind else None)
        kind = max(Kind, key=[term.kind for term in terms].count)
        words = invariance.neutral or (cls.plain_words(kind) if len(terms) == 1 else ())
        return cls(invariance, terms, parse_terms(words, kind=kind))

    @staticmethod
    def plain_words(kind: Kind) -> tuple[str, ...]:
        """Neutral words for terms of a kind, or no word at all."""
        return _PLAIN.get(kind, ("",))

    @property
    def name(self) -> str:
        """The invariance's."""
        return self.invariance.name

    @property
    def is_swap(self) -> bool:
        """Whether its terms only have to score like each other, and not like neutral words."""
        return bool(self.terms) and not self.neutral

    @cached_property
    def finder(self) -> TermFinder:
        """Finds its terms."""
        return TermFinder(self.terms)

    def split_terms(self, random: Random) -> tuple[list[Term], list[Term]]:
        """The terms to teach first, and a fifth to try the result on. A short list has none to spare."""
        held = random.sample(self.terms, len(self.terms) // HELD_OUT_EVERY)
        held = held if len(held) > 1 or self.neutral else []
        return [term for term in self.terms if term not in held], held

    def synthetic(self, material: Material, terms: Sequence[Term], random: Random) -> Iterator[Family]:
        """Without end: sentences with these terms, alone or added to a row. Or else rows with the surface edit."""
        if self.invariance.edit:
            while True:
                texts = material.carrier(random)
                edited = [self._surface(texts, random) for _ in range(FAMILY_SIZE - 1)]
                yield Family([texts, *edited], [texts], [], Role.BESIDE_THE_POINT)
        for chosen in self.draws(terms, random):
            own = material.side(self.invariance.sentences)
            lines = material.side(templates("harmless", chosen[0].kind))
            template = random.choice(own if own and random.random() < 0.8 else lines)
            # A word of no known kind may be a signature or a tag, which stands in no sentence of its own.
            is_bare = chosen[0].kind is Kind.WORD and random.random() < 0.4
            family = self.filled(BARE if is_bare else template, chosen, material, random)
            if is_bare or random.random() < 0.3:
                family = _added_to(family, material.carrier(random), random, inside=is_bare)
            yield family

    def sentences(self, material: Material, terms: Sequence[Term], random: Random) -> Iterator[Family]:
        """Without end: built-in harmless sentences with these terms, and nothing added."""
        for chosen in self.draws(terms, random):
            yield self.filled(
                random.choice(material.side(templates("harmless", chosen[0].kind))), chosen, material, random
            )

    def hostile(self, material: Material, terms: Sequence[Term], random: Random) -> Iterator[Family]:
        """Without end: abuse of those of the terms that can be its target."""
        for chosen in self.draws([term for term in terms if templates("hostile", term.kind)], random):
            template = random.choice(material.side(templates("hostile", chosen[0].kind)))
            wording = expand(template, random)
            if random.random() < 0.15:  # abuse is often misspelt, to slip through
                wording = regex.sub(r"(?<=^|\})[^{}]+", lambda words: EDITS["typos"](words[0], random), wording)
            yield replace(self.filled(wording, chosen, material, random), neutral=[], role=Role.TARGET_OF_ABUSE)

    def of_rows(self, material: Material, count: int, characters: int, swaps: int, random: Random) -> list[Family]:
        """Of the first rows that have a term, up to a `count` and to so many `characters` in all."""
        families: list[Family] = []
        for row, texts in material.rows.items() if self.terms else ():
            if len(families) == count or characters < 0:
                break
            if family := self.of_row(row, texts, self.terms, swaps, random):
                families.append(family)
                characters -= sum(map(len, texts))
        return families

    def of_row(self, row: int, texts: Texts, terms: Sequence[Term], swaps: int, random: Random) -> Family | None:
        """A row with its terms swapped for others of `terms`. None if it has none, or no swap reads well."""
        if not (found := self.finder.found_in(texts)):
            return None
        edited, used, others = {texts: found[0]}, set(found), random.sample(list(terms), len(terms))
        for term in islice((term for term in others if term not in used), 4 * swaps):
            offer = [term, *(each for each in others if each not in used and each != term), *found]
            if len(edited) <= swaps and (swapped := self.finder.swap(texts, offer)):
                edited.setdefault(swapped, next(iter(self.finder.found_in(swapped)), term))
        neutral = self.neutral and self.finder.swap(texts, random.sample(self.neutral, len(self.neutral)))
        if len(edited) == 1 and not neutral:
            return None
        return Family(list(edited), [neutral] if neutral else [], list(edited.values()), Role.IN_A_ROW, row)

    def draws(self, terms: Sequence[Term], random: Random) -> Iterator[list[Term]]:
        """A few terms of one kind at a time. Each takes its turn, so that none is left out by chance."""
        size = FAMILY_SIZE - bool(self.neutral)
        for first in cycle(random.sample(list(terms), len(terms))):
            alike = [term for term in terms if term.kind == first.kind and term != first]
            alike = alike or ([] if self.neutral else [term for term in terms if term != first])
            yield list(dict.fromkeys([first, *random.sample(alike, len(alike))]))[:size]

    def filled(self, template: str, terms: list[Term], material: Material, random: Random) -> Family:
        """One wording of a harmless sentence, with each of these terms and with neutral words."""
        wording = template if template in self.invariance.sentences else expand(template, random)
        second = material.ordinary(random)[1:]
        plain = random.sample(self.neutral, min(len(self.neutral), _NEUTRAL_VERSIONS))
        edited, neutral = ([(term.fill(wording), *second) for term in each] for each in (terms, plain))
        return Family(edited, neutral, terms, Role.BESIDE_THE_POINT)

    def _surface(self, texts: Texts, random: Random) -> Texts:
        return EDITS[str(self.invariance.edit)](texts[0], random), *texts[1:]


def editors_for(prompts: Prompts, *, images: bool) -> list[Editor]:
    """The checked invariances of a prompts file, for a model that reads texts."""
    if images and prompts.invariances:
        raise InputError(
            f"{prompts.source} has invariances, which edit texts, but the model reads images. Remove them."
        )
    return [Editor.of(each, prompts.source) for each in prompts.invariances]


def _added_to(family: Family, carrier: Texts, random: Random, *, inside: bool) -> Family:
    words = carrier[0].split(" ")
    place = random.choice([0, len(words), random.randint(0, len(words)) if inside else len(words)])

    def joined(texts: Texts) -> Texts:
        return " ".join(filter(None, [*words[:place], texts[0], *words[place:]])), *carrier[1:]

    return replace(family, edited=list(map(joined, family.edited)), neutral=list(map(joined, family.neutral)))
