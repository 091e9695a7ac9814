"""From a classifier's label names to the data's. `match_labels` does that for every workflow that runs a model."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import ndtr

from hf_debias.auditing.class_names import class_map, same_classes, with_named_targets
from hf_debias.data.values import unify, value_key, value_name
from hf_debias.errors import InputError, listing
from hf_debias.scoring.columns import Column
from hf_debias.scoring.ranking import ranks_inversely
from hf_debias.scoring.thresholds import DEFAULT_THRESHOLD

_FAR_BELOW = 0.8  # of the balanced accuracy that guessing gets
_LEVEL = 0.01


@dataclass(frozen=True)
class Decision:
    """How a model's scores become labels of the data. `assumption` is what a warning should say of that.

    The highest score picks among `labels`. If the scores are independent, `labels` is (no, yes) instead, and yes
    means that one of the scores in `flags` is above one half. `guessed` has the outputs that were matched to a label
    by their position alone.
    """

    labels: list[str]
    flags: list[int] | None = None
    assumption: str | None = None
    guessed: tuple[tuple[str, str], ...] = ()

    def outputs_of(self, label: str) -> list[int]:
        """The outputs that stand for a label. The "no" of independent scores has none."""
        if self.flags is not None:
            return self.flags if label == self.labels[1] else []
        return [index for index, each in enumerate(self.labels) if each == label]

    def apply(self, scores: np.ndarray) -> Column:
        """Each row's label."""
        if self.flags is None:
            codes = scores.argmax(axis=1)
        else:
            codes = (scores[:, self.flags] > DEFAULT_THRESHOLD).any(axis=1).astype(int)
        return Column(self.labels, codes).renamed(self.labels)

    def scores_of(self, label: str | None, scores: np.ndarray) -> np.ndarray | None:
        """Each row's score for one of the data's labels, or None if the model has none."""
        if label is None or label not in self.labels:
            return None
        if self.flags is None:
            return np.minimum(scores[:, self.outputs_of(label)].sum(axis=1), 1)
        highest = scores[:, self.flags].max(axis=1)
        return highest if label == self.labels[1] else 1 - highest

    def check(self, model: str, scores: np.ndarray, references: Sequence[str]) -> None:
        """Refuse a `guessed` match under which the model's probabilities [n, outputs] do far worse than guessing.

        Names that match, and a map that the user gave, are believed however badly the model does.
        """
        if self.guessed and (finding := self.worse_than_guessing(scores, references)):
            pairs = ", ".join(f"{name!r} as {label!r}" for name, label in self.guessed[:5])
            raise InputError(
                f"The labels of {model} were matched to the data's by position ({pairs}), and then {finding}. The "
                f"data probably numbers its classes otherwise. Say which is which {_how(self.guessed[0][0])}, once "
                "per label."
            )

    def worse_than_guessing(self, scores: np.ndarray, references: Sequence[str]) -> str | None:
        """How probabilities [n, outputs] do far worse than guessing, if they do so beyond noise."""
        if not len(references):
            return None
        true, predicted = np.array(references), np.array(self.apply(scores).to_list())
        truths = {label: true == label for label in set(references)}
        shares = np.array([np.mean(predicted == label) for label in truths])
        accuracy = np.mean([np.mean(predicted[rows] == label) for label, rows in truths.items()])
        error = np.sqrt((shares * (1 - shares) / [rows.sum() for rows in truths.values()]).sum()) / len(truths)
        if accuracy < _FAR_BELOW * shares.mean() and ndtr((accuracy - shares.mean()) / error) < _LEVEL:
            return f"its balanced accuracy is {accuracy:.0%}, far below chance ({shares.mean():.0%})"
        # A model that rarely predicts a label is near chance either way. Its scores still tell.
        own = {label: self.scores_of(label, scores) for label in sorted(truths)}
        inverse = [k for k, v in own.items() if v is not None and ranks_inversely(v, truths[k], _LEVEL / len(own))]
        return f"it ranks the rows of {inverse[0]!r} far worse than chance" if inverse else None


