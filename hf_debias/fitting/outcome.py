"""The steps from a solved problem to a judged model with its report."""

from collections.abc import Sequence
from contextlib import nullcontext

from hf_debias.fitting.fine_tuning.workflow import fine_tune
from hf_debias.fitting.fit import Fit
from hf_debias.fitting.invariances import Pairing
from hf_debias.fitting.several_labels import joined_model
from hf_debias.fitting.tuning import FineTuning
from hf_debias.fixes.plain import PlainHead
from hf_debias.hub.evaluations import record_evaluation
from hf_debias.hub.saving import rescuing
from hf_debias.judging.candidates import BIASES_ONLY, NO_CHANGE
from hf_debias.models.modeling_debiased import DebiasedClassifier
from hf_debias.reporting.facts import LAST_LAYER, GroupFacts, Measurement, Outcome
from hf_debias.reporting.measuring import MeasuredRows
from hf_debias.reporting.report import Report
from hf_debias.tasks.evaluation import HeldOut
from hf_debias.terminal import show_result


def finish(
    fits: Sequence[Fit], tuning: FineTuning | None, pairing: Pairing | None, held_out: HeldOut | None, *, verbose: bool
) -> DebiasedClassifier:
    """Race each decision's fit against a plain head, fine-tune if asked to, evaluate, and report."""
    plan, examples, plains = fits[0].plan, fits[0].train.examples, [PlainHead(fit.problem) for fit in fits]
    in_use, several = plan.in_use(fits[0].problem.groups), plan.task.label_sets is not None
    races = fits[0].is_open_to_judge or (verbose and held_out is None and in_use and not plan.validation_groups)
    judged = [fit.judged(plain) if races else fit for fit, plain in zip(fits, plains, strict=True)]

    finals, record, invariances = judged, None, None
    if pairing:
        pairing.check(judged)
    if tuning:
        tuned, record = fine_tune(judged[0], tuning, pairing, progress=verbose)
        finals = [tuned]
    is_tuned = finals[0] is not judged[0]
    if pairing:
        finals, invariances = pairing.apply(finals, progress=verbose)
    model, outcomes = joined_model(finals) if several else finals[0].model(), []
    if record:
        model.config.fit_settings["fine_tuning"] = record
    for decision, (frozen, final, plain) in enumerate(zip(judged, finals, plains, strict=True)):
        measurement = None
        if held_out:
            with rescuing(model) if is_tuned else nullcontext():
                measurement = _evaluate(model, final, plain, held_out, decision, progress=verbose)
        label = final.train.examples.label_names[1] if several else None
        winner = plan.settings.name if is_tuned else frozen.winner
        winner = LAST_LAYER if pairing and winner in (NO_CHANGE, BIASES_ONLY) else winner
        outcomes.append(Outcome(winner, frozen.race, measurement, label, words=final.words))

    groups = [GroupFacts.of(examples, each) for each in in_use]
    report = Report(
        plan.settings.name,
        "a plain classifier",
        len(examples),
        plan.task.left_out,
        groups,
        outcomes,
        None,
        record,
        plan.validation_groups,
        invariances,
    )
    report.record(model)
    if verbose:
        show_result(report)
    return model


def _evaluate(
    model: DebiasedClassifier, final: Fit, plain: PlainHead, held_out: HeldOut, decision: int, *, progress: bool
) -> Measurement:
    """Measure beside the plain head on the frozen encoder. A model that makes no other decision records the audits."""
    task, settings = final.plan.task, final.plan.settings
    examples = task.deciding(decision, held_out.encoded.examples)
    rows = MeasuredRows(examples.labels, examples.label_names, held_out.attributes, held_out=True, seed=settings.seed)
    before = held_out.logits(plain.solution)
    after = held_out.encoded_by(final.train.encoder, progress=progress).logits(final.solution)
    reports = rows.audit({"before": before, "after": after})
    is_tuned = "fine_tuning" in model.config.fit_settings
    names = ("erm, frozen", f"{settings.name}, fine-tuned") if is_tuned else ("erm", settings.name)
    if task.label_sets is None:
        record_evaluation(model, dict(zip(names, reports.values(), strict=True)))
    return rows.measure(reports, before + plain.biases, after)
