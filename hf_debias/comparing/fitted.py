"""Trials of `fit`'s methods, on one encoding of texts or images."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from torch import Tensor

from hf_debias.comparing.trials import Trials, run_trials
from hf_debias.encoders.encoder import Encoded
from hf_debias.errors import InputError, warn
from hf_debias.fitting.fit import Fit, problem_of
from hf_debias.fitting.planning import Plan
from hf_debias.fitting.settings import check_settings
from hf_debias.fixes import DEFAULT_FIX, FIXES, fix_named
from hf_debias.fixes.fix import Problem
from hf_debias.fixes.plain import PlainHead
from hf_debias.fixes.solution import Projection, Solution
from hf_debias.groups import COMBINED
from hf_debias.groups.columns import column_of
from hf_debias.groups.doubts import doubts_about
from hf_debias.groups.evidence import Evidence
from hf_debias.groups.inference import infer_groups
from hf_debias.groups.membership import Groups, Membership
from hf_debias.judging.candidates import BIASES_ONLY
from hf_debias.judging.folds import Folds
from hf_debias.tasks.evaluation import Evaluation, HeldOut
from hf_debias.tasks.task import Task


def plan_methods(task: Task, names: Sequence[str] | None) -> dict[str, Plan]:
    """Plans for names such as "jtt" or "prift:oracle". By default, for every method that the data allows."""

    def plan(name: str) -> Plan:
        return Plan.of(task, check_settings(task.sources, method=name))

    if names:
        return {name: plan(name) for name in [*names, BIASES_ONLY]}
    # For images, the zero-shot workflow has its own rows.
    usual = [name for name in FIXES if name != "zero-shot" or not task.train.layout.images]
    usual = [name for name in usual if not (task.label_sets and fix_named(name).prototypes)]
    has_columns = all(column_of(task.train.table, confounder) for confounder, _ in task.confounders)
    plans = {}
    for name in [*usual, *[f"{DEFAULT_FIX}:oracle", "prift-refined:oracle"] * has_columns]:
        try:
            plans[name] = plan(name)
        except InputError as error:
            if name == DEFAULT_FIX:
                raise
            warn(f"Leaving out {name}: {error}")
    return plans


def run_fitted_trials(
    plans: Mapping[str, Plan], train: Encoded, evaluation: Evaluation, seeds: Sequence[int], *, verbose: bool
) -> list[Trials]:
    """Fit each plan once per seed, as `fit` would, and predict the evaluation rows. The plans share their rows.

    If the evaluation rows are the training rows, each is predicted by a fit to the other folds. There is one entry for
    each of the task's decisions.
    """
    held_out, task, found = evaluation.held_out(train, progress=verbose), evaluation.task, []
    whole = _Runner(train, held_out, cross_fitted=evaluation.examples is task.train)
    for decision in range(task.decisions):
        runner = replace(whole, decision=decision, projections={})
        runs = {name: partial(runner.run, name, plan) for name, plan in plans.items()}
        examples = task.deciding(decision, held_out.encoded.examples)
        trials = run_trials(runs, seeds, examples.label_names, progress=verbose)
        found.append(Trials.of(trials, examples.references, held_out.attributes, runner.views()))
    return found


def group_labels_used(record: Mapping[str, Any]) -> str:
    """From a model's `fit_settings`, which true confounder values shaped it."""
    training = set(record["assignment"].values())
    validation = set(record.get("validation", {}).get("assignment", {}).values())
    in_training = "train" if "oracle" in training else "part of train" if "probe" in training else None
    if validation & {"oracle", "probe"}:
        return f"{in_training} + val" if in_training else f"val ({record['validation']['use']})"
    if in_training:
        return in_training
    sources = training | validation
    return "none" if not sources else "none (keywords)" if sources == {"keywords"} else "none (inferred)"


@dataclass
class _Runner:
    """Runs plans on the same rows. Those with the same evidence share their groups."""

    train: Encoded
    held_out: HeldOut
    cross_fitted: bool
    decision: int = 0
    memberships: dict[tuple[Any, ...], Membership] = field(default_factory=dict)
    projections: dict[str, Projection] = field(default_factory=dict)

    def run(self, name: str, plan: Plan, seed: int) -> tuple[Tensor, str]:
        plan = replace(plan, settings=replace(plan.settings, seed=seed))
        groups = Groups(self.train.examples.labels, [self._membership(each, plan) for each in plan.evidence])
        plan, train, groups = plan.deciding(self.decision, self.train, groups)
        for doubt in (doubt for each in plan.in_use(groups) for doubt in doubts_about(train.examples, each)):
            warn(doubt)
        supervision, problem = group_labels_used(plan.supervision(groups)), problem_of(plan, train, groups)
        if self.cross_fitted:
            return self._cross_predicted(plan, problem), supervision
        solution = self._solve(plan, problem)
        if solution.projection and any(solution.projection.strengths):
            self.projections[name] = solution.projection
        return self.held_out.logits(solution), supervision

    def _solve(self, plan: Plan, problem: Problem) -> Solution:
        fit = Fit(plan, self.train, problem, plan.fix.solve(problem), plan.settings.name)
        return (fit.judged(PlainHead(problem)) if fit.is_open_to_judge else fit).solution

    def _cross_predicted(self, plan: Plan, problem: Problem) -> Tensor:
        def predict(kept: Tensor, held: Tensor) -> Tensor:
            return problem.subset(held).logits(self._solve(plan, problem.subset(kept)))

        return Folds.deal(problem.labels, problem.labels, problem.inputs, problem.seed).of_all().cross_fit(predict)

    def views(self) -> dict[str, Any]:
        before = self.held_out.encoded.embeddings[:]
        views = {"The encoder's embeddings": before.numpy()}
        if self.projections:
            name = DEFAULT_FIX if DEFAULT_FIX in self.projections else next(iter(self.projections))
            views[f"After the projection of {name}"] = self.projections[name](before).numpy()
        return views

    def _membership(self, evidence: Evidence, plan: Plan) -> Membership:
        seed = plan.settings.seed if evidence.is_open and evidence.rule in (COMBINED, "probe") else 0
        key = evidence.confounder.name, evidence.rule, evidence.column, seed
        if key not in self.memberships:
            (self.memberships[key],) = infer_groups([evidence], self.train, plan.task.sources, seed).memberships
        return self.memberships[key]
