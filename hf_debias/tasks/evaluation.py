"""Accuracy per group on held-out rows, which never shape the model."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor

from hf_debias.auditing.held_out import Attribute
from hf_debias.data.examples import Examples
from hf_debias.data.prompts import Confounder
from hf_debias.data.values import natural_order
from hf_debias.encoders.encoder import Encoded, Encoder, encode
from hf_debias.errors import InputError, listing, warn
from hf_debias.groups import COMBINED
from hf_debias.groups.answers import Answers
from hf_debias.groups.columns import column_of, numbered, values_of
from hf_debias.groups.evidence import Evidence
from hf_debias.groups.inference import infer_membership, settled
from hf_debias.groups.probes import carry_over
from hf_debias.solvers.membership import UNKNOWN
from hf_debias.solvers.rows import per_row
from hf_debias.tasks.task import Task


@dataclass(frozen=True)
class Evaluation:
    """A task's held-out examples. Their groups come from their columns or rules, and else are guessed."""

    task: Task
    examples: Examples

    @classmethod
    def of(cls, task: Task) -> "Evaluation | None":
        """The task's evaluation rows, if it has any, with warnings of what would make their figures mislead."""
        return None if task.evaluation is None else cls(task, task.evaluation)._checked()

    def _checked(self) -> "Evaluation":
        table = self.examples.table
        for confounder, column in self.task.confounders:
            (values, known), title = self.truths[confounder.name], column or confounder.name
            if strays := values[len(confounder.values) :]:
                warn(
                    f"Column {title!r} of {table.name} has {listing(strays)} beside {listing(confounder.values)}, "
                    "which makes further groups. Use the same names, and leave a cell empty if it is not known."
                )
            if (known == UNKNOWN).all():
                lack = f"{table.name} has no values in a column {title!r}"
                if column and not self.task.train.table.find(column) and not any(confounder.prompts.values()):
                    raise InputError(f"{lack}, and nothing else tells its groups. Fill in that column.")
                warn(
                    f"{lack}, so its groups are inferred, and the figures are estimates that can be wrong. Fill in "
                    "that column for some random rows."
                )
        return self

    @cached_property
    def truths(self) -> dict[str, tuple[list[str], Tensor]]:
        """By confounder, its values and each row's [n], or `UNKNOWN`. These rows may have values of their own."""
        return {each.name: self._truth(each, column) for each, column in self.task.confounders}

    @property
    def to_infer(self) -> list[Evidence]:
        """The training rows' evidence on those confounders that have to be guessed here."""
        unknown = {name for name, (_, known) in self.truths.items() if (known == UNKNOWN).any()}
        return [
            self.task.evidence(each, column, COMBINED) for each, column in self.task.confounders if each.name in unknown
        ]

    def held_out(self, train: Encoded, *, progress: bool) -> "HeldOut":
        """Encode these rows as the training rows were, and settle their groups."""
        encoded = encode(self.examples, train.encoder, "Encoding evaluation rows" if progress else None)
        return HeldOut(encoded, replace(self, examples=encoded.examples).attributes(train, encoded))

    def attributes(self, train: Encoded, encoded: Encoded | None) -> list[Attribute]:
        """The groups, for an audit. Only if some are still `to_infer` must these rows be `encoded`."""
        sources, guesses = self.task.sources, {}
        for evidence in self.to_infer:
            assert encoded is not None
            evidence = evidence.reread(train.examples, sources.interview.answers)
            belief, name = infer_membership(evidence, train, sources.prompts).belief, evidence.confounder.name
            guesses[name] = carry_over(belief, train, encoded, len(self.truths[name][0]), seed=0)
        return [Attribute(name, values, guesses.get(name), known) for name, (values, known) in self.truths.items()]

    def _truth(self, confounder: Confounder, column: str | None) -> tuple[list[str], Tensor]:
        examples, values = self.examples, confounder.values
        if title := (column and examples.table.find(column)) or column_of(examples.table, confounder):
            names = values_of(examples.table, title, confounder)
            values = values + natural_order(filter(None, set(names) - set(values)))
            return values, numbered(names, values)
        if confounder.rules:
            return values, settled(Evidence.read(confounder, None, COMBINED, examples, Answers())).values
        return values, torch.full_like(examples.labels, UNKNOWN)


@dataclass(frozen=True)
class HeldOut:
    """Encoded evaluation rows with their groups."""

    encoded: Encoded
    attributes: list[Attribute]

    def logits(self, head: Callable[[Tensor], Tensor]) -> Tensor:
        """What a head for this encoder makes of them, [n, labels]."""
        return per_row(self.encoded.embeddings, head)

    def encoded_by(self, encoder: Encoder, *, progress: bool) -> "HeldOut":
        """The same rows and groups, as an encoder sees them that may have been trained since."""
        if encoder is self.encoded.encoder:
            return self
        description = "Encoding evaluation rows again" if progress else None
        return replace(self, encoded=encode(self.encoded.examples, encoder, description))
