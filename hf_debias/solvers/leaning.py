"""How far a student's logits follow the confounders beyond what its teacher's do."""

import torch
from torch import Tensor

_PSEUDO_COUNT = 1.0


def excess_lean(student: Tensor, teacher: Tensor, values: Tensor) -> tuple[Tensor, Tensor]:
    """The `slopes` [values, classes] and `bias` [classes] in student ≈ a x teacher + values @ slopes + bias.

    The logits [n, classes] and the values' scores [n, values] are of rows that the student has never seen. The factor
    a is left alone: a weaker model is rightly less sure.
    """
    student, teacher = (each - each.mean(1, keepdim=True) for each in (student, teacher))
    centred = values - values.mean(0)
    regress = torch.linalg.solve(centred.T @ centred + _PSEUDO_COUNT * torch.eye(values.shape[1]), centred.T)
    own, taught = (each - each.mean(0) - centred @ (regress @ each) for each in (student, teacher))
    rest = student - ((own * taught).sum() / taught.square().sum().clamp(min=1e-12)).clamp(min=0) * teacher
    slopes = regress @ rest
    return slopes, rest.mean(0) - values.mean(0) @ slopes
