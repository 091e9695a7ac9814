"""A report's facts in words, once for the terminal, the page, the card and the config."""

from collections.abc import Callable
from dataclasses import replace

from hf_debias.errors import listing
from hf_debias.groups.interview import DEFAULT_COUNT
from hf_debias.judging.candidates import BIASES_ONLY, NO_CHANGE, Race
from hf_debias.judging.judge import LEAST_GAIN
from hf_debias.reporting import invariances
from hf_debias.reporting.facts import (
    ALL_LAYERS,
    DISTILLED,
    EMBEDDINGS,
    LAST_LAYER,
    DeepFacts,
    Facts,
    GroupFacts,
    Measurement,
    Outcome,
)
from hf_debias.scoring.paired import Paired

TITLES = {
    "groups": "Groups",
    "rows": "Rows",
    "change": "Change",
    "encoder": "Encoder",
    "invariances": "Invariances",
    "side_effects": "Side effects",
    "expected": "Expected",
    "measured": "Measured",
    "threshold": "Threshold",
    "next_step": "Next",
}
OTHER_ROWS = "Repair on labelled rows that it was not trained on, such as its validation set."
BIASES_ONLY_MEANING = (
    "“Biases only” is that model with only the bias terms of its last layer tuned for the worst group, which is like "
    "moving its thresholds. That removes no shortcut, so a fix has to beat it."
)
_THRESHOLDS_TUNED = "with only its thresholds tuned (“biases only”)"
_TEACHER = "a teacher (a separate, debiased classifier)"
_PARTLY_TRUSTED = 0.75


def verdict(facts: Facts) -> dict[str, str]:
    """A few sentences under each key of `TITLES`. They are empty where there is nothing to say."""

    def for_each(word: Callable[[Facts, Outcome], str]) -> str:
        """Outputs of which the same is said share it."""
        labels: dict[str, list[str | None]] = {}
        for each in facts.outcomes:
            labels.setdefault(word(facts, each), []).append(each.label)
        if len(labels) <= 1:
            return next(iter(labels), "")
        return " ".join(f"For {listing(names)}: {text}" for text, names in labels.items() if text)

    return {
        "groups": _groups(facts),
        "rows": _rows(facts),
        "change": for_each(_change),
        "encoder": _encoder(facts),
        "invariances": invariances.change(facts.invariances) if facts.invariances else "",
        "side_effects": " ".join(filter(None, [_changed(facts), for_each(_predictions_changed)])),
        "expected": for_each(_expected),
        "measured": for_each(_measured),
        "threshold": for_each(_threshold),
        "next_step": _unused_columns(facts) + _next_step(facts),
    }


def _groups(facts: Facts) -> str:
    alike: dict[GroupFacts, list[str]] = {}  # such as a column per identity
    for each in facts.groups:
        alike.setdefault(replace(each, name=""), []).append(each.name)
    sentences = [_trust(each, names) for each, names in alike.items()]
    if facts.validation_groups:
        names = listing(facts.validation_groups)
        sentences.insert(
            0, f"The groups of {names} were given for the validation rows, and can be trusted as far as those."
        )
    return " ".join(sentences) or ("" if facts.invariances else "No groups were used in fitting.")


def _trust(groups: GroupFacts, names: list[str]) -> str:
    subject = f"The groups of {listing(names, len(names))}, {'each ' * (len(names) > 1)}{groups.origin},"
    if groups.fault:
        return f"{subject} cannot be trusted: {groups.fault}."
    if groups.collapse:
        return f"{subject} cannot be trusted to tell the shortcut from the label: {groups.collapse}."
    if not groups.inferred:
        return f"{subject} can be trusted as far as that source can."
    degree = "can be partly trusted" if groups.trust >= _PARTLY_TRUSTED else "are only rough"
    degree, share = "can be trusted" if groups.trusted else degree, min(groups.trust, 0.99)
    return f"{subject} {degree}: an estimated {share:.0%} of each group's rows belong there."


