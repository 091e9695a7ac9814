"""What is known of each confounder before anything is encoded: prompts, rules, a column, answers."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from hf_debias.data.examples import Examples
from hf_debias.data.prompts import Confounder, Prompts, read_prompts
from hf_debias.data.table import column_key
from hf_debias.errors import InputError, listing
from hf_debias.groups import COMBINED
from hf_debias.groups.answers import OPEN, SKIPPED, Answers
from hf_debias.groups.columns import column_of, confounder_in, known_values
from hf_debias.groups.interview import Ask, Interview
from hf_debias.groups.rules import check_matches, rule_values, with_ranges
from hf_debias.limits import MAX_GROUPS
from hf_debias.solvers.groups import groups_per_label
from hf_debias.solvers.membership import UNKNOWN

PromptsSource = str | os.PathLike[str] | Mapping[str, Any]


@dataclass(frozen=True)
class Sources:
    """All that the user offers: prompts, the columns that may be read, and answers."""

    prompts: Prompts
    columns: tuple[str, ...] = ()
    interview: Interview = field(default_factory=Interview)

    @classmethod
    def of(
        cls,
        prompts: PromptsSource | None,
        group_column: str | Sequence[str] | None = None,
        ask: Ask | None = None,
        ask_count: int | None = None,
        answers: str | os.PathLike[str] | None = None,
        encoding: str | None = None,
    ) -> "Sources":
        """Read and check the evidence options of `fit`."""
        columns = [group_column] if isinstance(group_column, str) else group_column or ()
        distinct = {column_key(column): column for column in columns}.values()
        checked = read_prompts({} if prompts is None else prompts)
        return cls(checked, tuple(distinct), Interview.of(ask, ask_count, answers, encoding))

    @property
    def has_true_values(self) -> bool:
        """Whether a column or answers were offered."""
        return bool(self.columns) or self.interview.is_used

    def require_confounder(self, otherwise: str = "") -> None:
        """Refuse sources that name no confounder. `otherwise` adds another way out."""
        if not self.prompts.confounders and not self.columns:
            raise InputError(
                f"There is no confounder in {self.prompts.source}. Describe the shortcut in a [confounders.NAME] "
                f"table of --prompts, or name its column with --group-column.{otherwise}"
            )

    def confounders(self, examples: Examples, *others: Examples) -> list[tuple[Confounder, str | None]]:
        """Every confounder, with the column that was offered for it, if any. That may be in `others` alone."""
        found: dict[str, tuple[Confounder, str | None]] = {
            each.name: (with_ranges(each, examples), None) for each in self.prompts.confounders
        }
        for column in self.columns:
            if role := examples.layout.role_of(column):
                raise InputError(f"{column!r} is the {role} column. Give --group-column the shortcut's column.")
            table = next((each.table for each in (examples, *others) if each.table.find(column)), examples.table)
            free = [each for each, taken in found.values() if taken is None]
            confounder = confounder_in(table, column, free)
            found[confounder.name] = confounder, column
        groups = len(examples.label_names) * groups_per_label([len(each.values) for each, _ in found.values()])
        if groups > MAX_GROUPS:
            raise InputError(f"Labels and confounders make {groups:,} groups; the limit is {MAX_GROUPS:,}. Merge some.")
        return list(found.values())

    def check_fit(self, examples: Examples, confounders: Sequence[tuple[Confounder, str | None]]) -> None:
        """Refuse keywords and answers that are not about these rows. Held-out rows need not have either."""
        for confounder, column in confounders:
            if column is None:
                check_matches(confounder, examples)
        self.interview.answers.check_fit(examples, [each for each, _ in confounders], asking=self.interview.count > 0)

    def read(self, examples: Examples, assignment: str | None = COMBINED) -> list["Evidence"]:
        """What these sources say of the examples, as far as `assignment` may read it."""
        confounders, answers = self.confounders(examples), self.interview.answers
        self.check_fit(examples, confounders)
        return [Evidence.read(each, column, assignment, examples, answers) for each, column in confounders]


@dataclass(frozen=True)
class Evidence:
    """One confounder's true values [n] where they are `known`, else `UNKNOWN`, and the `rule` for the other rows.

    `asked` [n] marks the known values that come from the `answers`, each of which covers all copies of its row.
    `matched` [n] holds the values by the confounder's rules, if there are any. `column` is the one that was read.
    Of the other questions, some were `skipped`, and some are still `waiting` in the file.
    """

    confounder: Confounder
    rule: str
    column: str | None
    known: Tensor
    asked: Tensor
    answers: int
    matched: Tensor | None
    skipped: int = 0
    waiting: int = 0

    @classmethod
    def read(
        cls, confounder: Confounder, column: str | None, assignment: str | None, examples: Examples, answers: Answers
    ) -> "Evidence":
        """Read what needs no encoding. Unless a `column` is offered, only "probe" and "oracle" read one.

        No `assignment` stands for "oracle" if the table has a column of the confounder's name, else "refined".
        """
        table = examples.table
        own_column = column_of(table, confounder)
        rule = assignment or ("oracle" if own_column else "refined")
        if rule in ("probe", "oracle") and column is None and (own_column or not confounder.rules):
            column = confounder.name
            table.cells(column, f"--assignment {rule} reads it. Add it, or use --assignment refined.")
        from_column = known_values(table, column, confounder) if column else torch.full_like(examples.labels, UNKNOWN)
        replies, gaps = answers.replies(examples, confounder), from_column == UNKNOWN
        asked = gaps & (replies >= 0)
        matched = None
        if confounder.rules and not (column and rule != COMBINED):
            matched = torch.tensor(rule_values(confounder, examples))
        count, *others = (len(examples.distinct(m)) for m in (asked, replies == SKIPPED, gaps & (replies == OPEN)))
        known = torch.where(asked, replies, from_column)
        evidence = cls(confounder, rule, column, known, asked, count, matched, *others)
        if column:
            evidence._check_column(examples, column)
        return evidence

    def reread(self, examples: Examples, answers: Answers) -> "Evidence":
        """The same kinds of evidence, after answers were given or unreadable images left out."""
        return self.read(self.confounder, self.column, self.rule, examples, answers)

    @property
    def is_described(self) -> bool:
        """Whether there are prompts for its values."""
        return any(self.confounder.prompts.values())

    @property
    def is_open(self) -> bool:
        """Whether some rows' values have to be inferred from their embeddings."""
        return self.matched is None and bool((self.known == UNKNOWN).any())

    @property
    def source(self) -> str:
        """What was read, for a model's record: "oracle", "probe" (some true values), "keywords" or a prompts' rule."""
        if (self.known != UNKNOWN).any():
            return "probe" if self.rule == "probe" or (self.known == UNKNOWN).any() else "oracle"
        return "keywords" if self.matched is not None else "prototype" if self.rule == "prototype" else "refined"

    def _check_column(self, examples: Examples, column: str) -> None:
        gaps = (self.known == UNKNOWN).nonzero().flatten()
        if self.rule == "oracle" and len(gaps):
            raise InputError(
                f"{examples.table.place(int(gaps[0]), column)} is empty. Fill it in, or use --assignment probe."
            )
        unseen = [name for index, name in enumerate(self.confounder.values) if index not in self.known]
        if self.rule == "probe" and unseen:
            raise InputError(
                f"Column {column!r} of {examples.table.name} has no row of {listing(unseen)} for the probe to learn "
                "from. Fill in some rows of each value."
            )
