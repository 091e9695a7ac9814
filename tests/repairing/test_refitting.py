"""The race on synthetic features: a weak signal, a strong shortcut and noise."""

import pytest
import torch

from hf_debias.data.prompts import Confounder
from hf_debias.fixes.fix import Problem
from hf_debias.fixes.offsets import Offsets
from hf_debias.groups.evidence import Evidence
from hf_debias.groups.inference import settled
from hf_debias.groups.membership import Groups
from hf_debias.repairing.refitting import refit


def draw(count, skew, seed, signal=1.0):
    generator = torch.Generator().manual_seed(seed)
    labels = torch.arange(count) % 2
    values = labels ^ (torch.rand(count, generator=generator) > skew)
    features = torch.randn(count, 12, generator=generator) + 5
    features[:, 0] += signal * (2 * labels - 1)
    features[:, 1] += 2 * (2 * values - 1)
    return features, labels, values


def model(lean, bias=0.0):
    """Logits that weigh the shortcut `lean` times as much as the signal. 0 is the best possible."""
    return lambda x: ((x[:, :2] - 5) @ torch.tensor([1.0, lean]) + bias)[:, None] * torch.tensor([-1.0, 1.0])


def repaired(logits_of, features, labels, values, **options):
    evidence = Evidence(Confounder("c", {"a": [], "b": []}, {}), "oracle", "c", values, values < 0, 0, None)
    problem = Problem(features, Groups(labels, [settled(evidence)]), torch.arange(len(labels)), 0, logits_of(features))
    found = refit(problem, Offsets(), logits_of(features), **options)
    if (solution := found.solution) is None:
        return found, lambda x: logits_of(x) + found.biases
    return found, lambda x: solution.anchor_scale * logits_of(x) + solution(x) + found.biases


def worst_group(logits_of, threshold=0.5):
    features, labels, values = draw(20_000, 0.5, 99)
    right = ((logits_of(features).softmax(1)[:, 1] >= threshold) == labels).float()
    return min(float(right[2 * labels + values == group].mean()) for group in range(4))


def test_a_leaning_model_comes_near_the_best_possible_as_was_foretold():
    found, logits_of = repaired(model(0.6), *draw(1500, 0.9, 0))
    assert worst_group(model(0.6)) < 0.5 < worst_group(model(0)) - 0.04 < worst_group(logits_of)
    assert found.race.figures["offsets"].worst_group == pytest.approx(worst_group(logits_of), abs=0.06)


@pytest.mark.parametrize("threshold", [0.3, 0.5, 0.9])
def test_recall_at_the_threshold_holds_on_new_rows(threshold):
    found, logits_of = repaired(model(0.8), *draw(3000, 0.8, 0), positive=1, threshold=threshold)
    features, labels, _ = draw(20_000, 0.8, 1)
    before, after = ((f(features[labels == 1]).softmax(1)[:, 1] >= threshold).float() for f in (model(0.8), logits_of))
    assert (found.winner, after.mean().item()) == ("offsets", pytest.approx(before.mean().item(), abs=0.025))


def test_a_better_threshold_is_named_and_not_applied():
    found, logits_of = repaired(model(0, bias=-1.0), *draw(1500, 0.5, 0), positive=1)
    assert (found.winner, found.biases.tolist()) == ("no change", [0, 0])
    assert found.threshold.better == pytest.approx(torch.sigmoid(torch.tensor(-2.0)).item(), abs=0.04)
    assert found.threshold.accuracy == pytest.approx(worst_group(logits_of, found.threshold.better), abs=0.04)


def test_a_model_that_is_fine_is_left_alone():
    assert {repaired(model(0), *draw(600, 0.9, seed), positive=1)[0].winner for seed in range(8)} == {"no change"}


def test_memorised_rows_are_noticed_and_still_help():
    """The model's own rows lie farther from its boundary than new ones do."""
    found, logits_of = repaired(model(0.5), *draw(1000, 0.9, 0, signal=4.0), positive=1)
    assert found.race.memorised
    assert worst_group(logits_of) > worst_group(model(0.5)) + 0.15


@pytest.mark.parametrize(("width", "signal"), [(12, 30.0), (400, 1.0)], ids=["tight groups", "many features"])
def test_recall_holds_where_fitted_rows_mislead(width, signal):
    def wide(count, seed):
        features, labels, values = draw(count, 0.6, seed, signal)
        noise = torch.randn(count, width - 12, generator=torch.Generator().manual_seed(seed + 9))
        return torch.cat([features, noise], 1), labels, values

    base = model(signal)
    found, logits_of = repaired(base, *wide(500, 0), positive=1)
    features, labels, _ = wide(6000, 1)
    before, after = (f(features[labels == 1]).argmax(1).float().mean().item() for f in (base, logits_of))
    assert (found.winner, after) == ("offsets", pytest.approx(before, abs=0.07))
