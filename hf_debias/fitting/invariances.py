"""Making a new head ignore edits that should not matter."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from random import Random

import torch
from torch import Tensor

from hf_debias.editing.families import HELD_OUT_EVERY, Editor, Family, Material, Role
from hf_debias.editing.swapping import Texts
from hf_debias.errors import DebiasWarning
from hf_debias.fitting.fit import Fit
from hf_debias.judging.edits import InvarianceFigures, Readout, Sensitivity
from hf_debias.judging.label_carrying import refuse_label_carrying
from hf_debias.reporting.facts import LAST_LAYER, InvarianceFacts
from hf_debias.solvers.groups import group_centres
from hf_debias.solvers.offsets import fit_offsets
from hf_debias.solvers.pairing import paired_head
from hf_debias.solvers.rows import Mapped

Pair = tuple[Texts, Texts]

# For each invariance: so many families of built-in sentences, and of rows up to so many characters.
SYNTHETIC, OF_ROWS, _CHARACTERS = 100, 600, 100_000
_MOST_ROWS = 50_000
# So many edits must carry a text this share of the way between two values, to stand in for rows against the pattern.
_BREAKING_EDITS, _FAR = 20, 0.3
_SLIGHT = 0.1  # of the most that edits move a text in any direction


@dataclass(frozen=True)
class Pairing:
    """The invariances of a fit. A fifth of the rows and sentences is left unedited in training, to measure on."""

    editors: Sequence[Editor]
    inputs: list[Texts]
    seed: int

    def pairs(self, among: Tensor | None = None) -> list[Pair]:
        """Texts that should score alike, of all rows or those `among` [m]."""
        material, pairs = self._material(held_out=False, among=among), []
        for family in (family for editor in self.editors for family in self._families(editor, material, 1)):
            # Beside its swaps, a row's neutral version does not count, as the row may be abuse.
            counts = family.role is Role.BESIDE_THE_POINT or len(family.edited) == 1
            first, *others = family.edited
            pairs += [(first, other) for other in (*others[:1], *family.neutral[: int(counts)])]
        return pairs

    def check(self, fits: Sequence[Fit]) -> None:
        """Refuse terms that carry the label."""
        for fit in fits:

            def is_right(row: int, logits: Tensor, labels: Tensor = fit.problem.labels) -> bool:
                return bool(logits.argmax() == labels[row])

            for editor in self.editors:
                refuse_label_carrying(editor, self._material(held_out=False), partial(_score, fit), Readout(), is_right)

    def apply(self, fits: Sequence[Fit], *, progress: bool) -> tuple[list[Fit], InvarianceFacts]:
        """Each decision's fit with its head changed, and how much that helps on held-out sentences and rows."""
        texts = [each for pair in self.pairs() for each in pair]
        embeddings = _embed(fits[0], texts, "Encoding edited texts" if progress else None)
        paired = [_paired(fit, embeddings) for fit in fits]
        readout, figures = Readout(independent=len(fits) > 1), []
        for editor in self.editors:
            families = self._families(editor, self._material(held_out=True), 1 / HELD_OUT_EVERY)
            old, new = (Sensitivity.of(families, partial(_scores, each), readout) for each in (fits, paired))
            figures.append(InvarianceFigures.of(editor.name, old, new))
        return paired, InvarianceFacts(LAST_LAYER, figures)

    def _material(self, *, held_out: bool, among: Tensor | None = None) -> Material:
        rows = range(len(self.inputs)) if among is None else among.tolist()
        own = [row for row in rows if (row % HELD_OUT_EVERY == 0) == held_out]
        order = Random(self.seed).sample(own, min(len(own), _MOST_ROWS))
        return Material({row: self.inputs[row] for row in order}, held_out, len(self.inputs[0]) == 2)

    def _families(self, editor: Editor, material: Material, share: float) -> list[Family]:
        random = Random(self.seed)
        of_rows = editor.of_rows(material, round(OF_ROWS * share), round(_CHARACTERS * share), 1, random)
        count = max(SYNTHETIC * share, (3 * SYNTHETIC - len(of_rows) / share) * share)
        return [*of_rows, *islice(editor.synthetic(material, editor.terms, random), round(count))]


def _paired(fit: Fit, embeddings: Tensor) -> Fit:
    """`embeddings` [2m, d] are those of the pairs' texts, in turns."""
    if fit.words == 1 and _break_pattern(fit, differences := embeddings[::2] - embeddings[1::2]):
        fit = _with_rows_again(fit, differences)
    solution, rows = fit.solution, fit.problem.features
    if (projection := solution.projection) and solution.reads_projection:
        rows, embeddings = Mapped(rows, lambda block, _: projection(block)), projection(embeddings)
    head = paired_head(solution.head, rows, embeddings[::2] - embeddings[1::2])
    return replace(fit, solution=replace(solution, head=head))


def _break_pattern(fit: Fit, differences: Tensor) -> bool:
    """Whether enough edits [m, d] carry a text well towards the rows of another value, for any two values."""
    if fit.problem.words is None or (sides := fit.problem.words.sides) is None:
        return False
    centres = group_centres(fit.problem.features, sides[fit.problem.labels], int(sides.max()) + 1)
    first, second = torch.combinations(torch.arange(len(centres))).T
    gaps = centres[first] - centres[second]
    return bool((((differences @ gaps.T).abs() > _FAR * gaps.square().sum(1)).sum(0) >= _BREAKING_EDITS).all())


def _with_rows_again(fit: Fit, differences: Tensor) -> Fit:
    """Halfway from a head that rests on the prompts to one from the rows, without the directions that edits move."""
    _, lengths, axes = torch.linalg.svd(differences, full_matrices=False)
    frame, words = axes[lengths >= _SLIGHT * lengths[0]], fit.solution.head
    erased = Mapped(fit.problem.features, lambda block, _: block - block @ frame.T @ frame)
    rows = fit_offsets(erased, fit.problem.labels, [], [], seed=fit.problem.seed).head
    weight = rows.weight - rows.weight @ frame.T @ frame
    head = replace(rows, weight=(weight + words.weight) / 2, bias=(rows.bias + words.bias) / 2)
    return replace(fit, solution=replace(fit.solution, head=head, record=fit.solution.record | {"words": 0.5}))


def _embed(fit: Fit, texts: Sequence[Texts], description: str | None = None) -> Tensor:
    with warnings.catch_warnings(action="ignore", category=DebiasWarning):  # they would count edits as rows
        return fit.train.encoder.embed(texts, description)[0][:]


def _score(fit: Fit, texts: Sequence[Texts]) -> Tensor:
    return fit.solution(_embed(fit, texts))


def _scores(fits: Sequence[Fit], texts: Sequence[Texts]) -> Tensor:
    """The logits of one decision, or of several a yes or no each."""
    embeddings = _embed(fits[0], texts)
    logits = [fit.solution(embeddings) for fit in fits]
    return logits[0] if len(fits) == 1 else torch.cat([each.diff(dim=1) for each in logits], dim=1)
