import itertools
import math

import pytest
import torch

from hf_debias.solvers.cuts import Cuts

NUMBERS = torch.tensor([1.0, 2, 2, 5, 7, 9])


@pytest.mark.parametrize("size", [2, 3])
def test_the_evidence_is_a_probability_over_all_values(size):
    every = itertools.product(range(size), repeat=len(NUMBERS))
    assert sum(math.exp(Cuts.of(NUMBERS, torch.tensor(each), size).evidence) for each in every) == pytest.approx(
        1, 1e-4
    )


@pytest.mark.parametrize("number", [0.0, 2.0, 5.0, 12.0])
def test_a_prediction_is_the_ratio_of_two_evidences(number):
    values = torch.tensor([0, 0, 1, 2, 2, 2])
    cut, nearest = Cuts.of(NUMBERS, values, 3), torch.tensor([number]).clamp(1, 9)  # which adds no limit
    more = [Cuts.of(torch.cat([NUMBERS, nearest]), torch.cat([values, torch.tensor([each])]), 3) for each in range(3)]
    expected = [each.evidence - cut.evidence for each in more]
    assert cut.probabilities(torch.tensor([number]))[0].log().tolist() == pytest.approx(expected, abs=1e-4)


def test_equal_numbers_have_no_cut():
    assert Cuts.of(torch.ones(3), torch.tensor([0, 1, 1]), 2) is None


def test_three_values_get_three_ranges():
    numbers = torch.arange(30.0)
    cuts = Cuts.of(numbers, torch.tensor([2, 0, 1]).repeat_interleave(10), 3)
    assert cuts.probabilities(torch.tensor([-5.0, 9.2, 9.8, 19.2, 19.8, 99])).argmax(1).tolist() == [2, 2, 0, 0, 1, 1]
