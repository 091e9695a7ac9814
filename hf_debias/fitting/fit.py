"""A plan, carried out on one encoding of the training rows."""

from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from hf_debias.encoders.encoder import Encoded, encode
from hf_debias.errors import InputError, listing
from hf_debias.fitting.planning import Plan
from hf_debias.fitting.settings import FitSettings
from hf_debias.fixes import DEFAULT_FIX
from hf_debias.fixes.fix import Fix, Problem
from hf_debias.fixes.plain import BiasesOnly, Erm, PlainHead
from hf_debias.fixes.solution import Solution
from hf_debias.groups.answers import Answers
from hf_debias.groups.evidence import Evidence
from hf_debias.groups.inference import settled
from hf_debias.groups.membership import Groups, Membership
from hf_debias.groups.probes import carry_over
from hf_debias.groups.prototypes import label_prototypes, value_prototypes, words_for
from hf_debias.hub.quotations import record_prompts
from hf_debias.judging.candidates import BIASES_ONLY, NO_CHANGE, Race
from hf_debias.models.modeling_debiased import DebiasedClassifier
from hf_debias.solvers.groups import group_ids
from hf_debias.solvers.membership import UNKNOWN
from hf_debias.solvers.selection import Sample


@dataclass(frozen=True)
class Fit:
    """The `problem` that a plan poses on the encoded rows, its `solution`, and whose that is: the `winner`'s."""

    plan: Plan
    train: Encoded
    problem: Problem
    solution: Solution
    winner: str
    race: Race | None = None

    @classmethod
    def of(cls, plan: Plan, train: Encoded, groups: Groups, *, progress: bool, unseen: Tensor | None = None) -> "Fit":
        """Solve the problem with the plan's fix."""
        problem = replace(problem_of(plan, train, groups, progress=progress), unseen=unseen)
        winner = NO_CHANGE if isinstance(plan.fix, Erm) else plan.settings.name
        return cls(plan, train, problem, plan.fix.solve(problem), winner)

    @property
    def is_open_to_judge(self) -> bool:
        """Whether the judge may prefer a plain head. Who names another method, or a strength, gets just that.

        Nor can held-out rows judge a head that rests on the prompts, since none of them breaks the pattern.
        """
        return self.plan.settings.name == DEFAULT_FIX and self.plan.settings.strength is None and self.words < 1

    @property
    def words(self) -> float:
        """From 0 to 1, the share that the labels' prompts have in the head."""
        return self.solution.record.get("words", 0.0)

    @property
    def winning_fix(self) -> Fix:
        """The fix whose head the solution holds."""
        return {NO_CHANGE: Erm(), BIASES_ONLY: BiasesOnly()}.get(self.winner, self.plan.fix)

    def judged(self, plain: PlainHead) -> "Fit":
        """After the race against this problem's plain head."""
        if (judge := self.problem.judge) is None:
            return self
        ruling = judge.decide(plain.candidate, map(self.plan.fix.propose, [self.problem]))
        if not self.is_open_to_judge or ruling.winner.name == self.winner:
            return replace(self, race=ruling.race)
        head = plain.solution.shifted(ruling.biases).head
        solution = replace(self.solution, head=head, record={"correction": 0.0})
        return replace(self, solution=solution, winner=ruling.winner.name, race=ruling.race)

    def plain(self) -> "Fit":
        """ERM on the same encoding."""
        if self.plan.settings.name == Erm.name:
            return self
        plan = Plan(self.plan.task, FitSettings(Erm.name, seed=self.plan.settings.seed), [], [])
        return self.of(plan, self.train, Groups(self.problem.labels, []), progress=bool(self.problem.description))

    @torch.no_grad()
    def model(self) -> DebiasedClassifier:
        """A model that predicts what the solution does. It shares the encoder's weights."""
        solution, examples, memberships = self.solution, self.train.examples, self.problem.groups.memberships
        projection = solution.projection
        strengths = projection.strengths if projection else [0.0] * len(memberships)
        model = self.train.encoder.carrier(
            id2label=dict(enumerate(examples.label_names)),
            label2id={name: index for index, name in enumerate(examples.label_names)},
            confounders=[
                {"name": each.confounder.name, "values": each.confounder.values, "strength": strength}
                for each, strength in zip(memberships, strengths, strict=True)
            ],
            projection="stratum" if projection and projection.router else "contrast",
            head="group" if solution.outputs_per_label > 1 else "label",
            head_input="debiased" if solution.reads_projection else "encoder",
            fit_settings=self._record(),
            **({} if examples.layout.images else {"text_columns": list(examples.layout.text_columns)}),
        )
        record_prompts(model, self.plan.task.sources.prompts, examples)
        model.classifier.load_state_dict({"weight": solution.head.weight, "bias": solution.head.bias})
        model.label_prototypes.copy_(self.problem.label_prototypes)
        if memberships:
            model.confounder_prototypes.copy_(torch.cat(self.problem.value_prototypes))
        if projection:
            model.debias.load_state_dict(projection.state)
        return model

    def _record(self) -> dict[str, Any]:
        fix = self.winning_fix
        return {
            "method": self.plan.settings.name,
            "head": fix.name,
            "summary": fix.summary,
            "citation": fix.citation,
            **self.plan.supervision(self.problem.groups),
            "encoding": self.train.encoder.record(),
            "seed": self.plan.settings.seed,
            "rows": len(self.train.examples),
            "penalty": self.solution.head.penalty,
            **self.solution.record,
        }


