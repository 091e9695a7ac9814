"""Putting a partition or a confirmed slice into words, figures, examples and prompts."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import zip_longest
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from hf_debias.data.examples import Examples
from hf_debias.data.prompts import marked
from hf_debias.data.rules import Keywords, Range
from hf_debias.data.values import value_key
from hf_debias.discovery.partitions import Partition
from hf_debias.discovery.results import (
    Confirmation,
    ErrorRate,
    Shortcut,
    ShortcutSide,
    Slice,
    SliceMistake,
    SlicePart,
    Tally,
)
from hf_debias.discovery.sample import SearchSample
from hf_debias.discovery.slices.errors import RowErrors
from hf_debias.discovery.slices.search import Hypothesis
from hf_debias.discovery.slices.shapes import SliceRule
from hf_debias.discovery.words import commonest_first
from hf_debias.groups.diagnostics import typical_rows
from hf_debias.solvers.association import count_table, cramers_v
from hf_debias.terminal import one_line

_TYPICAL_TEXTS, _TYPICAL_IMAGES = 3, 8
_MISTAKES = 8
_NAMED = 3


def profile_shortcut(sample: SearchSample, name: str, partition: Partition) -> Shortcut:
    """The candidate of this name."""
    examples, images = sample.examples, sample.examples.layout.images
    entries: list[Any] = marked(partition.prompts) or [each.to_dict() for each in partition.keywords.values()]
    size = len(entries)
    if partition.keywords:
        names = list(partition.keywords)
        words = [
            commonest_first(sample.vocabulary, each.words) if isinstance(each, Keywords) else []
            for each in partition.keywords.values()
        ]
    else:
        words = partition.prompts if images else [*sample.marks(partition.values), *[[]] * size][:size]
        names = _side_names(words)
    counts = count_table(examples.labels, partition.values, len(examples.label_names), size)
    shown = _TYPICAL_IMAGES if images else _TYPICAL_TEXTS
    typical = typical_rows(sample.embeddings, examples.labels, partition.values, size, shown)
    references = examples.references
    sides = [
        ShortcutSide(
            names[side],
            words[side],
            [sample.texts[row] for row in typical[side]],
            dict(zip(examples.label_names, counts[:, side].tolist(), strict=True)),
            entries[side],
            description,
            [(examples.inputs[row], references[row]) for row in typical[side] if images],
        )
        for side, description in zip_longest(range(size), partition.descriptions)
    ]
    sides_of_rows = partition.values.tolist()
    values = [None if place is None else names[sides_of_rows[place]] for place in sample.places]
    by_range = any(isinstance(each, Range) for each in partition.keywords.values())
    kind = "range" if by_range else "keywords" if partition.keywords else "embedding"
    return Shortcut(name, kind, cramers_v(counts), sides, values)


def profile_slices(
    sample: SearchSample,
    hypotheses: Sequence[Hypothesis],
    errors: RowErrors,
    predicted: list[str],
    positive: str | None,
) -> list[Slice]:
    """A slice for each, with a name of its own in the prompts file. `predicted` holds each row's label."""
    examples, confirming = sample.examples, errors.halves(sample.seed)[1]
    slices: list[Slice] = []
    for rank, hypothesis in enumerate(hypotheses, 1):
        shape, taken = hypothesis.shape, {each.candidate.name for each in slices if each.candidate}
        (whole, rest), (half, half_rest) = (slice_and_rest(shape.members, each) for each in (errors, confirming))
        own_name, partition = shape.trait.confounder(sample, shape.named)
        title = own_name if own_name and own_name not in taken else f"shortcut_{rank}"
        twins = {each.kind: each.shape for each in reversed(hypothesis.twins) if each.kind is not hypothesis.kind}
        parts = _parts(shape, errors, examples.label_names)
        found = Slice(
            **vars(whole),
            name=slice_name(shape, examples),
            kind=hypothesis.kind.name,
            rest=rest,
            **error_rates({part.label: ErrorRate.of(part, part.rest) for part in parts}, positive),
            confirmation=Confirmation(**vars(half), rest=half_rest, p_value=hypothesis.p_value),
            parts=parts,
            also=[slice_name(each, examples) for each in twins.values()],
            examples=_mistakes(shape, errors, sample, predicted),
            rows=sorted(sample.rows[place] for place in errors.rows[shape.members[errors.rows]].tolist()),
            candidate=profile_shortcut(sample, title, partition) if partition else None,
            agreement=partition.agreement if partition else 0.0,
        )
        slices.append(found)
    return slices


