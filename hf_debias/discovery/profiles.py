"""Putting a lead into words, examples and counts."""

from itertools import zip_longest
from typing import Any

from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from hf_debias.data.prompts import marked
from hf_debias.data.values import value_key
from hf_debias.discovery.candidates import Candidate, Side
from hf_debias.discovery.leads import Lead
from hf_debias.discovery.sample import Sample
from hf_debias.discovery.words import commonest_first
from hf_debias.groups.diagnostics import typical_rows
from hf_debias.solvers.association import count_table, cramers_v

_TYPICAL_TEXTS, _TYPICAL_IMAGES = 3, 8


def profile(sample: Sample, name: str, lead: Lead) -> Candidate:
    """The candidate of this name."""
    examples, images = sample.examples, sample.examples.layout.images
    entries: list[Any] = marked(lead.prompts) or [each.to_dict() for each in lead.keywords.values()]
    size = len(entries)
    if lead.keywords:
        names = list(lead.keywords)
        words = [commonest_first(sample.vocabulary, each.words) for each in lead.keywords.values()]
    else:
        words = lead.prompts if images else [*sample.marks(lead.values), *[[]] * size][:size]
        names = _side_names(words)
    counts = count_table(examples.labels, lead.values, len(examples.label_names), size)
    shown = _TYPICAL_IMAGES if images else _TYPICAL_TEXTS
    typical = typical_rows(sample.embeddings, examples.labels, lead.values, size, shown)
    references = examples.references
    sides = [
        Side(
            names[side],
            words[side],
            [sample.texts[row] for row in typical[side]],
            dict(zip(examples.label_names, counts[:, side].tolist(), strict=True)),
            entries[side],
            description,
            [(examples.inputs[row], references[row]) for row in typical[side] if images],
        )
        for side, description in zip_longest(range(size), lead.descriptions)
    ]
    sides_of_rows = lead.values.tolist()
    values = [None if place is None else names[sides_of_rows[place]] for place in sample.places]
    return Candidate(name, "keywords" if lead.keywords else "embedding", cramers_v(counts), sides, values)


def _side_names(words: list[list[str]]) -> list[str]:
    """Each side's most telling word that no other has taken, and if possible no stop word."""
    names: dict[str, str] = {}
    for number, telling in enumerate(words, 1):
        free = [word for word in telling if value_key(word) not in names]
        name = min(free, key=lambda word: word in ENGLISH_STOP_WORDS, default=f"side-{number}")
        names[value_key(name)] = name
    return list(names.values())
