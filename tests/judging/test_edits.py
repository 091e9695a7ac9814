import pytest
import torch

from hf_debias.judging.candidates import Cost
from hf_debias.judging.edits import Sensitivity, Standing


def standing(spread, changed):
    spreads = spread * torch.linspace(0.5, 1.5, 100)
    sensitivities = {"country": Sensitivity(spreads, torch.zeros(100), spreads)}
    return Standing(sensitivities, (torch.arange(300) < changed).long()[:, None], torch.zeros(0), torch.zeros(0))


@pytest.mark.parametrize(
    ("changed", "alone", "beside_a_cheaper"), [(7, True, True), (14, True, False), (18, False, False)]
)
def test_how_many_ordinary_predictions_a_fix_may_change(changed, alone, beside_a_cheaper):
    base, cheaper, fix = standing(0.4, 0), standing(0.1, 0), standing(0.02, changed)
    found = [fix.objection(base, incumbent, Cost.ENCODER) for incumbent in (base, cheaper)]
    assert found == [None if accepted else "ordinary" for accepted in (alone, beside_a_cheaper)]
