"""From classifiers' outputs to a report: intervals, notes, and a sample of mistakes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hf_debias.auditing.inputs import Inputs, Output, Target
from hf_debias.auditing.notes import group_notes, score_notes
from hf_debias.auditing.report import AuditReport, ComparisonReport
from hf_debias.auditing.results import GroupResult, Inference, Mistake
from hf_debias.auditing.score_results import ScoreResult
from hf_debias.data.values import is_missing
from hf_debias.errors import InputError
from hf_debias.limits import MAX_GROUPS
from hf_debias.scoring.before_after import BeforeAfter
from hf_debias.scoring.caveats import gap_caveats, prediction_caveats, worst_group_caveats
from hf_debias.scoring.columns import Column
from hf_debias.scoring.estimates import Estimator
from hf_debias.scoring.intervals import GroupFigures
from hf_debias.scoring.measures import ScoredRows
from hf_debias.scoring.outcomes import pair_outcomes
from hf_debias.scoring.paired import PairedRows
from hf_debias.scoring.prediction_powered import Guesses, strata_of
from hf_debias.scoring.sampled_rows import SampledRows
from hf_debias.scoring.scores import GroupScores, lowest

_MISTAKES = 12
_CHOSEN = (
    "The rows whose group is known do not look like a random sample of their label: the prompts read them differently "
    "from the others. The estimates may then be biased, and their intervals too narrow. Use audit --ask to draw rows."
)


@dataclass(frozen=True)
class AuditOptions:
    """The arguments of `audit` that say how to score."""

    by_label: bool = True
    min_group_size: int = 1
    group_weights: Mapping[Any, float] | None = None
    seed: int = 0


def measure(inputs: Inputs, options: AuditOptions) -> AuditReport:
    """The report on the one label, or on the worst of several with all of them in its `labels`."""
    reports = {target.name: _target_report(target, inputs, options) for target in inputs.targets}
    worst = min(reports, key=lambda name: np.nan_to_num(reports[name].worst_group_accuracy, nan=2))
    report = reports[worst]
    if len(reports) > 1:
        warnings = [f"{name}: {warning}" for name, each in reports.items() for warning in each.warnings]
        name = report.name if all(each.name == report.name for each in reports.values()) else "predictions"
        report = replace(report, name=name, worst_label=worst, labels=reports, notes=[], warnings=warnings)
    warnings = list(dict.fromkeys([*inputs.caveats, *report.warnings]))
    return replace(report, notes=[*inputs.notes, *report.notes], warnings=warnings)


def score(predictions: Column, target: Target, inputs: Inputs, options: AuditOptions, *, compared: bool) -> GroupScores:
    """One classifier's scores per group."""
    outcomes = pair_outcomes(predictions, target.references, target.pos_label)
    scores = GroupScores(outcomes, inputs.grouping, options.by_label, options.min_group_size)
    if compared and len(scores.group_keys) > MAX_GROUPS:
        raise InputError(
            f"Two classifiers can be compared on {MAX_GROUPS:,} groups, and there are {len(scores.group_keys):,}. "
            "Audit each alone, or pass --no-by-label."
        )
    return scores


def _target_report(target: Target, inputs: Inputs, options: AuditOptions) -> AuditReport:
    """The last classifier's report, compared with the first if there are two."""
    scores = [
        score(each.predictions, target, inputs, options, compared=len(target.outputs) > 1) for each in target.outputs
    ]
    guesses = inputs.guesses if inputs.guesses and not inputs.guesses.answered.all() else None
    pair = _paired(target, scores, options.seed) if len(scores) > 1 else None
    estimator = None
    if guesses and guesses.answered.any():
        estimator = Estimator(pair.classifiers if pair else scores, guesses, options.seed)
    inference = Inference(inputs.inferred, prompts_in_doubt=inputs.prompts_in_doubt) if guesses else None
    caveats = []
    if estimator:
        answers = int(estimator.guesses.answered.sum())
        inference = Inference(inputs.inferred, answers, *estimator.answers_to_halve(), inputs.prompts_in_doubt)
        caveats += [_CHOSEN] * estimator.guesses.look_chosen(estimator.strata)
    reports, rankings = [], []
    for index, output, each in zip((0, -1), target.outputs, scores, strict=False):
        figures = estimator.figures(index) if estimator else GroupFigures.of(each)
        rankings.append(rows := _scored_rows(output, target, each, scores, guesses if estimator else None))
        found = ScoreResult.of(rows, str(target.positive), output.threshold) if rows else None
        report = _report(output.name, each, figures, found, inference, inputs, options.seed)
        if (weights := options.group_weights) is not None:
            weighted = estimator.weighted_accuracy(index, weights) if estimator else each.weighted_accuracy(weights)
            report = replace(report, weighted_accuracy=weighted)
        reports.append(report)
    baseline, report = reports[0], reports[-1]
    if pair:
        if report.name == baseline.name:
            report = replace(report, name=f"{report.name} (2)")
        thresholds = [output.threshold for output in target.outputs]
        facts = BeforeAfter.of(pair, rankings, thresholds, inference.attributes if inference else [], estimator)
        p_values = [] if pair.binary and facts.overall else pair.p_values(estimator)
        comparison = ComparisonReport(baseline, facts, report.name, p_values, options.min_group_size)
        report = replace(report, comparison=comparison)
        caveats += [f"{baseline.name}: {caveat}" for caveat in prediction_caveats(scores[0])]
    return replace(report, warnings=report.warnings + caveats)


