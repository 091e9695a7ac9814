"""How the data's labels meet a classifier's outputs."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from hf_debias.auditing.label_maps import Decision, match_labels
from hf_debias.classifiers.classifier import Classifier
from hf_debias.data.examples import Examples
from hf_debias.data.values import unify
from hf_debias.errors import InputError, listing, warn
from hf_debias.judging.edits import Readout
from hf_debias.scoring.thresholds import DEFAULT_THRESHOLD
from hf_debias.solvers.parity import margins
from hf_debias.tasks.label_sets import LabelSets


@dataclass(frozen=True)
class Choice:
    """One decision of a model, among `labels`. For a yes or no, `positive` is the index of the flagged one.

    A label scores as the best of its `outputs`, or as 0 if it has none: that is the "no" of an independent output.
    """

    decision: Decision
    labels: list[str]
    positive: int | None

    @property
    def outputs(self) -> list[list[int]]:
        """The model's outputs that stand for each label."""
        return list(map(self.decision.outputs_of, self.labels))

    def logits(self, logits: Tensor) -> Tensor:
        """The labels' logits [n, labels], from the model's [n, outputs]."""
        columns = [logits[:, own].amax(1) if own else logits.new_zeros(len(logits)) for own in self.outputs]
        return torch.stack(columns, 1)

    def to_outputs(self, changes: Tensor, count: int) -> Tensor:
        """Changes of the labels' logits [..., labels] as changes of the model's `count` outputs.

        Only differences between classes count. Against a fixed "no", they all go to the outputs that say yes.
        """
        no = [index for index, own in enumerate(self.outputs) if not own]
        changes = changes - (changes[..., no[:1]] if no else changes.mean(-1, keepdim=True))
        spread = changes.new_zeros(*changes.shape[:-1], count)
        for index, own in enumerate(self.outputs):
            spread[..., own] = changes[..., [index]]
        return spread

    def to_layer(self, weight: Tensor, bias: Tensor, count: int) -> tuple[Tensor, Tensor]:
        """Likewise for changes of the labels' `weight` [labels, d] and `bias` [labels]."""
        return self.to_outputs(weight.T, count).T, self.to_outputs(bias, count)


@dataclass(frozen=True)
class Targets:
    """A model's `choices`: one among the data's labels, or else a yes or no for each of `several` labels."""

    model: str
    choices: list[Choice]
    several: bool
    threshold: float
    sets: LabelSets | None = None

    @classmethod
    def match(
        cls,
        classifier: Classifier,
        examples: Examples,
        sets: LabelSets | None,
        label_map: Mapping[Any, Any],
        threshold: float | None,
        pos_label: Any,
    ) -> "Targets":
        """Match as `audit` does: by `label_map`, then by name, then by index."""
        name, labels = classifier.name, examples.label_names
        decisions = match_labels(
            name,
            classifier.labels,
            classifier.independent,
            sets.all_names if sets else labels,
            class_names=() if sets else examples.table.classes_of(examples.layout.label_column),
            label_map=label_map,
            several=sets is not None,
            one_against_rest=True,
        )
        several = sets is not None or len(decisions) > 1 or not set(labels) <= set(decisions[0].labels)
        if several and classifier.independent:
            choices = [Choice(each, each.labels, 1) for each in decisions if not sets or each.labels[1] in sets.names]
        else:
            several, choices = False, [_among_labels(classifier, decisions[0], labels)]
        if pos_label is not None:
            choices = [_with_positive(classifier, choices[0], pos_label)]
        if threshold is not None and choices[0].positive is None:
            raise _no_threshold(classifier)
        for assumption in {each.assumption for each in decisions} - {None}:
            warn(str(assumption))
        return cls(name, choices, several, DEFAULT_THRESHOLD if threshold is None else threshold, sets)

    def truths(self, examples: Examples) -> Tensor:
        """Each row's class in each choice, [n, choices]."""
        if self.sets:
            return self.sets.flags(examples.table)
        if not self.several:
            return examples.labels[:, None]
        flags = nn.functional.one_hot(examples.labels, len(examples.label_names))
        return flags[:, [examples.label_names.index(choice.labels[1]) for choice in self.choices]]

    def margins(self, logits: Tensor, truths: Tensor) -> Tensor:
        """By how much logits [n, outputs] are right in all choices at the threshold, given `truths` [n, choices]."""
        parts = [
            margins(Readout(False, choice.positive, self.threshold).centred(choice.logits(logits)), labels)
            for choice, labels in zip(self.choices, truths.T, strict=True)
        ]
        return torch.stack(parts).amin(0)

    def predict_all(self, logits: Tensor, examples: Examples) -> list[str]:
        """With several labels: a row's own label if every yes and no is right, and else another."""
        scores = torch.stack([choice.logits(logits).softmax(1)[:, 1] for choice in self.choices], 1)
        wrong = ((scores >= self.threshold) != self.truths(examples)).any(1)
        return [examples.label_names[index] for index in (examples.labels - wrong.long()).tolist()]

    def check(self, logits: Tensor, examples: Examples) -> None:
        """Refuse labels that are matched the wrong way round, since a repair would then invert the model."""
        for choice, truths in zip(self.choices, self.truths(examples).T, strict=True):
            scores = logits.softmax(1) if choice.decision.flags is None else logits.sigmoid()
            rows = scores.numpy(), [choice.labels[index] for index in truths.tolist()]
            choice.decision.check(self.model, *rows)
            if finding := choice.decision.worse_than_guessing(*rows):
                raise InputError(
                    f"The labels of {self.model} may be matched the wrong way round: on {examples.table.name}, "
                    f"{finding}. Check --label-map. If the rows were picked for being mistakes, add ordinary ones."
                )


