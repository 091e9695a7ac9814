"""A fit to rows that have several labels: a yes or no for each, from the same embeddings and groups."""

from collections.abc import Sequence
from dataclasses import replace

import torch

from hf_debias.errors import InputError, listing, warn
from hf_debias.fitting.fit import Fit
from hf_debias.fitting.planning import Plan
from hf_debias.fixes.solution import Solution
from hf_debias.models.modeling_debiased import MULTI_LABEL, DebiasedClassifier
from hf_debias.solvers.linear import LinearHead


def check_several(plan: Plan, *, fine_tune: bool) -> None:
    """Refuse what cannot give a head with an output per label, and name the labels that get none."""
    if (sets := plan.task.label_sets) is None:
        return
    if fine_tune:
        raise InputError(
            "--fine-tune needs one label per row. To train an encoder on several, use GroupRobustTrainer with "
            "add_groups."
        )
    if constant := [name for name in sets.all_names if name not in sets.names]:
        warn(f"All rows of {plan.task.train.table.name} agree on {listing(constant)}, so the model has no such output.")


def joined_model(fits: Sequence[Fit]) -> DebiasedClassifier:
    """One model whose outputs are the log-odds of each fit's second label."""
    first, heads = fits[0], [fit.solution.folded() for fit in fits]
    weight, bias = (
        torch.stack([part[1] - part[0] for part in parts])
        for parts in ([head.weight for head in heads], [head.bias for head in heads])
    )
    names = [fit.train.examples.label_names[1] for fit in fits]
    model = replace(
        first,
        train=replace(first.train, examples=first.train.examples.relabelled(first.problem.labels, names)),
        problem=replace(first.problem, label_prototypes=torch.stack([fit.problem.label_prototypes[1] for fit in fits])),
        solution=Solution(LinearHead(weight, bias, heads[0].penalty), first.solution.projection, False),
        winner=next((fit.winner for fit in fits if fit.winner == first.plan.settings.name), first.winner),
    ).model()
    model.config.problem_type = MULTI_LABEL
    return model
