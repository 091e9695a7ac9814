"""`format_N/` holds models as they were first saved in that format, less their code and card. Never regenerate them."""

import json
import shutil
from pathlib import Path

import pytest
from PIL import Image
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from transformers import AutoModel, pipeline

FORMAT_1 = Path(__file__).parent / "format_1"
EXPECTED = {
    f"{file.parent.name}/{name}": expected
    for file in sorted(FORMAT_1.parent.glob("format_*/expected_scores.json"))
    for name, expected in json.loads(file.read_text()).items()
}


@pytest.mark.parametrize("name", EXPECTED)
def test_each_format_gives_its_scores_and_saves_again(name, tmp_path):
    task, given, scores = (EXPECTED[name][key] for key in ("task", "input", "scores"))
    given = Image.new("RGB", (40, 40), given) if task == "image-classification" else given
    AutoModel.from_pretrained(FORMAT_1.parent / name).save_pretrained(tmp_path)
    for folder in (FORMAT_1.parent / name, tmp_path):
        result = pipeline(task, str(folder))(given, top_k=2)
        assert {entry["label"]: entry["score"] for entry in result} == pytest.approx(scores, abs=1e-4)


@pytest.fixture(params=["prift-refined", "doublecca"])
def folder(request, tmp_path):
    return Path(shutil.copytree(FORMAT_1 / request.param, tmp_path / "model"))


def test_a_newer_format_is_refused(folder):
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"format_version": 4}))
    with pytest.raises(ValueError, match=r"format 4.*Upgrade hf_debias"):
        AutoModel.from_pretrained(folder)


def test_every_file_is_needed(folder):
    for file in list(folder.iterdir()):
        content = file.read_bytes()
        for spoil in (lambda: file.write_bytes(content[: len(content) // 2]), file.unlink):  # noqa: B023
            spoil()
            with pytest.raises((OSError, ValueError, SafetensorError)):
                AutoModel.from_pretrained(folder)
        file.write_bytes(content)


def test_a_missing_weight_is_never_made_up(folder):
    weights = load_file(folder / "model.safetensors")
    for name in (min(weights), max(weights)):
        save_file({key: tensor.clone() for key, tensor in weights.items() if key != name}, folder / "partial")
        (folder / "partial").replace(folder / "model.safetensors")
        with pytest.raises(OSError, match="incomplete: it has no weights"):
            AutoModel.from_pretrained(folder)