def check_threshold(threshold: float | None) -> float | None:
    """Refuse a threshold that no probability can cross."""
    if threshold is not None and not (math.isfinite(threshold) and 0 < threshold < 1):
        raise InputError(f"The threshold is {threshold}. Give the probability at which you act, between 0 and 1.")
    return None if threshold is None else float(threshold)


def readout_of(classifier: Classifier, targets: Targets | None, threshold: float | None, pos_label: Any) -> Readout:
    """How the model decides. Without labelled rows, `pos_label` is one of the model's own labels."""
    labels, value = classifier.labels, DEFAULT_THRESHOLD if threshold is None else threshold
    is_binary = not classifier.independent and len(labels) == 2
    if targets is not None:
        choice = targets.choices[0]
    else:
        choice = Choice(Decision(labels), labels, 1 if is_binary else None)
        choice = choice if pos_label is None else _with_positive(classifier, choice, pos_label)
        if threshold is not None and not (is_binary or classifier.independent):
            raise _no_threshold(classifier)
    positive = choice.outputs[choice.positive][0] if is_binary and choice.positive is not None else None
    return Readout(classifier.independent, positive, value)


def _no_threshold(classifier: Classifier) -> InputError:
    return InputError(
        f"{classifier.name} picks the likeliest of {len(classifier.labels)} classes, so it has no threshold. "
        "Leave out --threshold."
    )


def _among_labels(classifier: Classifier, decision: Decision, labels: list[str]) -> Choice:
    if decision.flags is not None:
        return Choice(decision, labels, labels.index(decision.labels[1]))
    name = classifier.name
    if unreached := [label for label in labels if not decision.outputs_of(label)]:
        raise InputError(
            f"{name} has no class for {listing(unreached)}, and repair keeps a model's labels. Remove those rows, "
            "map a class to them with --label-map, or train a new model with fit."
        )
    if idle := [
        output for output, label in zip(classifier.labels, decision.labels, strict=True) if label not in labels
    ]:
        warn(f"No row has the label {listing(idle)}, so {name} may predict it less well afterwards. Add such rows.")
    return Choice(decision, labels, labels.index(decision.labels[1]) if len(classifier.labels) == 2 else None)


def _with_positive(classifier: Classifier, choice: Choice, pos_label: Any) -> Choice:
    """The label may be named as the data or the model does."""
    (label,) = unify([pos_label], [*choice.labels, *classifier.labels])
    if classifier.independent or choice.positive is None:
        raise InputError(
            f"--pos-label is for a model that picks one of two classes, unlike {classifier.name}. Drop it."
        )
    if label not in choice.labels and label in classifier.labels:
        label = choice.decision.labels[classifier.labels.index(label)]
    if label not in choice.labels:
        raise InputError(f"--pos-label is {label!r}, but the labels are {listing(choice.labels)}. Choose one of them.")
    return Choice(choice.decision, choice.labels, choice.labels.index(label))
