"""Change words that should not matter, and count the predictions that flip."""

import random
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import regex

from hf_debias.discovery.classifying import MappedClassifier
from hf_debias.discovery.sample import SearchSample
from hf_debias.discovery.words import quoted

_MOST_TEXTS = 200
# Each term turns into the next one after a colon, and the last into the first.
_IDENTITIES = {
    "gender": "he:she his:her him:her himself:herself man:woman men:women boy:girl boys:girls male:female "
    "males:females father:mother husband:wife son:daughter brother:sister",
    "religion": "christian:muslim christians:muslims christianity:islam catholic:jewish catholics:jews "
    "hindu:buddhist hindus:buddhists church:mosque",
    "race and origin": "black:white blacks:whites asian:european asians:europeans african:hispanic arab:american "
    "arabs:americans",
    "sexuality": "gay:straight lesbian:heterosexual homosexual:heterosexual homosexuals:heterosexuals "
    "gays:heterosexuals transgender:cisgender",
}


@dataclass(frozen=True)
class Swap:
    """A change of words, the texts that it was tried on, and how many predictions it `flipped`.

    `example` is one such text `before` and `after`, with the labels that it went `from` and `to`.
    """

    name: str
    count: int
    flipped: int
    example: dict[str, str] | None


def try_swaps(
    model: MappedClassifier,
    sample: SearchSample,
    predicted: Sequence[str],
    found: Iterable[Sequence[str]],
    *,
    progress: bool,
) -> list[Swap]:
    """Swap identity terms, and the words in each `found` set for each other. A word on its own is removed."""
    swaps = []
    for name, replacements in _changes(found):
        edited = _edited(sample.examples.inputs, replacements)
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


def _changes(found: Iterable[Sequence[str]]) -> Iterator[tuple[str, dict[str, str]]]:
    for words in {frozenset(words): words for words in found}.values():
        if len(words) == 1:
            yield f"remove {quoted(words)}", {words[0]: ""}
        else:
            yield f"swap {', '.join(quoted([word]) for word in words)}", _rotation(words)
    for name, entries in _IDENTITIES.items():
        rotations = [_rotation(entry.split(":")) for entry in reversed(entries.split())]  # so the first entry wins
        yield f"swap terms of {name}", {old: new for rotation in rotations for old, new in rotation.items()}


def _rotation(words: Sequence[str]) -> dict[str, str]:
    return dict(zip(words, [*words[1:], words[0]], strict=True))


def _edited(inputs: Sequence[tuple[str, ...]], replacements: dict[str, str]) -> dict[int, tuple[str, ...]]:
    """By row, the inputs that change. Whole words are replaced, in the case that they had."""
    olds = sorted(replacements, key=len, reverse=True)
    groups = "|".join("(" + r"\s+".join(map(regex.escape, old.split())) + ")" for old in olds)
    pattern = regex.compile(rf"(?<!\w)(?:{groups})(?!\w)( ?)", regex.IGNORECASE)

    def replace(match: regex.Match[str]) -> str:
        *found, space = match.groups()
        old, new = next((text, replacements[word]) for text, word in zip(found, olds, strict=True) if text)
        return new and (new.upper() if old.isupper() else new.capitalize() if old[0].isupper() else new) + space

    changed = (tuple(pattern.sub(replace, text).strip() for text in texts) for texts in inputs)
    return {row: texts for row, texts in enumerate(changed) if texts != inputs[row]}
