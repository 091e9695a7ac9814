"""What a fix may read of the confounders, settled before anything is encoded."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import torch

from hf_debias.encoders.encoder import Encoded
from hf_debias.errors import InputError, listing, warn
from hf_debias.fitting.settings import FitSettings
from hf_debias.fixes.fix import Fix
from hf_debias.fixes.prift import Prift, check_outputs
from hf_debias.groups.answers import Answers
from hf_debias.groups.evidence import Evidence
from hf_debias.groups.membership import Groups, Membership
from hf_debias.tasks.task import Task


@dataclass(frozen=True)
class Plan:
    """A fix's settings, with all that it may read of the confounders in the training and validation rows."""

    task: Task
    settings: FitSettings
    evidence: list[Evidence]
    validation_evidence: list[Evidence]

    @classmethod
    def of(cls, task: Task, settings: FitSettings) -> "Plan":
        """Read the confounders as far as this fix may, and refuse data that it cannot work with."""
        fix = cls(task, settings, [], []).fix
        if task.label_sets and fix.prototypes:
            raise InputError(f"{settings.name} needs one label per row. Choose another method.")
        for decision in range(task.decisions if fix.validation else 0):
            _check_validation_rows(task, decision, settings.name)
        fix.check(task.train, task.sources.prompts)
        confounders = task.confounders if fix.uses_groups() else []
        validation = task.validation if fix.validation else None
        # Beside validation rows, such a fix has no call to read a training column that was not offered.
        aside = validation and not fix.training_groups and not task.sources.has_true_values
        evidence = [task.evidence(*each, "refined" if aside else settings.assignment) for each in confounders]
        held_out = [
            Evidence.read(each, column and validation.table.find(column), settings.assignment, validation, Answers())
            for each, column in confounders
            if validation
        ]
        if fix.name == Prift.name:
            check_outputs(len(task.train.label_names), [len(each.values) for each, _ in confounders])
        plan = cls(task, settings, evidence, held_out)
        _check_absent_columns(plan)
        return plan

    @cached_property
    def fix(self) -> Fix:
        """The fix, with its settings."""
        return self.settings.fix([confounder.name for confounder, _ in self.task.confounders])

    @property
    def reads_cloze(self) -> bool:
        """Whether the rows are pairs that are read as a cloze question. A head that starts from prompts cannot."""
        return self.task.train.layout.pairs and not self.fix.prototypes

    @property
    def validation_groups(self) -> list[str]:
        """The confounders whose values count in the validation rows alone, where they are given."""
        given = [each.confounder.name for each in self.validation_evidence if not each.is_open]
        return [] if self.fix.training_groups else given

    def deciding(self, decision: int, train: Encoded, groups: Groups) -> tuple["Plan", Encoded, Groups]:
        """This plan, the encoded rows and their groups, with the labels of one of the task's decisions."""
        task, examples = self.task, self.task.deciding(decision, train.examples)
        if task.label_sets is None:
            return self, train, groups
        task = replace(task, validation=task.validation and task.deciding(decision, task.validation))
        return replace(self, task=task), replace(train, examples=examples), replace(groups, labels=examples.labels)

    def in_use(self, groups: Groups) -> list[Membership]:
        """The memberships that shape the model: in the training rows, in held-out ones, or through a probe."""
        return [each for each in groups.memberships if each.confounder.name not in self.validation_groups]

    def supervision(self, groups: Groups) -> dict[str, Any]:
        """For `fit_settings`: where each confounder's values came from, in the rows whose groups were used."""
        fix, sources = self.fix, {each.confounder.name: each.evidence.source for each in groups.memberships}
        # A probe learns from all the training rows, even if only the held-out ones get their values from it.
        probed = ("probe", "oracle") if self.validation_evidence else ("probe",)
        used = {
            name: source
            for name, source in sources.items()
            if fix.training_groups or (source in probed and name not in self.validation_groups)
        }
        record: dict[str, Any] = {"assignment": used, "answers": groups.answers}
        if fix.validation:
            separate = {each.confounder.name: each.source for each in self.validation_evidence}
            record["validation"] = {"use": fix.validation, "held_out": not separate, "assignment": separate or sources}
        return record


def _check_absent_columns(plan: Plan) -> None:
    """A column that only held-out rows have does not give a fix the groups of its training rows."""
    table = plan.task.train.table
    for evidence, (confounder, column) in zip(plan.evidence, plan.task.confounders, strict=False):
        if column and not table.find(column) and evidence.is_open and confounder.name not in plan.validation_groups:
            lack = f"{table.name} has no column {column!r}"
            if not evidence.is_described and not plan.task.sources.interview.is_used:
                raise InputError(
                    f"{lack}, and {plan.settings.name} needs those rows' groups. Add the column, describe its values "
                    "in --prompts, answer questions with --ask, or choose --method xrm."
                )
            warn(f"{lack}, so the groups of its rows are inferred.")


def _check_validation_rows(task: Task, decision: int, method: str) -> None:
    examples, least = task.deciding(decision, task.validation or task.train), 1 if task.validation else 3
    counts = torch.bincount(examples.labels, minlength=len(examples.label_names))
    if scarce := [name for name, count in zip(examples.label_names, counts, strict=True) if count < least]:
        raise InputError(
            f"{method} needs validation rows of every label, and {examples.table.name} has too few rows of "
            f"{listing(scarce)} that are no copies. Add some, or give other rows with --validation."
        )
