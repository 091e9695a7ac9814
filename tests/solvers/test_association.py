import numpy as np
import pytest
import torch
from scipy.stats import chi2_contingency, fisher_exact
from scipy.stats.contingency import association, crosstab

from hf_debias.solvers.association import cramers_v, excess_p_values, is_linked, overlap, partial_association


def test_cramers_v_matches_scipy():
    counts = [[30, 5, 9], [4, 22, 7]]
    assert cramers_v(torch.tensor([*counts, [0, 0, 0]])) == pytest.approx(association(counts))


def test_excess_p_values_is_fishers_test():
    p_values = excess_p_values(np.array([[12], [3]]), np.array([40, 60]))
    assert p_values[:, 0] == pytest.approx([fisher_exact([[12, 28], [3, 57]], alternative="greater").pvalue, 1])


def test_a_link_must_be_both_sure_and_strong():
    assert is_linked(torch.tensor([[80, 20], [20, 80]]), tests=100)
    assert not is_linked(torch.tensor([[8, 2], [2, 8]]), tests=1)
    assert not is_linked(torch.tensor([[52_000, 48_000], [48_000, 52_000]]), tests=1)


def test_evidence_adds_up_over_many_small_labels():
    assert is_linked(torch.tensor([[13, 2], [2, 13]] * 10), tests=21)
    assert not is_linked(torch.tensor([[9, 6], [6, 9]] * 10), tests=21)


def test_two_effects_of_a_label_are_unrelated_within_it():
    labels = torch.arange(200) // 100
    first, second = labels ^ (torch.arange(200) % 10 == 0), labels ^ (torch.arange(200) % 100 < 10)
    assert overlap(first, second) > 0.6
    assert partial_association(first, second, labels) == pytest.approx((0, 1))
    table = crosstab(first, second).count
    expected = association(table), chi2_contingency(table, correction=False).pvalue
    assert partial_association(first, second, 0 * labels) == pytest.approx(expected, rel=1e-6, abs=0)
