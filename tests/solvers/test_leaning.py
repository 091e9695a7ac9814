import torch

from hf_debias.solvers.leaning import excess_lean


def test_a_planted_lean_is_told_from_a_teacher_that_goes_with_the_values():
    torch.manual_seed(0)
    values = torch.eye(2)[torch.randint(2, (4000,))]
    teacher = torch.randn(4000, 3) + values @ torch.tensor([[2.0, 0, 0], [0, 1, 0]])
    lean = values @ torch.tensor([[0.5, -0.5, 0], [-0.4, 0.1, 0.3]]) + torch.tensor([0.2, 0, -0.2])
    slopes, bias = excess_lean(0.6 * teacher + lean + 0.1 * torch.randn(4000, 3) + 7, teacher, values)
    torch.testing.assert_close(values @ slopes + bias, lean, atol=0.02, rtol=0)
