import os
import runpy
import socket
import subprocess
import sys
from pathlib import Path

import transformers
from PIL import Image

EXAMPLES = Path(__file__).parents[1] / "examples"


def test_every_example_has_a_test_below():
    tested = {"train_on_two_processes.sh", "train_text_model.py", "train_image_model.py"}  # the first runs the second
    tested.add("toxicity.ipynb")  # with the manual
    assert {file.name for file in EXAMPLES.iterdir() if file.is_file()} == tested


def test_text_example_on_two_processes(tmp_path, write_csv, reviews, tiny_encoder):
    train = reviews(60)
    del train["style"]
    write_csv("train.csv", train)
    write_csv("test.csv", reviews(20, skew=0.5))
    (tmp_path / "prompts.toml").write_text('[confounders.style]\nold = "thou hath"\nnew = "lol dude"\n')
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = str(probe.getsockname()[1])
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    options = ["--cpu", "--steps", "4", "--model", tiny_encoder, "--out", tmp_path / "out"]
    result = subprocess.run(
        ["bash", EXAMPLES / "train_on_two_processes.sh", tmp_path, *options],
        env=os.environ | {"MASTER_PORT": port, "PATH": path},
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert result.returncode == 0, result.stderr[-4000:]
    assert "eval_worst_group_accuracy" in result.stdout
    assert (tmp_path / "out" / "checkpoint-4" / "rng_state_1.pth").is_file()
    assert transformers.pipeline("text-classification", str(tmp_path / "out"))("good")[0]["label"] in ("ok", "toxic")


def test_image_example(tmp_path, monkeypatch, capsys):
    config = transformers.ResNetConfig(embedding_size=4, hidden_sizes=[4], depths=[1], num_labels=5)
    transformers.ResNetForImageClassification(config).save_pretrained(tmp_path)
    transformers.ViTImageProcessor(size={"height": 16, "width": 16}).save_pretrained(tmp_path)
    monkeypatch.setattr(
        sys, "argv", ["example", "--steps", "2", "--model", str(tmp_path), "--out", str(tmp_path / "out")]
    )
    runpy.run_path(str(EXAMPLES / "train_image_model.py"))
    assert "Worst-group accuracy: " in capsys.readouterr().out
    scores = transformers.pipeline("image-classification", str(tmp_path / "out"))(Image.new("RGB", (16, 16)))
    assert {score["label"] for score in scores} == {"circle", "square"}
