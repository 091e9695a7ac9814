"""The steps from a solved problem to a judged model with its report."""

from contextlib import nullcontext

from hf_debias.fitting.fine_tuning.workflow import fine_tune
from hf_debias.fitting.fit import Fit
from hf_debias.fitting.tuning import FineTuning
from hf_debias.fixes.plain import PlainHead
from hf_debias.hub.evaluations import record_evaluation
from hf_debias.hub.saving import rescuing
from hf_debias.models.modeling_debiased import DebiasedClassifier
from hf_debias.reporting.facts import GroupFacts, Measurement, Outcome
from hf_debias.reporting.measuring import MeasuredRows
from hf_debias.reporting.report import Report
from hf_debias.tasks.evaluation import HeldOut
from hf_debias.terminal import console


def finish(frozen: Fit, tuning: FineTuning | None, held_out: HeldOut | None, *, verbose: bool) -> DebiasedClassifier:
    """Race against a plain head, fine-tune if asked to, evaluate, and report."""
    plan, examples, plain = frozen.plan, frozen.train.examples, PlainHead(frozen.problem)
    in_use = plan.in_use(frozen.problem.groups)
    wants_forecast = verbose and held_out is None and in_use and not plan.validation_groups
    judged = frozen.judged(plain) if frozen.is_open_to_judge or wants_forecast else frozen

    final, record = fine_tune(judged, tuning, progress=verbose) if tuning else (judged, None)
    model, measurement = final.model(), None
    if record:
        model.config.fit_settings["fine_tuning"] = record
    if held_out:
        with rescuing(model) if final is not judged else nullcontext():
            measurement = _evaluate(model, final, plain, held_out, progress=verbose)

    outcome = Outcome(plan.settings.name if final is not judged else judged.winner, judged.race, measurement)
    groups = [GroupFacts.of(examples, each) for each in in_use]
    report = Report(
        plan.settings.name,
        "a plain classifier",
        len(examples),
        plan.task.left_out,
        groups,
        [outcome],
        None,
        record,
        plan.validation_groups,
    )
    report.record(model)
    if verbose:
        console().print(report)
    return model


def _evaluate(
    model: DebiasedClassifier, final: Fit, plain: PlainHead, held_out: HeldOut, *, progress: bool
) -> Measurement:
    """Measure beside the plain head on the frozen encoder, and record the audits in the model."""
    examples, settings = held_out.encoded.examples, final.plan.settings
    rows = MeasuredRows(examples.labels, examples.label_names, held_out.attributes, held_out=True, seed=settings.seed)
    before = held_out.logits(plain.solution)
    after = held_out.encoded_by(final.train.encoder, progress=progress).logits(final.solution)
    reports = rows.audit({"before": before, "after": after})
    is_tuned = "fine_tuning" in model.config.fit_settings
    names = ("erm, frozen", f"{settings.name}, fine-tuned") if is_tuned else ("erm", settings.name)
    record_evaluation(model, dict(zip(names, reports.values(), strict=True)))
    return rows.measure(reports, before + plain.biases, after)
