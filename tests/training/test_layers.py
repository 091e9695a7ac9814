import pytest
import torch
from transformers import AutoConfig, AutoModel, ViTImageProcessor

from hf_debias.encoders.choice import load_encoder
from hf_debias.training.layers import TrainedLayers

SIZES = {"hidden_size": 16, "num_hidden_layers": 3, "num_attention_heads": 2}
WIDE = {**SIZES, "intermediate_size": 16}
# Each with its settings, and whether its blocks pass on nothing but their states.
ARCHITECTURES = {
    "bert": (WIDE, True),
    "distilbert": ({**SIZES, "hidden_dim": 16}, True),
    "mpnet": (WIDE, True),
    "llama": ({**WIDE, "num_key_value_heads": 2}, True),
    "t5": ({**SIZES, "d_kv": 8, "d_ff": 16}, False),
    "albert": ({**WIDE, "embedding_size": 16}, False),
    "vit": ({**WIDE, "image_size": 32, "patch_size": 16}, True),
    "resnet": ({"embedding_size": 4, "hidden_sizes": [4, 8, 16], "depths": [1, 1, 1], "layer_type": "basic"}, True),
}


@pytest.fixture
def model_and_batch(tmp_path, tiny_tokenizer):
    def make(kind):
        images = kind in ("vit", "resnet")
        torch.manual_seed(0)
        words = {} if images else {"vocab_size": len(tiny_tokenizer)}
        AutoModel.from_config(AutoConfig.for_model(kind, **ARCHITECTURES[kind][0], **words)).save_pretrained(tmp_path)
        (ViTImageProcessor(size=32) if images else tiny_tokenizer).save_pretrained(tmp_path)
        model = load_encoder(tmp_path, images=images).carrier(num_labels=2)
        if images:
            return model, {"pixel_values": torch.randn(2, 3, 32, 32)}
        texts = ["good food", "the place was never lovely dude"]
        return model, dict(model.tokenizer(texts, padding=True, return_tensors="pt", return_token_type_ids=False))

    return make


ROWS = torch.tensor([1, 0])


def top_layer(model, batch):
    def collate(rows):
        return {name: tensor[rows] for name, tensor in batch.items()}

    return TrainedLayers(model, 1, body=model, output="embeddings", collate=collate, probe=torch.arange(2))


def runs_of_blocks(layers):
    """How many of the three blocks run for a batch that was seen before."""
    layers(ROWS, keep=True)
    calls = []
    for block in layers._stack:
        block.register_forward_hook(lambda *_: calls.append(1))
    layers(ROWS)
    return len(calls)


@pytest.mark.parametrize("kind", ARCHITECTURES)
def test_cached_activations_give_the_whole_models_embeddings_and_gradients(model_and_batch, kind):
    model, batch = model_and_batch(kind)
    layers, names = top_layer(model, batch), list(model.state_dict())
    with layers.requiring_grad():
        layers(ROWS, keep=True)
        for weight in layers.parameters:
            weight.data += 0.05 * torch.randn_like(weight)
        ours, whole = layers(ROWS), model(**batch).embeddings[ROWS]
        torch.testing.assert_close(ours, whole)
        slopes = [torch.autograd.grad(each[:, 0].sum(), layers.parameters) for each in (ours, whole)]
        torch.testing.assert_close(*slopes)
        assert runs_of_blocks(layers) == (1 if ARCHITECTURES[kind][1] else 3)
    assert list(model.state_dict()) == names


def test_activations_past_the_limit_are_computed_each_time(model_and_batch, monkeypatch):
    monkeypatch.setattr("hf_debias.training.layers.MOST_CACHED_BYTES", 1500)  # room for the probe's alone
    model, batch = model_and_batch("bert")
    layers = top_layer(model, batch)
    assert runs_of_blocks(layers) == 3
    torch.testing.assert_close(layers(ROWS), model(**batch).embeddings[ROWS])