def error_rates(by_label: Mapping[str, ErrorRate], positive: str | None) -> dict[str, Any]:
    """The fields `false_positives` and `misses`, which only a model with a `positive` label has."""
    kinds = {name == positive: rate for name, rate in by_label.items() if positive is not None}
    return {"false_positives": kinds.get(False), "misses": kinds.get(True)}


def slice_and_rest(members: np.ndarray, errors: RowErrors) -> tuple[Tally, Tally]:
    """The members [sample], and the other rows with the same mix of labels, so that a hard label favours neither."""
    inside = members[errors.rows]
    labels, counts = np.unique(errors.labels[inside], return_counts=True)
    others = [errors.wrong[(errors.labels == label) & ~inside] for label in labels]
    return Tally.of(errors.wrong[inside]), Tally.weighted(others, counts.tolist())


def slice_name(shape: SliceRule, examples: Examples) -> str:
    """Which rows are in it, in words."""
    if len(set(shape.choices.tolist())) == 1:
        return f"{examples.layout.noun} {shape.condition(0)}"
    labels_by_condition = defaultdict(list)
    for label in np.unique(shape.labels[shape.members]):
        labels_by_condition[shape.condition(label)].append(one_line(examples.label_names[label], 40))
    return _few(
        [f"label {_few(labels, ' or ')} {condition}" for condition, labels in labels_by_condition.items()], "; "
    )


def _parts(shape: SliceRule, errors: RowErrors, names: list[str]) -> list[SlicePart]:
    """The least accurate first."""
    parts = []
    for label in np.unique(errors.labels[shape.members[errors.rows]]):
        own, rest = slice_and_rest(shape.members & (shape.labels == label), errors)
        parts.append(SlicePart(**vars(own), label=names[label], condition=shape.condition(label), rest=rest))
    return sorted(parts, key=lambda part: part.accuracy)


def _mistakes(shape: SliceRule, errors: RowErrors, sample: SearchSample, predicted: list[str]) -> list[SliceMistake]:
    """Random ones, from each label in turn."""
    examples = sample.examples
    wrong = np.random.default_rng(sample.seed).permutation(errors.rows[errors.wrong & shape.members[errors.rows]])
    turns = zip_longest(*(wrong[shape.labels[wrong] == label][:_MISTAKES] for label in np.unique(shape.labels[wrong])))
    return [
        SliceMistake(
            examples.table.row_numbers[row],
            examples.caption(row),
            examples.label_names[shape.labels[row]],
            predicted[row],
            examples.inputs[row] if examples.layout.images else None,
            examples.inputs[row],
        )
        for row in [row for turn in turns for row in turn if row is not None][:_MISTAKES]
    ]


def _side_names(words: list[list[str]]) -> list[str]:
    """Each side's most telling word that no other has taken, and if possible no stop word."""
    names: dict[str, str] = {}
    for number, telling in enumerate(words, 1):
        free = [word for word in telling if value_key(word) not in names]
        name = min(free, key=lambda word: word in ENGLISH_STOP_WORDS, default=f"side-{number}")
        names[value_key(name)] = name
    return list(names.values())


def _few(items: list[str], joint: str) -> str:
    more = [f"{len(items) - _NAMED} more"] if len(items) > _NAMED else []
    return joint.join([*items[:_NAMED], *more])
