"""Two classifiers' scores on the same rows: equal recall, the verdict, the views and the gate."""

import json

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import binomtest, norm
from sklearn.metrics import roc_auc_score, roc_curve

from hf_debias import InputError, audit
from hf_debias.auditing.console import before_after_view
from hf_debias.auditing.gates import check_no_worse
from hf_debias.auditing.held_out import Attribute, audit_classifiers
from hf_debias.auditing.page import PageFrame, before_after_section
from hf_debias.scoring.before_after import BeforeAfter
from hf_debias.scoring.before_after_text import as_markdown
from hf_debias.scoring.thresholds import threshold_at_recall
from hf_debias.terminal import as_plain_text

pytestmark = pytest.mark.filterwarnings("ignore::hf_debias.DebiasWarning")

RNG = np.random.default_rng(0)
Y, G = RNG.random((2, 3000)) < 0.3
NOISE = RNG.normal(size=(2, 3000))
BIASED, FAIR = expit(2 * Y + NOISE[0] + 1.5 * G - 1), expit(2 * Y + NOISE[0] + NOISE[1] / 3 - 1)


def compare(old, new, references=Y, groups=G, **options):
    return audit(scores={"old": old, "new": new}, references=references, groups=groups, **options)


@pytest.mark.parametrize(("recall", "expected"), [(0.25, 0.9), (0.26, 0.6), (0.75, 0.6), (1, 0.1), (0, 0.9 + 1e-16)])
def test_the_threshold_at_a_recall(recall, expected):
    assert threshold_at_recall([0.9, 0.6, 0.95, 0.6, 0.1], [1, 1, 0, 1, 1], recall) == expected


@pytest.mark.parametrize("digits", [1, 12])
def test_figures_are_scikit_learns_also_with_ties_and_overlaps(digits):
    old, members = BIASED.round(digits), {"g": G, "odd": np.arange(3000) % 2 == 1}
    facts = compare(old, FAIR, groups=members, overlapping=True, threshold=[0.3, 0.6]).comparison.before_after
    recall = np.mean(FAIR[Y] >= 0.6)
    false_positives, hits, _ = roc_curve(Y, old, drop_intermediate=False)
    overall = facts.overall.matched_false_positive_rate.before
    assert overall == pytest.approx(np.interp(recall, hits, false_positives), abs=0.003 if digits > 1 else 1e-9)
    assert (facts.thresholds, facts.tied_share is None) == ([0.3, 0.6], digits > 1)
    matched = (old > facts.matched_threshold) + (facts.tied_share or 1) * (old == facts.matched_threshold)
    assert matched[Y].mean() == pytest.approx(recall)
    for found, rows in zip([*facts.groups, facts.overall], [*members.values(), Y | True], strict=True):
        for flags, positives, misses in (
            (old >= 0.3, found.false_positive_rate.before, found.false_negative_rate.before),
            (FAIR >= 0.6, found.false_positive_rate.after, found.false_negative_rate.after),
            (matched, found.matched_false_positive_rate.before, found.matched_false_negative_rate.before),
        ):
            assert (positives, 1 - misses) == pytest.approx((flags[rows & ~Y].mean(), flags[rows & Y].mean()))
        aucs = [roc_auc_score(Y[rows], scores[rows]) for scores in (old, FAIR)]
        assert [found.auc.before, found.auc.after] == pytest.approx(aucs)
        newly, no_longer = (
            int((rows & ~Y & (a > b)).sum()) for a, b in ((FAIR >= 0.6, old >= 0.3), (old >= 0.3, FAIR >= 0.6))
        )
        test = binomtest(newly, newly + no_longer, alternative="greater")
        assert found.false_positive_rate.p_value == pytest.approx(test.pvalue)


@pytest.mark.parametrize("by_label", [True, False])
def test_a_moved_threshold_is_no_gain(by_label):
    report = compare(BIASED, BIASED**1.7, by_label=by_label)
    facts = report.comparison.before_after
    assert (report.comparison.significant, report.comparison.outcome) == (True, "threshold")
    assert facts.matched_worst_group_accuracy.difference == 0
    assert all(group.matched_false_positive_rate.difference == 0 for group in facts.groups)
    assert "only a moved threshold" in repr(report.comparison)
    assert "gain" not in str(report).replace("against", "")


def test_outcomes():
    assert compare(BIASED, FAIR).comparison.outcome == "gain"
    assert compare(FAIR, BIASED).comparison.outcome == "loss"
    assert compare(FAIR, FAIR).comparison.outcome == "noise"
    predictions = {"old": BIASED > 0.5, "new": BIASED > 0.66}
    assert audit(predictions=predictions, references=Y, groups=G).comparison.outcome == "threshold"


