"""The rule, on counts that can be checked by hand and on scores whose truth is known."""

from dataclasses import replace

import pytest
import torch
from scipy.stats import chi2_contingency
from sklearn.metrics import recall_score
from torch.nn.functional import one_hot

from hf_debias.judging.candidates import Candidate, Cost
from hf_debias.judging.judge import Judge
from hf_debias.judging.statistics import JudgedRows

ROWS = torch.arange(400)
LABELS, AGAINST = ROWS % 2, ROWS < 40


def judge(labels=LABELS, values=LABELS ^ AGAINST):
    return Judge(JudgedRows(labels, [one_hot(values).float()], torch.ones(len(labels)), 0))


def logits(wrong_of_40, wrong_of_360):
    """Wrong on so many rows against the pattern, and so many that follow it."""
    return one_hot(LABELS ^ ((wrong_of_40 > ROWS) | (400 - wrong_of_360 <= ROWS))).float()


def binary(scores):
    return torch.stack([torch.zeros_like(scores), scores], 1)


def never():
    raise AssertionError("no fix may be tried")
    yield


def decide(judge, base, fix, cost=Cost.LAST_LAYER):
    return judge.decide(Candidate("base", base, lambda: None), [Candidate("fix", fix, lambda: None, cost)])


@pytest.mark.parametrize(
    ("before", "after", "wins"),
    [
        ((28, 8), (8, 60), True),
        ((28, 8), (26, 46), False),  # 2 rows fixed and 38 broken
        ((28, 8), (26, 8), False),  # within noise
        ((40, 60), (40, 108), False),  # 0% to 0%, and the mean from 75% to 63%
        ((28, 8), (4, 290), False),  # the worst group is merely another
    ],
)
def test_a_fix_has_to_gain_beyond_noise_and_at_a_fair_price(before, after, wins):
    base = logits(*before)
    assert decide(judge().for_model(base), base, logits(*after)).race.winner == ("fix" if wins else "no change")


def test_a_label_that_stays_lost_is_not_made_up_for_by_the_others():
    labels, values = ROWS % 3, (ROWS % 3 > 0).long() ^ AGAINST
    before = torch.where(labels == 2, 0, torch.where(AGAINST, 1 - labels, labels))
    after = torch.where(labels == 2, 0, torch.where(ROWS >= 290, 1 - labels, labels))
    base = one_hot(before, 3).float()
    assert not judge(labels, values).lead(base, one_hot(after, 3).float(), Cost.LAST_LAYER).wins


def test_the_more_a_candidate_changes_the_stronger_the_evidence_it_needs():
    lead = judge().lead(logits(28, 8), logits(23, 8), Cost.LAST_LAYER)
    assert 0.01 < lead.p_value < 0.05
    assert (lead.wins, judge().lead(logits(28, 8), logits(23, 8), Cost.ENCODER).wins) == (True, False)


def test_a_new_head_stands_unless_the_rows_refute_it():
    assert decide(judge(), logits(0, 0), logits(0, 2), Cost.NONE).race.winner == "fix"
    assert decide(judge(), logits(4, 30), logits(20, 150), Cost.NONE).race.winner == "no change"


def test_a_moved_threshold_is_no_fix():
    noise = torch.randn(400, generator=torch.Generator().manual_seed(0))
    scores = 2.0 * LABELS + 1.5 * (LABELS ^ AGAINST) + noise - 3.5
    for positive, winner in ((1, "no change"), (None, "biases-only")):
        ruling = decide(judge().for_model(binary(scores), positive=positive), binary(scores), binary(scores + 1.7))
        assert (ruling.race.shortcut, ruling.race.winner) == (True, winner)
        assert ruling.race.figures["biases-only"].worst_group > ruling.race.figures["no change"].worst_group + 0.15


def test_with_a_coin_as_the_group_no_fix_is_even_tried():
    generator, alarms = torch.Generator().manual_seed(0), 0
    for _ in range(20):
        base = binary(2.0 * LABELS - 2 + torch.randn(400, generator=generator))
        coin = judge(values=torch.randint(2, (400,), generator=generator))
        alarms += coin.rows.lean_p_value(base) <= 0.05
    assert alarms <= 3
    assert coin.for_model(base, positive=1).decide(Candidate("", base, lambda: None), never()).race.gain is None


@pytest.mark.parametrize("offset", [-9.0, -2.0, -1.0, 0.5])
def test_recall_is_kept_exactly(offset):
    first, second = torch.randn(2, 400, generator=torch.Generator().manual_seed(1)) + 2 * LABELS
    base, new = binary(first + offset), binary(3 * second + 5)
    shifted = new + judge().for_model(base, positive=1).keeping_recall(new, base)
    assert recall_score(LABELS, shifted.argmax(1)) == recall_score(LABELS, base.argmax(1))


def test_the_link_is_pearsons():
    values = LABELS ^ (ROWS < 170)
    table = torch.bincount(2 * LABELS + values).view(2, 2)
    assert judge(values=values).rows.link_p_value() == pytest.approx(chi2_contingency(table, False).pvalue, rel=1e-3)


@pytest.mark.parametrize(
    ("labels", "values", "few"),
    [(LABELS, LABELS ^ AGAINST, False), ((ROWS < 3).long(), ROWS % 2, True), (LABELS, LABELS ^ (ROWS < 4), True)],
)
def test_rows_that_cannot_support_a_forecast_are_told(labels, values, few):
    assert judge(labels, values).rows.are_too_few is few


def test_a_new_head_does_not_gamble_the_mean_on_three_rows():
    labels = torch.isin(ROWS, torch.tensor([40, 101, 300])).long()
    rare = replace(judge(labels, ROWS % 2), needs_shortcut=False)
    ruling = decide(rare, binary(-torch.ones(400)), binary(150.0 - ROWS), Cost.NONE)
    assert ruling.race.winner == "no change"


def test_the_forecast_covers_a_new_test_and_widens_with_doubt():
    generator, truth = torch.Generator().manual_seed(0), torch.tensor([0.9, 0.7, 0.65, 0.85])
    groups, covered = 2 * LABELS + (LABELS ^ AGAINST), 0
    for _ in range(100):
        scores = one_hot(LABELS ^ (torch.rand(400, generator=generator) > truth[groups])).float()
        forecast = judge().rows.forecast(scores)
        test = (torch.rand(150, 4, generator=generator) < truth).float().mean(0).min()
        covered += forecast.low <= test <= forecast.high
    assert covered >= 85
    assert forecast.high - forecast.low < 0.35
    assert replace(judge().rows, doubt=0.8).forecast(scores).low < forecast.low - 0.05
