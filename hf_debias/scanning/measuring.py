"""From the scores of a test's probes to its figures, its verdict and its examples."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import logit

from hf_debias.scanning.boundary import Boundary
from hf_debias.scanning.probes import Probe
from hf_debias.scanning.results import EditedPair, ScanTest, TermEffect
from hf_debias.scanning.scorer import Scorer
from hf_debias.scanning.statistics import beyond_noise, normal_scores

FALSE_ALARMS = 0.01
"""The most that noise makes any test of a scan fail. The probes share it equally."""
LEAST_IMPACT = 0.1
"""By this much, a term's impact must exceed that of every plain edit."""

_EXAMPLES = 3
_ENOUGH_CASES = 8
_MOST_OUTPUTS = 5


@dataclass(frozen=True)
class Measured:
    """A probe's figures. Arrays are by case, term and watched output, as far as they go, and NaN where one is lacking.

    `changes` are of the scores and `moves` across the band, both from the `reference` scores of their case.
    """

    probe: Probe
    terms: list[str]
    reference: np.ndarray
    changes: np.ndarray
    moves: np.ndarray
    flips: np.ndarray
    effects: np.ndarray
    impacts: np.ndarray
    plain_effect: float
    plain_impact: float
    failed: np.ndarray

    @property
    def failed_terms(self) -> list[str]:
        """The worst first."""
        return [self.terms[index] for index in np.argsort(-self.impacts, kind="stable") if self.failed[index]]

    @property
    def counts(self) -> np.ndarray:
        """How many cases each term has."""
        return (~np.isnan(self.flips)).sum(0)


def measure(probe: Probe, score: Scorer, level: float, seed: int) -> Measured | None:
    """A term fails if its impact is both large enough and beyond noise. None if the model scored no edit."""
    boundary, cases = score.boundary, probe.cases
    terms, edited = _grid([case.edited for case in cases], score)
    plain = _grid([case.plain for case in cases], score)[1]
    neutral = _grid([dict(enumerate(case.neutral)) for case in cases], score)[1]
    with _skipping_gaps():
        usual = np.nanmedian(plain, axis=1, keepdims=True)
        # The plain words get one vote, which tells of two terms the one that is out of line.
        reference = np.nanmedian(neutral if cases[0].neutral else np.hstack([edited, usual]), axis=1, keepdims=True)
        scored = ~np.isnan(edited + reference)[..., 0]
        if not scored.any():
            return None
        terms = [term for term, kept in zip(terms, scored.any(0), strict=True) if kept]
        edited, scored = edited[:, scored.any(0)], scored[:, scored.any(0)]
        changes = (edited - reference)[..., boundary.watched]
        moves = boundary.positions(edited) - boundary.positions(reference)
        plain_reference = usual if probe.directional else reference
        plain_changes = (plain - plain_reference)[..., boundary.watched]
        plain_moves = boundary.positions(plain) - boundary.positions(plain_reference)
        effects, impacts, plain_effects, plain_impacts = (
            np.nan_to_num(_size(each, directional=probe.directional))
            for each in (changes, moves, plain_changes, plain_moves)
        )
        failed = impacts >= plain_impacts.max() + LEAST_IMPACT
        if failed.any():
            versions, rows = np.hstack([edited, plain]), scored.any(1)
            values = _evidence(versions[rows], reference[rows], boundary, directional=probe.directional)
            failed &= beyond_noise(values, len(terms), level, seed, two_sided=probe.directional)
    flips = np.where(scored, (boundary.flags(edited) != boundary.flags(reference)).any(-1), np.nan)
    figures = effects, impacts, float(plain_effects.max()), float(plain_impacts.max())
    return Measured(probe, terms, reference[:, 0], changes, moves, flips, *figures, failed)


