import itertools
import math

import pytest
import torch

from hf_debias.solvers.cuts import Cut

NUMBERS = torch.tensor([1.0, 2, 2, 5, 7, 9])


def test_the_evidence_is_a_probability_over_all_values():
    every = itertools.product(range(2), repeat=len(NUMBERS))
    assert sum(math.exp(Cut.of(NUMBERS, torch.tensor(each), 2).evidence) for each in every) == pytest.approx(1, 1e-4)


@pytest.mark.parametrize("number", [0.0, 2.0, 5.0, 12.0])
def test_a_prediction_is_the_ratio_of_two_evidences(number):
    values = torch.tensor([0, 0, 1, 2, 2, 2])
    cut, nearest = Cut.of(NUMBERS, values, 3), torch.tensor([number]).clamp(1, 9)  # which adds no limit
    more = [Cut.of(torch.cat([NUMBERS, nearest]), torch.cat([values, torch.tensor([each])]), 3) for each in range(3)]
    expected = [each.evidence - cut.evidence for each in more]
    assert cut.log_probabilities(torch.tensor([number]))[0].tolist() == pytest.approx(expected, abs=1e-4)


def test_equal_numbers_have_no_cut():
    assert Cut.of(torch.ones(3), torch.tensor([0, 1, 1]), 2) is None
