"""Change the words behind a slice, and count the predictions that flip. `scan` tries the words that it knows."""

import random
from collections.abc import Iterable, Iterator, Sequence

from hf_debias.discovery.classifying import MappedClassifier
from hf_debias.discovery.results import Swap
from hf_debias.discovery.sample import SearchSample
from hf_debias.discovery.words import quoted
from hf_debias.editing.swapping import TermFinder, Texts
from hf_debias.editing.terms import Term

_MOST_TEXTS = 200


def try_swaps(
    model: MappedClassifier,
    sample: SearchSample,
    predicted: Sequence[str],
    found: Iterable[Sequence[str]],
    *,
    progress: bool,
) -> list[Swap]:
    """Swap the words in each `found` set for each other. A word on its own is removed."""
    swaps = []
    for name, edited in _changes(sample.examples.inputs, found):
        rows = sorted(random.Random(sample.seed).sample(list(edited), min(len(edited), _MOST_TEXTS)))
        if not rows:
            continue
        labels = model.labels_of([edited[row] for row in rows], "Swapping words" if progress else None)
        flips = {row: label for row, label in zip(rows, labels, strict=True) if label and label != predicted[row]}
        example = None
        if flips:
            row = min(flips, key=lambda row: len(sample.texts[row]))
            texts = {"before": sample.examples.caption(row), "after": " | ".join(edited[row])}
            example = texts | {"from": predicted[row], "to": flips[row]}
        swaps.append(Swap(name, len(rows) - labels.count(None), len(flips), example))
    return swaps


def _changes(inputs: Sequence[Texts], found: Iterable[Sequence[str]]) -> Iterator[tuple[str, dict[int, Texts]]]:
    """Each change's name, and by row the inputs that it alters. A word turns into the next, and the last the first."""
    for words in {frozenset(words): words for words in found}.values():
        terms = [Term(word) for word in words]
        finder = TermFinder(terms)
        following = dict(zip(terms, [*terms[1:], terms[0] if terms[1:] else Term("")], strict=True))
        edited = (finder.swap(texts, [following[term] for term in finder.found_in(texts)]) for texts in inputs)
        name = f"swap {', '.join(quoted([word]) for word in words)}" if terms[1:] else f"remove {quoted(words)}"
        yield name, {row: texts for row, texts in enumerate(edited) if texts and texts != inputs[row]}
