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
    return " ".join(sentences) or ("" if facts.invariances else "None were used in fitting.")


def _trust(groups: GroupFacts, names: list[str]) -> str:
    subject = f"The groups of {listing(names, len(names))}, {'each ' * (len(names) > 1)}{groups.origin},"
    if groups.fault:
        return f"{subject} cannot be trusted: {groups.fault}."
    if groups.collapse:
        return f"{subject} cannot be trusted to tell the shortcut from the label: {groups.collapse}."
    if not groups.inferred:
        return f"{subject} can be trusted as far as that source can."
    degree = "can be partly trusted" if groups.trust >= _PARTLY_TRUSTED else "are rough"
    degree, share = "can be trusted" if groups.trusted else degree, min(groups.trust, 0.99)
    return f"{subject} {degree}: an estimated {share:.0%} of a group's rows are in the right one."


def _rows(facts: Facts) -> str:
    left_out = facts.left_out
    counts = {
        "training rows that copy another": left_out.copies,
        "evaluation rows that were also trained on": left_out.seen,
        "evaluation rows that copy another": left_out.repeated,
    }
    parts = "; ".join(f"{what}, {count:,}" for what, count in counts.items() if count)
    return parts and f"Each row counts once, and {facts.rows:,} were learned from. Left out: {parts}."


def _change(facts: Facts, outcome: Outcome) -> str:
    if outcome.deep is None:
        return _last_layer(facts, outcome) if facts.groups or not facts.invariances else ""
    deep = _deep(outcome.deep)
    return deep if outcome.winner == DISTILLED else f"{_last_layer(facts, outcome)} {deep}"


def _deep(deep: DeepFacts) -> str:
    figures, student = deep.race.figures, deep.student
    rival = "a plain head" if deep.stand_in else "the model"
    *_, teacher = figures.values()
    compared = (
        f"In cross-validation its worst group has {teacher.worst_group:.0%}, against "
        f"{figures[NO_CHANGE].worst_group:.0%} for {rival}, and {figures[BIASES_ONLY].worst_group:.0%} with only the "
        "biases moved."
    )
    if deep.stand_in:
        compared += " That head stands in for the model, which seems to have been trained on these rows."
    if student is None:
        return f"No deeper repair was made. Its teacher would be a debiased classifier. {compared}"
    if not student.wins:
        return (
            f"Training all layers did not help enough: on {student.rows:,} held-out rows, the worst group had "
            f"{student.own.worst_group:.0%}, against {student.rival.worst_group:.0%} without it."
        )
    more = f", on {deep.unlabelled:,} unlabelled rows too" * bool(deep.unlabelled)
    return f"All layers were trained to give the scores of a teacher, a debiased classifier{more}. {compared}"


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
        moved = "only the biases were moved" if race.winner == BIASES_ONLY else "no change won"
        return f"For the confounders, {moved}."
    if outcome.words == 1:
        return (
            "No row was found that breaks the pattern, so the rows cannot teach the label apart from the shortcut. The "
            "head rests on the labels' prompts instead, and is less accurate than a plain one where the pattern holds."
        )
    if outcome.words:
        return f"Since the rows leave doubt, the labels' prompts have a share of {outcome.words:.0%} in the head."
    if outcome.is_fixed:
        recall = ", and its overall recall on these rows was kept" if outcome.threshold else ""
        return f"The last layer, {facts.layer}, was fitted anew{recall}." if facts.layer else ""
    if facts.method in ("erm", BIASES_ONLY) and not facts.layer:
        return ""
    if race is None or (race.too_few_rows and not race.shortcut):
        reason = "the rows are too few to show a shortcut"
    elif not race.shortcut:
        reason = "the model's errors do not depend on these groups" if facts.layer else "these rows show no shortcut"
        reason += f" beyond noise{', at this threshold' * bool(outcome.threshold)}"
    elif facts.layer:
        reason = "the model's errors depend on the groups"
        reason += ", but a new last layer does not clearly mend that" * (facts.method in race.figures)
    else:
        reason = f"{facts.method} does clearly worse"
    if outcome.winner == BIASES_ONLY:
        return f"Only the biases of {facts.base} were moved, which removes no shortcut: {reason}."
    return f"No change won: {reason}. The result is {facts.base}."


