"""A fine-tuned encoder as a candidate, which has to beat the frozen one before the judge."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from hf_debias.errors import DebiasWarning, InputError, warn
from hf_debias.fitting.fine_tuning.encoder import check_processes_agree, train_encoder
from hf_debias.fitting.fit import Fit
from hf_debias.fitting.invariances import Pairing
from hf_debias.fitting.tuning import FineTuning
from hf_debias.groups.membership import Groups
from hf_debias.judging.candidates import Candidate, Cost
from hf_debias.judging.judge import DOUBTFUL_GROUPS_LEVEL, Judge
from hf_debias.solvers.parity import SoftGroups
from hf_debias.solvers.selection import HELD_OUT_SHARE, hold_out, shuffled_strata
from hf_debias.solvers.softmax import inverse_temperature
from hf_debias.training.loop import as_main_decides

FROZEN, FINE_TUNED = "frozen", "fine-tuned"
_MOST_HELD_OUT = 4000
_FOLDS = 5


def fine_tune(
    frozen: Fit, tuning: FineTuning, pairing: Pairing | None = None, *, progress: bool
) -> tuple[Fit, dict[str, Any]]:
    """The fit that wins, and the facts for `fit_settings["fine_tuning"]`. `frozen` and its encoder stay as they are.

    If training diverged, `step` is below `steps`, and the figures of the fine-tuned encoder are None.
    """
    check_processes_agree(frozen, tuning)
    split = EncoderSplit.of(frozen)
    incumbent = held_out_outputs(frozen, split).logsumexp(2)
    pairs = pairing.pairs(split.kept) if pairing else []
    tuned = train_encoder(frozen, tuning, split.kept, split.held, split.groups, pairs, progress=progress)
    if tuned.fit is None:
        warn("Fine-tuning diverged, so the frozen encoder is kept. Lower --learning-rate.")
        candidate = Candidate(FINE_TUNED, torch.full_like(incumbent, torch.nan), lambda: frozen, Cost.ENCODER)
    else:
        candidate = _propose(tuned.fit, split)

    # A row whose input was trained on, under another label, is no judge.
    inputs = frozen.problem.inputs
    is_new = ~torch.isin(inputs[split.held], inputs[split.kept])
    rows = (is_new if is_new.any() else ~is_new).nonzero().flatten()
    judge = Judge.of(split.groups.subset(rows), seed=frozen.plan.settings.seed)
    lead = judge.lead(incumbent[rows], candidate.logits[rows], candidate.cost)
    is_sure = lead.p_value <= DOUBTFUL_GROUPS_LEVEL or all(each.is_trusted for each in split.groups.memberships)
    wins = as_main_decides(bool(is_new.any()) and lead.wins and is_sure)
    record = tuned.settings | {
        "winner": FINE_TUNED if wins else FROZEN,
        "step": tuned.step,
        "steps": tuned.steps,
        "held_out_rows": len(rows),
        "held_out_loss": {FROZEN: lead.incumbent_loss, FINE_TUNED: tuned.fit and lead.challenger_loss},
        "worst_group": {FROZEN: lead.incumbent.worst_group, FINE_TUNED: tuned.fit and lead.challenger.worst_group},
        "p_value": lead.p_value,
    }
    return candidate.build() if wins else frozen, record


@dataclass(frozen=True)
class EncoderSplit:
    """The rows that are `kept` for training an encoder, and those `held` out for the judge, with their `groups`."""

    kept: Tensor
    held: Tensor
    groups: Groups

    @classmethod
    def of(cls, fit: Fit) -> "EncoderSplit":
        """Hold out a share of each group, or of each label if the method may not read the training rows' groups.

        The latter are the rows that AFR keeps for its second stage, if it is given validation rows.
        """
        problem, settings = fit.problem, fit.plan.settings
        groups, strata, share = problem.groups, problem.labels, HELD_OUT_SHARE
        if fit.plan.fix.training_groups:
            strata, share = groups.ids, min(share, _MOST_HELD_OUT / len(strata))
        elif problem.validation is not None:
            groups = Groups(groups.labels, [])
        kept, held = hold_out(strata, share, settings.seed)
        if not len(held):
            raise InputError("No group has two rows, so none can be held out. Add rows, or leave out --fine-tune.")
        return cls(kept, held, groups.subset(held))


def held_out_outputs(fit: Fit, split: EncoderSplit) -> Tensor:
    """The held-out rows' outputs [m, labels, per label], each from the method as fitted without that row's fold."""
    problem, plan, held = fit.problem, fit.plan, split.held
    order = torch.cat(shuffled_strata(split.groups.ids, torch.Generator().manual_seed(plan.settings.seed)))
    folds = order.argsort() % _FOLDS
    outputs = torch.empty(len(held), len(problem.label_prototypes), fit.solution.outputs_per_label)
    with warnings.catch_warnings(action="ignore", category=DebiasWarning):  # the fit itself gave those that matter
        for fold in folds.unique():
            others = torch.cat([split.kept, held[folds != fold]]).sort().values
            solution = fit.winning_fix.solve(problem.subset(others))
            outputs[folds == fold] = solution.outputs(problem.features[held[folds == fold]])
    return outputs


def _propose(fit: Fit, split: EncoderSplit) -> Candidate[Fit]:
    """A head is overconfident on the rows that its encoder learned, so a winner is calibrated on the others.

    That happens after the judge has seen them.
    """
    outputs = held_out_outputs(fit, split)

    def build() -> Fit:
        labels, ones = split.groups.labels, torch.ones(len(outputs))
        weights = SoftGroups.of(labels, split.groups.probabilities, ones).balancing_weights()
        head, scale = fit.solution.head, inverse_temperature(outputs, labels, weights)
        head = replace(head, weight=head.weight * scale, bias=head.bias * scale)
        return replace(fit, solution=replace(fit.solution, head=head))

    return Candidate(FINE_TUNED, outputs.logsumexp(2), build, Cost.ENCODER)
