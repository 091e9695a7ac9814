import math

import pytest
import torch

from hf_debias import GroupRobustTrainingArguments
from hf_debias.training.groups import TrainingGroups
from hf_debias.training.trainer_loss import TrainerLoss


@pytest.fixture
def objective(tmp_path):
    arguments = GroupRobustTrainingArguments(tmp_path, use_cpu=True, dro_step_size=1)
    made = TrainerLoss(
        TrainingGroups(["a", "b"], torch.tensor([0, 0, 1]), torch.tensor([[0, 0], [1, 0]]), None, "group", []),
        arguments,
        add_up=torch.clone,
    )
    made.objective.log_weights.copy_(torch.tensor([0.25, 0.75]).log())
    return made


def step(objective, losses, rows):
    objective.begin_step(torch.tensor(rows))
    loss = objective.loss(torch.tensor(losses), torch.tensor(rows))
    objective.end_step()
    return loss.item()


def test_loss_is_the_weighted_mean_of_group_losses(objective):
    assert step(objective, [0.5, 1.5, 3.0], [0, 1, 2]) == pytest.approx(2.5)


def test_an_absent_group_has_no_loss_and_stays_finite(objective):
    assert step(objective, [2.0], [0]) == pytest.approx(0.5)
    assert objective.weights["b"] == pytest.approx(0.75 / (0.25 * math.e**2 + 0.75))
    assert set(objective.take_logs()) == {"group_loss/a", "group_weight/a", "group_weight/b"}


def test_an_overflow_leaves_the_weights_alone(objective):
    step(objective, [math.inf, math.nan], [0, 2])
    assert objective.weights == pytest.approx({"a": 0.25, "b": 0.75})
