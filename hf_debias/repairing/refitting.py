"""The race for each decision of a model: its last layer as it is, with its biases moved, or fitted anew."""

import math
from dataclasses import dataclass, replace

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
        cross_validated: The judged rows' new logits [m, classes].
        race: None if the rows were too few to hold any out.
        threshold: For a yes or no.
    """

    winner: str
    solution: Solution | None
    biases: Tensor
    base_biases: Tensor
    own_biases: Tensor
    cross_validated: Tensor | None = None
    race: Race | None = None
    threshold: Threshold | None = None


def refit(
    problem: Problem,
    fix: Fix,
    logits: Tensor,
    *,
    positive: int | None = None,
    threshold: float = 0.5,
    decisions: int = 1,
) -> Refit:
    """Race a fix against a model's own logits [n, classes]. A yes or no keeps its recall of the `positive` class."""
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
    ruling = judge.decide(unchanged, map(fix.propose, [problem]))

    solution, biases, final = ruling.winner.build(), ruling.biases, base + ruling.biases
    if solution is not None:
        # The head that is kept has a boundary of its own, so its recall is matched anew.
        own = solution.as_new(rows) if solution.as_new else problem.subset(rows).logits(solution)
        biases = judge.keeping_recall(own, base)
        final, biases = own + biases, biases + cut
    own_biases = zeros
    if kept is not None and positive is not None:
        best = judge.best_biases(final)
        own_biases, kept = best, _with_advice(kept, judge, final, float(best[positive] - best[1 - positive]))
    judged = ruling.winner.logits + ruling.biases + cut
    return Refit(ruling.winner.name, solution, biases, judge.best_biases(base), own_biases, judged, ruling.race, kept)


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
