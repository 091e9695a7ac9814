"""Eq. 1: the unit vectors that stand for labels and confounder values."""

import re
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from hf_debias.data.examples import Examples
from hf_debias.data.prompts import Confounder, Prompts
from hf_debias.encoders.encoder import Encoded, Encoder
from hf_debias.groups.membership import Groups
from hf_debias.solvers.groups import group_centres
from hf_debias.solvers.words import Words

_MOST_SUBJECTS = 16


def encode_prototypes(encoder: Encoder, prompts: Sequence[Sequence[str]]) -> Tensor:
    """One unit vector per list of prompts, along the mean of their embeddings."""
    embeddings = encoder.embed_sentences([prompt for phrasings in prompts for prompt in phrasings])
    means = [part.mean(0) for part in embeddings.split([len(phrasings) for phrasings in prompts])]
    return nn.functional.normalize(torch.stack(means), dim=-1)


def has_label_words(prompts: Prompts, examples: Examples) -> bool:
    """Whether the labels have prompts, or names that can serve as such."""
    return bool(prompts.labels) or all(re.search(r"[^\W\d]", name) for name in examples.label_names)


def label_prototypes(encoded: Encoded, prompts: Prompts) -> Tensor:
    """[labels, d], from the labels' prompts or names. If the encoder reads no sentences, their own rows stand in."""
    examples = encoded.examples
    if not encoded.encoder.reads_sentences:
        return _centres(encoded, examples.labels, len(examples.label_names))
    return encode_prototypes(encoded.encoder, _label_sentences(prompts, examples))


def described_prototypes(encoded: Encoded, prompts: Prompts, confounder: Confounder) -> Tensor | None:
    """[values, d] from a confounder's prompts, or None if it has none or the encoder cannot read them."""
    if not encoded.encoder.reads_sentences or not any(confounder.prompts.values()):
        return None
    sentences = list(confounder.prompts.values())
    if encoded.examples.layout.images:
        sentences = [_in_pictures(prompts, encoded.examples, *entry) for entry in confounder.prompts.items()]
    return encode_prototypes(encoded.encoder, sentences)


def value_prototypes(encoded: Encoded, prompts: Prompts, confounder: Confounder, values: Tensor) -> Tensor:
    """[values, d] from a confounder's prompts, or else from the rows that have each of the values [n]."""
    described = described_prototypes(encoded, prompts, confounder)
    return _centres(encoded, values, len(confounder.values)) if described is None else described


def words_for(encoded: Encoded, prompts: Prompts, groups: Groups) -> Words | None:
    """What the prompts say of the labels and the shortcuts, if this encoder can read that and there is any."""
    if not (encoded.encoder.reads_sentences and groups.memberships and has_label_words(prompts, encoded.examples)):
        return None
    labels = label_prototypes(encoded, prompts)
    described = (described_prototypes(encoded, prompts, each.confounder) for each in groups.memberships)
    shortcuts = [labels[:0], *(each - each.mean(0) for each in described if each is not None)]
    sides = (each.belief.unbroken_sides(groups.labels) for each in groups.memberships)
    unbroken = [each for each in sides if each is not None]
    joint = torch.stack(unbroken, 1).unique(dim=0, return_inverse=True)[1] if unbroken else None
    return Words(labels, torch.cat(shortcuts), joint)


def _centres(encoded: Encoded, ids: Tensor, size: int) -> Tensor:
    return nn.functional.normalize(group_centres(encoded.embeddings, ids, size), dim=-1)


def _label_sentences(prompts: Prompts, examples: Examples) -> list[list[str]]:
    template = "a photo of a {}" if examples.layout.images else "{}"
    return [prompts.labels.get(name, [template.format(name)]) for name in examples.label_names]


def _in_pictures(prompts: Prompts, examples: Examples, value: str, phrases: list[str]) -> list[str]:
    """Whole sentences about each label, since a bare phrase such as "at night" is far from any image."""
    subjects = {"": ["a photo"]}
    if has_label_words(prompts, examples):
        subjects = dict(zip(examples.label_names, _label_sentences(prompts, examples), strict=True))
    sentences = []
    for label, stems in list(subjects.items())[:: 1 + len(subjects) // _MOST_SUBJECTS]:
        turns = range(max(len(stems), len(phrases)))
        joined = [f"{stems[turn % len(stems)].rstrip('.')}, {phrases[turn % len(phrases)]}" for turn in turns]
        sentences += prompts.groups.get(label, {}).get(value, joined)
    return sentences