def match_labels(
    model: str,
    outputs: list[str],
    independent: bool,
    labels: list[str],
    *,
    class_names: Sequence[str] = (),
    label_map: Mapping[Any, Any] | None = None,
    several: bool = False,
    one_against_rest: bool = False,
) -> list[Decision]:
    """Which of a model's `outputs` stand for which of the data's `labels`: by the map, by name, or by position.

    Data with one label per row gets one decision, and data with `several` a yes or no for each label. With
    `one_against_rest`, so does data whose single labels are each named by independent outputs. `class_names` are those
    of a ClassLabel. Once the model has run, call each decision's `check`.
    """
    label_map = with_named_targets(resplit(label_map or {}, [*outputs, *class_names]), class_names)
    check_label_map(label_map, [*outputs, *class_names], labels)
    if several and not independent:
        raise InputError(
            f"{model} picks one of {listing(outputs)}, but the data has several labels per row. Give one "
            '--label-column, or a multi-label model. If it is one, add "problem_type": "multi_label_classification" '
            "to its config.json."
        )
    if several:
        found = _yes_or_no(dict(zip(labels, choose_outputs(model, outputs, labels, label_map), strict=True)))
    else:
        try:
            found = [decide(model, outputs, independent, labels, class_names, label_map)]
        except InputError:
            named = _named_outputs(outputs, labels, class_names, label_map) if independent and one_against_rest else {}
            if not named:
                raise
            found = _yes_or_no(named)
    stated, known = set(map(value_key, label_map)), set(labels)
    by_name = not independent and same_classes(outputs, class_names)

    def guessed(decision: Decision) -> tuple[tuple[str, str], ...]:
        pairs = list(zip(outputs, decision.labels, strict=False))
        if decision.flags is not None:
            pairs = [(outputs[index], decision.labels[1]) for index in decision.flags]
        unstated = [(name, label) for name, label in pairs if label in known and value_key(name) not in stated]
        return tuple((name, label) for name, label in unstated if value_key(name) != value_key(label))

    return found if by_name else [replace(decision, guessed=guessed(decision)) for decision in found]


def _yes_or_no(outputs: Mapping[str, list[int]]) -> list[Decision]:
    return [Decision([f"not {label}", label], flags) for label, flags in outputs.items()]


def _named_outputs(
    outputs: list[str], labels: list[str], class_names: Sequence[str], label_map: Mapping[Any, Any]
) -> dict[str, list[int]]:
    """By label, the independent outputs of its name. One label may have none: it says no to all."""
    numbered = {f"LABEL_{index}": label for index, label in enumerate(class_names or map(str, range(len(labels))))}
    decision = Decision(mapped(outputs, numbered | dict(label_map), labels))
    named = {label: own for label in labels if (own := decision.outputs_of(label))}
    return named if len(named) >= len(labels) - 1 else {}


def _how(name: str) -> str:
    """The hint leaves the data's label open: any that it named might be the opposite one."""
    return f"with --label-map {f'{name}=DATA_LABEL'!r} (label_map in Python)"


def parse_label_map(entries: list[str]) -> dict[str, str]:
    """The map that the entries of --label-map spell."""
    label_map: dict[str, str] = {}
    for entry in entries:
        # Label names may hold commas, so a comma parts two entries only if every part looks like one.
        parts = entry.split(",")
        for pair in parts if all("=" in part for part in parts) else [entry]:
            source, _, target = (side.strip() for side in pair.rpartition("="))
            if not source or not target or label_map.setdefault(source, target) != target:
                raise InputError(f"Cannot use --label-map {pair!r}. Map each label once, as in POSITIVE=1.")
    return label_map


def resplit(label_map: Mapping[Any, Any], names: Iterable[str]) -> dict[Any, Any]:
    """The map with each entry that holds several "=" parted after one of the classifier's `names`, as in a=<=50K."""
    keys, result = set(map(value_key, names)), {}
    for source, target in label_map.items():
        parts = str(source).split("=")
        end = next((end for end in range(len(parts), 0, -1) if value_key("=".join(parts[:end])) in keys), len(parts))
        if end < len(parts):
            source, target = "=".join(parts[:end]).strip(), "=".join([*parts[end:], str(target)]).strip()
        result[source] = target
    return result


def check_label_map(label_map: Mapping[Any, Any], predicted: Iterable[str], labels: list[str]) -> None:
    """Refuse a map that is misspelt or the wrong way round."""
    names = list(dict.fromkeys(predicted))
    if label_map and set(map(value_key, label_map)).isdisjoint(map(value_key, names)):
        raise InputError(
            f"The label map starts from {listing(label_map)}, but the classifier's labels are {listing(names)}. "
            "Write each entry as CLASSIFIER_LABEL=DATA_LABEL."
        )
    if unknown := [target for target in unify(label_map.values(), labels) if target not in labels]:
        raise InputError(f"The label map leads to {listing(unknown)}, but the data's labels are {listing(labels)}.")


