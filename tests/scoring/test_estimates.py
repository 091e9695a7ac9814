"""Estimates from a sample of answers, against the figures of the true groups."""

import numpy as np
import pytest

from hf_debias import audit
from hf_debias.scoring.estimates import Estimator
from hf_debias.scoring.grouping import read_groups
from hf_debias.scoring.intervals import GroupFigures
from hf_debias.scoring.measures import MEASURES, ScoredRows
from hf_debias.scoring.prediction_powered import Guesses, question_order, sampled, strata_of
from hf_debias.scoring.sampled_rows import SampledRows
from hf_debias.scoring.scores import score_groups


class World:
    """The first classifier fails where label and value differ. The second mends that."""

    def __init__(self, size=1500, classes=2):
        rng = np.random.default_rng(0)
        y, self.values = rng.integers(classes, size=size), rng.integers(2, size=size)
        chances = np.where(y % 2 == self.values, 0.95, 0.5), 0.8
        wrong = (y + rng.integers(1, classes, size=size)) % classes
        self.scores = [score_groups(np.where(rng.random(size) < p, y, wrong), y, self.values) for p in chances]
        self.strata = strata_of([scores.outcomes for scores in self.scores])
        self.guesses = {
            "good": np.eye(2)[self.values ^ (rng.random(size) < 0.03)],
            "the label": np.eye(2)[y % 2],
            "wrong on the mistakes": np.eye(2)[self.values ^ ~self.scores[0].correct],
            "none": np.full((size, 2), 0.5),
        }

    def estimator(self, guesses, answers, seed=0):
        rows, known = question_order(self.strata, seed)[:answers], np.full(len(self.values), -1)
        known[rows] = self.values[rows]
        return Estimator(self.scores, Guesses(self.guesses[guesses], known), seed)


@pytest.fixture(scope="module")
def world():
    return World()


def width(estimator):
    return np.diff(estimator.figures(0).intervals["worst_group_accuracy"]).item()


@pytest.mark.parametrize("guesses", ["good", "the label", "wrong on the mistakes"])
def test_intervals_cover_the_true_groups_whatever_the_guesses(world, guesses):
    old, new = world.scores
    truth, gain = old.group_accuracies.values, new.worst_group_accuracy - old.worst_group_accuracy
    groups, gains, errors = [], [], []
    for seed in range(30):
        estimator = world.estimator(guesses, 100, seed)
        figures, (low, high) = estimator.figures(0), estimator.difference_interval()
        groups.append((figures.low <= truth) & (truth <= figures.high))
        gains.append(0 < low <= gain <= high)
        errors.append(figures.accuracies.values - truth)
    assert np.mean(groups) >= 0.93
    assert np.mean(gains) >= 0.8
    assert abs(np.mean(errors, axis=0)).max() < 0.03


def test_good_guesses_narrow_the_intervals_and_bad_ones_cost_little(world):
    good, bad, none = (
        np.mean([width(world.estimator(g, 200, s)) for s in range(5)]) for g in ("good", "the label", "none")
    )
    assert good < 0.85 * none
    assert bad < 1.1 * none


@pytest.mark.parametrize("classes", [2, 3])
def test_with_nearly_all_answers_the_figures_are_the_exact_ones(classes):
    world = World(classes=classes)
    found, exact = world.estimator("none", 1499).figures(0), GroupFigures.of(world.scores[0])
    assert found.headline == pytest.approx(exact.headline, abs=0.01)
    np.testing.assert_allclose([found.low, found.high], [exact.low, exact.high], atol=0.015)
    for name, bounds in exact.intervals.items():
        assert found.intervals[name] == pytest.approx(bounds, abs=0.04), name


def test_the_forecast_of_answers_halves_the_interval():
    world = World(20_000)
    first = [world.estimator("none", 200, seed) for seed in range(4)]
    more = int(np.mean([each.answers_to_halve()[0] for each in first]))

    def widths(estimators):
        return np.mean([np.diff(each.figures(1).intervals["worst_group_accuracy"]) for each in estimators])

    assert widths(world.estimator("none", 200 + more, seed) for seed in range(4)) / widths(first) == pytest.approx(
        0.5, abs=0.12
    )
    assert World(200).estimator("none", 150).answers_to_halve()[0] is None


def test_rows_chosen_for_their_guess_are_noticed(world):
    assert not any(world.estimator("good", 100, seed).guesses.look_chosen(world.strata) for seed in range(20))
    chosen = np.where((world.values == 1) & (np.arange(1500) < 200), world.values, -1)
    assert Guesses(world.guesses["good"], chosen).look_chosen(world.strata)


def test_only_an_unbroken_beginning_of_the_order_is_a_sample(world):
    order, asked = question_order(world.strata, 0), np.zeros(1500, bool)
    asked[order[:50]] = asked[order[700:900]] = True
    assert set(np.flatnonzero(sampled(order, world.strata, asked))) == set(order[:50])
    assert set(world.strata[order[:8]]) == set(world.strata)


@pytest.mark.filterwarnings("ignore::hf_debias.DebiasWarning")
def test_rows_without_a_group_never_land_in_the_first():
    rng = np.random.default_rng(0)
    labels, groups = rng.integers(2, size=(2, 4000))
    scores = np.where(groups, rng.random(4000), 0.1 + 0.8 * labels)  # perfect in the first group, chance in the second
    some = [str(group) if row < 400 else None for row, group in enumerate(groups)]
    options = {"scores": scores, "references": labels, "group_weights": {"0": 1, "1": 0}}
    report = audit(groups=some, blank_groups="unknown", **options)
    result, truth = report.to_dict(), audit(groups=groups, **options).to_dict()
    assert (report.ranking[0]["subgroup_auc"], result["rates"][0]["false_positive_rate"]) == (pytest.approx(1), 0)
    assert report.weighted_accuracy == pytest.approx(1)
    assert result["auc"] == truth["auc"]
    assert report.ranking[1]["count"] == pytest.approx(truth["ranking"][1]["count"], rel=0.1)
    assert report.mistakes
    assert all(mistake.row < 400 for mistake in report.mistakes)


def test_the_figures_of_scores_cover_the_true_groups():
    rng, covered = np.random.default_rng(0), []
    positive, groups = rng.random(3000) < 0.3, rng.choice(3, 3000, p=[0.6, 0.25, 0.15])
    scores = 1 / (1 + np.exp(1.5 - 3 * positive - 0.7 * groups - 1.3 * rng.normal(size=3000)))
    given, strata = (positive, scores, read_groups(groups), scores >= 0.5), 2 * positive + (scores >= 0.5)
    truth = [each.value for measure in MEASURES for each in measure.compute(ScoredRows(*given)).figures]
    for seed in range(100):
        answered = np.isin(np.arange(3000), question_order(strata, seed)[:100])
        rows = SampledRows(*given, answered=answered, strata=strata)
        found = [each for measure in MEASURES for each in measure.compute(rows).figures]
        covered.append([bool(f.undefined) or f.low <= value <= f.high for f, value in zip(found, truth, strict=True)])
    assert np.mean(covered, axis=0).min() >= 0.9
    everyone = SampledRows(*given, answered=np.ones(3000, bool), strata=strata)
    assert [each.value for measure in MEASURES for each in measure.compute(everyone).figures] == pytest.approx(truth)