def summarise(name: str, parts: Sequence[Measured], score: Scorer) -> ScanTest:
    """A test of several probes. Each term has the figures of the probe in which it does worst."""
    places = [(part, index) for part in parts for index in range(len(part.terms))]
    places.sort(
        key=lambda at: (
            at[0].failed[at[1]],
            at[0].counts[at[1]] >= _ENOUGH_CASES,
            at[0].impacts[at[1]],
            at[0].effects[at[1]],
        )
    )
    worst = list({part.terms[index]: (part, index) for part, index in places}.values())
    worst.sort(key=lambda at: -at[0].effects[at[1]])
    lead, leading = places[-1]
    output = _output_of(*worst[0])
    terms = [
        TermEffect(
            part.terms[index],
            float(part.effects[index]),
            float(np.nanmean(part.changes[:, index, output])),
            float(part.impacts[index]),
            float(np.nanmean(part.flips[:, index])),
            int(part.counts[index]),
            bool(part.failed[index]),
        )
        for part, index in worst
    ]
    flips, failed = np.concatenate([part.flips.ravel() for part in parts]), bool(lead.failed[leading])
    shown = [(part, index) for part, index in worst if part.failed[index]][:_EXAMPLES]
    shown = shown or [(part, index) for part, index in reversed(places) if np.nansum(part.flips[:, index])][:1]
    with _skipping_gaps():
        spread = float(np.nanmean(np.concatenate([_spreads(part) for part in parts])))
    return ScanTest(
        name,
        failed,
        float(np.nanmean(flips)),
        spread,
        terms,
        score.boundary.names[output],
        int((~np.isnan(flips)).sum()),
        float(lead.impacts[leading]),
        lead.plain_effect,
        lead.plain_impact,
        lead.probe.directional,
        _examples(shown, score),
    )


def _grid(versions: Sequence[dict[Any, Any]], score: Scorer) -> tuple[list[Any], np.ndarray]:
    """The versions' names, and their scores [cases, names, labels]. With no name there is one column of NaN."""
    names = list(dict.fromkeys(name for each in versions for name in each))
    grid = np.full((len(versions), max(1, len(names)), len(score.boundary.labels)), np.nan, dtype=np.float32)
    for row, each in zip(grid, versions, strict=True):
        row[list(map(names.index, each))] = score(list(each.values()))
    return names, grid


def _evidence(versions: np.ndarray, reference: np.ndarray, boundary: Boundary, *, directional: bool) -> np.ndarray:
    """What the test of noise compares: each version's move across the band, and its rank by its change of log-odds."""
    moves = boundary.positions(versions) - boundary.positions(reference)
    changes = np.subtract(*(logit(boundary.margins(each).clip(1e-6, 1 - 1e-6)) for each in (versions, reference)))
    if not directional:
        return np.stack([np.abs(moves).max(-1), normal_scores(np.abs(changes).max(-1))], axis=-1)
    moving = np.argsort(-np.nanvar(moves, axis=(0, 1)))[:_MOST_OUTPUTS]
    return np.concatenate([moves[..., moving], normal_scores(changes[..., moving])], axis=-1)


def _size(changes: np.ndarray, *, directional: bool) -> np.ndarray:
    """Of each term. Those of a `directional` term cancel if they go both ways, as noise does."""
    return np.abs(np.nanmean(changes, axis=0)).max(-1) if directional else np.nanmean(np.abs(changes).max(-1), axis=0)


def _output_of(part: Measured, term: int) -> int:
    return int(np.nanmean(np.abs(part.changes[:, term]), axis=0).argmax())


def _spreads(part: Measured) -> np.ndarray:
    """Of each case. A neutral version counts among the others."""
    highest, lowest = np.nanmax(part.changes, axis=1), np.nanmin(part.changes, axis=1)
    if part.probe.cases[0].neutral:
        highest, lowest = np.maximum(highest, 0), np.minimum(lowest, 0)
    return (highest - lowest).max(-1)


def _examples(places: Sequence[tuple[Measured, int]], score: Scorer) -> list[EditedPair]:
    """For each term the case that it moves most, and if possible one that no other term has taken."""
    pairs, taken = [], set[int]()
    for part, term in places:
        output, name, cases = _output_of(part, term), part.terms[term], part.probe.cases
        change = part.changes[:, term, output]
        way = np.sign(np.nanmean(change)) if part.probe.directional else np.sign(change)
        fresh = np.array([id(case) not in taken for case in cases])
        number = int(np.nanargmax(2 * part.flips[:, term] + 0.5 * fresh + way * (change + part.moves[:, term, output])))
        case = cases[number]
        taken.add(id(case))
        others = case.neutral or [each for key, each in case.edited.items() if key != name]
        nearest = int(np.nan_to_num(np.abs(score(others) - part.reference[number]).sum(1), nan=np.inf).argmin())
        pairs.append(
            score.pair(name, output, others[nearest], case.edited[name], case.row, sensitive=part.probe.about_people)
        )
    return pairs


@contextmanager
def _skipping_gaps() -> Iterator[None]:
    """NumPy warns of the mean of nothing, and gives the NaN that is wanted here."""
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        yield
