"""Outputs of text and image classifiers for a table's rows. torch is imported only once there is a model."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from hf_debias.auditing.inputs import Inputs, Output, Target
from hf_debias.auditing.label_maps import Decision, match_labels, resplit
from hf_debias.data.images import Unreadable
from hf_debias.data.table import Table
from hf_debias.data.values import value_key
from hf_debias.errors import InputError

Scored = tuple[np.ndarray, dict[int, str]]
"""Scores [n, labels], and by row why an input could not be read."""


@dataclass(frozen=True)
class LoadedModel:
    """A folder or Hub id, with the model that has just been loaded from it."""

    name: str
    model: Any


class Run(ABC):
    """A classifier's scores for a table's rows, one for each of its `labels`."""

    name: str
    table: Table
    labels: list[str]
    independent: bool
    text_columns: list[str]

    @abstractmethod
    def load(self) -> Callable[[], Scored]:
        """Get ready, and return what does the long work."""

    def decisions(
        self, targets: list[Target], label_map: Mapping[Any, Any], class_names: Sequence[str]
    ) -> list[Decision]:
        """How the scores become each target's labels. The map may also have entries for another classifier."""
        own = set(map(value_key, [*self.labels, *class_names]))
        label_map = {name: to for name, to in resplit(label_map, self.labels).items() if value_key(name) in own}
        match = partial(match_labels, self.name, self.labels, self.independent, label_map=label_map)
        if len(targets) > 1:
            found = match([target.name for target in targets], several=True)
            return [Decision(target.sides(), each.flags) for target, each in zip(targets, found, strict=True)]
        target = targets[0]
        if self.independent and not label_map and target.positive and self.table.find(target.name) in self.labels:
            return [Decision(target.sides(), [self.labels.index(str(self.table.find(target.name)))])]
        return match(target.references.names, class_names=class_names)


class ModelRun(Run):
    """A classifier with its inputs. Only its config is read at first, so that bad options show before its weights."""

    def __init__(self, model: Any, table: Table, text_columns: Sequence[str], image_column: str | None) -> None:
        from hf_debias.classifiers.inputs import InputColumns, source_for
        from hf_debias.classifiers.source import ModelSource

        if isinstance(model, LoadedModel):
            model = replace(ModelSource.of(model.model), name=model.name)
        self.source, self.table = source_for(model, table, text_columns, image_column), table
        self.name, config = self.source.name, self.source.config
        if config.problem_type == "regression":
            raise InputError(f"{self.name} predicts a number, not a class. Audit its output with --score-column.")
        self.labels = [str(config.id2label[index]) for index in range(config.num_labels)]
        self.independent = config.num_labels == 1 or config.problem_type == "multi_label_classification"
        columns = InputColumns(self.source, text_columns, image_column)
        self.text_columns, self.inputs = columns.text_columns, columns.read(table)

    def load(self) -> Callable[[], Scored]:
        """Read the weights."""
        from hf_debias.classifiers.classifier import load_classifier

        classifier = load_classifier(self.source)

        def score() -> Scored:
            predictions = classifier.predict(self.inputs, "Predicting")
            return predictions.scores, predictions.problems

        return score


def run_models(
    runs: Sequence[Run],
    inputs: Inputs,
    label_map: Mapping[Any, Any],
    class_names: Sequence[str],
) -> np.ndarray:
    """Once all models have loaded and their labels fit, add their outputs. Return which rows were read."""
    decisions = [run.decisions(inputs.targets, label_map, class_names) for run in runs]
    inputs.caveats += [each.assumption for own in decisions for each in own if each.assumption]
    for target, decision in zip(inputs.targets, decisions[-1], strict=True):
        if (
            target.positive is None
            and len(target.references.names) == 2
            and decision.labels[-1] in target.references.names
        ):
            target.positive = decision.labels[-1]
            inputs.notes.append(
                f"The scores are those of {target.positive!r}. Choose the other class with --pos-label."
            )
    thresholds = list(zip(*(target.thresholds[-len(runs) :] for target in inputs.targets), strict=True))
    for run, own, cuts in zip(runs, decisions, thresholds, strict=True):
        for target, decision, threshold in zip(inputs.targets, own, cuts, strict=True):
            if threshold is not None and target.positive not in decision.labels:
                raise InputError(f"{run.name} has no score for the positive label, so --threshold has nothing to cut.")
            if threshold is not None and not 0 <= threshold <= 1:
                raise InputError(f"The threshold is {threshold:g}, but a model's scores run from 0 to 1.")
        if run.text_columns and not inputs.source.texts:
            inputs.source = replace(inputs.source, texts=[run.table.cells(name, "") for name in run.text_columns])
    loaded = [run.load() for run in runs]
    keep = np.ones(len(runs[0].table), dtype=bool)
    for run, score, own, cuts in zip(runs, loaded, decisions, thresholds, strict=True):
        outputs, problems = score()
        keep[list(problems)] = False
        unreadable = Unreadable("text" if inputs.source.texts else "image").add(run.table, problems)
        inputs.caveats += filter(None, [unreadable.report("left out of the audit")])
        for target, decision, threshold in zip(inputs.targets, own, cuts, strict=True):
            decision.check(run.name, outputs[keep], target.references.select(keep).to_list())
            scores = decision.scores_of(target.positive, outputs)
            if scores is not None and threshold is not None:
                target.outputs.append(target.cut(run.name, scores, threshold))
            else:
                target.outputs.append(Output(run.name, decision.apply(outputs), scores))
    return keep