def _encoder(facts: Facts) -> str:
    if not (record := facts.fine_tuning):
        return ""
    frozen, tuned = (record["held_out_loss"][name] for name in ("frozen", "fine-tuned"))
    if tuned is None:
        return "Fine-tuning diverged, so the frozen encoder is kept. Lower --learning-rate."
    worst = record["worst_group"]
    figures = (
        f"On {record['held_out_rows']:,} held-out training rows, the worst group has {worst['fine-tuned']:.0%} "
        f"fine-tuned and {worst['frozen']:.0%} frozen, and the balanced loss is {tuned:.3f} against {frozen:.3f} "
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
        hopeful = " The model had been trained on them, so expect less." * outcome.deep.stand_in
        return (
            f"On {student.rows:,} rows that the first half of the repair left out, the worst group had about "
            f"{student.own.worst_group:.0%}, and all of them {student.own.mean:.0%}.{hopeful}"
        )
    if facts.invariances and (not facts.groups or facts.invariances.winner != NO_CHANGE):
        return ""
    if race and race.memorised:
        return "Nothing can be foretold from rows that the model seems to have memorised."
    forecast = facts.forecast(outcome)
    span = (
        ""
        if forecast is None
        else f" On new rows, expect {forecast.low:.0%} to {forecast.high:.0%} in the worst group."
    )
    if any(each.in_doubt for each in facts.groups):
        cost = ", and the correction may cost accuracy" if outcome.is_fixed else ""
        return f"No gain can be promised from groups that are in doubt{cost}.{span}"
    if race is None:
        return "No gain or cost was foretold." if facts.groups else "Without groups, no gain or cost can be foretold."
    if race.too_few_rows:
        return "No gain or cost can be foretold: some label, or the rows that break the pattern, are too few."
    inferred = " Those figures are for the inferred groups." * any(each.inferred for each in facts.groups)
    return _forecast(facts, outcome, race) + inferred + span


def _forecast(facts: Facts, outcome: Outcome, race: Race) -> str:
    before, moved, after = (race.figures.get(name) for name in (NO_CHANGE, BIASES_ONLY, facts.method))
    assert before is not None
    assert moved is not None
    frozen = " and before fine-tuning" * ((facts.fine_tuning or {}).get("winner") == "fine-tuned")
    sentence = (
        f"In cross-validation{frozen}, the worst group has about {before.worst_group:.0%} under {facts.base}, "
        f"and {moved.worst_group:.0%} with only its biases moved."
    )
    if after is None or race.gain is None or facts.method == BIASES_ONLY:
        return sentence
    if not outcome.is_fixed:
        return f"{sentence} With {'a new last layer' if facts.layer else facts.method} it had {after.worst_group:.0%}."
    gain = race.gain
    credit = f"{_points(gain.value)} points (95% interval {_points(gain.low)} to {_points(gain.high)})"
    over = "With both thresholds free to move, the fix adds" if outcome.threshold else "Over the moved biases, that is"
    meaning = "a gain" if gain.low > 0 and gain.value >= LEAST_GAIN else "within noise"
    if meaning == "a gain" and after.worst_group - before.worst_group < LEAST_GAIN:
        meaning = "beyond noise, but not felt by the worst group at your threshold"
    return (
        f"{sentence} With the fix it has {after.worst_group:.0%}. {over} {credit}: {meaning}. Mean accuracy on rows "
        f"like these goes from {before.mean:.0%} to {after.mean:.0%}."
    )


def _measured(facts: Facts, outcome: Outcome) -> str:
    if not (found := outcome.measurement) or not found.held_out:
        return ""
    worst, mean, change = found.worst_group, found.mean, found.change
    about = "an estimated " * bool(change.inferred)
    sentence = (
        f"On {change.count:,} evaluation rows, the worst group has {about}{worst.before:.1%} under "
        f"{facts.base}, and {worst.biases_only:.1%} with only its biases moved."
    )
    if outcome.winner == NO_CHANGE:
        return f"{sentence} Mean accuracy is {mean.before:.1%}."
    means = f"Mean accuracy goes from {mean.before:.1%} to {mean.after:.1%}."
    return f"{sentence} It now has {worst.after:.1%}{_credit(found, outcome)} {means}"


def _credit(found: Measurement, outcome: Outcome) -> str:
    change, credit = found.change, found.credit.worst_group_accuracy
    if change.outcome == "unknown":
        return ". The groups were inferred, and on the true ones even the sign of a change may differ."
    parts = [f": {_paired(change.worst_group_accuracy)} over the first"]
    if change.matched_threshold is not None:
        parts.append(f"{_paired(change.matched_worst_group_accuracy)} at equal recall")
    if outcome.is_fixed:
        parts.append(f"{_paired(credit)} over the second{', with both thresholds free' * bool(outcome.threshold)}")
    if found.shows_gain and outcome.is_fixed:
        meaning = "That is beyond noise: a gain."
    elif change.outcome == "loss":
        meaning = "That is beyond noise: a loss."
    elif not found.has_all_labels:
        meaning = "These rows lack some label, so they cannot tell a gain from a moved threshold."
    elif change.outcome == "noise":
        meaning = "That is within noise."
    else:
        meaning = "So the rows show no more than moving the biases would give."
    return f"{'; '.join(parts)} (in points, with paired 95% intervals). {meaning}"


def _threshold(facts: Facts, outcome: Outcome) -> str:
    if not (threshold := outcome.threshold):
        return ""
    sentence = f"A row is flagged from a score of {threshold.value:g}, as before."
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
        f"{sentence} At {threshold.better:g}, {worst} would have about {threshold.accuracy:.0%}, at another "
        "overall recall. That is yours to choose, and was not applied."
    )


