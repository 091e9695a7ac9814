"""Reasons to distrust a confounder's groups, as sentences for a warning."""

import re

import torch
from torch import Tensor

from hf_debias.data.examples import Examples
from hf_debias.data.prompts import Confounder, Quote
from hf_debias.data.rules import Keywords
from hf_debias.errors import listing
from hf_debias.groups.membership import Membership
from hf_debias.solvers.association import count_table

_NEGATION = re.compile(r"\b(not|no|non|never|without|neither|nor|lacks?|lacking|other than)\b|n['\u2019]t\b", re.I)
_LONGEST_DESCRIPTION = 160  # longer prompts are example texts, in which a negation is no fault
_WEAK = (
    "The {noun} differ only weakly in {name}, so many rows may be in the wrong group. Answer a few questions with "
    "--ask, or give true values with --group-column."
)
_OF_PAIRS = (
    " Prompts cannot find how the two texts of a pair relate. If you mean the words that they share, put "
    'measure = "overlap" in their place.'
)
_FAULTS = {
    "label": "The prompts for {name} seem to describe the label, not a shortcut, and correcting for the label removes "
    "the real signal. Describe what goes with the label but should not decide it. If they do that already, describe "
    "the labels too, in [labels], or answer a few questions with --ask.",
    "unrelated": "The prompts for {name} describe little or nothing in the {noun}, so the groups may be about "
    "something else. Look at the typical {noun}, describe what each side shows, or use keywords for a matter of words.",
    "contradicted": "The true values of {name} contradict its prompts. Check that each prompt stands under the right "
    "value, and is not negated.",
}
_IN_BRIEF = {
    "label": "its prompts seem to describe the label",
    "unrelated": "its prompts describe little or nothing in the data",
}


def group_counts(examples: Examples, membership: Membership) -> Tensor:
    """Rows per group, [labels, values]."""
    return count_table(examples.labels, membership.values, len(examples.label_names), len(membership.confounder.values))


def group_names(examples: Examples, membership: Membership, mask: Tensor) -> str:
    """The groups that a mask [labels, values] marks, for a message."""
    values = membership.confounder.values
    return listing(f"{examples.label_names[i]} / {values[j]}" for i, j in mask.nonzero().tolist())


def rules_in_words(confounder: Confounder) -> str:
    """What to call a confounder's rules."""
    return "keywords" if all(isinstance(rule, Keywords) for rule in confounder.rules.values()) else "rules"


def doubts_about(examples: Examples, membership: Membership) -> list[str]:
    """What is wrong with the prompts, if anything, and which groups have no rows to learn from."""
    doubts = faults_of_prompts(examples, membership) or _worded({"weak": _WEAK}, examples, membership)
    if doubts and examples.layout.pairs and membership.evidence.is_described and not membership.belief.clue:
        doubts[-1] += _OF_PAIRS
    return [*doubts, *filter(None, [_emptiness(examples, membership)])]


def faults_of_prompts(examples: Examples, membership: Membership) -> list[str]:
    """The doubts that only other prompts can mend."""
    return [*filter(None, [_negation(examples, membership)]), *_worded(_FAULTS, examples, membership)[:1]]


def fault_in_brief(examples: Examples, membership: Membership) -> str | None:
    """Why groups that rest on the prompts alone cannot be trusted. It quotes none, since it goes on the card."""
    if membership.evidence.source == "probe":
        return None
    if _negation(examples, membership):
        return "one of its prompts is negated"
    return next((text for doubt, text in _IN_BRIEF.items() if doubt in membership.belief.doubts), None)


def collapse(examples: Examples, membership: Membership) -> str | None:
    """Why these groups, even if true, leave nothing to correct by."""
    filled = group_counts(examples, membership) > 0
    if filled.any(0).sum() < 2:
        return "all rows have the same value"
    if torch.all(filled.sum(1) == 1):
        return "each label occurs with one value"
    return None if membership.belief.unbroken_sides(examples.labels) is None else "each label seems to have one value"


def _worded(texts: dict[str, str], examples: Examples, membership: Membership) -> list[str]:
    words = {"name": repr(membership.confounder.name), "noun": examples.layout.noun}
    return [text.format(**words) for doubt, text in texts.items() if doubt in membership.belief.doubts]


def _negation(examples: Examples, membership: Membership) -> str | None:
    prompts = [prompt for phrasings in membership.confounder.prompts.values() for prompt in phrasings]
    negated = [prompt for prompt in prompts if len(prompt) <= _LONGEST_DESCRIPTION and _NEGATION.search(prompt)]
    if negated and not examples.layout.images:  # a row that serves as a prompt may say what it likes
        rows = {" ".join(texts).strip() for texts in examples.inputs}
        negated = [each for each in negated if not isinstance(each, Quote) and each not in rows]
    if not membership.evidence.is_open or not negated:
        return None
    return (
        f"A prompt for {membership.confounder.name!r} is negated: {listing(negated, 1)}. Encoders take that for what "
        "it denies, so the groups may be wrong or swapped. Say what that side does show."
    )


def _emptiness(examples: Examples, membership: Membership) -> str | None:
    name, counts = membership.confounder.name, group_counts(examples, membership)
    values = membership.confounder.values
    if unused := [value for value, total in zip(values, counts.sum(0), strict=True) if not total]:
        sources = {
            "keywords": f"the {rules_in_words(membership.confounder)}",
            "oracle": "its column" if membership.evidence.column else "the answers",
        }
        source = sources.get(membership.evidence.source)
        advice = f"Check {source}." if source else "Reword its prompts."
        outcome = "separates nothing" if len(unused) >= len(values) - 1 else "has empty groups"
        return f"{name!r} {outcome}: no row was given {listing(unused)}. {advice}"
    if collapse(examples, membership):
        return (
            f"Each label occurs with one value of {name!r}, and its other groups are empty or seem so. Then nothing "
            "tells the shortcut from the label. Add rows that break the pattern, describe the labels well in "
            "[labels], and check that the shortcut's prompts do not describe the label itself."
        )
    if torch.any(counts == 0):
        return (
            f"Empty groups of {name!r}: {group_names(examples, membership, counts == 0)}. The model can only guess "
            "at those. Add such rows if you can, and check these groups with --eval."
        )
    return None
