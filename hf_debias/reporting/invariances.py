"""A report's facts on invariances, in words and as a table."""

from hf_debias.errors import listing
from hf_debias.judging.candidates import NO_CHANGE
from hf_debias.judging.edits import Shift
from hf_debias.reporting.facts import ALL_LAYERS, EMBEDDINGS, LAST_LAYER, InvarianceFacts

HEADING = "Edits that should not matter (invariances), on texts held out from their repair"
COLUMNS = ("invariance", "measure", "texts", "before", "after", "change (95% interval)")
EXPLANATION = (
    "Each text is scored in a few edited versions, and lower is better. Flips: the share of texts whose versions get "
    "different predictions. Spread: the versions' highest score minus their lowest, on average. New terms: the spread "
    "for terms that were held out from the first part of the repair, measured after that part."
)
_DONE = {
    LAST_LAYER: "the last layer was retrained",
    EMBEDDINGS: "the listed terms and the words most like them now share one word embedding",
    ALL_LAYERS: "all layers were trained to ignore the edits, and to keep their scores on other texts",
}
_TRIED = {LAST_LAYER: "A new last layer", EMBEDDINGS: "Merging word embeddings", ALL_LAYERS: "Training all layers"}
_OBJECTIONS = {
    "no gain": "did not clearly help",
    "invariance": "made another invariance worse",
    "positives": "lost true positives that have the terms",
    "ordinary": "changed too many ordinary predictions",
    "new terms": "did worse on terms that it had not seen",
    "groups": "harmed the worst group of a confounder",
    "diverged": "diverged",
}


def table(facts: InvarianceFacts) -> list[tuple[str, ...]]:
    """The cells under `COLUMNS`."""
    rows: list[tuple[str, ...]] = []
    for each in facts.figures:
        rows.append((each.name, "flips", *_cells(each.flips, percent=True)))
        spreads = {"spread": each.spread, "new terms": each.new_terms}
        rows += [(each.name, measure, *_cells(shift)) for measure, shift in spreads.items() if shift]
    return rows


def change(facts: InvarianceFacts) -> str:
    """What was done for the invariances, and what became of each."""
    leaned = [each for each in facts.figures if each.leaned]
    ignored = [each.name for each in facts.figures if not each.leaned and not each.leans]
    sentences = [f"The model already ignores the edits of {listing(ignored)}."] if ignored else []
    if facts.winner != NO_CHANGE:
        sentences.append(f"For {listing(each.name for each in leaned or facts.figures)}, {_DONE[facts.winner]}.")
    if facts.merged and facts.winner != EMBEDDINGS:
        sentences.append(f"Also, {_DONE[EMBEDDINGS]}.")
    sentences += [
        f"{_TRIED[name]} was tried and not kept: it {_OBJECTIONS[reason]}." for name, reason in facts.objections.items()
    ]
    for each in facts.figures:
        if each.leaned or each.leans:
            after = f", and now of {each.flips.after:.0%}" * (each.spread.after != each.spread.before)
            rest = " They still sway the model." * each.leans
            sentences.append(
                f"The edits of {each.name!r} changed the prediction of {each.flips.before:.0%} of held-out texts"
                f"{after}.{rest}"
            )
    if found := facts.mistakes:
        sentences.append(
            f"Of the {found.rows:,} reported mistakes, {found.before:,} were wrong and {found.after:,} still are. They "
            "were learned from, so only the held-out texts show that the fix carries over."
        )
    return " ".join(sentences)


def side_effects(facts: InvarianceFacts) -> str:
    """What else has changed."""
    sentences = []
    if changed := facts.changed:
        what = "built-in sentences" if facts.synthetic else "held-out rows"
        sentences.append(
            f"Of {changed.count:,} unedited {what} without a listed term, {round(changed.after * changed.count):,} "
            f"({changed.after:.1%}) get a different prediction."
        )
    if caught := facts.caught:
        sentences.append(f"On {caught.count:,} held-out positive rows with a listed term, recall was {_both(caught)}.")
    if caught := facts.caught_synthetic:  # versions of a few sentences, so an interval would be too narrow
        both = f"{caught.before:.0%} before and {caught.after:.0%} after"
        sentences.append(f"On {caught.count:,} synthetic abusive sentences with a listed term, recall was {both}.")
    if groups := facts.groups:
        sentences.append(
            f"On {groups.count:,} held-out rows, worst-group accuracy across this step was {_both(groups)}."
        )
    return " ".join(sentences)


def _both(shift: Shift) -> str:
    interval = f"95% interval of the change: {100 * shift.low:+.0f} to {100 * shift.high:+.0f} points"
    return f"{shift.before:.0%} before and {shift.after:.0%} after ({interval})"


def _cells(shift: Shift, *, percent: bool = False) -> tuple[str, ...]:
    changes = shift.after - shift.before, shift.low, shift.high
    figures = [f"{each:.1%}" if percent else f"{each:.3f}" for each in (shift.before, shift.after)]
    change, low, high = (f"{100 * each:+.1f}" if percent else f"{each:+.3f}" for each in changes)
    return f"{shift.count:,}", *figures, f"{change} ({low} to {high})"
