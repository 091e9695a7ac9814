"""The race for each decision of a model: its last layer as it is, with its biases moved, or fitted anew."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache

import torch
from torch import Tensor

from hf_debias.fixes.fix import Fix, Problem
from hf_debias.fixes.solution import Solution
from hf_debias.judging.candidates import NO_CHANGE, Candidate, Race
from hf_debias.judging.judge import LEAST_GAIN, Judge
from hf_debias.reporting.facts import Threshold


@dataclass(frozen=True)
class Refit:
    """What won one decision. All logits and biases are the model's own, with no threshold taken off.

    Attributes:
        winner: Its name.
        solution: The new head, if a fix won.
        biases: What is added to the logits [classes], of the new head or else of the old.
        base_biases: What, added to the old logits, would serve the groups best.
        own_biases: Likewise for the new ones, where they may not be applied. Otherwise zero.
        cross_validated: Gives the new logits [m, classes] of all rows that were ever held out, in their order.
        race: None if the rows were too few to hold any out.
        threshold: For a yes or no.
        judge: Who ran the race.
        cut: The threshold's logits [classes], which the judge is given less.
        recall: As in `Problem`.
        seems_trained_on: Whether the model is right on the rows as only their training makes one.
        credible: Unless those that break the pattern may be memorised too, the winner's logits on the judged rows.
        leaves_gap: Whether the winner's errors still depend on the groups, by enough to try more.
    """

    winner: str
    solution: Solution | None
    biases: Tensor
    base_biases: Tensor
    own_biases: Tensor
    cross_validated: Callable[[], Tensor] | None = None
    race: Race | None = None
    threshold: Threshold | None = None
    judge: Judge | None = None
    cut: Tensor = field(default_factory=Tensor)
    recall: tuple[int, float] | None = None
    seems_trained_on: bool = False
    credible: Tensor | None = None
    leaves_gap: bool = False


def refit(
    problem: Problem,
    fix: Fix | None,
    logits: Tensor,
    *,
    positive: int | None = None,
    threshold: float = 0.5,
    decisions: int = 1,
) -> Refit:
    """Race any fix against a model's own logits [n, classes]. A yes or no keeps its recall of `positive`."""
    zeros, kept = torch.zeros(logits.shape[1]), None if positive is None else Threshold(threshold)
    if problem.judge is None:
        return Refit(NO_CHANGE, None, zeros, zeros, zeros, threshold=kept)
    # The judge takes the highest logit, so it gets them less the threshold's.
    cut = zeros if positive is None else zeros.index_fill(0, torch.tensor(positive), _logit(threshold))
    rows = problem.folds.rows
    base = logits[rows] - cut
    judge = problem.judge.for_model(base, positive=positive, decisions=decisions)
    if positive is not None and not judge.memorised:
        found = (logits - cut).argmax(1)[problem.labels == positive] == positive
        problem = replace(problem, recall=(positive, float(found.float().mean())))
    unchanged = Candidate[Solution | None](NO_CHANGE, base, lambda: None)
    ruling = judge.decide(unchanged, map(fix.propose, [problem]) if fix else ())

    solution, biases, final = ruling.winner.build(), ruling.biases, ruling.winner.logits + ruling.biases
    if solution is not None and solution.as_new is not None:
        # The head that is kept has a boundary of its own, so its recall is matched anew.
        own = solution.as_new(rows)
        biases = judge.keeping_recall(own, base)
        final = own + biases
    own_biases = zeros
    if kept is not None and positive is not None:
        own_biases = judge.best_biases(final)
        kept = _with_advice(kept, judge, final, float(own_biases[positive] - own_biases[1 - positive]))
    added = zeros if solution is None else cut  # the model's own logits have it already

    def cross_validated() -> Tensor:
        folds = problem.folds.of_all()
        if solution is None or fix is None:
            unshifted = logits[folds.rows]
        elif len(folds.rows) == len(rows):
            unshifted = ruling.winner.logits[rows.argsort()]
        else:  # the judge's rows were thinned, which would distort the figures of all rows
            unshifted = fix.propose(problem, folds).logits
        return unshifted + ruling.biases + added

    trained_on = judge.seems_trained_on(base)
    return Refit(
        ruling.winner.name,
        solution,
        biases + added,
        judge.best_biases(base),
        own_biases,
        cache(cross_validated),
        ruling.race,
        kept,
        judge,
        cut,
        problem.recall,
        trained_on,
        final if not trained_on or judge.fails_against_the_pattern(base) else None,
        # On its own training rows, a new last layer only seems to close the gap.
        ruling.race.shortcut and judge.sees_gap(base if trained_on else final, trained_on=trained_on),
    )


def _with_advice(threshold: Threshold, judge: Judge, logits: Tensor, shift: float) -> Threshold:
    """Name the threshold that a `shift` of the positive logit amounts to, if it clearly serves the groups better."""
    if judge.memorised or judge.rows.are_too_few:
        return threshold
    moved = judge.with_biases_moved(logits)
    gain = judge.rows.gain(logits, moved)
    if gain.low <= 0 or gain.value < LEAST_GAIN:
        return threshold
    better = torch.tensor(_logit(threshold.value) - shift, dtype=torch.float64).sigmoid().item()
    digits = 1 - math.floor(math.log10(max(min(better, 1 - better), 1e-12)))
    return replace(threshold, better=round(better, digits), accuracy=judge.rows.figures(moved).worst_group)


def _logit(probability: float) -> float:
    return math.log(probability / (1 - probability))
