"""Texts that hold a word, a phrase, or one of several words that stand in for each other."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import log

import numpy as np
from scipy import sparse

from hf_debias.data.measures import KNOWN_LISTS
from hf_debias.data.rules import Keywords
from hf_debias.data.values import value_key
from hf_debias.discovery.partitions import Partition
from hf_debias.discovery.sample import SearchSample
from hf_debias.discovery.slices.errors import RowErrors
from hf_debias.discovery.slices.shapes import best_shape
from hf_debias.discovery.slices.traits import SliceKind, Trait
from hf_debias.discovery.words import Vocabulary, WordProposer, is_fixed_phrase, quoted

_SHORTLIST = 30
_FAMILIES, _MOST_RELATIVES = 5, 5
# Words stand in for each other if they meet in a text at most this often, as a share of what chance would give.
_EXCLUSIVE = 0.25
_BLOCK = 1000


@dataclass(frozen=True, eq=False)
class Wording(Trait):
    """The first of the `keywords`, by name, that each text holds. The last value is for texts with none."""

    keywords: dict[str, Keywords]

    def condition(self, value: int, holds: bool) -> str:
        """Such as "with “united”"."""
        names = list(self.keywords)
        meant, has = (names, not holds) if value == len(names) else ([names[value]], holds)
        column = self.keywords[meant[0]].column
        words = " or ".join(name if name in KNOWN_LISTS else quoted([name]) for name in meant)
        return f"{'with' if has else 'without'} {words}{f' in {column}' if column else ''}"

    def confounder(self, sample: SearchSample, named: Sequence[int]) -> tuple[str | None, Partition | None]:
        """The keywords themselves."""
        return None, _partition(sample, self.keywords)

    @property
    def fixed(self) -> bool:
        """Whether it holds nothing but fixed phrases."""
        return all(map(is_fixed_phrase, self.keywords.values()))

    @property
    def words(self) -> Sequence[str]:
        """Those that were found in the texts. The built-in lists have none: to drop a negation should flip a label."""
        return [name for name in self.keywords if name not in KNOWN_LISTS]


class WordSlices(SliceKind):
    """Each text column's common words, pairs of words and fixed phrases, and the built-in lists."""

    name = "words"

    def __init__(self, sample: SearchSample) -> None:
        self._sample, self._labels = sample, sample.examples.labels.numpy()
        proposers = WordProposer.for_each_column(sample.examples)
        self._columns = [(each, Vocabulary.of(each.texts, longest=2)) for each in proposers]
        self._known: dict[Keywords, np.ndarray] = {}
        self.tries = sum(len(vocabulary.words) + len(KNOWN_LISTS) for _, vocabulary in self._columns)

    def traits(self, finding: RowErrors) -> Sequence[Trait]:
        """The words that say most about the losses, alone and in families."""
        traits = []
        for proposer, vocabulary in self._columns:
            proposed = proposer.propose([word] for word in _shortlist(vocabulary, finding))
            wordings = [self._wording({name: keywords}) for name, keywords in proposed.items()]
            wordings = [each for each in wordings if each.size > 1]  # a word that every text holds divides nothing
            singles = sorted((each for each in wordings if each.words), key=lambda each: -self._score(each, finding))
            traits += [*singles, *(each for each in wordings if not each.words), *self._families(singles, finding)]
        return [trait for trait in traits if trait.values.min() < trait.values.max()]

    def _families(self, singles: list[Wording], finding: RowErrors) -> Iterator[Wording]:
        """Add to each of the best words those that take its place in other texts, while that explains more."""
        for first in singles[:_FAMILIES]:
            family = first
            while len(family.keywords) < _MOST_RELATIVES:
                taken = family.values < len(family.keywords)
                rivals = [each for each in singles if _exclude_each_other(taken, each.values == 0)]
                grown = [self._wording(family.keywords | each.keywords) for each in rivals]
                best = max(grown, key=lambda each: self._score(each, finding), default=family)
                if self._score(best, finding) < self._score(family, finding) + 2 * log(len(rivals) + 1) + 1:
                    break
                family = best
            if family is not first:
                yield family

    def _score(self, trait: Trait, finding: RowErrors) -> float:
        return best_shape(trait, self._labels, finding).score

    def _wording(self, keywords: dict[str, Keywords]) -> Wording:
        """Texts are matched as `fit` will match them."""
        for each in keywords.values():
            if each not in self._known:
                self._known[each] = _partition(self._sample, {"with": each}).values.numpy() == 0
        holds = [*(self._known[each] for each in keywords.values()), np.ones(len(self._labels), bool)]
        return Wording(np.argmax(holds, axis=0), keywords)


def _partition(sample: SearchSample, keywords: dict[str, Keywords]) -> Partition:
    rest = "other" if "other" not in map(value_key, keywords) else "all the others"
    return Partition.of_keywords(sample, keywords | {rest: Keywords(())})


def _exclude_each_other(first: np.ndarray, second: np.ndarray) -> bool:
    return bool((first & second).mean() < _EXCLUSIVE * first.mean() * second.mean())


def _shortlist(vocabulary: Vocabulary, finding: RowErrors) -> list[str]:
    """The words whose texts differ most in their losses, label by label or over all labels."""
    holds, places = vocabulary.holds[finding.rows], (finding.labels, np.arange(len(finding.rows)))
    ones, losses = (
        sparse.csr_matrix((weights, places), (finding.classes, len(finding.rows)))
        for weights in (np.ones(len(finding.rows)), finding.losses)
    )
    scores: list[float] = []
    for start in range(0, holds.shape[1], _BLOCK):
        tally = [(each @ holds[:, start : start + _BLOCK]).toarray() for each in (ones, losses)]
        apart = (finding.excess(*tally) ** 2 - 1).clip(0).sum(0)
        scores += np.maximum(apart, finding.pooled_excess(*tally) ** 2).tolist()
    # Of a word and a phrase that mark the same texts, the word is the plainer.
    order = sorted(range(len(scores)), key=lambda index: (-scores[index], " " in vocabulary.words[index]))
    return [vocabulary.words[index] for index in order[:_SHORTLIST]]
