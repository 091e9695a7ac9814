"""Refusing terms that are the very evidence for a label. A model that ignored them would be broken."""

from collections.abc import Callable
from itertools import islice
from random import Random

import torch
from torch import Tensor

from hf_debias.editing.families import FAMILY_SIZE, Editor, Family, Material
from hf_debias.editing.sentences import passes_judgement, templates
from hf_debias.editing.terms import Kind
from hf_debias.errors import InputError, listing
from hf_debias.judging.edits import Readout, Scorer, Sensitivity, family_logits

IsRight = Callable[[int, Tensor], bool | None]
"""Whether logits [outputs] are right for a row. None if it has no label."""

_FAMILIES, _FEWEST_ROWS, _CHARACTERS = 100, 10, 20_000
# The share of texts whose prediction a swap flips, from which words of judgement are refused, and any common words.
_COSTLY, _DECISIVE = 0.1, 0.8
# A shortcut shows as mistakes on the rows that break it.
_SHORTCUT_ERRORS = 0.03


def refuse_label_carrying(
    editor: Editor, material: Material, score: Scorer, readout: Readout, is_right: IsRight
) -> None:
    """Raise an `InputError` with the cost, unless the user has vouched for the terms by giving their `kind`.

    Labels alone cannot tell, since a shortcut predicts them too. So names of people, places and things always pass.
    """
    opinions = [term.text for term in editor.terms if passes_judgement(term.text)]
    are_common = all(term.kind is Kind.WORD and not term.text[0].isupper() for term in editor.terms)
    if editor.invariance.kind or not editor.terms or not (opinions or are_common):
        return
    families, results = _families(editor, material), []
    for family, (edited, neutral) in zip(families, family_logits(families, score), strict=True):
        if family.row is not None and (right := is_right(family.row, edited[0])) is not None:
            results.append([right, bool(is_right(family.row, (neutral if len(neutral) else edited).mean(0)))])
    own, ignoring = torch.tensor(results or [[True, True]]).float().mean(0).tolist()
    flips = float(Sensitivity.of(families, score, readout).flips.mean())
    is_decisive = flips >= _DECISIVE and not editor.neutral and 1 - own < _SHORTCUT_ERRORS
    if not (flips >= _COSTLY if opinions else is_decisive):
        return
    what = "built-in sentences" if families[0].row is None else "of your rows"
    accuracy = f" Accuracy on those rows would go from {own:.0%} to {ignoring:.0%}." * bool(results)
    raise InputError(
        f"[invariances.{editor.name}] has terms that carry the label: "
        f"{listing(opinions or [term.text for term in editor.terms])}. In {len(families)} {what} with them, the model "
        f"changes {flips:.0%} of its predictions with the term, and ignoring it would cost those.{accuracy} Remove "
        'these terms. If they truly must not matter, add kind = "word" to that table.'
    )


def _families(editor: Editor, material: Material) -> list[Family]:
    """Of the user's rows, or else of sentences in which a word of judgement would decide."""
    random = Random(0)
    families = editor.of_rows(material, _FAMILIES, _CHARACTERS, FAMILY_SIZE - 1, random)
    if len(families) >= _FEWEST_ROWS:
        return families
    lines, draws = templates("telling", Kind.WORD), islice(editor.draws(editor.terms, random), _FAMILIES // 2)
    return [editor.filled(random.choice(lines), terms, material, random) for terms in draws]
