"""How many rows of a stratum have each group value, from a guess for every row and the truth for a random few.

This is prediction-powered inference (Angelopoulos et al. 2023): the guesses' total, corrected by their mean error on
the answered rows. Bad guesses cost precision, never validity.

A stratum is the rows that share their label, and which classifiers get them right. Its size is known, so the answers
need be a random sample only within it. That lets us ask about mistakes more often than they occur.
Shapes: n rows, V values, D draws.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from hf_debias.scoring.bootstrap import DRAWS
from hf_debias.scoring.columns import rows_by_code
from hf_debias.scoring.outcomes import Outcomes

_BAGS = 1000
_LEVEL = 0.001


@dataclass(frozen=True)
class Guesses:
    """Each row's probability of each value [n, V], and its true value [n], -1 where that is unknown.

    The probabilities must have been made without the known values, or their errors would look smaller than they are.
    """

    probabilities: np.ndarray
    known: np.ndarray

    @property
    def answered(self) -> np.ndarray:
        """Whether each row's value is known."""
        return self.known >= 0

    @property
    def best(self) -> np.ndarray:
        """Each row's known value, or else its likeliest."""
        return np.where(self.answered, self.known, self.probabilities.argmax(axis=1))

    @property
    def likely(self) -> np.ndarray:
        """Whether each row's `best` value is known, or likelier than all others together."""
        return self.answered | (self.probabilities.max(axis=1) > 0.5)

    def trust(self, strata: np.ndarray) -> float:
        """The guesses' weight λ: the slope of truth on guess within strata, which minimises the variance."""
        guess, strata = self.probabilities[self.answered], strata[self.answered]
        for rows in filter(len, rows_by_code(strata)):
            guess[rows] -= guess[rows].mean(axis=0)
        covariance, variance = guess[np.arange(len(guess)), self.known[self.answered]].sum(), (guess**2).sum()
        return float(np.clip(covariance / variance, 0, 1)) if variance > 1e-9 else 0.0

    def look_chosen(self, strata: np.ndarray) -> bool:
        """Whether the answered rows' guesses, or how sure they are, differ from the others' beyond noise."""
        traits = np.column_stack([self.probabilities, self.probabilities.max(axis=1)])
        excess, variance = np.zeros((2, traits.shape[1]))
        for rows in rows_by_code(strata):
            answered, centred = self.answered[rows], traits[rows] - traits[rows].mean(axis=0)
            excess += centred[answered].sum(axis=0)
            variance += centred.var(axis=0) * answered.sum() * (~answered).sum() / max(len(rows) - 1, 1)
        return bool((2 * ndtr(-abs(excess) / np.sqrt(variance + 1e-9)) < _LEVEL / len(excess)).any())


def strata_of(outcomes: Sequence[Outcomes]) -> np.ndarray:
    """Each row's stratum [n], numbered from 0."""
    key = outcomes[0].true
    for each in outcomes:
        key = 2 * key + (each.true == each.predicted)
    return np.unique(key, return_inverse=True)[1]


def question_order(strata: np.ndarray, seed: int) -> np.ndarray:
    """All rows, in an order whose every beginning is a random sample of each stratum.

    A stratum's share of the questions goes with the square root of its size. The order within strata depends on the
    seed alone, so a later run, even of another classifier, reuses most answers.
    """
    shuffled = np.random.default_rng(seed).permutation(len(strata))
    turn = np.empty(len(strata))
    for places in rows_by_code(strata[shuffled]):
        turn[places] = np.arange(len(places)) / np.sqrt(len(places))
    return shuffled[np.argsort(turn, kind="stable")]


def sampled(order: np.ndarray, strata: np.ndarray, asked: np.ndarray) -> np.ndarray:
    """Whether each row is in the random sample: it and all before it in its stratum were `asked`.

    Answers about other rows were chosen some other way, such as for being hard, and would bias an estimate.
    """
    result = np.zeros(len(strata), dtype=bool)
    for places in rows_by_code(strata[order]):
        result[order[places]] = np.logical_and.accumulate(asked[order[places]])
    return result


def value_counts(
    guesses: Guesses, rows: np.ndarray, trust: float, rng: np.random.Generator, growth: float = 1
) -> tuple[np.ndarray, np.ndarray]:
    """The estimated number of a stratum's `rows` that have each value [V], and draws of what it may be [D, V].

    The draws are a Bayesian bootstrap of the answers. Each value gets a made-up answer, with some real row's guess, in
    half of them: that keeps a few answers that all agree from passing for certain. In the other half, a value that no
    answer has is absent, whatever the guesses say. `growth` pretends to have so many times the answers.
    """
    guess, known = trust * guesses.probabilities[rows], guesses.known[rows]
    values, answered = np.eye(guess.shape[1]), known >= 0
    counted = np.bincount(known[answered], minlength=len(values)).astype(float)
    rest = len(rows) - answered.sum()
    if not rest:
        return counted, np.tile(counted, (DRAWS, 1))
    errors, expected = values[known[answered]] - guess[answered], guess[~answered].mean(axis=0)
    shares = _as_shares(expected + errors.mean(axis=0) if len(errors) else guesses.probabilities[rows].mean(axis=0))
    estimate = counted + rest * shares
    if growth * max(len(errors), 1) >= len(rows) and growth > 1:
        return estimate, np.tile(estimate, (DRAWS, 1))

    # Very many answers share their weights in bags, which leaves the variance of their mean as it is.
    bags = np.zeros((min(len(errors), _BAGS), len(values) + 1))
    np.add.at(bags, rng.permutation(len(errors)) % _BAGS, np.column_stack([errors, np.ones(len(errors))]))
    sums = rng.standard_gamma(growth, (DRAWS, len(bags))) @ bags
    added = rng.random((DRAWS, len(values))) < 0.5
    made_up = rng.standard_exponential(added.shape) * np.where(added, 1, 1e-9)
    for value, weight in zip(values, made_up.T, strict=True):
        sums[:, :-1] += weight[:, None] * (value - guess[rng.integers(len(rows), size=DRAWS)])
    drawn = expected + sums[:, :-1] / (sums[:, -1] + made_up.sum(axis=1))[:, None]

    # The total of `rest` rows varies by their own luck too: n * rest, not rest squared, times the mean's variance.
    spread = np.sqrt(len(rows) * (len(rows) - growth * len(errors))) / rest
    drawn = (shares + spread * (drawn - shares)) * (added | (counted > 0))
    return estimate, counted + rest * _as_shares(drawn)


def _as_shares(estimates: np.ndarray) -> np.ndarray:
    positive = np.maximum(estimates, 1e-12)
    return positive / positive.sum(axis=-1, keepdims=True)