def _rows(facts: Facts) -> str:
    left_out = facts.left_out
    counts = {
        "training rows that copy another": left_out.copies,
        "evaluation rows that were also trained on": left_out.seen,
        "evaluation rows that copy another": left_out.repeated,
    }
    parts = "; ".join(f"{what}, {count:,}" for what, count in counts.items() if count)
    return parts and f"{facts.rows:,} distinct rows were used for training. Left out: {parts}."


def _change(facts: Facts, outcome: Outcome) -> str:
    if facts.invariances and facts.invariances.taken_back:
        return "A repair of the confounders made an invariance worse, so it was taken back."
    if outcome.deep is None:
        return _last_layer(facts, outcome) if facts.groups or not facts.invariances else ""
    deep = _deep(outcome.deep)
    return deep if outcome.winner == DISTILLED else f"{_last_layer(facts, outcome)} {deep}"


def _deep(deep: DeepFacts) -> str:
    figures, student = deep.race.figures, deep.student
    rival = "a plain classifier" if deep.stand_in else "the model"
    *_, teacher = figures.values()
    compared = (
        f"In cross-validation, the teacher's worst-group accuracy is {teacher.worst_group:.0%}. That of {rival} is "
        f"{figures[NO_CHANGE].worst_group:.0%}, or {figures[BIASES_ONLY].worst_group:.0%} {_THRESHOLDS_TUNED}."
    )
    if deep.stand_in:
        compared += " The model itself was not compared, since it seems to have been trained on these rows."
    if student is None:
        return f"No deeper repair was made. It would train all layers to imitate {_TEACHER}. {compared}"
    if not student.wins:
        return (
            f"Training all layers did not help enough: on {student.rows:,} held-out rows, worst-group accuracy was "
            f"{student.own.worst_group:.0%}, against {student.rival.worst_group:.0%} without it."
        )
    more = f", on {deep.unlabelled:,} unlabelled rows too" * bool(deep.unlabelled)
    return f"All layers were trained to imitate {_TEACHER}{more}. {compared}"


def _changed(facts: Facts) -> str:
    return invariances.side_effects(facts.invariances) if facts.invariances and facts.changed else ""


def _predictions_changed(facts: Facts, outcome: Outcome) -> str:
    if not (found := outcome.measurement) or found.changed is None or outcome.winner == NO_CHANGE:
        return ""
    rows = "evaluation rows" if found.held_out else "training rows, cross-validated"
    return f"On all {found.mean.rows:,} {rows}, {found.changed:.1%} of the predictions change."


def _last_layer(facts: Facts, outcome: Outcome) -> str:
    race = outcome.race
    if race and outcome.winner in (LAST_LAYER, EMBEDDINGS, ALL_LAYERS):  # the change was for the invariances
        moved = "only the last layer's bias terms were moved" if race.winner == BIASES_ONLY else "no fix was applied"
        return f"For the confounders, {moved}."
    if outcome.words == 1:
        return (
            "No row was found in which the shortcut points to the wrong label, so the rows cannot separate the two. "
            "The head rests on the labels' prompts instead, and is less accurate than a plain classifier wherever the "
            "shortcut points to the right label."
        )
    if outcome.words:
        return (
            "The rows alone do not clearly separate the label from the shortcut, so the head is a blend: "
            f"{outcome.words:.0%} from the labels' prompts, and the rest from the rows."
        )
    if outcome.is_fixed:
        recall = ", and its overall recall on these rows was kept" if outcome.threshold else ""
        return f"The last layer, {facts.layer}, was retrained{recall}." if facts.layer else ""
    if facts.method in ("erm", BIASES_ONLY) and not facts.layer:
        return ""
    if race is None or (race.too_few_rows and not race.shortcut):
        reason = "the rows are too few to show a shortcut"
    elif not race.shortcut:
        reason = "the model's errors do not depend on these groups" if facts.layer else "these rows show no shortcut"
        reason += f" beyond noise{', at this threshold' * bool(outcome.threshold)}"
    elif facts.layer:
        reason = "the model's errors depend on the groups"
        reason += ", but a new last layer does not clearly fix that" * (facts.method in race.figures)
    else:
        reason = f"the method {facts.method} does clearly worse"
    if outcome.winner == BIASES_ONLY:
        return (
            f"Only the biases in the last layer of {facts.base} were moved, which is like moving its thresholds and "
            f"removes no shortcut. The reason: {reason}."
        )
    return f"No fix was applied: {reason}. The result is {facts.base}."


