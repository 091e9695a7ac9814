"""Words that may be a shortcut: fixed phrases, known lists, and the words that a search ranks highest."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
import regex
import torch
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer
from torch import Tensor, nn

from hf_debias.data.examples import Examples
from hf_debias.data.measures import KNOWN_LISTS
from hf_debias.data.rules import Keywords
from hf_debias.solvers.association import FALSE_ALARM_RATE, excess_p_values
from hf_debias.solvers.groups import MANY_CLASSES, own_group_means

# A word that is like a sure one needs less evidence of its own.
_MEMBER_P_VALUE = 0.05
_MEMBER_LIKENESS = 0.25
_MOST_MEMBERS = 25
_WORDS_PER_LABEL = 150
_WORD = regex.compile(r"\w[\w'\u2019]*\w")  # unlike re's, this \w takes the vowel marks of Indic scripts
_MOST_WORDS = 20_000
_FEWEST_ROWS = 5
_LARGEST_SHARE = 0.7
_TELLING_Z = 3.0
_TELLING_WORDS = 8
_TOKEN = regex.compile(r"[\w'\u2019]+|\S")
# A phrase is fixed if each of its words follows from the others in this share of the texts.
_FIXED = 0.95
# Keywords are saved with a model, so they stay too short to be a quotation.
_PHRASE_WORDS = range(3, 5)
_PHRASE_TEXTS, _PHRASE_STARTS = 2000, 60


@dataclass(frozen=True)
class Vocabulary:
    """The common `words` of some texts, and a sparse 0/1 matrix [n, words] of which text `holds` which."""

    words: list[str]
    holds: sparse.csc_matrix

    @classmethod
    def of(cls, texts: Sequence[str], longest: int = 1) -> "Vocabulary":
        """Count the words of two or more characters, and phrases of up to `longest` such words."""
        counter = CountVectorizer(
            tokenizer=_WORD.findall,
            token_pattern=None,
            binary=True,
            ngram_range=(1, longest),
            min_df=_FEWEST_ROWS,
            max_features=_MOST_WORDS,
        )
        try:
            holds = counter.fit_transform(texts)
        except ValueError:  # no word is common enough
            return cls([], sparse.csc_matrix((len(texts), 0)))
        return cls(counter.get_feature_names_out().tolist(), holds.tocsc())


@dataclass(frozen=True)
class WordProposer:
    """Proposes keywords for one column's `texts`, with or without a model. Only a pair's `column` is named."""

    column: str | None
    texts: list[str]

    @classmethod
    def for_each_column(cls, examples: Examples) -> list["WordProposer"]:
        """None for images."""
        columns = () if examples.layout.images else examples.layout.text_columns
        return [
            cls(column if len(columns) > 1 else None, [row[place] for row in examples.inputs])
            for place, column in enumerate(columns)
        ]

    @cached_property
    def phrases(self) -> dict[str, set[str]]:
        """The fixed phrases, such as a signature, each with those of its words that mostly stand in it."""
        return _fixed_phrases(self.texts[:: 1 + len(self.texts) // _PHRASE_TEXTS])

    def propose(self, ranked: Iterable[Sequence[str]]) -> dict[str, Keywords]:
        """By name: the fixed phrases, a search's `ranked` sets of words without the phrases' parts, and the lists."""
        parts = set().union(*self.phrases.values())
        sets = ([term for term in terms if parts.isdisjoint(term.split())] for terms in ranked)
        named = {phrase: (phrase,) for phrase in self.phrases} | {terms[0]: tuple(terms) for terms in sets if terms}
        return {name: Keywords(words, self.column) for name, words in (named | KNOWN_LISTS).items()}


def is_fixed_phrase(keywords: Keywords) -> bool:
    """Whether these proposed keywords are one. Nothing else that is proposed has so many words."""
    return len(keywords.words) == 1 and len(keywords.words[0].split()) in _PHRASE_WORDS


def _fixed_phrases(texts: Sequence[str]) -> dict[str, set[str]]:
    """Grow the commonest pairs of words that seldom part."""
    rows = [_TOKEN.findall(text.lower()) for text in texts]
    singles = Counter(token for row in rows for token in set(row))
    pairs = Counter(pair for row in rows for pair in dict.fromkeys(pairwise(row)))
    starts = [
        pair
        for pair, count in pairs.most_common()
        if _FEWEST_ROWS <= count < _FIXED * len(rows)
        and 2 * count >= min(singles[word] for word in pair)
        and all(map(_is_word, pair))
    ]
    places: dict[tuple[str, str], dict[int, int]] = {pair: {} for pair in starts[:_PHRASE_STARTS]}
    for number, row in enumerate(rows):
        for place, pair in enumerate(pairwise(row)):
            if pair in places:
                places[pair].setdefault(number, place)
    phrases = {}
    for pair, found in places.items():
        words = [*reversed(_continuation(rows, found, -1, -1)), *pair, *_continuation(rows, found, 2, 1)]
        if len(words) >= _PHRASE_WORDS.start:
            rarest = min(range(len(words)), key=lambda place: singles[words[place]])
            start = max(0, min(rarest, len(words) - _PHRASE_WORDS[-1]))
            phrases[" ".join(words[start : start + _PHRASE_WORDS[-1]])] = {
                word for word in words if 2 * len(found) >= singles[word]
            }
    return phrases


def _continuation(rows: list[list[str]], places: dict[int, int], offset: int, step: int) -> list[str]:
    """The words that nearly all rows have from `offset` tokens after their place on, going by `step`."""
    words: list[str] = []
    while True:
        near = Counter(rows[row][at + offset] for row, at in places.items() if 0 <= at + offset < len(rows[row]))
        word, count = near.most_common(1)[0] if near else ("", 0)
        if count < _FIXED * len(places) or not _is_word(word):
            return words
        words.append(word)
        offset += step


def _is_word(token: str) -> bool:
    return any(map(str.isalnum, token))


def commonest_first(vocabulary: Vocabulary, words: Sequence[str]) -> list[str]:
    """The phrases, and those of the words that the vocabulary has, the commonest first."""
    rows = dict(zip(vocabulary.words, vocabulary.holds.getnnz(axis=0), strict=True))
    return sorted((word for word in words if word in rows or " " in word), key=lambda word: -rows.get(word, 0))


def telling_words(vocabulary: Vocabulary, on_side: Tensor, labels: Tensor) -> list[str]:
    """The words that mark the rows `on_side` [n] among rows of the same label, the most telling first."""
    excess = (on_side.float() - own_group_means(on_side.float(), labels)).numpy()
    share = np.asarray(vocabulary.holds.mean(0)).ravel()
    z = (vocabulary.holds.T @ excess) / np.sqrt((excess @ excess) * share * (1 - share) + 1e-9)
    return [vocabulary.words[i] for i in np.argsort(-z, kind="stable")[:_TELLING_WORDS] if z[i] >= _TELLING_Z]


def find_word_sets(
    vocabulary: Vocabulary, labels: Tensor, encode: Callable[[list[str]], Tensor], *, tests: int = 1
) -> list[list[str]]:
    """Sets of words that mean like things and lean to one label, each with its surest word first.

    `tests` is the number of vocabularies that are searched, which share one false alarm rate.
    """
    indicators = nn.functional.one_hot(labels).numpy()
    counts = (vocabulary.holds.T @ indicators).T
    p_values = excess_p_values(counts, indicators.sum(0))
    p_values[:, counts.sum(0) > _LARGEST_SHARE * len(labels)] = 1
    sure = p_values * p_values.size * tests < FALSE_ALARM_RATE
    surest = np.argsort(p_values.min(1, initial=1), kind="stable")[:MANY_CLASSES]  # each set costs a pass over the rows
    leaning = {
        label: [i for i in np.argsort(row, kind="stable")[:_WORDS_PER_LABEL] if row[i] < _MEMBER_P_VALUE]
        for label, row in enumerate(p_values)
        if label in surest and sure[label].any()
    }
    if not leaning:
        return []
    # The commonest words show what all words' embeddings share, which says nothing about likeness.
    ids = sorted({i for row in leaning.values() for i in row} | set(np.argsort(-counts.sum(0), kind="stable")[:100]))
    embeddings = encode([vocabulary.words[i] for i in ids])
    direction = dict(zip(ids, nn.functional.normalize(embeddings - embeddings.mean(0), dim=-1), strict=True))
    sets = []
    for label, left in leaning.items():
        while left and sure[label, left[0]]:
            members = _like_the_first(torch.stack([direction[i] for i in left]))
            sets.append([vocabulary.words[left[position]] for position in members])
            left = [i for position, i in enumerate(left) if position not in members]
    return sets


def _like_the_first(directions: Tensor) -> list[int]:
    """Grow a set from row 0, each time by the row that is most like the set's mean."""
    members = [0]
    while len(members) < _MOST_MEMBERS:
        likeness = directions @ nn.functional.normalize(directions[members].mean(0), dim=0)
        likeness[members] = -1
        if likeness.max() < _MEMBER_LIKENESS:
            break
        members.append(int(likeness.argmax()))
    return sorted(members)


def quoted(words: Sequence[str], joint: str = ", ") -> str:
    """The first few words, for a name."""
    return joint.join(f"“{word}”" for word in words[:3])
