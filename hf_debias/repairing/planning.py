"""All that a repair can read and check before the long work."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import torch

from hf_debias.classifiers.classifier import Classifier, load_classifier
from hf_debias.classifiers.inputs import InputColumns
from hf_debias.classifiers.source import ModelSource
from hf_debias.data.examples import Examples, copy_key, read_held_out, read_training
from hf_debias.data.labels import LABEL_FIX
from hf_debias.data.layout import Layout
from hf_debias.data.table import Table
from hf_debias.editing.families import Editor, editors_for
from hf_debias.errors import DebiasWarning, InputError, listing, warn
from hf_debias.fixes import fix_named, split_name
from hf_debias.fixes.fix import Fix
from hf_debias.groups.evidence import Evidence, Sources
from hf_debias.judging.candidates import BIASES_ONLY
from hf_debias.judging.edits import Readout
from hf_debias.limits import MAX_MISTAKES
from hf_debias.repairing import DEPTHS
from hf_debias.repairing.last_layer import LastLayer
from hf_debias.repairing.reading import Split, check_mistakes, for_medium, has_one_label, holds_lists, read_any_labels
from hf_debias.repairing.targets import Targets, readout_of
from hf_debias.tasks.evaluation import Evaluation
from hf_debias.tasks.label_sets import LabelSets
from hf_debias.tasks.task import Task

_TRIAL_ROWS = 128
_OTHER_EVIDENCE = " Or list terms under [invariances.NAME], or give rows that the model gets wrong as --mistakes."
_ANY_TEXTS = ("The parcel came on Monday.", "It was fine.")


@dataclass(frozen=True)
class Request:
    """The user's model, tables, and how to read them. See `hf_debias.repair`."""

    model: Any
    train: Any
    unlabeled: Any
    mistakes: Any
    eval_data: Any
    text_column: Any
    image_column: str | None
    label_columns: list[str]
    label_map: Mapping[Any, Any]
    threshold: float | None
    pos_label: Any
    encoding: str | None


@dataclass(frozen=True)
class RepairPlan:
    """A model that can be repaired, and checked rows to repair it on.

    Attributes:
        task: The labelled training rows, if there are any.
        evidence: Of each confounder in those rows.
        targets: None if no row of any table has a label.
        editors: One for each invariance.
    """

    layer: LastLayer
    layout: Layout
    sources: Sources
    task: Task | None
    evidence: list[Evidence]
    unlabelled: list[Any]
    mistakes: Examples | None
    evaluation: Evaluation | None
    targets: Targets | None
    readout: Readout
    editors: list[Editor]


def fix_for_repair(method: str) -> Fix:
    """The fix of this name, if its head can take the place of a model's last layer."""
    name, assignment = split_name(method)
    kind = fix_named(name)
    if assignment or kind.prototypes or kind.validation or name == BIASES_ONLY:
        reason = "is always in the race" if name == BIASES_ONLY else "is for fit alone"
        raise InputError(f"The method {method!r} {reason}. Choose another, or leave out --method.")
    return kind()


def check_depth(depth: str) -> str:
    """One of `DEPTHS`."""
    if (word := str(depth).strip().lower()) not in DEPTHS:
        raise InputError(f"--depth is {depth!r}. Choose one of {listing(DEPTHS)}.")
    return word