def _encoder(facts: Facts) -> str:
    if not (record := facts.fine_tuning):
        return ""
    frozen, tuned = (record["held_out_loss"][name] for name in ("frozen", "fine-tuned"))
    if tuned is None:
        return "Fine-tuning diverged, so the frozen encoder is kept. Lower --learning-rate."
    worst = record["worst_group"]
    figures = (
        f"On {record['held_out_rows']:,} held-out training rows, worst-group accuracy is {worst['fine-tuned']:.0%} "
        f"fine-tuned and {worst['frozen']:.0%} frozen, and the loss, with all "
        f"groups weighted equally, is {tuned:.3f} against {frozen:.3f} "
        f"(p-value {max(record['p_value'], 0.001):.2g}{' or less' * (record['p_value'] < 0.001)})."
    )
    if record["winner"] == "frozen":
        return f"The frozen encoder won, and is kept, since the fine-tuned one is not clearly better. {figures}"
    return f"The fine-tuned encoder won. {figures}"


def _expected(facts: Facts, outcome: Outcome) -> str:
    race = outcome.race
    if outcome.measurement and outcome.measurement.held_out:
        return ""
    if outcome.winner == DISTILLED and outcome.deep and (student := outcome.deep.student):
        if outcome.deep.trained_on:
            return "No forecast can be made from rows that the model seems to have been trained on."
        return (
            f"On {student.rows:,} rows that were held out from the first half of training, worst-group accuracy was "
            f"about {student.own.worst_group:.0%}, and mean accuracy {student.own.mean:.0%}."
        )
    if facts.invariances and (not facts.groups or facts.invariances.winner != NO_CHANGE):
        return ""
    if race and race.memorised:
        return "No gain or cost can be estimated from rows that the model seems to have memorised."
    forecast = facts.forecast(outcome)
    span = (
        ""
        if forecast is None
        else f" On new rows, expect a worst-group accuracy of {forecast.low:.0%} to {forecast.high:.0%}."
    )
    if any(each.in_doubt for each in facts.groups):
        cost = ", and the correction may cost accuracy" if outcome.is_fixed else ""
        return f"No gain can be promised from groups that are in doubt{cost}.{span}"
    if race is None:
        return "No gain or cost was estimated." if facts.groups else "No gain or cost can be estimated without groups."
    if race.too_few_rows:
        return "No gain or cost can be estimated: too few rows have some label, or go against the shortcut."
    inferred = " Those figures are for the inferred groups." * any(each.inferred for each in facts.groups)
    return _forecast(facts, outcome, race) + inferred + span