def problem_of(plan: Plan, train: Encoded, groups: Groups, *, progress: bool = False) -> Problem:
    """The problem as the encoder of `train` sees it."""
    examples, prompts, name = train.examples, plan.task.sources.prompts, plan.settings.name
    counts = torch.bincount(examples.labels, minlength=len(examples.label_names))
    if lost := [label for label, count in zip(examples.label_names, counts, strict=True) if not count]:
        raise InputError(f"No image of the label {listing(lost)} can be read. Replace those files.")
    if name == "zero-shot" and not train.encoder.reads_sentences:
        kind = "CLIP-like" if examples.layout.images else "sentence encoder as"
        raise InputError(f"zero-shot needs an encoder that reads prompts. Choose a {kind} --encoder.")
    return Problem(
        train.embeddings,
        groups,
        examples.input_numbers,
        plan.settings.seed,
        label_prototypes=label_prototypes(train, prompts),
        value_prototypes=[
            value_prototypes(train, prompts, each.confounder, each.values) for each in groups.memberships
        ],
        validation=_validation_sample(plan, train, groups, progress=progress),
        description=f"Fitting {name}" if progress else None,
        words=None if plan.task.label_sets else words_for(train, prompts, groups),
    )


def _validation_sample(plan: Plan, train: Encoded, groups: Groups, *, progress: bool) -> Sample | None:
    """The validation rows, whose unknown values come from a probe of the training rows'."""
    if plan.task.validation is None or not plan.validation_evidence:
        return None
    encoded = encode(plan.task.validation, train.encoder, "Encoding validation rows" if progress else None)
    features, labels = encoded.embeddings[:], encoded.examples.labels

    def values(evidence: Evidence, membership: Membership) -> Tensor:
        if len(evidence.known) != len(labels):
            evidence = evidence.reread(encoded.examples, Answers())
        if not evidence.is_open:
            return settled(evidence).values
        guessed = carry_over(membership.belief, train, encoded, len(evidence.confounder.values), plan.settings.seed)
        return evidence.known.where(evidence.known != UNKNOWN, guessed.argmax(1))

    columns = [values(*each) for each in zip(plan.validation_evidence, groups.memberships, strict=True)]
    return Sample(features, labels, group_ids(labels, torch.stack(columns, dim=1), groups.sizes))
