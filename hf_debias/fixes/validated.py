"""Baselines that tune or fit on the groups of validation rows."""

from collections.abc import Callable

import torch
from torch import Tensor

from hf_debias.data.examples import Examples
from hf_debias.data.prompts import Prompts
from hf_debias.errors import InputError, warn
from hf_debias.fixes.fix import Fix, Problem
from hf_debias.fixes.solution import Solution
from hf_debias.limits import are_crossed
from hf_debias.solvers.error_heads import fit_afr, fit_ccr, fit_jtt
from hf_debias.solvers.group_heads import fit_dfr, fit_group_dro
from hf_debias.solvers.groups import groups_per_label
from hf_debias.solvers.linear import LinearHead
from hf_debias.solvers.logistic import fit_logistic
from hf_debias.solvers.selection import HELD_OUT_SHARE, Sample, hold_out

_FEWEST_VALIDATION_ROWS = 10
_JTT_WEIGHT = 6  # its authors' for both of their text sets


class _Validated(Fix):
    validation = "tuning"
    fit: Callable[[Sample, Sample, int], LinearHead]

    def solve(self, problem: Problem) -> Solution:
        train, validation = Sample(problem.features[:], problem.labels, problem.groups.ids), problem.validation
        unseen, labels = problem.unseen, problem.labels
        if validation is None and unseen is not None and len(labels[unseen].unique()) == len(labels.unique()):
            train, validation = train[~unseen], train[unseen]
        elif validation is None:
            train, validation = (train[rows] for rows in hold_out(labels, HELD_OUT_SHARE, problem.seed))
        sizes = problem.groups.sizes
        counts = torch.bincount(validation.groups, minlength=(int(labels.max()) + 1) * groups_per_label(sizes))
        if (counts if are_crossed(sizes) else counts[counts > 0]).min() < _FEWEST_VALIDATION_ROWS:
            warn(
                f"Some groups have under {_FEWEST_VALIDATION_ROWS} validation rows. That makes dfr unreliable, and "
                "the tuning of jtt, afr, ccr and group-dro. Give more rows of each group with --validation."
            )
        return Solution(self.fit(train, validation, problem.seed))


class Jtt(_Validated):
    """Just Train Twice."""

    name, citation, fit = "jtt", "Liu et al. 2021 (JTT).", staticmethod(fit_jtt)
    summary = "Its linear head was fitted with extra weight on a first head's mistakes."

    def emphasis(self, problem: Problem) -> Tensor:
        """The first model must not have memorised its rows, and a penalised head on frozen features has not."""
        features, labels = problem.features[:], problem.labels
        first = fit_logistic(features, labels, seed=problem.seed)
        return 1.0 + (_JTT_WEIGHT - 1) * (first(features).argmax(1) != labels)


class Afr(_Validated):
    """Automatic Feature Reweighting."""

    name, citation, fit = "afr", "Qiu et al. 2023 (AFR).", staticmethod(fit_afr)
    summary = "Its linear head was retrained with extra weight on the rows that it doubted."

    def check(self, examples: Examples, prompts: Prompts) -> None:
        """Some label must have rows for both stages."""
        if torch.bincount(examples.labels).max() < 3:
            raise InputError(f"afr splits its training rows, and {examples.table.name} has too few. Add rows.")


class Ccr(_Validated):
    """The second stage of the Causally Calibrated Robust classifier."""

    name, citation, fit = "ccr", "Zhou and Zhu 2025 (CCR), second stage only.", staticmethod(fit_ccr)
    summary = "Its linear head was retrained to balance a first head's hits and mistakes."


class Dfr(_Validated):
    """Deep Feature Reweighting."""

    name, citation, fit = "dfr", "Kirichenko et al. 2023 (DFR).", staticmethod(fit_dfr)
    summary, validation = "Its linear head was fitted on group-balanced validation rows.", "fitting"


class GroupDro(_Validated):
    """Group DRO on the head alone."""

    name, fit = "group-dro", staticmethod(fit_group_dro)
    summary = "Its linear head was trained to do well on the worst group."
    training_groups, objective = True, "group_dro"
