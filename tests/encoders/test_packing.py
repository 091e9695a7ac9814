"""The quick paths of a CPU give what transformers' own layers give each row alone."""

import pytest
import torch
import transformers as tf

from hf_debias.encoders import int8_blocks, linears
from hf_debias.encoders.packing import PACKED_IMAGES, PACKED_TEXTS, packable_bodies, text_blocks
from hf_debias.encoders.precision import BFLOAT16, INT8
from hf_debias.encoders.runner import Runner
from tests.classifiers.tiny_models import tiny_model

LENGTHS = torch.tensor([9, 5, 5, 2])
MASK = (torch.arange(9) < LENGTHS[:, None]).long()
TOKENS = torch.randint(4, 20, (4, 9), generator=torch.Generator().manual_seed(0)) * MASK + (1 - MASK)
PRECISIONS = pytest.mark.parametrize(("precision", "tolerance"), [("float32", 2e-5), (BFLOAT16, 0.1)])


@pytest.fixture(autouse=True)
def onednn_for_tiny_layers(monkeypatch):
    monkeypatch.setattr(linears, "_FEWEST_ONEDNN_WEIGHTS", 0)


def runner_of(model, precision):
    return Runner(model, lambda module, tensors: module(**tensors)[0].flatten(1).float(), precision)


def image_model(kind):
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    config = tf.AutoConfig.for_model(kind, image_size=8, patch_size=4, initializer_range=0.2, **sizes)
    return tf.AutoModel.from_config(config).eval()


def states_of(runner, **tensors):
    [(_, states)] = runner.run([([], tensors)])
    return states


@PRECISIONS
@pytest.mark.parametrize("kind", PACKED_TEXTS)
@torch.no_grad()
def test_texts_get_their_own_states_and_no_block_sees_padding(kind, precision, tolerance):
    model, shapes = tiny_model(kind, num_hidden_layers=2, initializer_range=0.2).base_model, []
    runner = runner_of(model, precision)
    text_blocks(runner.module)[1].register_forward_pre_hook(lambda _, inputs: shapes.append(inputs[0].shape[:2]))
    states = states_of(runner, input_ids=TOKENS, attention_mask=MASK).unflatten(1, (9, -1))
    assert shapes == [(1, LENGTHS.sum())]
    for row, length in enumerate(LENGTHS):
        alone = model(TOKENS[row, None, :length])[0][0]
        torch.testing.assert_close(states[row, :length], alone, atol=tolerance, rtol=0)


@PRECISIONS
@pytest.mark.parametrize("kind", sorted(PACKED_IMAGES))
@torch.no_grad()
def test_images_get_their_own_states(kind, precision, tolerance):
    torch.manual_seed(0)
    model, pixels = image_model(kind), torch.randn(3, 3, 8, 8)
    runner = runner_of(model, precision)
    assert packable_bodies(model) == [model]
    expected = model(pixels)[0].flatten(1)
    torch.testing.assert_close(states_of(runner, pixel_values=pixels), expected, atol=tolerance, rtol=0)


@pytest.mark.parametrize("settings", [{"is_decoder": True}, {"output_hidden_states": True}])
@torch.no_grad()
def test_a_bert_that_is_put_to_another_use_is_not_packed(settings):
    model = tiny_model("bert", **settings).base_model
    runner = runner_of(model, "float32")
    expected = model(TOKENS, MASK)[0].flatten(1)
    torch.testing.assert_close(states_of(runner, input_ids=TOKENS, attention_mask=MASK), expected)


@pytest.mark.parametrize("kind", [*PACKED_TEXTS, *sorted(PACKED_IMAGES)])
@torch.no_grad()
def test_the_int8_graph_follows_each_architecture(kind):
    torch.manual_seed(0)
    if kind in PACKED_TEXTS:
        model, real = tiny_model(kind, initializer_range=0.2).base_model, MASK.bool()
        inputs = {"input_ids": TOKENS, "attention_mask": MASK}
    else:
        model, inputs, real = image_model(kind), {"pixel_values": torch.randn(4, 3, 8, 8)}, slice(None)
    for weight in model.parameters():  # norms, biases and scales start out all alike
        weight += 0.2 * torch.randn_like(weight) * (weight.ndim == 1)
    runner, expected = runner_of(model, INT8), model(**inputs)[0]
    unpadded = {name: each[MASK.all(1)] for name, each in inputs.items()} if kind in PACKED_TEXTS else inputs
    runner.quantise(kind, [inputs, unpadded])  # the states of padding mean nothing
    assert not any(isinstance(part, torch.nn.LayerNorm) for part in int8_blocks._blocks_of(runner.module).modules())
    errors = (states_of(runner, **inputs).view_as(expected) - expected)[real]
    assert 0 < errors.norm() < 0.03 * expected[real].norm()
