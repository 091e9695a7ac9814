"""Random scores with ties, overlapping groups and one-class groups, against scikit-learn and fairlearn."""

import numpy as np
import pytest
from fairlearn import metrics as fair
from scipy.stats import binom, binomtest, norm, pmean
from sklearn.calibration import calibration_curve
from sklearn.metrics import roc_auc_score

from hf_debias import audit
from hf_debias.scoring.ranking import counted_auc

pytestmark = pytest.mark.filterwarnings("ignore::hf_debias.DebiasWarning")


def scored_rows(seed, size=120):
    rng = np.random.default_rng(seed)
    y = rng.integers(2, size=size)
    scores = np.clip(0.3 * y + 0.7 * rng.random(size), 0, 1).round(1 + seed % 3)
    members = {name: rng.random(size) < share for name, share in (("a", 0.5), ("b", 0.2), ("c", 0.9))}
    members |= {"positives": members["a"] & (y == 1), "negatives": members["b"] & (y == 0), "all": y >= 0}
    return y, scores, members


def auc_or_none(y, scores, rows):
    return roc_auc_score(y[rows], scores[rows]) if len(set(y[rows])) == 2 else None


@pytest.mark.parametrize("seed", range(9))
def test_aucs_are_scikit_learns(seed):
    y, scores, members = scored_rows(seed)
    result = audit(scores=scores, references=y, groups=members, overlapping=True).to_dict()
    assert result["auc"] == pytest.approx(roc_auc_score(y, scores))
    for name, rows_of in {
        "subgroup_auc": lambda member: member,
        "bpsn_auc": lambda member: member == (y == 0),
        "bnsp_auc": lambda member: member == (y == 1),
    }.items():
        expected = [auc_or_none(y, scores, rows_of(member)) for member in members.values()]
        assert [group[name] for group in result["ranking"]] == pytest.approx(expected)
        assert [name in group["undefined"] for group in result["ranking"]] == [auc is None for auc in expected]
        assert result[f"mean_{name}"] == pytest.approx(pmean([auc for auc in expected if auc is not None], -5))
    assert [group["count"] for group in result["ranking"]] == [member.sum() for member in members.values()]


@pytest.mark.parametrize("seed", range(6))
def test_rates_are_fairlearns_and_calibration_is_scikit_learns(seed):
    y, scores, members = scored_rows(seed)
    result = audit(scores=scores, references=y, groups=members, overlapping=True, threshold=0.6).to_dict()
    for group, rows in zip(result["rates"], members.values(), strict=True):
        truth, flagged = y[rows], (scores[rows] >= 0.6).astype(int)
        assert group["selection_rate"] == pytest.approx(fair.selection_rate(truth, flagged))
        for name, needs in (("false_positive_rate", 0), ("false_negative_rate", 1)):
            expected = getattr(fair, name)(truth, flagged, pos_label=1) if needs in truth else None
            assert group[name] == pytest.approx(expected)
        true_rates, mean_scores = calibration_curve(truth, scores[rows], n_bins=10)
        sizes = np.unique(np.searchsorted(np.linspace(0, 1, 11)[1:-1], scores[rows]), return_counts=True)[1]
        assert group["calibration_error"] == pytest.approx(np.average(abs(true_rates - mean_scores), weights=sizes))
        assert group["calibration_bias"] == pytest.approx(scores[rows].mean() - truth.mean())
        for name, bounds in group["intervals"].items():
            assert bounds["low"] is None if group[name] is None else bounds["low"] <= group[name] <= bounds["high"]

    values = members["a"] + 2 * members["b"]
    result, flagged = audit(scores=scores, references=y, groups=values).to_dict(), (scores >= 0.5).astype(int)
    for name, difference in (
        ("demographic_parity_gap", fair.demographic_parity_difference),
        ("false_positive_rate_gap", fair.false_positive_rate_difference),
        ("false_negative_rate_gap", fair.false_negative_rate_difference),
    ):
        assert result[name] == pytest.approx(difference(y, flagged, sensitive_features=values))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_curves_are_the_errors_at_each_threshold(dtype):
    y, scores, members = scored_rows(0)
    scores = scores.astype(dtype)
    table = audit(scores=scores, references=y, groups=members["a"], threshold=0.7).to_dict()["thresholds"]
    assert 0.7 in table["values"]
    for group, rows in zip(table["groups"], (~members["a"], members["a"]), strict=True):
        assert group["false_positive_rate"] == [np.mean(scores[rows & (y == 0)] >= t) for t in table["values"]]
        assert group["false_negative_rate"] == [np.mean(scores[rows & (y == 1)] < t) for t in table["values"]]


def test_a_few_rows_in_order_are_not_certain():
    (group,) = audit(scores=[0.1, 0.2, 0.8, 0.9], references=[0, 0, 1, 1], groups=list("aaaa")).ranking
    assert group["subgroup_auc"] == group["intervals"]["subgroup_auc"]["high"] == 1
    assert group["intervals"]["subgroup_auc"]["low"] < 0.5


def test_auc_intervals_cover_the_truth_and_are_not_much_wider():
    rng, y, truth = np.random.default_rng(0), np.tile(np.repeat([0, 1], [80, 20]), 400), norm.cdf(2 / np.sqrt(5))
    scores = rng.normal(2 * y, 1 + y)
    ranking = audit(scores=scores, references=y, groups=np.repeat(np.arange(400), 100), threshold=1).ranking
    low, high = np.transpose([list(group["intervals"]["subgroup_auc"].values()) for group in ranking])
    assert np.mean((low <= truth) & (truth <= high)) >= 0.95
    assert np.mean(high - low) < 1.35 * 2 * 1.96 * np.std([group["subgroup_auc"] for group in ranking])


@pytest.mark.parametrize("positives", [10, 20, 50])
def test_auc_intervals_allow_for_positives_below_all_negatives(positives):
    counts = np.arange(positives + 1)
    aucs = [counted_auc(np.array([0, 3000, 0]), np.array([k, 0, positives - k]), 0, []) for k in counts]
    for below, auc in zip(counts, aucs, strict=True):
        assert (auc.low, auc.high) == pytest.approx(binomtest(positives - int(below), positives).proportion_ci())
    for share in np.arange(0.04, 0.21, 0.02):
        assert binom.pmf(counts, positives, share) @ [auc.low <= 1 - share <= auc.high for auc in aucs] >= 0.95
