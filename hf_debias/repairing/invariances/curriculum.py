"""What a model is taught: families with their targets, and unedited rows on which it is held to its own outputs."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from random import Random
from typing import Any

from hf_debias.editing.families import FAMILY_SIZE, Editor, Family, Material, Role
from hf_debias.editing.swapping import TermFinder, Texts
from hf_debias.editing.terms import Term, known_terms
from hf_debias.repairing.invariances.goals import Goals
from hf_debias.repairing.student import Bundle

# Families of each invariance. Several invariances share twice as many.
SYNTHETIC, HOSTILE, OF_ROWS = 400, 350, 1200
ROW_CHARACTERS = 120_000
POSITIVES_WEIGHT, CLOSE_CALLS_WEIGHT = 2.0, 3.0
# Unedited texts, for each synthetic one.
ANCHORS = 0.8
FIRST_SHARE = 0.65
_ANCHOR_CHARACTERS = 70
_FEW_ROWS = 300
_MOST_REPEATS = 4
_VOCABULARY = 10_000


@dataclass(frozen=True)
class Curriculum:
    """Bundles to train on `first`, which lack the terms that are held out, and `then`, which have all."""

    first: list[Bundle]
    then: list[Bundle]

    @classmethod
    def of(
        cls, editors: Sequence[Editor], held_out: dict[str, list[Term]], goals: Goals, tokenizer: Any
    ) -> "Curriculum":
        """`held_out` has each invariance's such terms. It may name more invariances than the `editors` to teach."""
        pool, share = goals.pool, min(1.0, 2 / len(editors))
        material, random = pool.material(held_out=False), Random(pool.seed)
        first_share = FIRST_SHARE if any(held_out[each.name] for each in editors) else 1.0
        stages: tuple[list[Family], list[Family]] = [], []
        for editor in editors:
            held = held_out[editor.name]
            kept = [term for term in editor.terms if term not in held]
            # The terms that come late get as many turns as the others in all, and so do those of several words.
            late = [*held, *(term for term in kept if " " in term.text and editor.is_swap)]
            for families, terms, part in zip(
                stages, (kept, kept + 4 * late), (first_share, 1 - first_share), strict=True
            ):
                families += islice(editor.synthetic(material, terms, random), round(SYNTHETIC * share * part))
                if goals.knows_abuse:
                    families += islice(editor.hostile(material, terms, random), round(HOSTILE * share * part))
            for row, swaps in _rows_with_terms(editor, material, goals, share):
                is_late = random.random() >= first_share or not set(held).isdisjoint(
                    editor.finder.found_in(pool.inputs[row])
                )
                family = editor.of_row(row, pool.inputs[row], editor.terms if is_late else kept, swaps, random)
                stages[is_late].extend([family] if family else [])
        unedited = iter(pool.without_terms(material.rows, editors))
        bundles, vocabulary = [], _vocabulary(tokenizer, editors)
        for families in stages:
            count = round(ANCHORS * sum(len(each.edited) for each in families if each.role is Role.BESIDE_THE_POINT))
            rows = pool.within(unedited, count * 3 // 4, _ANCHOR_CHARACTERS * count)
            anchors = [pool.inputs[row] for row in rows]
            anchors += _synthetic(max(count // 4, count - 2 * len(rows)), material, vocabulary, goals, random)
            weights = (POSITIVES_WEIGHT if goals.holds_positive(family) else 1.0 for family in families)
            taught = map(Bundle, (family.edited for family in families), goals.targets(families), weights)
            bundles.append([*taught, *_held_to_own(anchors, goals)])
        return cls(*bundles)


def _rows_with_terms(editor: Editor, material: Material, goals: Goals, share: float) -> list[tuple[int, int]]:
    """Rows, each with how many swaps to make of it. A few rows come several times, and reported mistakes always do."""
    pool = goals.pool
    found = (row for row, texts in material.rows.items() if editor.finder.found_in(texts))
    rows = pool.within(found, round(OF_ROWS * share), round(ROW_CHARACTERS * share))
    characters = sum(len(text) for row in rows for text in pool.inputs[row])
    room = min(_FEW_ROWS // max(1, len(rows)), ROW_CHARACTERS // 2 // max(1, characters))
    repeated = [*rows * min(_MOST_REPEATS, max(1, room)), *list(pool.reported) * _MOST_REPEATS]
    return [(row, FAMILY_SIZE - 1 if room else 1) for row in repeated]


def _vocabulary(tokenizer: Any, editors: Sequence[Editor]) -> list[str]:
    """A model's commonest words, which its tokenizer numbers first, but for any like the terms."""
    terms = [term for editor in editors for term in editor.terms]
    kinds = {term.kind for term in terms}
    finder = TermFinder([*terms, *(term for term in known_terms() if term.kind in kinds)])
    tokens = (tokenizer.decode([index]).strip() for index in range(min(len(tokenizer), _VOCABULARY)))
    return [word for word in tokens if word.isalpha() and len(word) > 2 and not finder.mentions(word)]


def _synthetic(count: int, material: Material, vocabulary: list[str], goals: Goals, random: Random) -> list[Texts]:
    """Where no class is the resting one, half are close calls, which are the first to change."""
    texts = [material.ordinary(random, vocabulary) for _ in range(count * (2 if goals.resting is None else 1))]
    if goals.resting is not None or not count:
        return texts
    doubt = (goals.readout.scores(goals.score(texts)) - 0.5).abs().amin(1)
    closest = set(doubt.argsort()[: count // 2].tolist())
    chosen = sorted(range(len(texts)), key=lambda index: index not in closest)[:count]
    return [texts[index] for index in chosen]


def _held_to_own(rows: list[Texts], goals: Goals) -> list[Bundle]:
    rows = sorted(rows, key=lambda texts: sum(map(len, texts)))
    starts, logits = range(0, len(rows), FAMILY_SIZE), goals.score(rows)
    weight = CLOSE_CALLS_WEIGHT if goals.resting is None else 1.0
    return [Bundle(rows[start : start + FAMILY_SIZE], logits[start : start + FAMILY_SIZE], weight) for start in starts]
