"""The steps from a solved problem to a judged model."""

from dataclasses import asdict, replace

from hf_debias.auditing.console import side_by_side
from hf_debias.errors import listing
from hf_debias.fitting.cross_fitting import forecast
from hf_debias.fitting.evaluation import HeldOut
from hf_debias.fitting.fine_tuning.workflow import fine_tune
from hf_debias.fitting.fit import Fit
from hf_debias.fitting.posing import Supervision
from hf_debias.fitting.tuning import FineTuning
from hf_debias.fitting.verdict import Verdict
from hf_debias.hub.evaluations import record_evaluation, titled
from hf_debias.hub.saving import rescuing
from hf_debias.models.modeling_debiased import DebiasedClassifier
from hf_debias.terminal import console


def finish(frozen: Fit, tuning: FineTuning | None, held_out: HeldOut | None, *, verbose: bool) -> DebiasedClassifier:
    """Fine-tune if asked to, evaluate beside a plain classifier, and give the verdict."""
    plan, examples, name = frozen.plan, frozen.train.examples, frozen.plan.settings.name
    in_use, told = Supervision(plan, frozen.problem.groups).memberships, plan.told
    expected = frozen.solution.forecast
    if expected is None and in_use and not told and verbose and held_out is None:  # it takes six fits
        expected = forecast(plan.settings.method, frozen.problem, plan.options)
    predictions = {}
    if held_out and (tuning or name != "erm"):
        predictions["erm, frozen" if tuning else "erm"] = held_out.predict(frozen.plain().solution)

    final, record = fine_tune(frozen, tuning, progress=verbose) if tuning else (frozen, None)
    model, report, measured = final.model(), None, ""
    if record:
        model.config.fit_settings["fine_tuning"] = record
    if held_out:
        if final is not frozen:
            with rescuing(model):
                encoded = replace(held_out.encoded, encoder=final.train.encoder)
                held_out = replace(held_out, encoded=encoded).encoded_again(progress=verbose)
        predictions[f"{name}, fine-tuned" if tuning else name] = held_out.predict(final.solution)
        reports, measured = held_out.audit(predictions, plan.settings.seed)
        record_evaluation(model, reports)
        *_, report = reports.values()
        if verbose:
            table = side_by_side(titled(reports, model.config.fit_settings))
            console().print("Accuracy on the evaluation rows, with 95% intervals", table, "", sep="\n")

    baseline = "a plain classifier" + ", and before fine-tuning" * (final is not frozen)
    winner = f"The {record['winner']} encoder won on {record['held_out_rows']:,} held-out rows." if record else ""
    verdict = Verdict.of(examples, in_use, expected, report, measured, baseline, winner)
    if told:
        source = (
            f"The groups of {listing(told)} were given for the validation rows, and can be trusted as far as those."
        )
        expectation = verdict.expected and "No gain or cost was foretold."
        verdict = replace(verdict, groups=f"{source} {verdict.groups}" if in_use else source, expected=expectation)
    model.config.fit_settings["verdict"] = asdict(verdict)
    if verbose:
        console().print(verdict)
    return model