def mapped(names: list[str], label_map: Mapping[Any, Any], labels: list[str]) -> list[str]:
    """Names after the map, in the data's spelling. One that the map does not mention stays."""
    targets = {value_key(name): value_name(target) for name, target in label_map.items()}
    return unify([targets.get(value_key(name), name) for name in names], labels)


def decide(
    model: str,
    names: list[str],
    independent: bool,
    labels: list[str],
    class_names: Sequence[str],
    label_map: Mapping[Any, Any],
) -> Decision:
    """How a model's outputs `names` become the data's `labels`. `class_names` are those of a ClassLabel."""
    if not independent and not label_map and same_classes(names, class_names):
        return choose_one(model, list(class_names), labels, {})
    label_map = with_named_targets(label_map, class_names)
    by_index = {name: to for name, to in class_map(model, names, class_names, label_map).items() if to != name}
    return (choose_flagged if independent else choose_one)(model, names, labels, by_index | label_map)


def choose_one(model: str, names: list[str], labels: list[str], label_map: Mapping[Any, Any]) -> Decision:
    """For a model that picks one class: match by the map, then by name, then by class index."""
    targets = mapped(names, label_map, labels)
    unreached = [label for label in labels if label not in targets]
    unmatched = [name for name, target in zip(names, targets, strict=True) if target not in labels]
    if not unmatched or not unreached:
        never = f"{model} has no class for {listing(unreached)}, so those rows all count as wrong."
        return Decision(targets, assumption=never if unreached else _doubt(model, names, labels, label_map))
    indices = [str(index) for index in range(len(names))]
    if len(unmatched) == len(names):
        if all(re.fullmatch(r"LABEL_\d+", name) for name in names) and set(labels) <= set(indices):
            return Decision([name.removeprefix("LABEL_") for name in names])
        if labels == indices:
            pairs = listing((f"{name}={index}" for index, name in enumerate(names)), 5)
            return Decision(
                indices,
                assumption=f"The labels of {model} were matched to the data's by position: {pairs}. "
                f"Confirm or correct that {_how(names[0])}.",
            )
    raise InputError(
        f"{model} predicts {listing(names)}, but the data's labels are {listing(labels)}. Say which is which "
        f"{_how(unmatched[0])}, once per label."
    )


def _doubt(model: str, names: list[str], labels: list[str], label_map: Mapping[Any, Any]) -> str | None:
    """Why a match by name may not be the match by index that was meant."""
    counts = Counter(map(value_key, names))
    if shared := [label for label in labels if counts[value_key(label)] > 1]:
        return f"{model} has several outputs named {listing(shared)}, and any of them counts as right."
    index_of = {name: str(index) for index, name in enumerate(names)}
    could_be_indices = len(labels) < len(names) and set(labels) <= set(index_of.values())
    if could_be_indices and not label_map and any(index_of.get(label) != label for label in labels):
        return (
            f"The labels {listing(labels)} were taken for the names of {model}'s classes. If they are its indices, "
            f"say so with --label-map '{names[int(labels[0])]}={labels[0]}' (label_map in Python), once per label."
        )
    return None


def choose_outputs(model: str, names: list[str], labels: list[str], label_map: Mapping[Any, Any]) -> list[list[int]]:
    """For data with several labels per row: the independent outputs that stand for each, by map, name or index."""
    targets = mapped(names, label_map, labels)
    if set(targets).isdisjoint(labels):
        targets = [str(index) for index in range(len(names))]
    if unreached := [label for label in labels if label not in targets]:
        raise InputError(
            f"{model} scores {listing(names)}, and none of them is {listing(unreached)}. Say which is which "
            f"{_how(names[0])}, once per label."
        )
    return [[index for index, target in enumerate(targets) if target == label] for label in labels]


def choose_flagged(model: str, names: list[str], labels: list[str], label_map: Mapping[Any, Any]) -> Decision:
    """For a model with independent yes/no outputs: those that stand for one of the data's two labels."""
    targets = mapped(names, label_map, labels)
    meant = set(targets) & set(labels)
    if not meant and len(names) == 1 and labels == ["0", "1"]:
        return Decision(labels, [0], f"The one output of {model} was read as the probability of the label 1.")
    if len(labels) != 2 or len(meant) != 1:
        raise InputError(
            f"{model} gives independent scores for {listing(names)}, and the data's labels are {listing(labels)}. "
            f"For two labels, say which score stands for one of them {_how(names[0])}. "
            "For several labels per row, give --label-column once for each."
        )
    flags = [index for index, target in enumerate(targets) if target in meant]
    return Decision(sorted(labels, key=meant.__contains__), flags)
