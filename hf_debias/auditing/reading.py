"""An audit's inputs, read from arrays or from a table."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from hf_debias.auditing.class_names import named_class
from hf_debias.auditing.group_columns import GroupReader
from hf_debias.auditing.inputs import Inputs, Source
from hf_debias.auditing.label_maps import mapped
from hf_debias.auditing.measuring import AuditOptions, score
from hf_debias.auditing.model_runs import ModelRun, Run, run_models
from hf_debias.auditing.saved_runs import SavedRun
from hf_debias.auditing.targets import Named, TargetReader, Thresholds
from hf_debias.data.images import find_image_column, image_sources
from hf_debias.data.layout import Layout
from hf_debias.data.table import TEXT_FIX, Table, text_column_names
from hf_debias.data.tables import read_table
from hf_debias.errors import InputError
from hf_debias.scoring.columns import as_sequence, check_same_order
from hf_debias.scoring.continuous import as_fractions
from hf_debias.scoring.grouping import split_attributes

if TYPE_CHECKING:
    from hf_debias.auditing.inferring import GroupInference

_LABEL_FIX = "Name the column of true labels with --label-column."
_GROUP_FIX = "Name the groups' column with --group-column."
_PREDICTION_FIX = "Name it with --prediction-column or --score-column, or run a classifier with --model."


@dataclass(frozen=True)
class AuditRequest:
    """The arguments of `audit` that say what to read. Those that may be one thing or several are lists."""

    options: AuditOptions
    label_columns: list[str]
    group_columns: list[str]
    prediction_columns: list[str]
    score_columns: list[str]
    text_columns: list[str]
    image_column: str | None
    models: list[Any]
    threshold: Thresholds
    label_map: Mapping[Any, Any]
    pos_label: Any
    overlapping: bool
    blank_groups: str | None
    group_names: Iterable[Any] | None
    encoding: str | None
    prompts: Any
    ask: Any
    ask_count: int | None
    answers: Any
    encoder: Any

    def __post_init__(self) -> None:
        if self.infers and (self.overlapping or self.blank_groups not in (None, "unknown")):
            raise InputError(
                "With --prompts or --ask, groups are crossed and blanks are unknown. Leave out the other options."
            )

    @property
    def infers(self) -> bool:
        """Whether groups that no column gives are to be guessed or asked about."""
        return any(each is not None for each in (self.prompts, self.ask, self.ask_count, self.answers))

    def group_reader(self, *, scores: bool) -> GroupReader:
        """The reader of the group columns."""
        fractions = self.overlapping or bool(self.models)
        names = None if self.group_names is None else list(as_sequence(self.group_names, "group_names"))
        return GroupReader(self.overlapping, names, self.blank_groups, scores, fractions)


def from_arrays(
    request: AuditRequest, predictions: Any, scores: Any, references: Any, groups: Any, texts: Any
) -> Inputs:
    """Inputs from one value per row."""
    if request.infers and texts is None:
        raise InputError("Prompts and questions need the rows themselves. Pass texts=, or a table of texts or images.")
    columns = request.models or request.prediction_columns or request.score_columns or request.group_columns
    has_groups = groups is not None or request.prompts is not None
    if (predictions is None and scores is None) or references is None or not has_groups or columns:
        raise InputError("Pass predictions= or scores=, references= and groups=, or else a table with group_column=.")
    check_same_order(predictions=predictions, scores=scores, references=references, groups=groups, texts=texts)
    reader = TargetReader(request.pos_label, request.threshold, request.label_map, fractions=scores is not None)
    given = _named(predictions, "predictions"), _named(scores, "scores")
    _check_threshold(request, *given)
    targets = reader.read(_named(references, "references"), *given)
    size = len(targets[0].references)
    text_columns = [] if texts is None else [list(as_sequence(texts, "texts"))]
    if text_columns and len(text_columns[0]) != size:
        raise InputError(f"There are {size} references but {len(text_columns[0])} texts. Give one each.")
    inputs = Inputs.ungrouped(Source(None, range(size), text_columns))
    inputs.targets, inputs.notes = targets, reader.notes
    _check_count(len(targets[0].outputs))
    attributes = {} if groups is None else split_attributes(groups)
    if not request.infers:
        _finish(inputs, request.group_reader(scores=scores is not None).read(attributes, inputs))
        return inputs
    keep = np.ones(size, dtype=bool)
    _finish(inputs, keep)
    cells = {name: list(values) for name, values in attributes.items()}
    table = Table.from_columns(
        "the arrays", cells | {"text": text_columns[0], "label": targets[0].references.to_list()}
    )
    request = replace(request, group_columns=list(attributes), text_columns=["text"], label_columns=["label"])
    _prepare_inference(request, table, inputs).group(inputs, keep, request.options.seed)
    return inputs


def from_table(request: AuditRequest, data: Any) -> Inputs:
    """Inputs from a table's columns, and from the models that are run on it."""
    if not request.group_columns and request.prompts is None:
        raise InputError(
            "Name the column of groups with --group-column (group_column= in Python), or describe them with --prompts."
        )
    request = replace(request, text_columns=request.text_columns and text_column_names(request.text_columns))
    table = _read(request, data)
    reads_predictions = not (request.models or request.score_columns) and set(request.prediction_columns) <= {
        "prediction"
    }
    if reads_predictions and (saved := SavedRun.find(table, request.label_columns[0])):
        request = replace(request, models=[saved], prediction_columns=[])
    inputs = Inputs.ungrouped(_source(request, table, table.name if isinstance(data, str | os.PathLike) else None))
    keep, inference = np.ones(len(table), dtype=bool), None
    if not request.infers:
        scored = bool(request.score_columns) or request.threshold is not None
        reader = replace(request.group_reader(scores=scored), place=table.place, rows=f"rows of {table.name}")
        reader = replace(reader, classes=[each for name in request.group_columns for each in table.classes_of(name)])
        keep = reader.read({name: table.cells(name, _GROUP_FIX) for name in request.group_columns}, inputs)
    run = _add_targets(request, table, inputs)
    if request.infers:
        inference = _prepare_inference(request, table, inputs)
    if run:
        keep &= run()
    _finish(inputs, keep)
    if inference:
        inference.group(inputs, keep, request.options.seed)
    return inputs


