"""`zero-shot`, then `predict` and `audit` on image folders."""

import csv
import io
import json
import re

import pytest
import torch
from PIL import Image
from torch.testing import assert_close
from transformers import pipeline

from hf_debias.encoders.backbone import load_transformers_backbone
from hf_debias.encoders.image import ImageEncoder
from hf_debias.models.image_tower import ImageTower

TOML = """
[labels]
wolf = "a photo of a wolf"
dog = "a photo of a dog"
[confounders.ground]
snow = "on snow"
grass = "on grass"
"""


@pytest.fixture(scope="module")
def model_folder(build, prompts, tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    build(prompts).save_pretrained(folder)
    return folder


@pytest.fixture
def encoded(monkeypatch):
    """The size of each batch that an image tower gets."""
    sizes, forward = [], ImageTower.forward
    monkeypatch.setattr(ImageTower, "forward", lambda self, pixels: sizes.append(len(pixels)) or forward(self, pixels))
    return sizes


def read_rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_from_words_to_an_audit(run_cli, backbones, sentence_encoder, image_folder, tmp_path, empty_cache, encoded):
    (tmp_path / "p.toml").write_text(TOML)
    model, out = tmp_path / "model", tmp_path / "out.csv"
    command = ["zero-shot", "--prompts", tmp_path / "p.toml", "--out", model]
    result = run_cli(*command, "--backbone", backbones["clip"], "--sentence-encoder", sentence_encoder)
    assert result.status == 0
    assert "Method: doublecca+neutral" in result.stdout
    assert "Attribute Bias Score of ground" in result.stdout
    assert "already exists" in run_cli(*command).stderr

    assert run_cli("predict", model, image_folder, "--out", out).status == 0
    audit = run_cli("audit", image_folder, "--model", model, "--group-column", "ground", "--json")
    assert sum(encoded) == 60  # the audit found them all in the cache
    rows = read_rows(out)
    assert list(rows[0]) == ["file_name", "label", "ground", "prediction", "score_wolf", "score_dog"]
    assert json.loads(audit.stdout)["accuracy"] == sum(row["prediction"] == row["label"] for row in rows) / 60
    best = pipeline("image-classification", str(model))(str(image_folder / rows[7]["file_name"]))[0]
    assert rows[7]["prediction"] == best["label"]
    assert float(rows[7][f"score_{best['label']}"]) == pytest.approx(best["score"], abs=1e-4)


def test_int8_runs_the_images_of_every_command(run_cli, backbones, image_folder, tmp_path, empty_cache, encoded):
    (tmp_path / "p.toml").write_text(TOML)
    prompts, backbone = ["--prompts", tmp_path / "p.toml"], ["--backbone", backbones["clip"]]
    build = ["zero-shot", *prompts, *backbone, "--method", "plain", "--out", tmp_path / "built"]
    assert "no image is run" in run_cli(*build, "--backend", "openvino").stderr
    for command in (
        [*build, "--unlabeled", image_folder],
        ["predict", tmp_path / "built", image_folder, "--out", tmp_path / "out.csv"],
        ["fit", image_folder, *backbone, "--group-column", "ground", "--out", tmp_path / "fitted"],
        ["compare", image_folder, *prompts, *backbone, "--method", "plain", "--method", "erm", "--seed", 0],
        ["discover", image_folder, *backbone],
    ):
        result = run_cli(*command, "--backend", "openvino")
        assert result.status == 0, result.stderr
        assert re.findall("Precision: (.*)", result.stderr) == ["int8"]
    assert sum(encoded) == 60 + 4  # each image once, and the set-up's
    for name in ("built", "fitted"):
        recorded = json.loads((tmp_path / name / "config.json").read_text())["fit_settings"]["encoding"]
        assert recorded == {"backend": "openvino", "precision": "int8"}


def test_odd_images_work_and_bad_ones_are_named(run_cli, model_folder, pictures, tmp_path):
    folder, upright = tmp_path / "odd", pictures[1].convert("L").convert("RGB")
    folder.mkdir()
    turned = Image.Exif()
    turned[0x0112] = 6
    upright.save(folder / "a.png")
    upright.convert("L").save(folder / "b.png")
    upright.convert("RGBA").save(folder / "c.png")
    upright.convert("CMYK").save(folder / "d.tif")
    upright.rotate(90, expand=True).save(folder / "e.png", exif=turned)
    for name in ("f.png", "g.png"):
        (folder / name).write_text("broken")
    Image.new("1", (9000, 9000)).save(folder / "h.png")

    result = run_cli("predict", model_folder, folder, "--out", tmp_path / "out.csv")
    rows = read_rows(tmp_path / "out.csv")
    assert (result.status, result.stdout.split()[1]) == (0, "5")
    assert [float(row["score_dog"]) for row in rows[:5]] == pytest.approx([float(rows[0]["score_dog"])] * 5, abs=1e-5)
    assert [(row["prediction"], row["score_dog"]) for row in rows[5:]] == [("", "")] * 3
    for message in ("f.png is not an image", "g.png is not an image", "h.png has more than"):
        assert message in result.stderr


def test_a_dataset_s_pixels_stay_out_of_a_csv(run_cli, model_folder, pictures, tmp_path):
    from datasets import Dataset

    Dataset.from_dict({"photo": pictures, "id": [1, 2, 3]}).save_to_disk(tmp_path / "data")
    command = ["predict", model_folder, tmp_path / "data", "--out", tmp_path / "out.csv"]
    assert "--image-column" in run_cli(*command).stderr
    assert "classifies images" in run_cli(*command, "--text-column", "id").stderr
    assert run_cli(*command, "--image-column", "photo").status == 0
    rows = read_rows(tmp_path / "out.csv")
    assert [(row["photo"], row["prediction"] in ("wolf", "dog")) for row in rows] == [("", True)] * 3


def test_the_cache_follows_content_and_outlives_saving(
    backbones, model_folder, pictures, tmp_path, empty_cache, encoded
):
    encoder, file = load_transformers_backbone(backbones["siglip"]).images, tmp_path / "picture.png"
    pictures[0].save(file)
    first = encoder.encode([file])[0]
    saved = pipeline("image-classification", str(model_folder)).model
    again = ImageEncoder(saved.tower, saved.image_processor, saved.config).encode([file.read_bytes()])[0]
    assert encoded == [1]
    assert torch.equal(again, first)

    pictures[1].save(file)
    pictures[1].save(other_format := io.BytesIO(), "BMP")
    edited, problems = encoder.encode([file, other_format.getvalue(), pictures[1], None, tmp_path / "gone.png"])
    assert not torch.allclose(edited[:1], first)
    assert_close(edited[:3], edited[:1].expand(3, -1))
    assert list(problems) == [3, 4]
    assert edited[3:].isnan().all()