def _forecast(facts: Facts, outcome: Outcome, race: Race) -> str:
    before, moved, after = (race.figures.get(name) for name in (NO_CHANGE, BIASES_ONLY, facts.method))
    assert before is not None
    assert moved is not None
    frozen = " and before fine-tuning" * ((facts.fine_tuning or {}).get("winner") == "fine-tuned")
    sentence = (
        f"In cross-validation{frozen}, worst-group accuracy is about {before.worst_group:.0%} for {facts.base}, "
        f"or {moved.worst_group:.0%} {_THRESHOLDS_TUNED}."
    )
    if after is None or race.gain is None or facts.method == BIASES_ONLY:
        return sentence
    if not outcome.is_fixed:
        return f"{sentence} With {'a new last layer' if facts.layer else facts.method} it was {after.worst_group:.0%}."
    gain = race.gain
    credit = f"{_points(gain.value)} points (95% interval {_points(gain.low)} to {_points(gain.high)})"
    over = f"Against “biases only”{', and with its own threshold tuned too' * bool(outcome.threshold)}, the fix adds"
    meaning = "a gain" if gain.low > 0 and gain.value >= LEAST_GAIN else "a loss" if gain.high < 0 else "within noise"
    if meaning == "a gain" and after.worst_group - before.worst_group < LEAST_GAIN:
        meaning = "beyond noise, though the worst group hardly gains at your threshold"
    return (
        f"{sentence} With the fix it is {after.worst_group:.0%}. {over} {credit}: {meaning}. Mean accuracy on rows "
        f"like these goes from {before.mean:.0%} to {after.mean:.0%}."
    )


def _measured(facts: Facts, outcome: Outcome) -> str:
    if not (found := outcome.measurement) or not found.held_out:
        return ""
    worst, mean, change = found.worst_group, found.mean, found.change
    about = "an estimated " * bool(change.inferred)
    sentence = (
        f"On {change.count:,} evaluation rows, worst-group accuracy is {about}{worst.before:.1%} for "
        f"{facts.base}, or {worst.biases_only:.1%} {_THRESHOLDS_TUNED}."
    )
    if outcome.winner == NO_CHANGE:
        return f"{sentence} Mean accuracy is {mean.before:.1%}."
    means = f"Mean accuracy goes from {mean.before:.1%} to {mean.after:.1%}."
    return f"{sentence} It is now {worst.after:.1%}{_credit(found, outcome)} {means}"


def _credit(found: Measurement, outcome: Outcome) -> str:
    change, credit = found.change, found.credit.worst_group_accuracy
    if change.outcome == "unknown":
        return ". The groups were inferred, and on the true ones even the sign of a change may differ."
    parts = [f", a change of {_paired(change.worst_group_accuracy, in_full=True)}."]
    if change.matched_threshold is not None:
        parts.append(f"With both models at equal recall, the change is {_paired(change.matched_worst_group_accuracy)}.")
    if outcome.is_fixed:
        tuned = ", and with the new model's threshold tuned too" * bool(outcome.threshold)
        parts.append(f"Against “biases only”{tuned}, it is {_paired(credit)}.")
    if found.shows_gain and outcome.is_fixed:
        meaning = "That is beyond noise: a gain."
    elif change.outcome == "loss":
        meaning = "The change is beyond noise: a loss."
    elif not found.has_all_labels:
        meaning = "These rows lack some label, so they cannot tell a gain from a moved threshold."
    elif change.outcome == "noise":
        meaning = "The change is within noise."
    else:
        meaning = "So these rows do not show that it does better than a moved threshold."
    return " ".join([*parts, meaning])


def _threshold(facts: Facts, outcome: Outcome) -> str:
    if not (threshold := outcome.threshold):
        return ""
    sentence = f"A row is flagged if its score is at least {threshold.value:g}, as before."
    if outcome.is_fixed and outcome.measurement and (overall := outcome.measurement.change.overall):
        flags, misses = overall.false_positive_rate, overall.false_negative_rate
        if overall.negatives and overall.positives:
            sentence += (
                f" Over all measured rows, false positives go from {flags.before:.1%} to {flags.after:.1%}, and "
                f"misses from {misses.before:.1%} to {misses.after:.1%}."
            )
    if threshold.better is None:
        return sentence
    worst = f"the worst {'inferred ' * any(each.inferred for each in facts.groups)}group"
    return (
        f"{sentence} A threshold of {threshold.better:g} would give {worst} an accuracy of about "
        f"{threshold.accuracy:.0%}, but would change overall recall. That is your choice, and was not applied."
    )


