"""Each family against its own library, before and after saving."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import open_clip
import pytest
import torch
from safetensors.torch import load_file, save_file
from torch.testing import assert_close
from transformers import AutoImageProcessor, AutoModel, AutoModelForImageClassification, pipeline

import hf_debias.models
from hf_debias import InputError
from hf_debias.encoders import backbone as backbone_module
from hf_debias.encoders.choice import load_backbone


@pytest.mark.parametrize("family", ["clip", "siglip"])
def test_plain_gives_the_transformers_logits(
    family, backbones, build, prompts, pictures, letter_tokenizer, logits_of, tmp_path
):
    folder, texts = backbones[family], list(prompts["labels"].values())
    tokens = letter_tokenizer(texts, padding="max_length", max_length=64, return_tensors="pt")
    pixels = AutoImageProcessor.from_pretrained(folder)(pictures, return_tensors="pt")
    expected = AutoModel.from_pretrained(folder)(tokens.input_ids, **pixels).logits_per_image.detach()

    model = build(prompts, method="plain", backbone=folder)
    model.save_pretrained(tmp_path)
    for each in (model, AutoModel.from_pretrained(tmp_path), AutoModelForImageClassification.from_pretrained(tmp_path)):
        assert_close(logits_of(each, pictures), expected)
    assert not any("text" in name for name in load_file(tmp_path / "model.safetensors"))
    assert folder not in (tmp_path / "config.json").read_text()


@pytest.mark.parametrize(("tower", "resize_mode"), [("vit", "shortest"), ("resnet", "squash"), ("timm", "longest")])
def test_plain_gives_the_open_clip_logits(tower, resize_mode, open_clip_folder, build, prompts, pictures, tmp_path):
    name = f"local-dir:{open_clip_folder(tower, resize_mode)}"
    original, _, transform = open_clip.create_model_and_transforms(name)
    pixels = torch.stack([transform(picture) for picture in pictures])
    expected = original.eval().get_logits(pixels, open_clip.get_tokenizer(name)(list(prompts["labels"].values())))[0]

    model = build(prompts, method="plain", backbone=name)
    model.save_pretrained(tmp_path / "out")
    for each in (model, AutoModel.from_pretrained(tmp_path / "out")):
        assert_close(each(pixels).logits, expected)
        ours = each.image_processor(pictures, return_tensors="pt").pixel_values
        assert (ours - pixels).abs().mean() < 0.005  # two resizers, which round differently


def test_open_clip_by_hub_id_and_by_built_in_name(open_clip_folder, build, prompts, pictures, logits_of, monkeypatch):
    folder = open_clip_folder()
    weights, settings = str(folder / "open_clip_model.safetensors"), open_clip.get_model_config(f"local-dir:{folder}")
    factory = open_clip.factory
    monkeypatch.setattr(
        factory, "download_pretrained_from_hf", lambda _, filename=weights, cache_dir=None: str(folder / filename)
    )
    monkeypatch.setitem(factory._MODEL_CONFIGS, "Tiny", settings)
    tags = {"gelu": {"file": weights, "mean": (0.4, 0.5, 0.6)}}
    tags["quick"] = tags["gelu"] | {"quick_gelu": True}
    monkeypatch.setitem(open_clip.pretrained._PRETRAINED, "Tiny", tags)

    local, hub, gelu, quick = (
        build(prompts, method="plain", backbone=name) for name in (folder, "hf-hub:me/tiny", "Tiny:gelu", "Tiny:quick")
    )
    assert_close(logits_of(hub, pictures), logits_of(local, pictures))
    assert_close(logits_of(gelu, pictures), logits_of(local, pictures))
    assert (local.config.backbone_name, hub.config.backbone_name) == (None, "hf-hub:me/tiny")
    assert (gelu.config.open_clip_config["quick_gelu"], quick.config.open_clip_config["quick_gelu"]) == (False, True)
    assert not torch.allclose(logits_of(quick, pictures), logits_of(gelu, pictures))


def test_a_backbone_without_weights_is_refused(open_clip_folder, backbones, tiny_encoder, build, prompts, tmp_path):
    empty = open_clip_folder()
    (empty / "open_clip_model.safetensors").unlink()
    partial = shutil.copytree(backbones["clip"], tmp_path / "partial")
    weights = load_file(partial / "model.safetensors")
    del weights["visual_projection.weight"]
    save_file(weights, partial / "model.safetensors")
    for name, message in [
        (f"local-dir:{empty}", "with its trained weights"),
        ("RN50", "Write RN50:TAG.*'openai'"),
        ("RN50:nobody", "names no trained weights"),
        ("RN51", "neither a folder"),
        (partial, "no weights for 'visual_projection.weight'"),
        (tiny_encoder, "is a bert model"),
    ]:
        with pytest.raises(InputError, match=message):
            build(prompts, method="plain", backbone=name)


def test_the_pipeline_gives_probabilities_under_the_right_names(build, prompts, pictures, logits_of, tmp_path):
    model = build(prompts)
    model.save_pretrained(tmp_path)
    expected = logits_of(model, pictures).softmax(1).tolist()
    for result, (wolf, dog) in zip(pipeline("image-classification", str(tmp_path))(pictures), expected, strict=True):
        assert {entry["label"]: entry["score"] for entry in result} == pytest.approx(
            {"wolf": wolf, "dog": dog}, abs=1e-4
        )


@pytest.mark.parametrize("tower", ["vit", "resnet"])
def test_open_clip_towers_run_in_bfloat16(tower, open_clip_folder, pictures, monkeypatch):
    encoder = load_backbone(str(open_clip_folder(tower))).images
    exact = encoder.encode(pictures)[0]
    monkeypatch.setenv("HF_DEBIAS_PRECISION", "bfloat16")
    assert 1e-6 < (encoder.encode(pictures)[0] - exact).abs().max() < 0.03


def test_half_precision_keeps_the_head_in_float32(build, prompts, pictures, logits_of, tmp_path):
    model = build(prompts, method="plain")
    model.save_pretrained(tmp_path)
    half = AutoModel.from_pretrained(tmp_path, dtype=torch.bfloat16).to("cpu")
    assert (next(half.tower.parameters()).dtype, half.class_head.weight.dtype) == (torch.bfloat16, torch.float32)
    expected = logits_of(model, pictures).numpy()
    for each in (half, model.to(torch.bfloat16)):
        assert logits_of(each, pictures).numpy() == pytest.approx(expected, abs=0.2)


def test_an_incomplete_or_newer_model_is_refused(build, prompts, tmp_path):
    build(prompts, method="plain").save_pretrained(tmp_path)
    weights = load_file(tmp_path / "model.safetensors")
    save_file({name: weights[name] for name in weights if name != "class_head.bias"}, tmp_path / "model.safetensors")
    with pytest.raises(OSError, match=r"no weights for class_head\.bias"):
        AutoModel.from_pretrained(tmp_path)
    config = json.loads((tmp_path / "config.json").read_text())
    (tmp_path / "config.json").write_text(json.dumps(config | {"format_version": 2}))
    with pytest.raises(ValueError, match="Upgrade hf_debias"):
        AutoModel.from_pretrained(tmp_path)


def test_texts_are_encoded_once_whatever_the_chunk_size(backbones, monkeypatch, tmp_path):
    texts = [f"a {'very ' * (index % 7)}good dog" for index in range(70)]
    results, batches = [], []
    for size in (2, 32):
        monkeypatch.setenv("HF_DEBIAS_CACHE", str(tmp_path / str(size)))
        monkeypatch.setattr(backbone_module, "_BATCH_SIZE", size)
        tower = backbone_module.load_transformers_backbone(backbones["clip"]).texts
        spy = backbone_module.TextTower(
            lambda batch, t=tower: batches.append(len(batch)) or t.embed(batch), 24, tower.id
        )
        results += [spy.encode(texts), spy.encode(texts)]
    assert batches == [2, 2, 2, 1, 7]
    assert_close(results[0], results[3])


def test_the_model_files_run_without_the_package_or_open_clip(build, prompts, pictures, logits_of, tmp_path):
    model = build(prompts, method="perception")
    model.save_pretrained(tmp_path)
    for name in ("configuration_doublecca.py", "image_tower.py", "modeling_doublecca.py"):
        shutil.copy(Path(hf_debias.models.__file__).with_name(name), tmp_path)
    pictures[0].save(tmp_path / "picture.png")
    script = """
import sys
sys.modules.update(hf_debias=None, open_clip=None, sentence_transformers=None)
from importlib import import_module
from pathlib import Path
from PIL import Image
from transformers.dynamic_module_utils import check_imports
folder = Path(sys.argv[1])
for file in folder.glob("*.py"):
    check_imports(file)
model = import_module(folder.name + ".modeling_doublecca").DoubleCCAForImageClassification.from_pretrained(folder)
print(model(**model.image_processor(Image.open(folder / "picture.png"), return_tensors="pt")).logits.tolist())
"""
    command = [sys.executable, "-c", script, str(tmp_path)]
    result = subprocess.run(command, cwd=tmp_path.parent, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    assert_close(torch.tensor(json.loads(result.stdout)), logits_of(model, pictures[:1]))
