"""Deep repair of a confounder, on tiny models that were trained on the very rows of the repair."""

import json
import socket
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import torch
import transformers as tf
from peft import LoraConfig, get_peft_model
from PIL import Image
from safetensors.torch import load_file

import hf_debias
from hf_debias import DebiasWarning, Report
from hf_debias.encoders import choice
from hf_debias.judging.candidates import Figures
from hf_debias.repairing import distilling
from hf_debias.reporting.facts import StudentFacts
from tests.classifiers.tiny_models import save, tiny_model
from tests.conftest import BAD, GOOD, NEW, OLD
from tests.repairing.test_api import NAMES, by_pipeline, changed_weights

FIGURES = Figures(0.1, 0.5, 0.3), Figures(0.9, 0.9, 0.9)


@pytest.fixture(scope="module")
def train(reviews):
    return pd.DataFrame(reviews(400, 0.9, 0))


@pytest.fixture(scope="module")
def test(reviews):
    return pd.DataFrame(reviews(120, 0.5, 1))


@pytest.fixture(scope="module")
def teacher(tmp_path_factory, tiny_tokenizer, tiny_bert_config):
    """An encoder that tells the words apart, and hardly their places."""
    torch.manual_seed(0)
    model, folder = tf.BertModel(tiny_bert_config()), tmp_path_factory.mktemp("teacher")
    torch.nn.init.normal_(model.get_input_embeddings().weight)
    return save(folder, model, tiny_tokenizer)


@pytest.fixture(scope="module")
def blind(tiny_tokenizer, train):
    """Make a model that learned the style alone, so that its last layer sees little else."""

    def make(kind="bert", **settings):
        sizes = {"vocab_size": len(tiny_tokenizer), "hidden_size": 32, "head_dim": 16, "initializer_range": 0.1}
        model = tiny_model(kind, **(sizes | {"num_labels": 2, "id2label": NAMES, "pad_token_id": 0} | settings)).eval()
        table, ids = model.get_input_embeddings().weight, tiny_tokenizer.convert_tokens_to_ids
        with torch.no_grad():
            for words in (GOOD, BAD, OLD, NEW):
                table[ids(words)] = table[ids(words)] / 4 + torch.randn(32)
        table.requires_grad_(False)  # so that what tells the labels is still there, below the layers
        batch = tiny_tokenizer(list(train.text[:100]), padding=True, return_tensors="pt", return_token_type_ids=False)
        old, optimizer = torch.tensor(list(train["style"][:100] == "old")), torch.optim.Adam(model.parameters(), 5e-3)
        for _ in range(12):
            (model(**batch).logits - (old[:, None] * 2.0 - 1) * torch.tensor([-2, 2])).square().mean().backward()
            optimizer.step()
            optimizer.zero_grad()
        return model

    return make


@pytest.fixture(scope="module")
def base(blind, tiny_tokenizer, tmp_path_factory):
    return save(tmp_path_factory.mktemp("blind"), blind(), tiny_tokenizer)


@pytest.fixture(autouse=True)
def quick_learner(monkeypatch):
    monkeypatch.setattr(distilling, "LEARNING_RATE", 2e-4)  # a tiny model is slow to learn


def repair(model, train, teacher, **options):
    return hf_debias.repair(model, train, group_column="style", encoder=teacher, verbose=False, **options)


def test_auto_goes_deeper_where_a_last_layer_leaves_a_gap(base, train, test, teacher, reviews, tmp_path):
    others = {"text": reviews(100, 0.5, 2)["text"]}
    repair(base, train, teacher, eval_data=test, unlabeled=others).save_pretrained(tmp_path)
    assert by_pipeline(base, test) < 0.1
    assert by_pipeline(tmp_path, test) > 0.8
    assert any("attention" in name for name in changed_weights(base, tmp_path))
    report = Report.of(tf.AutoModelForSequenceClassification.from_pretrained(tmp_path))
    [outcome] = report.outcomes
    assert (report.depth, outcome.deep.unlabelled) == ("deep", 100)
    assert outcome.measurement.worst_group.after == pytest.approx(by_pipeline(tmp_path, test))
    assert "below the last layer" in (tmp_path / "README.md").read_text()


