import pytest
import torch
from torch import nn
from transformers.activations import ACT2FN

from hf_debias.encoders.linears import inference_copy, speed_up


@pytest.mark.parametrize("activation", [ACT2FN["gelu_pytorch_tanh"], ACT2FN["gelu_new"], nn.GELU("tanh"), nn.GELU()])
@torch.no_grad()
def test_float32_stays_exact(activation):
    torch.manual_seed(0)
    model, inputs = nn.Sequential(nn.Linear(8, 64), activation), 5 * torch.randn(3, 5, 8)
    fast = inference_copy(model, torch.device("cpu"))
    speed_up(fast, "float32")
    torch.testing.assert_close(fast(inputs), model(inputs))
    is_tanh = getattr(activation, "approximate", "tanh") == "tanh"
    assert ["forward" in vars(layer) for layer in (*fast, *model)] == [False, is_tanh, False, False]
