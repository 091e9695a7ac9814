"""All that a repair can read and check before the long work."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import torch

from hf_debias.classifiers.classifier import load_classifier
from hf_debias.classifiers.inputs import InputColumns
from hf_debias.classifiers.source import ModelSource
from hf_debias.data.images import find_image_column
from hf_debias.data.layout import Layout
from hf_debias.data.table import Table
from hf_debias.errors import DebiasWarning, InputError
from hf_debias.fixes import fix_named, split_name
from hf_debias.fixes.fix import Fix
from hf_debias.groups.evidence import Evidence, Sources
from hf_debias.judging.candidates import BIASES_ONLY
from hf_debias.repairing.last_layer import LastLayer
from hf_debias.repairing.targets import Targets
from hf_debias.tasks.evaluation import Evaluation
from hf_debias.tasks.label_sets import LabelSets
from hf_debias.tasks.task import Task

_TRIAL_ROWS = 128


@dataclass(frozen=True)
class RepairPlan:
    """A model that can be repaired, and checked rows to repair it on."""

    layer: LastLayer
    task: Task
    targets: Targets
    evidence: list[Evidence]
    evaluation: Evaluation | None


def fix_for_repair(method: str) -> Fix:
    """The fix of this name, if its head can take the place of a model's last layer."""
    name, assignment = split_name(method)
    kind = fix_named(name)
    if assignment or kind.prototypes or kind.validation or name == BIASES_ONLY:
        reason = "is always in the race" if name == BIASES_ONLY else "is for fit alone"
        raise InputError(f"The method {method!r} {reason}. Choose another, or leave out --method.")
    return kind()


def plan_repair(
    model: Any,
    train: Any,
    eval_data: Any,
    sources: Sources,
    *,
    text_column: Any,
    image_column: str | None,
    label_columns: list[str],
    label_map: Mapping[Any, Any],
    threshold: float | None,
    pos_label: Any,
    encoding: str | None,
) -> RepairPlan:
    """Read the tables, load the model, and refuse what cannot work."""
    source = ModelSource.of(model)
    columns = InputColumns.for_one(source, text_column, image_column)
    layout = Layout.of(columns.text_columns, image_column, label_columns[0], encoding)
    table = layout.read(train)
    layout = _for_medium(source, layout, table)
    classifier = load_classifier(source)
    if not table.find(label_columns[0]) and classifier.independent and all(map(table.find, classifier.labels)):
        label_columns, layout = classifier.labels, replace(layout, label_column=classifier.labels[0])
    if sets := LabelSets.find(table, label_columns):
        if not classifier.independent:
            raise InputError(f"{source.name} picks one class, but the rows of {table.name} have several labels.")
        sources = replace(sources, prompts=replace(sources.prompts, labels={}))
        table = sets.as_one_label(table)
        eval_data = None if eval_data is None else sets.as_one_label(layout.read(eval_data, "test"))
    task = Task.read(table, sources, layout, evaluation=eval_data)
    plan = RepairPlan(
        LastLayer.of(classifier, task.train.inputs),
        task,
        Targets.match(classifier, task.train, sets, label_map, threshold, pos_label),
        [task.evidence(*each) for each in task.confounders],
        Evaluation.of(task),
    )
    _try_labels(plan)
    return plan


def _try_labels(plan: RepairPlan) -> None:
    """A few rows usually show labels that are matched the wrong way round. Their features stay in the cache."""
    examples = plan.task.train
    rows = torch.randperm(len(examples), generator=torch.Generator().manual_seed(0))[:_TRIAL_ROWS].tolist()
    with warnings.catch_warnings(action="ignore", category=DebiasWarning):  # the whole run gives them
        features, problems = plan.layer.features([examples.inputs[row] for row in rows])
    if not problems and (logits := plan.layer.logits(features)).isfinite().all():
        plan.targets.check(logits, examples.subset(rows))


def _for_medium(source: ModelSource, layout: Layout, table: Table) -> Layout:
    settled = layout.settled(table)
    if source.takes_images:
        if (column := settled.image_column or find_image_column(table)) is None:
            raise InputError(
                f"{source.name} classifies images, and {table.name} seems to have none. Name their column with "
                "--image-column."
            )
        return replace(layout, image_column=column)
    if settled.images:
        raise InputError(
            f"{source.name} classifies texts, and {table.name} seems to hold images. Name the text column with "
            "--text-column."
        )
    return layout
