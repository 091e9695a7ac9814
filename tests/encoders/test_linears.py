import pytest
import torch
from torch import nn
from torch.utils._python_dispatch import TorchDispatchMode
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


@torch.no_grad()
def test_attention_pooling_multiplies_all_tokens_at_once():
    torch.manual_seed(0)
    layer = nn.MultiheadAttention(8, 2, batch_first=True).eval()
    probe, states, batches = torch.randn(3, 1, 8), torch.randn(3, 50, 8), []
    fast = inference_copy(layer, torch.device("cpu"))
    speed_up(fast, "float32")

    class Products(TorchDispatchMode):
        def __torch_dispatch__(self, function, _, args=(), kwargs=None):
            if function is torch.ops.aten.bmm.default:
                batches.append(len(args[0]))
            return function(*args, **(kwargs or {}))

    with Products():
        pooled = fast(probe, states, states)[0]
    torch.testing.assert_close(pooled, layer(probe, states, states)[0])
    assert set(batches) == {3 * 2}  # one for each image and head, and none for each token