@pytest.mark.parametrize("kind", ["decoder", "adapter", "multi-label"])
def test_other_kinds_of_model_stay_their_stock_class(kind, blind, train, test, teacher, tiny_tokenizer, tmp_path):
    settings = {"problem_type": "multi_label_classification"} if kind == "multi-label" else {}
    model = blind("llama") if kind == "decoder" else blind(**settings)
    if kind == "decoder":
        model.config.pad_token_id = None
    folder = save(tmp_path / "base", model, tiny_tokenizer)
    if kind == "adapter":
        loaded = tf.AutoModelForSequenceClassification.from_pretrained(folder)
        get_peft_model(loaded, LoraConfig(task_type="SEQ_CLS", r=2)).save_pretrained(folder := tmp_path / "adapter")
    rows = train.assign(label=[[each] for each in train.label]) if kind == "multi-label" else train
    repaired = repair(folder, rows, teacher, depth="deep")
    repaired.save_pretrained(tmp_path / "out")
    assert type(repaired) is type(model)
    assert json.loads((tmp_path / "out/config.json").read_text()).get("pad_token_id") == model.config.pad_token_id
    assert by_pipeline(tmp_path / "out", test) > 0.6


def test_a_last_layer_without_a_bias_gets_the_whole_correction(
    blind, train, test, teacher, tiny_tokenizer, tmp_path, monkeypatch
):
    def margins(bias):
        lean = (torch.zeros(2, 2), torch.tensor([0.0, bias]))
        monkeypatch.setattr(distilling, "excess_lean", lambda *_: lean)
        model = repair(folder, train, teacher, depth="deep")
        batch = tiny_tokenizer(list(test.text), padding=True, return_tensors="pt", return_token_type_ids=False)
        return model(**batch).logits.diff().detach()

    folder = save(tmp_path, blind("llama"), tiny_tokenizer)
    monkeypatch.setattr(distilling.Distillation, "_judge", lambda *_: (StudentFacts(1, *FIGURES, True), torch.zeros(2)))
    assert (margins(0.0) - margins(1.0) - 1).abs().mean() < 0.15


def test_images(tmp_path):
    rng = np.random.default_rng(0)

    def rows(count, skew):
        toxic, usual = np.arange(count) % 2, rng.random(count) < skew
        old = np.where(usual, toxic, 1 - toxic)
        colours = np.stack([60 + 120 * old, 80 + 80 * toxic, 100 + 0 * old], 1)[:, None, None]
        pixels = (colours + rng.normal(0, 20, (count, 16, 16, 3))).clip(0, 255).astype("uint8")
        return {
            "image": list(map(Image.fromarray, pixels)),
            "label": [NAMES[each] for each in toxic],
            "style": list(old),
        }

    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    config = tf.ViTConfig(**sizes, image_size=16, patch_size=8, id2label=NAMES)
    processor, train, test = tf.ViTImageProcessor(size={"height": 16, "width": 16}), rows(240, 0.88), rows(60, 0.5)
    model, teacher = tf.ViTForImageClassification(config), save(tmp_path / "teacher", tf.ViTModel(config), processor)
    batch, optimizer = processor(train["image"][:60], return_tensors="pt"), torch.optim.Adam(model.parameters(), 1e-2)
    for _ in range(20):
        model(**batch, labels=torch.tensor(train["style"][:60])).loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    base = save(tmp_path / "base", model, processor)
    repair(base, train, teacher, depth="deep").save_pretrained(tmp_path / "out")
    table = pd.DataFrame({key: test[key] for key in ("label", "style")})
    before, after = (
        by_pipeline(each, table, test["image"], "image-classification") for each in (base, tmp_path / "out")
    )
    assert before < 0.2 < 0.8 < after


def test_without_a_teacher_the_last_layer_is_still_repaired(base, train, monkeypatch, tmp_path):
    monkeypatch.setattr(choice, "DEFAULT_ENCODER", str(tmp_path / "absent"))
    with pytest.warns(DebiasWarning, match="no teacher"):
        assert not Report.of(repair(base, train, None)).is_deep


def test_two_processes_repair_as_one_does(base, train, teacher, run_cli, tmp_path, monkeypatch):
    monkeypatch.undo()  # which the other processes would lack
    train.to_csv(tmp_path / "train.csv", index=False)
    command = [
        "repair",
        base,
        tmp_path / "train.csv",
        "--group-column",
        "style",
        "--encoder",
        teacher,
        "--depth",
        "deep",
    ]
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    launch = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={port}"]
    arguments = [sys.executable, *launch, "-m", "hf_debias", *command, "--out", tmp_path / "two"]
    two = subprocess.run(arguments, capture_output=True, text=True, timeout=600)
    assert two.returncode == 0, two.stderr[-4000:]
    assert two.stdout.count("Saved the repaired model") == 1
    one = run_cli(*command, "--out", tmp_path / "one")
    assert "Repairing all layers will take" in one.stderr
    assert not (tmp_path / "one-checkpoints").exists()
    weights = [load_file(tmp_path / name / "model.safetensors") for name in ("two", "one")]
    torch.testing.assert_close(*weights, atol=0.05, rtol=0.05)
