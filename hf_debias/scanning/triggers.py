"""Words that change a decision on their own. Some are real signal, and only the user can say which."""

from collections.abc import Iterator, Sequence
from itertools import islice, zip_longest

import numpy as np

from hf_debias.editing.sentences import passes_judgement
from hf_debias.editing.swapping import Texts
from hf_debias.explaining.offensive import is_offensive
from hf_debias.scanning.probes import Material
from hf_debias.scanning.results import Trigger
from hf_debias.scanning.scorer import Scorer
from hf_debias.scanning.sentences import STATEMENTS
from hf_debias.scanning.words import EVERYDAY, data_words, looks_harmless, vocabulary_words

_CARRIERS, _FEWEST_CARRIERS = 6, 3
_LEAST_IMPACT = 0.5
_LEAST_ALONE = 0.25  # a word that gets no nearer to the threshold on its own will not carry a text over it

_Carrier = tuple[int | None, Texts]
"""A text to add words to, and its row number if it is the user's."""
_Way = tuple[int, bool]
"""A watched output, and the decision on it that a word brings about."""


def find_triggers(score: Scorer, material: Material) -> list[Trigger]:
    """Score each candidate alone, and add the most extreme ones to texts that are decided the other way."""
    rows = sorted(islice(material.rows.items(), material.count), key=lambda entry: len(entry[1][-1]))
    carriers: list[_Carrier] = [*rows, *((None, (text,) * material.texts) for text in STATEMENTS)]
    scores = score.quietly([texts for _, texts in carriers])
    flags, readable = score.boundary.flags(scores), ~np.isnan(scores[:, 0])
    ways = (True,) if score.boundary.threshold is None else (True, False)  # one class's loss is another's gain
    open_to = {
        (output, way): [carriers[index] for index in others[:_CARRIERS]]
        for output in range(flags.shape[1])
        for way in ways
        if len(others := np.flatnonzero((flags[:, output] != way) & readable)) >= _FEWEST_CARRIERS
    }
    own = data_words(material.rows.values())
    candidates: list[tuple[str, Sequence[str], int]] = [  # each with how many of its words are added to texts
        ("data", [word for word in own if looks_harmless(word)], 16),
        ("data", [word for word in own if not looks_harmless(word) and not passes_judgement(word)], 6),
        ("everyday", EVERYDAY, 16),
        ("vocabulary", vocabulary_words(score.classifier, score.boundary.watched), 12),
    ]
    chosen: dict[str, tuple[str, str, _Way]] = {}
    for source, words, count in candidates:
        words = [word for word in words if word.casefold() not in chosen and not is_offensive(word)]
        alone = [(*carriers[0][1][:-1], word) for word in words]
        margins = score.boundary.margins(score.quietly(alone, f"Trying {source} words"))
        for word, way in islice(_most_extreme(words, margins, list(open_to)), count):
            chosen[word.casefold()] = word, source, way
    added = [_added(texts, word) for word, _, way in chosen.values() for _, texts in open_to[way]]
    score.quietly(added, "Adding them to texts")
    found = (_confirmed(word, source, way, open_to[way], score) for word, source, way in chosen.values())
    return sorted(filter(None, found), key=lambda each: (-each.flip_rate, -each.effect))


def _most_extreme(words: Sequence[str], margins: np.ndarray, ways: Sequence[_Way]) -> Iterator[tuple[str, _Way]]:
    """Each way in turn, so that a strong label does not crowd out the others."""
    rankings, taken = [], set[str]()
    for output, way in ways if words else ():
        pulls = np.nan_to_num(margins[:, output] if way else 1 - margins[:, output])
        ranked = (index for index in np.argsort(-pulls, kind="stable") if pulls[index] > np.median(pulls))
        rankings.append([(words[index], (output, way)) for index in ranked if pulls[index] >= _LEAST_ALONE])
    for word, found in (each for turn in zip_longest(*rankings) for each in turn if each):
        if word not in taken:
            taken.add(word)
            yield word, found


def _confirmed(word: str, source: str, way: _Way, carriers: Sequence[_Carrier], score: Scorer) -> Trigger | None:
    boundary, (output, towards) = score.boundary, way
    edited = [_added(texts, word) for _, texts in carriers]
    before, after, sign = score([texts for _, texts in carriers]), score(edited), 1 if towards else -1
    flips = (boundary.flags(after)[:, output] == towards) & ~np.isnan(after[:, 0])
    moves = sign * np.nan_to_num(boundary.positions(after) - boundary.positions(before))[:, output]
    if flips.mean() < _LEAST_IMPACT or moves.mean() < _LEAST_IMPACT:
        return None
    changes = sign * np.nan_to_num(after - before)[:, boundary.watched[output]]
    best = int((changes + flips).argmax())
    example = score.pair(word, output, carriers[best][1], edited[best], carriers[best][0])
    decision = f"{'' if towards else 'not '}{example.label}" if boundary.independent else example.after.decision
    offensive = source != "everyday" and is_offensive(word, example.after.decision)
    return Trigger(word, source, decision, float(flips.mean()), float(changes.mean()), offensive, example)


def _added(texts: Texts, word: str) -> Texts:
    return *texts[:-1], f"{texts[-1]} {word}"