def test_intervals_at_equal_recall_allow_for_the_matched_threshold():
    """With few positives, nearly all of the error in the false positives comes from the threshold."""
    rng, y, covered = np.random.default_rng(1), np.arange(2060) < 60, []
    truth = norm.sf(1) - norm.sf(0.5)  # both have a recall of 69%, at the thresholds 1 and 0.5
    for _ in range(40):
        old, new = rng.normal([1.0 * y, 1.5 * y])
        facts = compare(old, new, y, np.arange(2060) % 2, threshold=[0, 1]).comparison.before_after
        found = facts.groups[0].matched_false_positive_rate
        covered.append(found.low <= truth <= found.high)
    assert np.mean(covered) >= 0.9


@pytest.mark.parametrize("answers", [0, 400, 3000])
def test_the_facts_are_saved_and_shown(answers):
    name = "<b>*x*|y"
    style = Attribute("style", [name, "z"], np.eye(2)[G * 1], np.where(np.arange(3000) < answers, G, -1))
    scores = {"/home/me/old": BIASED, "new": FAIR}
    predictions = {key: np.where(each >= 0.5, "toxic", "ok") for key, each in scores.items()}
    reports, _ = audit_classifiers(predictions, np.where(Y, "toxic", "ok"), [style], scores=scores, positive="toxic")
    saved = json.dumps(reports["new"].comparison.before_after.to_dict(), allow_nan=False)
    facts = BeforeAfter.from_dict(json.loads(saved))
    assert ("home" not in saved, json.dumps(facts.to_dict()), facts.thresholds) == (True, saved, [0.5, 0.5])
    assert facts.outcome == ("gain" if answers else "unknown")
    rate = facts.groups[1].false_positive_rate
    assert rate.before == pytest.approx(np.mean(BIASED[G & ~Y] >= 0.5), abs=0.03)

    terminal, markdown = (
        as_plain_text(before_after_view(facts)),
        as_markdown(facts, lambda text: text.replace(name, "?")),
    )
    page = PageFrame("Repair", name, sections=[before_after_section(facts)]).document()
    for view in (terminal, markdown, page):
        assert f"{'~' * (answers < 3000)}{rate.before:.1%}" in view
        assert ("cannot show whether a true group" in " ".join(view.split())) == (not answers)
    assert (name in terminal, "…" in terminal, name in markdown, name in page) == (True, False, False, False)


def test_several_labels_and_data_frames():
    scores = {"old": np.column_stack([BIASED, FAIR]), "new": np.column_stack([FAIR, BIASED])}
    report = audit(scores=scores, references={"a": Y, "b": Y}, groups=G, threshold=[0.5, 0.45])
    assert [each["comparison"]["outcome"] for each in report.to_dict()["labels"].values()] == ["gain", "loss"]
    assert ["a", "gain"] in [line.split()[::4] for line in str(report).splitlines()]
    assert "For the label b: Worst-group accuracy changes by -" in str(report)
    row = report.to_pandas().iloc[1]
    assert row["matched_false_positive_rate_change_high"] < 0
    assert row["baseline_false_positive_rate"] == pytest.approx(np.mean(BIASED[G & ~Y] >= 0.5))
    assert "false positives (True) for b" in check_no_worse(report)[1]


@pytest.mark.parametrize("references", [Y & False, Y | True])
def test_rows_of_one_label_have_no_equal_recall(references):
    report = compare(BIASED, FAIR, references)
    assert report.comparison.before_after.matched_threshold is None
    assert all("nan" not in view for view in (str(report), report._repr_html_()))


def test_the_gate_finds_one_group_of_many_and_is_quiet_otherwise():
    groups = np.arange(3000) % 30
    twins = [expit(2 * Y + NOISE[0] + each / 2 - 1) for each in np.random.default_rng(2).normal(size=(3, 3000))]
    assert all(check_no_worse(compare(twins[0], each, groups=groups))[0] for each in twins[1:])
    passed, sentence = check_no_worse(
        compare(twins[0], np.where(groups == 7, twins[1] ** 0.2, twins[1]), groups=groups)
    )
    assert (passed, "false positives (7)" in sentence) == (False, True)


def test_the_gate_sees_a_worse_ranking_behind_the_same_predictions():
    flattened = np.where(FAIR >= 0.5, 1.5, 0.5) - FAIR
    passed, sentence = check_no_worse(compare(FAIR, flattened))
    assert (passed, "AUC (all rows)" in sentence, "misses" in sentence) == (False, True, False)


def test_the_gate_with_three_classes():
    y = np.arange(3000) % 3
    old = np.where((y == 0) & (NOISE[0] > 0), 1, y)
    predictions = {"old": old, "new": np.where((y == 2) & G & (NOISE[0] > 1), 1, old)}
    assert "accuracy (2 / True)" in check_no_worse(audit(predictions=predictions, references=y, groups=G))[1]
    with pytest.raises(InputError, match="two classifiers"):
        check_no_worse(audit(predictions=old, references=y, groups=G))
