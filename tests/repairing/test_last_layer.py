"""A change to the layer is exactly that change to the model's logits, however the model pools its outputs."""

import pytest
import torch
from PIL import Image
from torch.testing import assert_close

import hf_debias
from hf_debias.classifiers.classifier import load_classifier
from hf_debias.repairing.last_layer import LastLayer, constant_weights

pytestmark = pytest.mark.filterwarnings("ignore::hf_debias.DebiasWarning")


def check(model, inputs):
    layer = LastLayer.of(load_classifier(model), inputs)
    features, _ = layer.features(inputs)
    assert layer.repeats == 2
    assert_close(layer.logits(features), layer.classifier.logits(inputs)[0])
    weight, bias = torch.randn(2, features.shape[1], generator=torch.Generator().manual_seed(0)), torch.tensor([1.0, 0])
    expected = 0.2 * layer.anchor(features) + features[:] @ weight.T + bias
    layer.rescale(torch.full((2,), 0.2))
    layer.add(weight, bias, features)
    assert_close(layer.classifier.logits(inputs)[0].softmax(1), expected.softmax(1))


def test_outputs_for_each_group(reviews, review_prompts, tiny_encoder):
    model = hf_debias.fit(reviews(), review_prompts, method="prift", encoder=tiny_encoder, verbose=False)
    check(model, [(text,) for text in reviews(8)["text"]])


def test_kinds_and_contexts(backbones, prompts):
    prompts = prompts | {"kinds": {"wolf": ["a grey wolf", "a red wolf"], "dog": ["a pug"]}}
    model = hf_debias.zero_shot(prompts, method="perception", backbone=backbones["siglip"], verbose=False)
    check(model, [Image.new("RGB", (8, 8), colour) for colour in ("red", "green", "white")])


def test_a_bias_can_be_put_into_the_weights():
    features = torch.randn(500, 12, generator=torch.Generator().manual_seed(0)) + 5
    best = torch.linalg.lstsq(features, torch.ones(500, 1)).solution[:, 0]
    ours, least = (float((features @ each - 1).square().mean()) for each in (constant_weights(features), best))
    assert ours == pytest.approx(least, rel=0.05)
