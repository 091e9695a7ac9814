"""The one place where groups are inferred, for texts and images alike."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from hf_debias.data.examples import Examples
from hf_debias.data.prompts import Prompts
from hf_debias.encoders.choice import load_encoder
from hf_debias.encoders.encoder import Encoded, Encoder
from hf_debias.errors import InputError, warn
from hf_debias.groups import COMBINED
from hf_debias.groups.answers import OPEN, SKIPPED, UNASKED
from hf_debias.groups.evidence import Evidence, Sources
from hf_debias.groups.interview import Interview, Question
from hf_debias.groups.membership import Groups, Membership
from hf_debias.groups.probes import fit_probe
from hf_debias.groups.properties import best_clue
from hf_debias.groups.prototypes import described_prototypes, has_label_words, label_prototypes
from hf_debias.solvers.membership import UNKNOWN, Belief, infer_values, next_questions
from hf_debias.solvers.refinement import refine
from hf_debias.solvers.rows import Subset, per_row, times

_QUESTIONS_AT_ONCE = 8


def load_reader(
    evidence: Sequence[Evidence], encoder: Encoder, backbone: Any, *, images: bool = True
) -> Encoder | None:
    """The model that reads the prompts for an encoder that cannot, if one is needed. For images it is CLIP-like."""
    if encoder.reads_sentences or not any(each.is_open and each.is_described for each in evidence):
        return None
    reader = load_encoder(backbone, images=images, backend=encoder.record()["backend"])
    if not reader.reads_sentences:
        raise InputError(f"The backbone {backbone!r} cannot read prompts. Give --backbone a CLIP or SigLIP model.")
    return reader


def infer_groups(evidence: Sequence[Evidence], encoded: Encoded, sources: Sources, seed: int = 0) -> Groups:
    """Give every row its groups. If questions may be asked, they come a few at a time, each round on new groups."""
    examples, interview = encoded.examples, sources.interview

    def reread(each: Evidence) -> Evidence:
        return each.reread(examples, interview.answers)

    def infer(each: Evidence) -> Membership:
        return infer_membership(each, encoded, sources.prompts, seed)

    # Unreadable images may have been left out since the evidence was read.
    memberships = [infer(each if len(each.known) == len(examples) else reread(each)) for each in evidence]
    if interview.count and not any(each.is_open or each.answers for each in evidence):
        warn("There is nothing to ask, since a column or keywords give every row its group. Leave out --ask.")
    going_on = bool(interview.count)
    while going_on:
        questions, done = _next_round(memberships, examples, interview, seed)
        if not questions:
            break
        going_on = interview.put(examples, questions, done)
        memberships = [infer(reread(each.evidence)) for each in memberships]
    return Groups(examples.labels, memberships)


def infer_membership(evidence: Evidence, encoded: Encoded, prompts: Prompts, seed: int = 0) -> Membership:
    """Weigh one confounder's evidence, and ask nothing."""
    if not evidence.is_open:
        return settled(evidence)
    view = encoded.reading if encoded.reading and evidence.is_described else encoded
    examples, size = view.examples, len(evidence.confounder.values)
    prototypes = described_prototypes(view, prompts, evidence.confounder)
    worded = prototypes is not None and has_label_words(prompts, examples)
    belief = infer_values(
        view.embeddings,
        examples.labels,
        size,
        prototypes=prototypes,
        known=evidence.known,
        asked=evidence.asked,
        clue=best_clue(examples, evidence.known, size, seed),
        label_prototypes=label_prototypes(view, prompts) if worded else None,
        seed=seed,
    )
    if evidence.rule == COMBINED:
        return Membership(evidence, belief)
    values = _by_rule(evidence, view, prototypes, seed)
    # The belief judges the prompts. A rule that departs from it is so much the less sure.
    trust = belief.trust * float((values == belief.values).float().mean())
    return Membership(evidence, replace(belief, probabilities=_one_hot(values, size), trust=trust, clue=None))


def settled(evidence: Evidence) -> Membership:
    """The membership of evidence that is not open: a full column, or keywords where no true value is known."""
    known, matched = evidence.known, evidence.matched
    values = known if matched is None else torch.where(known == UNKNOWN, matched, known)
    return Membership(evidence, Belief(_one_hot(values, len(evidence.confounder.values)), trust=1.0, doubts=()))


def _by_rule(evidence: Evidence, view: Encoded, prototypes: Tensor | None, seed: int) -> Tensor:
    """Each row's value [n] by a probe, by the nearest prompt (Eq. 7), or by the prompts' refined split."""
    embeddings, known = view.embeddings, evidence.known
    if evidence.rule == "probe" or prototypes is None:
        rows, size = (known != UNKNOWN).nonzero().flatten(), len(evidence.confounder.values)
        probe = fit_probe(Subset(embeddings, rows), known[rows], size, seed)
        return known.where(known != UNKNOWN, per_row(embeddings, probe).argmax(1))
    if evidence.rule == "prototype":
        return times(embeddings, prototypes).argmax(1)
    return refine(embeddings, view.examples.labels, prototypes).values


def _next_round(
    memberships: Sequence[Membership], examples: Examples, interview: Interview, seed: int
) -> tuple[list[Question], int]:
    """The next questions, shared among the confounders that are in doubt, and how many have been dealt with."""
    replies = [interview.answers.replies(examples, each.confounder) for each in memberships]
    done = sum(len(examples.distinct(each >= SKIPPED)) for each in replies)
    is_live = interview.is_live(each.confounder for each in memberships if each.evidence.is_open)
    room = min(interview.count - done, _QUESTIONS_AT_ONCE if is_live else interview.count)
    ranked: list[tuple[int, Question]] = []
    for each, reply in zip(memberships, replies, strict=True):
        if each.evidence.is_open and room > 0:
            unknown = each.evidence.known == UNKNOWN
            wanted = room if is_live else len(examples)  # a file has no later round to make up for copies of a row
            fresh = next_questions(each.belief, examples.labels, ~unknown | (reply != UNASKED), wanted, seed)
            rows = {examples.ids[row]: row for row in [*examples.distinct(unknown & (reply == OPEN)), *fresh]}
            ranked += enumerate((row, each.confounder) for row in rows.values())
    return [question for _, question in sorted(ranked, key=lambda entry: entry[0])[:room]], done


def _one_hot(values: Tensor, size: int) -> Tensor:
    return nn.functional.one_hot(values, size).float()