def _unused_columns(facts: Facts) -> str:
    if not (columns := [each.unused_column for each in facts.groups if each.unused_column]):
        return ""
    return (
        f"The table has a column {listing(columns)}, which this run did not use. True values usually do better: "
        "give it to --group-column. "
    )


def _next_step(facts: Facts) -> str:
    if facts.layer and facts.invariances and not facts.groups:
        return _after_invariances(facts)
    if facts.memorised and not facts.is_deep:
        return OTHER_ROWS
    if step := _better_groups(facts.groups):
        return step
    if facts.layer and not any(each.is_fixed for each in facts.outcomes):
        if any(each.race and each.race.shortcut for each in facts.outcomes):
            deeper = "" if any(each.deep for each in facts.outcomes) else ", or try --depth deep"
            return f"Add rows that break the pattern{deeper}."
        return "Keep the model, or add rows of its smallest groups. To look for other shortcuts, run discover."
    measured = [each.measurement for each in facts.outcomes if each.measurement and each.measurement.held_out]
    if not measured:
        return "Check it with --eval, on held-out rows that have the confounder's column."
    if any(each.change.inferred for each in measured):
        return "Give more evaluation rows their true value, to firm up the figures."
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
        more = "List more terms, and give rows of your own that have them" if tried else "Try --depth deep"
        return f"{more}, to take out what is left. Then check the model with scan."
    return "Check the model with scan, and on rows of your own." if facts.changed else "Keep the model."


def _better_groups(groups: list[GroupFacts]) -> str | None:
    if waiting := sum(each.waiting for each in groups):
        return f"Fill in the answers file (open questions: {waiting:,}), and run this again with --overwrite."
    if faulty := [each.name for each in groups if each.fault]:
        return f"Reword the prompts for {listing(faulty)} and run this again, or let discover propose a shortcut."
    if not all(each.trusted or each.collapse for each in groups):
        if done := sum(each.questions for each in groups):  # which count towards --ask
            return f"Answer more questions with --ask {done + DEFAULT_COUNT} and the same --answers file."
        return f"Answer some questions with --ask {DEFAULT_COUNT}, which firms up the groups."
    if collapsed := [each.name for each in groups if each.collapse]:
        return f"Check how {listing(collapsed)} is told, and add rows that break its link with the label."
    return None


def _paired(figure: Paired) -> str:
    return f"{100 * figure.difference:+.1f} ({100 * figure.low:+.1f} to {100 * figure.high:+.1f})"


def _points(fraction: float) -> str:
    return f"{round(100 * fraction):+d}"