def _prepare_inference(request: AuditRequest, table: Table, inputs: Inputs) -> "GroupInference":
    from hf_debias.auditing.inferring import GroupInference, Sources

    offered = request.prompts, request.group_columns, request.ask, request.ask_count, request.answers
    layout = Layout.of(request.text_columns, request.image_column, request.label_columns[0])
    return GroupInference.prepare(Sources.of(*offered, request.encoding), table, layout, inputs, request.encoder)


def _read(request: AuditRequest, data: Any) -> Table:
    outputs = [*request.prediction_columns, *request.score_columns] or ["prediction"] * (not request.models)
    expected = [*request.label_columns, *request.group_columns, *outputs, *request.text_columns]
    return read_table(data, expect=expected, split="test", encoding=request.encoding)


def _source(request: AuditRequest, table: Table, name: str | None) -> Source:
    """Texts and images are optional here: they only illustrate the mistakes."""
    texts = [table.cells(column, TEXT_FIX) for column in request.text_columns or ["text"] * bool(table.find("text"))]
    has_images = request.image_column or (not texts and find_image_column(table))
    return Source(name, table.row_numbers, texts, image_sources(table, request.image_column) if has_images else None)


def _add_targets(request: AuditRequest, table: Table, inputs: Inputs) -> Callable[[], np.ndarray] | None:
    """Read the labels and the classifiers' columns. What is returned runs the models, and says which rows they read."""
    runs, label_columns = list[Run](), request.label_columns
    if request.models:
        _check_count(len(request.models))
        columns = request.text_columns, request.image_column
        runs = [each if isinstance(each, Run) else ModelRun(each, table, *columns) for each in request.models]
        if runs[-1].independent and label_columns == ["label"] and not table.find("label"):
            names = dict.fromkeys(mapped(runs[-1].labels, request.label_map, []))
            label_columns = [name for name in names if table.find(name)] or [
                "labels" if table.find("labels") else "label"
            ]
    references = [(name, table.cells(name, _LABEL_FIX)) for name in label_columns]
    class_names = table.classes_of(label_columns[0]) if len(label_columns) == 1 else []
    prediction_columns, score_columns = _output_columns(request, table, bool(class_names))
    given = [[(n, table.cells(n, _PREDICTION_FIX)) for n in names] for names in (prediction_columns, score_columns)]
    _check_threshold(request, *given)
    model_labels = [label for run in runs for label in run.labels]
    reader = TargetReader(
        pos_label=named_class(request.pos_label, class_names) if request.pos_label is not None else None,
        threshold=request.threshold,
        label_map=request.label_map,
        fractions=bool(score_columns) or (bool(runs) and as_fractions(model_labels) is None),
        place=table.place,
        class_names=class_names,
        named=[name for name in prediction_columns if table.classes_of(name)],
        models=[run.name for run in runs],
        model_labels=model_labels,
        notes=inputs.notes,
    )
    inputs.targets = reader.read(references, *given)
    count = len(inputs.targets[0].outputs) + len(runs)
    _check_count(count)
    if not runs:
        return None
    for target in inputs.targets:  # a rehearsal, so that a wrong option shows before the long work
        rehearsal = score(target.references, target, inputs, request.options, compared=count > 1)
        if request.options.group_weights is not None and not request.infers:
            rehearsal.weighted_accuracy(request.options.group_weights)
    return partial(run_models, runs, inputs, request.label_map, class_names)


def _output_columns(request: AuditRequest, table: Table, has_classes: bool) -> tuple[list[str], list[str]]:
    """The columns of predictions and of scores: as named, or else those that `predict` writes."""
    if request.prediction_columns or request.score_columns or request.models:
        return request.prediction_columns, request.score_columns
    if len(request.label_columns) > 1:
        return [], [f"score_{name}" for name in request.label_columns]
    # predict adds the index where two classes share a name.
    indexed = table.find("prediction_index") and (
        has_classes or all(str(cell).isdigit() for cell in table.cells(request.label_columns[0], ""))
    )
    return ["prediction_index" if indexed else "prediction"], []


def _named(values: Any, title: str) -> Named:
    if values is None:
        return []
    if isinstance(values, Mapping) and not values:
        raise InputError(f"{title} is an empty dict. Give one value per row.")
    return [(str(name), each) for name, each in values.items()] if isinstance(values, Mapping) else [(title, values)]


def _finish(inputs: Inputs, keep: np.ndarray) -> None:
    for target in inputs.targets:
        for column in (target.references, *(output.predictions for output in target.outputs)):
            if len(column) != len(keep):
                raise InputError(f"There are {len(column)} predictions but {len(keep)} references. Give one each.")
        target.merge_other_classes()
    inputs.keep(keep)


def _check_threshold(request: AuditRequest, predictions: Sequence[Any], scores: Sequence[Any]) -> None:
    if request.threshold is None:
        return
    if not request.models and (predictions or not scores):
        raise InputError("A threshold turns scores into predictions. Give it with --score-column alone, or --model.")


def _check_count(classifiers: int) -> None:
    if classifiers not in (1, 2):
        raise InputError(f"There are {classifiers} models and sets of predictions. Give one, or two to compare.")
