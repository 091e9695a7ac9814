"""The rows of a run. Each counts once, and stands on one side only, so that no later split can leak."""

from collections import defaultdict
from collections.abc import Container, Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from hf_debias.data.examples import LABEL_SETS, Examples, read_held_out, read_training
from hf_debias.data.layout import Layout
from hf_debias.data.prompts import Confounder
from hf_debias.errors import InputError, warn
from hf_debias.groups import COMBINED
from hf_debias.groups.evidence import Evidence, Sources
from hf_debias.solvers.membership import UNKNOWN
from hf_debias.solvers.selection import hold_out
from hf_debias.tasks.label_sets import LabelSets


@dataclass(frozen=True)
class LeftOut:
    """How many rows were `copies` of other training rows, and of the evaluation rows `repeated` or `seen` before."""

    copies: int = 0
    repeated: int = 0
    seen: int = 0


@dataclass(frozen=True)
class Task:
    """The user's checked inputs. No row is a copy of another, within or across the three sets.

    If rows have `label_sets`, each one's first label stands for them, and `deciding` gives them one by one.
    """

    sources: Sources
    train: Examples
    validation: Examples | None = None
    evaluation: Examples | None = None
    left_out: LeftOut = field(default_factory=LeftOut)
    label_sets: LabelSets | None = None

    @classmethod
    def read(
        cls,
        train: Any,
        sources: Sources,
        layout: Layout,
        validation: Any = None,
        evaluation: Any = None,
        *,
        label_columns: Sequence[str] = (),
    ) -> "Task":
        """Read the training rows, and the validation and evaluation rows if there are any.

        With `label_columns`, a row may have several labels: as a list in one column, or as 0 or 1 in each of several.
        """
        train, sets = layout.read(train), None
        if label_columns and train.find(label_columns[0]) and (sets := LabelSets.find(train, list(label_columns))):
            sources, train = replace(sources, prompts=replace(sources.prompts, labels={})), sets.as_one_label(train)
            validation, evaluation = (
                None if source is None else sets.as_one_label(layout.read(source, split))
                for source, split in ((validation, "validation"), (evaluation, "test"))
            )
        examples = read_training(train, sources.prompts, layout)
        task = cls(
            sources,
            examples,
            None if validation is None else read_held_out(validation, examples, "validation"),
            None if evaluation is None else read_held_out(evaluation, examples),
            label_sets=sets,
        )
        sources.check_fit(examples, task.confounders)
        return task._without_copies()

    @cached_property
    def confounders(self) -> list[tuple[Confounder, str | None]]:
        """Every confounder, with the column that was offered for it, if any. Held-out rows alone may have it."""
        return self.sources.confounders(self.train, *filter(None, [self.validation, self.evaluation]))

    def evidence(self, confounder: Confounder, column: str | None, assignment: str | None = COMBINED) -> Evidence:
        """What is known of a confounder in the training rows."""
        column = column if column and self.train.table.find(column) else None
        return Evidence.read(confounder, column, assignment, self.train, self.sources.interview.answers)

    @property
    def decisions(self) -> int:
        """How many a model makes: one among the labels, or a yes or no for each."""
        return len(self.label_sets.names) if self.label_sets else 1

    def deciding(self, decision: int, examples: Examples) -> Examples:
        """Any of the task's examples, with the labels of one of its `decisions`."""
        return self.label_sets.yes_or_no(decision, examples) if self.label_sets else examples

    def holding_out(self, share: float) -> "Task":
        """The task with a share of each label's rows set aside for evaluation. No seed or confounder has a say."""
        kept, _ = hold_out(self.train.labels, share, seed=0)
        inputs = self.train.input_numbers
        is_kept = torch.isin(inputs, inputs[kept])
        if is_kept.all():
            raise InputError(f"{self.train.table.name} has too few distinct rows to hold any out. Add rows.")
        train, held = (self.train.subset(mask.nonzero().flatten().tolist()) for mask in (is_kept, ~is_kept))
        return replace(self, train=train, evaluation=held)

    def _without_copies(self) -> "Task":
        train, validation, evaluation = self.train, self.validation, self.evaluation
        if len(set(keys := _row_keys(train))) < len(train):
            train = train.subset(_one_of_each(keys, self._known_values()))
        seen, left_out = set(train.copy_keys), LeftOut(len(self.train) - len(train))
        if validation is not None:
            if not (rows := _unseen(validation, seen)):
                raise InputError(f"All rows of {validation.table.name} are training rows too. Give others, or none.")
            validation = validation.subset(rows)
            validation = validation.subset(_one_of_each(_row_keys(validation)))
            seen.update(validation.copy_keys)
        if evaluation is not None:
            fresh = _unseen(evaluation, seen)
            keys = list(zip(_row_keys(evaluation), *self._group_cells(evaluation), strict=True))
            rows = [fresh[index] for index in _one_of_each([keys[row] for row in fresh])]
            left_out = replace(left_out, repeated=len(fresh) - len(rows), seen=len(evaluation) - len(fresh))
            _warn_of_seen_rows(evaluation, left_out.seen)
            evaluation = evaluation.subset(rows) if rows else None
        task = Task(self.sources, train, validation, evaluation, left_out, self.label_sets)
        vars(task)["confounders"] = self.confounders  # a value that only rows left out have is still one
        return task

    def _known_values(self) -> Tensor | None:
        """The true values that were offered for each training row, [n, confounders]."""
        if not self.sources.has_true_values:
            return None
        return torch.stack([self.evidence(*each).known for each in self.confounders], dim=1)

    def _group_cells(self, examples: Examples) -> list[list[str]]:
        """An evaluation row that stands in two groups counts in both."""
        titles = (examples.table.find(column or each.name) for each, column in self.confounders)
        return [list(map(str, examples.table.columns[title])) for title in titles if title]


def _row_keys(examples: Examples) -> list[tuple[str, Hashable]]:
    """The same input under another label is no copy. Such rows stay, and share a fold."""
    return list(
        zip(examples.copy_keys, examples.table.columns.get(LABEL_SETS) or examples.labels.tolist(), strict=True)
    )


def _one_of_each(keys: Sequence[Hashable], known: Tensor | None = None) -> list[int]:
    """The first row with each key. With `known` values [n, confounders], the best filled one, and any that differ."""
    known = torch.zeros(len(keys), 0) if known is None else known
    values, kept = known.tolist(), defaultdict[Hashable, list[int]](list)

    def agree(row: int, other: int) -> bool:
        return all(own in (UNKNOWN, theirs) for own, theirs in zip(values[row], values[other], strict=True))

    for row in (known != UNKNOWN).sum(1).argsort(descending=True, stable=True).tolist():
        if not any(agree(row, other) for other in kept[keys[row]]):
            kept[keys[row]].append(row)
    return sorted(row for rows in kept.values() for row in rows)


def _unseen(examples: Examples, seen: Container[str]) -> list[int]:
    return [row for row, key in enumerate(examples.copy_keys) if key not in seen]


def _warn_of_seen_rows(evaluation: Examples, count: int) -> None:
    if count:
        outcome = "so nothing is measured. Evaluate on other rows" if count == len(evaluation) else "and are left out"
        warn(
            f"{count:,} of the {len(evaluation):,} evaluation {evaluation.layout.noun} of {evaluation.table.name} are "
            f"also training or validation {evaluation.layout.noun}, {outcome}."
        )