def plan_repair(request: Request, sources: Sources) -> RepairPlan:
    """Read the tables, load the model, and refuse what cannot work."""
    has_edits = bool(sources.prompts.invariances) or request.mistakes is not None
    is_described = has_edits or bool(sources.prompts.confounders or sources.columns)
    if request.train is None and not has_edits:
        sources.require_confounder(_OTHER_EVIDENCE)
        raise InputError(
            "A confounder is repaired on labelled rows. Give TRAIN, or list terms under [invariances.NAME]."
        )
    source = ModelSource.of(request.model)
    editors = editors_for(sources.prompts, images=source.takes_images)
    columns = InputColumns.for_one(source, request.text_column, request.image_column)
    layout = Layout.of(columns.text_columns, request.image_column, request.label_columns[0], request.encoding)
    given = request.train, request.unlabeled, request.mistakes
    train, extra, mistakes = (None if each is None else layout.read(each) for each in given)
    held = None if request.eval_data is None else layout.read(request.eval_data, "test")
    if first := next((table for table in (train, extra, mistakes, held) if table is not None), None):
        layout = for_medium(source, layout, first)
    if not is_described:  # a handful of rows alone can only be mistakes
        assert train is not None
        if layout.images or len(train) > MAX_MISTAKES:
            sources.require_confounder(_OTHER_EVIDENCE)
        train, mistakes = None, train
    mistakes = None if mistakes is None else check_mistakes(mistakes, layout)

    classifier, label_columns = load_classifier(source), request.label_columns
    tables = [table for table in (train, mistakes, held) if table is not None]
    is_by_output = classifier.independent and any(all(map(table.find, classifier.labels)) for table in tables)
    if is_by_output and not any(table.find(label_columns[0]) for table in tables):
        label_columns, layout = classifier.labels, replace(layout, label_column=classifier.labels[0])
    unlabelled = [] if extra is None else layout.for_other(extra).inputs(extra)
    if train is not None:
        split = Split.of(train, layout, label_columns)
        if split.labelled is None and not has_edits:
            train.cells(layout.label_column, LABEL_FIX)
            raise InputError(f"No row of {train.name} has a label, and a confounder is repaired on labelled rows.")
        train, unlabelled = split.labelled, [*split.unlabelled, *unlabelled]

    sets = _label_sets(classifier, train or held or mistakes, label_columns, may_be_alike=not (train or held))
    if sets:
        sources = replace(sources, prompts=replace(sources.prompts, labels={}))
        train, mistakes, held = (table and sets.as_one_label(table) for table in (train, mistakes, held))
    task: Task | None
    if train and not (sets or sources.prompts.confounders or sources.columns) and has_one_label(train, layout):
        examples = read_any_labels(train, layout, classifier, request.label_map)  # as of rows known to be harmless
        task = Task(sources, examples)
        evaluation = Evaluation.of(replace(task, evaluation=read_held_out(held, examples))) if held else None
        evaluation = evaluation and _without(evaluation, examples)
    else:
        task, evaluation = _task(train, held, sources, layout)
    named = task.train if task else evaluation.examples if evaluation else None
    reported = None
    if mistakes is not None:
        reported = (
            read_held_out(mistakes, named)
            if named
            else read_any_labels(mistakes, layout, classifier, request.label_map)
        )
        named = named or reported
    if evaluation:  # what is measured is never trained on
        measured = set(evaluation.examples.copy_keys)
        unlabelled = [each for each in unlabelled if copy_key(each) not in measured]
        evaluation = _without(evaluation, reported)

    inputs = named.inputs if named else unlabelled or [_ANY_TEXTS[: len(layout.text_columns)]]
    layer = LastLayer.of(classifier, inputs)
    point = request.threshold, request.pos_label
    targets = Targets.match(classifier, named, sets, request.label_map, *point) if named else None
    evidence = [task.evidence(*each) for each in task.confounders] if task else []
    if targets and named is not None and named is not reported:
        _try_labels(layer, targets, named)
    readout = readout_of(classifier, targets, *point)
    return RepairPlan(
        layer, layout, sources, task, evidence, unlabelled, reported, evaluation, targets, readout, editors
    )


def _label_sets(
    classifier: Classifier, table: Table | None, columns: list[str], *, may_be_alike: bool
) -> LabelSets | None:
    """Rows that `may_be_alike` speak of all their columns, or in lists of all the model's labels."""
    if table is None:
        return None
    names = columns if len(columns) > 1 else classifier.labels
    is_several = len(columns) > 1 or holds_lists(table, columns[0])
    sets = LabelSets(columns, names, names) if may_be_alike and is_several else LabelSets.find(table, columns)
    if sets and not classifier.independent:
        raise InputError(f"{classifier.name} picks one class, but the rows of {table.name} have several labels.")
    return sets


def _task(
    train: Table | None, held: Table | None, sources: Sources, layout: Layout
) -> tuple[Task | None, Evaluation | None]:
    if train is not None:
        task = Task.read(train, sources, layout, evaluation=held)
        return task, Evaluation.of(task)
    if held is None:
        if sources.prompts.confounders or sources.columns:
            warn("With no labelled rows, only the invariances are repaired. To check the confounders, give --eval.")
        return None, None
    examples = read_training(held, sources.prompts, layout)
    return None, Evaluation.of(Task(sources, examples, evaluation=examples))  # they tell their own groups


def _without(evaluation: Evaluation, rows_taught: Examples | None) -> Evaluation | None:
    taught, examples = set(rows_taught.copy_keys if rows_taught else ()), evaluation.examples
    rows = [row for row, key in enumerate(examples.copy_keys) if key not in taught]
    if len(rows) < len(examples):
        warn(f"{len(examples) - len(rows):,} evaluation rows are also learned from, and are left out.")
    return replace(evaluation, examples=examples.subset(rows)) if rows else None


def _try_labels(layer: LastLayer, targets: Targets, examples: Examples) -> None:
    """A few rows usually show labels that are matched the wrong way round. Their features stay in the cache."""
    rows = torch.randperm(len(examples), generator=torch.Generator().manual_seed(0))[:_TRIAL_ROWS].tolist()
    with warnings.catch_warnings(action="ignore", category=DebiasWarning):  # the whole run gives them
        features, problems = layer.features([examples.inputs[row] for row in rows])
    if not problems and (logits := layer.logits(features)).isfinite().all():
        targets.check(logits, examples.subset(rows))