def _unused_columns(facts: Facts) -> str:
    if not (columns := [each.unused_column for each in facts.groups if each.unused_column]):
        return ""
    return (
        f"The table has a column {listing(columns)}, which this run did not use. True values usually do better: "
        "give it to --group-column. "
    )


def _next_step(facts: Facts) -> str:
    if facts.layer and facts.invariances and (not facts.groups or facts.invariances.taken_back):
        return _after_invariances(facts)
    if facts.memorised and not facts.is_deep:
        return OTHER_ROWS
    if step := _better_groups(facts.groups):
        return step
    if facts.layer and not any(each.is_fixed for each in facts.outcomes):
        if any(each.race and each.race.shortcut for each in facts.outcomes):
            deeper = "" if any(each.deep for each in facts.outcomes) else ", or try --depth deep"
            return f"Add rows in which the shortcut points to the wrong label{deeper}."
        return "Keep the model, or add rows of its smallest groups. To look for other shortcuts, run discover."
    measured = [each.measurement for each in facts.outcomes if each.measurement and each.measurement.held_out]
    if not measured:
        return "Check it with --eval, on held-out rows with a column that gives each row's true group."
    if any(each.change.inferred for each in measured):
        return "Fill in the true group of more evaluation rows, to make the figures more certain."
    if not all(each.has_all_labels for each in measured):
        return "Evaluate on rows of every label."
    if facts.shows_gain:
        return "The fix holds on the evaluation rows. Use the model with predict, or share it with push."
    if any(each.change.outcome == "loss" for each in measured):
        return f"Prefer {facts.base} for rows like these, or add such rows to the training data."
    if any(each.is_fixed and each.race and each.race.gain and each.race.gain.low > 0 for each in facts.outcomes):
        return "Evaluate on more rows of the small groups, to tell a change from noise."
    way = "compare" if facts.groups and all(each.described for each in facts.groups) else "fit --method"
    return (
        f"Try other methods with {way}{'' if facts.fine_tuning else ', or train the encoder too with fit --fine-tune'}."
    )


def _after_invariances(facts: Facts) -> str:
    assert facts.invariances is not None
    if any(each.measurement and each.measurement.change.outcome == "loss" for each in facts.outcomes):
        return "On the evaluation rows the repair is a loss. Keep the model as it was, or repair with rows like those."
    if any(each.leans for each in facts.invariances.figures):
        tried = ALL_LAYERS in (facts.invariances.winner, *facts.invariances.objections)
        more = "List more terms in the prompts file, and add rows that contain them" if tried else "Try --depth deep"
        return f"{more}, to remove the remaining effect. Then check the model with scan."
    return "Check the model with scan, and on rows of your own." if facts.changed else "Keep the model."


def _better_groups(groups: list[GroupFacts]) -> str | None:
    if waiting := sum(each.waiting for each in groups):
        return f"Fill in the answers file (open questions: {waiting:,}), and run this again with --overwrite."
    if faulty := [each.name for each in groups if each.fault]:
        return f"Reword the prompts for {listing(faulty)} and run this again, or let discover propose a shortcut."
    if not all(each.trusted or each.collapse for each in groups):
        if done := sum(each.questions for each in groups):  # which count towards --ask
            return f"Answer more questions with --ask {done + DEFAULT_COUNT} and the same --answers file."
        return f"Run this again with --ask {DEFAULT_COUNT} and give some rows' true group, to infer the rest better."
    if collapsed := [each.name for each in groups if each.collapse]:
        return f"Check the groups of {listing(collapsed)}, and add rows that break its link with the label."
    return None


def _paired(figure: Paired, *, in_full: bool = False) -> str:
    opening = "points (95% interval " if in_full else "("
    return f"{100 * figure.difference:+.1f} {opening}{100 * figure.low:+.1f} to {100 * figure.high:+.1f})"


def _points(fraction: float) -> str:
    return f"{round(100 * fraction):+d}"
