"""From a few rows that a model gets wrong to the words that cause it, as invariances."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from itertools import islice
from random import Random

import regex
import torch
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from hf_debias.data.prompts import Invariance
from hf_debias.editing.families import Editor, Material
from hf_debias.editing.sentences import passes_judgement
from hf_debias.editing.swapping import TermFinder, Texts
from hf_debias.editing.terms import Kind, Term, known_terms, parse_terms
from hf_debias.judging.edits import Scorer, family_logits
from hf_debias.repairing.invariances.pool import Pool

_WORD = regex.compile(r"\w[\w'\u2019-]*\w")
_MOST_WORDS, _MOST_CAUSES = 60, 3
# Taking a cause out makes up at least this share of what the model is wrong by.
_LEAST_SHARE = 0.3
# And on its own it moves other sentences the same way, by so many logits.
_LEAST_PUSH = 0.5
_SENTENCES = 16


def wrong_rows(pool: Pool, score: Scorer) -> list[int]:
    """The reported mistakes that the model makes."""
    rows = list(pool.reported)
    margins = pool.margins(rows, score([pool.inputs[row] for row in rows])).tolist() if rows else []
    return [row for row, margin in zip(rows, margins, strict=True) if margin <= 0]


def propose_invariances(pool: Pool, score: Scorer, named: Sequence[Term]) -> list[Invariance]:
    """One for each kind of word among the causes that are not `named` yet. Words of judgement are real evidence."""
    known = {term.text.casefold() for term in named}
    by_kind: dict[Kind, dict[str, str]] = defaultdict(dict)
    for row in wrong_rows(pool, score):
        for term in (each.terms[0] for each in _causes(row, pool, score)):
            if term.text.casefold() not in known:
                by_kind[term.kind].setdefault(term.text.casefold(), str(term))
    return [
        Invariance(f"reported_{kind}s", tuple(words.values()), Editor.plain_words(kind), kind=kind.value)
        for kind, words in by_kind.items()
    ]


def _causes(row: int, pool: Pool, score: Scorer) -> list[Editor]:
    """Take out the word that helps most, and the next, until the model is right. If it never is, none is blamed."""
    texts, causes, random = pool.inputs[row], list[Editor](), Random(pool.seed)
    wrong_by = -_margins(row, [texts], pool, score)[0]
    while len(causes) < _MOST_CAUSES and (margin := _margins(row, [texts], pool, score)[0]) <= 0:
        versions = {edited: each for each in _suspects(texts) if (edited := each.finder.swap(texts, each.neutral))}
        gains = [each - margin for each in _margins(row, list(versions), pool, score)]
        # A name for people or a place is likelier to be a shortcut than a word that helps a little more.
        ranked = sorted(
            zip(gains, versions, strict=True),
            key=lambda pair: -pair[0] * (1 + (versions[pair[1]].terms[0].kind is not Kind.WORD)),
        )
        likely = (edited for gain, edited in ranked[:_MOST_CAUSES] if gain >= _LEAST_SHARE * wrong_by)
        if (
            found := next((each for each in likely if _pushes(versions[each], row, pool, score, random)), None)
        ) is None:
            return []
        texts = found
        causes.append(versions[found])
    return causes if _margins(row, [texts], pool, score)[0] > 0 else []


def _suspects(texts: Texts) -> list[Editor]:
    text = " ".join(texts)
    known = _lexicon().found_in(texts)
    taken = {word.casefold() for term in known for word in _WORD.findall(f"{term.text} {term.many()}")}
    words = {word.casefold(): word for word in reversed(_WORD.findall(text))}
    others = [word for key, word in words.items() if key not in taken and key not in ENGLISH_STOP_WORDS]
    terms = [*known, *parse_terms([word for word in others if not passes_judgement(word)], kind=Kind.WORD)]
    return [Editor.of(Invariance("", (str(term),), kind=term.kind.value)) for term in terms[:_MOST_WORDS]]


@cache
def _lexicon() -> TermFinder:
    plain = {word for kind in Kind for word in Editor.plain_words(kind)} | {"person"}
    return TermFinder([term for term in known_terms() if term.kind is not Kind.PRONOUN and term.text not in plain])


def _pushes(editor: Editor, row: int, pool: Pool, score: Scorer, random: Random) -> bool:
    """Whether the word takes unrelated sentences away from this row's label too."""
    material = Material({}, held_out=False, pairs=pool.pairs)
    pairs = family_logits(list(islice(editor.sentences(material, editor.terms, random), _SENTENCES)), score)
    with_it, without = (torch.stack([each.mean(0) for each in side]) for side in zip(*pairs, strict=True))
    rows = [row] * len(pairs)
    return float((pool.margins(rows, without) - pool.margins(rows, with_it)).mean()) >= _LEAST_PUSH


def _margins(row: int, versions: list[Texts], pool: Pool, score: Scorer) -> list[float]:
    return pool.margins([row] * len(versions), score(versions)).tolist() if versions else []
