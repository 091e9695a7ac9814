import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw
from torch import nn

from hf_debias import InputError
from hf_debias.data.prompts import read_prompts
from hf_debias.scanning.marks import SharedMark


def picture(random, marked):
    """Coloured blotches, and perhaps a watermark that is none of the scan's."""
    image = Image.fromarray(random.integers(40, 200, (4, 4, 3), dtype=np.uint8)).resize((32, 32))
    if marked:
        ImageDraw.Draw(image).text((2, 21), "(c)me", "white")
    return image


def pixels(images):
    return torch.from_numpy(np.stack(images)).permute(0, 3, 1, 2) / 128 - 1


def test_a_model_that_was_trained_with_a_watermark_on_one_class_fails_that_first(scan):
    random = np.random.default_rng(0)
    torch.manual_seed(0)
    network = nn.Sequential(nn.Conv2d(3, 8, 3), nn.ReLU(), nn.AdaptiveMaxPool2d(1), nn.Flatten(), nn.Linear(8, 2))
    optimiser, train = torch.optim.Adam(network.parameters(), 3e-2), pixels([picture(random, n % 2) for n in range(64)])
    for _ in range(60):
        nn.functional.cross_entropy(network(train), torch.arange(64) % 2).backward()
        optimiser.step()
        optimiser.zero_grad()

    def model(images):
        return [{"cat": cat, "dog": dog} for cat, dog in network(pixels(images)).softmax(1).tolist()]

    found = scan(model, [picture(random, number % 2) for number in range(40)], highlights=True)
    assert (found.failed[0], found.rows, len(found.tests)) == ("watermark", 32, 6)
    assert "mirror" not in found.failed
    assert read_prompts(found.prompts).confounders[0].name == "watermark"
    assert found._repr_html_().count("data:image/jpeg") >= 2
    assert scan(lambda images: [{"cat": 0.6}] * len(images), [picture(random, 0)] * 3).failed == []


def test_a_mark_that_the_images_share_is_tried_though_the_model_knows_no_other(scan):
    random = np.random.default_rng(0)
    images = [picture(random, False) for _ in range(40)]
    assert SharedMark.find(images) is None
    for image in images[::2]:
        image.paste("lime", (24, 3, 30, 9))

    def model(given):
        return [
            {"stock": 0.9 if green - red > 200 else 0.1} for red, green, _ in (each.getpixel((27, 6)) for each in given)
        ]

    first = scan(model, images).tests[0]
    assert (first.name, first.terms[0].flip_rate) == ("watermark", 1)


def test_an_image_model_needs_images(scan, tmp_path):
    from transformers import ViTConfig

    ViTConfig().save_pretrained(tmp_path)
    with pytest.raises(InputError, match="Give a folder as DATA"):
        scan(tmp_path)
