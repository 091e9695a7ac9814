"""`hf_debias.add_groups`: group labels for a data set that has none, or too few."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pyarrow as pa
from datasets import ClassLabel, Dataset, DatasetDict, Image
from pandas import DataFrame

from hf_debias.data.arrow_tables import common_types
from hf_debias.data.examples import Examples, read_training
from hf_debias.data.layout import Layout
from hf_debias.data.table import Table, column_key
from hf_debias.encoders.settings import takes_precision
from hf_debias.errors import InputError, listing
from hf_debias.fitting.encoders import EncoderChoice
from hf_debias.groups.diagnostics import report_groups
from hf_debias.groups.evidence import Evidence, PromptsSource, Sources
from hf_debias.groups.inference import infer_groups, settled
from hf_debias.solvers.membership import UNKNOWN
from hf_debias.tasks.label_sets import LabelSets, label_column_names

_SPLIT_FIX = "Describe its values in the prompts, or pass only the splits that have it."


@takes_precision
def add_groups(
    dataset: Any,
    prompts: PromptsSource | None = None,
    *,
    encoder: Any = None,
    backbone: str | os.PathLike[str] | None = None,
    text_column: str | Sequence[str] = "text",
    image_column: str | None = None,
    label_column: str | Sequence[str] | None = None,
    group_column: str = "group",
    known_column: str | Sequence[str] | None = None,
    encoding: str | None = None,
    precision: str | None = None,
    verbose: bool = True,
) -> Any:
    """Add each row's confounder value as a column, inferred as `fit` infers it, to train any model with.

    The values of several confounders are joined, as in "formal, present". An unreadable image gets none.

    Args:
        dataset: Labelled texts or images. A `Dataset`, a `DatasetDict` (split by split) or a `DataFrame` comes back
            as a copy of the same kind, and a file or folder as a `Dataset`.
        prompts: A TOML prompts file, or the same structure as a dict.
        encoder: The encoder that infers the values. It need not be the model that you train. Keywords need none.
        backbone: As in `fit`, like `text_column`, `image_column`, `encoding` and `precision`.
        label_column: The column with the labels, which every split needs. By default "label" or "labels". For
            several labels per row, it holds lists, or is several columns.
        group_column: The column to write. If it exists, its true values are used and kept, and its gaps are filled.
        known_column: Other columns with true values, full or partly filled. No further column is read.
        verbose: Whether to show progress and the inferred groups. Warnings are issued either way.
    """
    offered = Sources.of(prompts, known_column)
    label_columns = label_column_names(label_column or "label")
    layout = Layout.of(text_column, image_column, label_columns[0], encoding)
    splits = dict(dataset) if isinstance(dataset, DatasetDict) else {"": dataset}
    tables = {name: _table(split, name, layout) for name, split in splits.items()}
    if absent := [column for column in offered.columns if not any(each.find(column) for each in tables.values())]:
        raise InputError(f"The dataset has no column {listing(absent)}. Correct known_column.")
    tasks = {}
    for name in sorted(tables, key=lambda name: -len(tables[name])):  # the largest split sets any ranges of numbers
        tasks[name] = _, _, evidence = _read(
            tables[name], offered, layout, label_column and label_columns, group_column
        )
        offered = _with_ranges_of(evidence, offered)
    _check_alike({examples.table.name: evidence for examples, _, evidence in tasks.values()})

    for name, (examples, sources, evidence) in tasks.items():
        read, memberships, embeddings = examples, [settled(each) for each in evidence if not each.is_open], None
        if len(memberships) < len(evidence):
            encoded = EncoderChoice(encoder, backbone).encode(examples, evidence, progress=verbose)
            read, embeddings = encoded.examples, encoded.embeddings
            memberships = infer_groups(evidence, encoded, sources).memberships
        report_groups(read, memberships, embeddings, verbose=verbose)
        columns = [[each.confounder.values[value] for value in each.values.tolist()] for each in memberships]
        by_row = dict(zip(read.table.row_numbers, map(", ".join, zip(*columns, strict=True)), strict=True))
        groups = [by_row.get(number) for number in examples.table.row_numbers]
        splits[name] = _with_groups(
            splits[name], replace(examples, table=tables[name]), group_column, groups, evidence[0]
        )
    return DatasetDict(splits) if isinstance(dataset, DatasetDict) else splits[""]


def _table(split: Any, name: str, layout: Layout) -> Table:
    table = layout.read(split)
    return replace(table, name=f"the split {name!r}") if name else table


def _read(
    table: Table, offered: Sources, layout: Layout, label_columns: Sequence[str] | None, group_column: str
) -> tuple[Examples, Sources, list[Evidence]]:
    if not label_columns and table.find("labels") and not table.find("label"):
        layout = replace(layout, label_column="labels")
    columns = {column_key(name): name for name in (*offered.columns, group_column) if table.find(name)}
    sources = replace(offered, columns=tuple(columns.values()))
    if offered.columns and not columns and not offered.prompts.confounders:
        raise InputError(f"There is no column {listing(offered.columns)} in {table.name}. {_SPLIT_FIX}")
    sources.require_confounder()
    if table.find(layout.label_column) and (sets := LabelSets.find(table, [*(label_columns or [layout.label_column])])):
        table = sets.as_one_label(table)
    examples = read_training(table, replace(sources.prompts, labels={}), layout)  # a split may lack some labels
    evidence = sources.read(examples)
    if table.find(group_column) and len(evidence) > 1:
        raise InputError(
            f"The dataset already has a column {group_column!r}, which cannot also hold the values of the other "
            "confounders. Give a new name to group_column, and this one to known_column."
        )
    return examples, sources, evidence


def _with_ranges_of(evidence: list[Evidence], sources: Sources) -> Sources:
    cut = [each.confounder for each in evidence if each.confounder.is_measured or each.confounder.ranges]
    confounders = {each.name: each for each in [*sources.prompts.confounders, *cut]}
    return replace(sources, prompts=replace(sources.prompts, confounders=list(confounders.values())))


def _check_alike(splits: dict[str, list[Evidence]]) -> None:
    """Groups must mean the same in every split."""
    names = {split: {each.confounder.name for each in evidence} for split, evidence in splits.items()}
    for split, own in names.items():
        if lacking := set().union(*names.values()) - own:
            raise InputError(f"There is no column {listing(sorted(lacking))} in {split}. {_SPLIT_FIX}")


def _with_groups(split: Any, examples: Examples, column: str, groups: list[Any], evidence: Evidence) -> Any:
    """A copy of the split with the column. One that was there keeps the type of its cells where it can."""
    if not isinstance(split, Dataset | DataFrame):
        split = _as_dataset(examples)
    title, feature = examples.table.find(column), None
    if title:
        cells = split[title].tolist() if isinstance(split, DataFrame) else split.with_format(None)[title][:]
        names = evidence.confounder.values
        cell_of = {
            names[value]: cell for value, cell in zip(evidence.known.tolist(), cells, strict=True) if value != UNKNOWN
        }
        if cell_of.keys() >= set(groups) - {None} and not evidence.confounder.ranges:
            groups, feature = [cell_of.get(name) for name in groups], getattr(split, "features", {}).get(title)
    if isinstance(split, DataFrame):
        return split.assign(**{title or column: groups})
    return (split.remove_columns(title) if title else split).add_column(title or column, groups, feature=feature)


def _as_dataset(examples: Examples) -> Dataset:
    """A table with its classes and images, whose paths then lead to the files from anywhere."""
    table, columns = examples.table, dict(examples.table.columns)
    features: dict[str, Any] = {}
    for title, names in table.class_names.items():
        features[title], index_of = ClassLabel(names=names), {name: index for index, name in enumerate(names)}
        columns[title] = [index_of.get(cell) for cell in columns[title]]
    if images := examples.layout.image_column and table.find(examples.layout.image_column):
        cells = [os.path.abspath(each) if isinstance(each, os.PathLike) else each for each in examples.inputs]  # noqa: PTH100
        if any(isinstance(cell, bytes) or hasattr(cell, "getpixel") for cell in cells):
            features[images] = Image()
            cells = [Image().encode_example(cell) if cell else None for cell in cells]
        columns[images] = cells
    for title, kind in common_types({}, columns).items():
        if kind == pa.string():  # which a spreadsheet's mix of numbers and words becomes
            columns[title] = [None if cell is None else str(cell) for cell in columns[title]]
    dataset = Dataset.from_dict(columns)
    for title, feature in features.items():
        dataset = dataset.cast_column(title, feature)
    return dataset