def _paired(target: Target, scores: list[GroupScores], seed: int) -> PairedRows:
    """Of two classes without scores, either may be the positive one: that only swaps the names of the two errors."""
    labels = target.references.names
    positive = target.positive or (labels[-1] if len(labels) == 2 else None)
    return PairedRows(scores[0], scores[1], positive, target.outputs[0].scores if target.positive else None, seed)


def _scored_rows(
    output: Output, target: Target, scores: GroupScores, compared: list[GroupScores], guesses: Guesses | None
) -> ScoredRows | None:
    if output.scores is None or target.positive is None:
        return None
    outcomes = scores.outcomes
    is_positive = np.equal(outcomes.labels, target.positive)
    positive, flagged = is_positive[outcomes.true], is_positive[outcomes.predicted]
    given = positive, output.scores, scores.grouping, flagged, scores.min_group_size
    if guesses:
        return SampledRows(*given, answered=guesses.answered, strata=strata_of([each.outcomes for each in compared]))
    return ScoredRows(*given)


def _report(
    name: str,
    scores: GroupScores,
    figures: GroupFigures,
    score_result: ScoreResult | None,
    inference: Inference | None,
    inputs: Inputs,
    seed: int,
) -> AuditReport:
    rates, worst = figures.accuracies, lowest(figures.accuracies)
    arrays = rates.totals.astype(int), rates.values, figures.low, figures.high, rates.counted
    columns: list[Sequence[Any]] = [array.tolist() for array in arrays]
    groups = [GroupResult(*key, *cells) for key, *cells in zip(scores.group_keys, *columns, strict=True)]
    caveats = prediction_caveats(scores)
    if not (inference and inference.answers):  # these count the rows of groups that are known
        caveats += [*worst_group_caveats(scores), *gap_caveats(scores, odds=False), *gap_caveats(scores, odds=True)]
    if score_result and score_result.summary["auc"].high < 0.5:
        caveats.append(
            f"The scores rank rows of {score_result.positive_label!r} below the others. If they are the scores of "
            "another class, name it with --pos-label."
        )
    headline: dict[str, Any] = figures.headline
    return AuditReport(
        name=name,
        data=inputs.source.name,
        attribute=scores.grouping.title,
        count=len(scores.correct),
        intervals=figures.intervals,
        positive_labels=scores.positive_labels,
        groups=groups,
        worst_group=None if worst is None else groups[worst],
        mistakes=_sample_mistakes(scores, worst, inputs, seed),
        notes=group_notes(scores, figures, groups) + (score_notes(score_result, inference) if score_result else []),
        warnings=caveats,
        scores=score_result,
        inference=inference,
        **headline,
    )


def _sample_mistakes(scores: GroupScores, group: int | None, inputs: Inputs, seed: int) -> list[Mistake]:
    """A random sample, since the first rows of a sorted file are not typical."""
    if group is None:
        return []
    rows = scores.rows_of(group)
    wrong = rows[~scores.correct[rows]]
    if inputs.guesses:
        wrong = wrong[inputs.guesses.likely[wrong]]
    labels, outcomes, source = scores.outcomes.labels, scores.outcomes, inputs.source
    return [
        Mistake(
            int(source.row_numbers[row]),
            labels[outcomes.true[row]],
            labels[outcomes.predicted[row]],
            tuple("" if is_missing(column[row]) else str(column[row]).strip() for column in source.texts),
            None if source.images is None else source.images[row],
        )
        for row in sorted(np.random.default_rng(seed).choice(wrong, min(len(wrong), _MISTAKES), replace=False))
    ]
