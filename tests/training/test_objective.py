import pytest
import torch
from torch.nn.functional import one_hot

from hf_debias.training.objective import Objective, logit_offsets

LABELS, VALUES = torch.tensor([0] * 8 + [1] * 4), torch.tensor([0] * 6 + [1] * 2 + [0] + [1] * 3)
GROUPS, ROWS, ONES = 2 * LABELS + VALUES, torch.arange(12), torch.ones(12)
LOSSES = torch.rand(12, generator=torch.Generator().manual_seed(0))
GROUP_MEANS = torch.stack([LOSSES[group == GROUPS].mean() for group in range(4)])
COPIES = torch.tensor([0, 0, 7, *range(12)])


def loss(objective, rows=ROWS):
    return objective(objective.group_losses(LOSSES[rows], rows, len(rows)))


@pytest.mark.parametrize(("correction", "counts"), [(1.0, [[7, 2], [3, 4]]), (0.0, [[8, 4], [8, 4]])])
def test_offsets_are_the_labels_shares_per_value_as_far_as_those_are_trusted(correction, counts):
    shares = torch.tensor(counts) / torch.tensor(counts).sum(1, keepdim=True)
    torch.testing.assert_close(logit_offsets(LABELS, [one_hot(VALUES)], correction, 2), shares.log()[VALUES])


def test_offsets_count_a_row_as_often_as_it_is_drawn_and_stay_finite_for_a_class_without_rows():
    drawn = logit_offsets(LABELS, [one_hot(VALUES)], 0.5, 3, COPIES.bincount().float())
    torch.testing.assert_close(drawn[COPIES], logit_offsets(LABELS[COPIES], [one_hot(VALUES[COPIES])], 0.5, 3))
    assert drawn.isfinite().all()


def test_the_weighted_losses():
    torch.testing.assert_close(loss(Objective.of("erm", GROUPS, ONES, ONES)), LOSSES.mean())
    torch.testing.assert_close(loss(Objective.of("reweight", GROUPS, ONES, ONES)), GROUP_MEANS.mean())
    stressed = Objective.of("erm", GROUPS, ONES, COPIES.bincount().float())
    torch.testing.assert_close(loss(stressed), LOSSES[COPIES].mean())


def test_reweighting_undoes_how_often_a_group_is_drawn():
    rows = torch.tensor([6, 7, 8, 8, *range(12)])
    objective = Objective.of("reweight", GROUPS, rows.bincount().float(), ONES)
    torch.testing.assert_close(loss(objective, rows), GROUP_MEANS.mean())


@pytest.mark.parametrize(("name", "step_size"), [("group_dro", 0.01), ("reweight", 0)])
def test_only_group_dro_moves_its_weights_towards_the_worst_group(name, step_size):
    objective = Objective.of(name, GROUPS, ONES, ONES)
    objective.update(objective.group_losses(LOSSES, ROWS, 12))
    torch.testing.assert_close(objective.log_weights.exp(), (step_size * GROUP_MEANS).softmax(0))
