"""Groups for a table that has no full column of them: from prompts, and from answers about a random sample.

Only an audit with prompts imports this.
"""

import os
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hf_debias.auditing import wording
from hf_debias.auditing.attributes import Attribute
from hf_debias.auditing.inputs import Inputs
from hf_debias.data.examples import Examples
from hf_debias.data.layout import Layout
from hf_debias.data.prompts import Confounder
from hf_debias.data.table import Table
from hf_debias.encoders.choice import load_encoder
from hf_debias.encoders.encoder import Encoder, encode
from hf_debias.groups import COMBINED
from hf_debias.groups.answers import OPEN, SKIPPED, UNASKED, Answers
from hf_debias.groups.columns import known_values
from hf_debias.groups.doubts import doubts_about, faults_of_prompts
from hf_debias.groups.evidence import Evidence, Sources
from hf_debias.groups.inference import infer_membership, load_reader, settled
from hf_debias.scoring.estimates import check_estimable
from hf_debias.scoring.outcomes import pair_outcomes
from hf_debias.scoring.prediction_powered import question_order, sampled, strata_of


@dataclass(frozen=True)
class GroupInference:
    """What is checked and loaded before any model runs. `group` does the long work."""

    sources: Sources
    examples: Examples
    confounders: list[tuple[Confounder, str | None]]
    encoder: Encoder | None
    reader: Encoder | None

    @classmethod
    def prepare(
        cls, sources: Sources, table: Table, layout: Layout, inputs: Inputs, encoder: str | os.PathLike[str] | Any
    ) -> "GroupInference":
        """Check the prompts, the group columns and the answers against the table."""
        sources.require_confounder()
        labels = inputs.targets[0].references
        examples = Examples.of(table, layout.settled(table), labels.to_list(), labels.names)
        unloaded = cls(sources, examples, sources.confounders(examples), None, None)
        sources.check_fit(examples, unloaded.confounders)
        attributes = unloaded._from_columns(examples)
        for confounder, _ in unloaded.confounders:
            sources.interview.answers.replies(examples, confounder)  # which refuses an answer that is no value
        if not all(each.complete for each in attributes) and (sources.columns or sources.interview.is_used):
            check_estimable(len(labels.names), int(np.prod([len(each.values) for each in attributes])))
        evidence = list(unloaded._to_guess(examples, attributes).values())
        if not any(each.is_open for each in evidence):
            return unloaded
        loaded = load_encoder(encoder, images=examples.layout.images)
        return replace(unloaded, encoder=loaded, reader=load_reader(evidence, loaded, None))

    def group(self, inputs: Inputs, kept: np.ndarray, seed: int) -> None:
        """Guess the groups of the table's `kept` rows, ask about some, and give them to the inputs."""
        examples, encoded = self.examples.subset(np.flatnonzero(kept).tolist()), None
        if self.encoder:
            encoded = encode(examples, self.encoder, "Encoding", self.reader)
            inputs.keep(np.isin(examples.table.row_numbers, encoded.examples.table.row_numbers))
            examples = encoded.examples
        attributes = self._from_columns(examples)
        if any(not each.complete and (each.known >= 0).any() for each in attributes):
            inputs.notes.append(wording.RANDOM_SAMPLE)
        for index, evidence in self._to_guess(examples, attributes).items():
            membership = (
                infer_membership(evidence, encoded, self.sources.prompts, seed) if encoded else settled(evidence)
            )
            inputs.caveats += faults_of_prompts(examples, membership)
            inputs.prompts_in_doubt |= bool(evidence.is_open and doubts_about(examples, membership))
            attributes[index] = replace(attributes[index], probabilities=membership.belief.probabilities.numpy())
        if self.sources.interview.is_used and not all(each.complete for each in attributes):
            attributes = self._with_answers(attributes, examples, inputs, seed)
        inputs.group_by(attributes)

    def _from_columns(self, examples: Examples) -> list[Attribute]:
        unknown = np.full(len(examples), -1)
        return [
            Attribute(
                each.name, each.values, None, known_values(examples.table, column, each).numpy() if column else unknown
            )
            for each, column in self.confounders
        ]

    def _to_guess(self, examples: Examples, attributes: list[Attribute]) -> dict[int, Evidence]:
        """The prompts and keywords alone: a guess that had seen the true values would hide its own errors."""
        return {
            index: Evidence.read(confounder, None, COMBINED, examples, Answers())
            for index, (confounder, _) in enumerate(self.confounders)
            if not attributes[index].complete and (confounder.rules or any(confounder.prompts.values()))
        }

    def _with_answers(
        self, attributes: list[Attribute], examples: Examples, inputs: Inputs, seed: int
    ) -> list[Attribute]:
        """Ask about rows in a random order, and add the answers that belong to that sample."""
        interview, target = self.sources.interview, inputs.targets[0]
        strata = np.zeros(len(examples), np.intp)
        if len(inputs.targets) == 1:
            strata = strata_of([pair_outcomes(each.predictions, target.references) for each in target.outputs])
        confounders = [confounder for confounder, _ in self.confounders]
        given = np.array([each.known for each in attributes])

        def replies() -> np.ndarray:
            found = np.array([interview.answers.replies(examples, each).numpy() for each in confounders])
            return np.where(given >= 0, given, found)

        order, before = question_order(strata, seed), replies()
        questions: dict[tuple[str, int], int] = {}  # an answer covers all copies of its row
        for row in order.tolist():
            needed = {(examples.ids[row], index): row for index in np.flatnonzero(given[:, row] < 0).tolist()}
            if len(questions) + len(needed.keys() - questions.keys()) > interview.count:
                break
            questions |= needed | {key: questions[key] for key in needed if key in questions}
        waiting = [(row, confounders[i]) for (_, i), row in questions.items() if before[i, row] in (OPEN, UNASKED)]
        if waiting:
            interview.put(examples, waiting, len(questions) - len(waiting))

        found = replies()
        in_sample = sampled(order, strata, (found != UNASKED).all(axis=0))
        if ignored := int(((found >= 0) & (given < 0) & ~in_sample).sum()):
            inputs.caveats.append(
                f"Answers outside this audit's random sample are not used ({ignored:,}): rows that were chosen for "
                "fitting, or for another audit, would bias the estimates. --ask N draws a sample."
            )
        if skipped := int(((found == SKIPPED).any(axis=0) & in_sample).sum()):
            inputs.notes.append(f"Skipped rows ({skipped:,}) are taken to be like the answered ones.")
        known = np.where(in_sample, np.maximum(found, -1), given)
        return [replace(each, known=values) for each, values in zip(attributes, known, strict=True)]
