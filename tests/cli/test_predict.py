"""`predict`, on tables of several chunks."""

import json
import tracemalloc

import pandas as pd
import pytest
import torch
from datasets import ClassLabel, Dataset
from transformers import BertForSequenceClassification, pipeline

import hf_debias
from hf_debias.classifiers.classifier import Classifier
from hf_debias.classifiers.source import ModelSource
from hf_debias.data import chunks

READERS = {
    "csv": pd.read_csv,
    "json": pd.read_json,
    "jsonl": lambda path: pd.read_json(path, lines=True),
    "parquet": pd.read_parquet,
    "xlsx": pd.read_excel,
}


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_ROWS", 4)


@pytest.fixture
def predict(run_cli, tiny_classifier, tmp_path):
    return lambda data, out="out.csv", *options: run_cli(
        "predict", tiny_classifier, data, "--out", tmp_path / out, *options
    )


def write_lines(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


@pytest.mark.parametrize("kind", READERS)
def test_rows_keep_their_order_and_late_columns(predict, tiny_classifier, reviews, tmp_path, kind):
    texts = reviews(11)["text"]
    rows = [{"text": text, "weight": 1} for text in texts]
    rows[9] |= {"weight": 0.5, "note": "=late"}
    assert predict(write_lines(tmp_path / "in.jsonl", rows), f"out.{kind}").status == 0
    written = READERS[kind](tmp_path / f"out.{kind}")
    expected = pipeline("text-classification", tiny_classifier)(texts)
    assert list(written) == ["text", "weight", "note", "prediction", "score_NEGATIVE", "score_POSITIVE"]
    assert (written.text.tolist(), written.weight.sum()) == (texts, 10.5)
    assert written.note.dropna().to_dict() == {9: "'=late" if kind == "csv" else "=late"}
    assert written.prediction.tolist() == [top["label"] for top in expected]
    assert written.iloc[:, -2:].max(axis=1).tolist() == pytest.approx([top["score"] for top in expected], abs=1e-5)


def test_each_warning_comes_once_with_its_total(predict, tmp_path):
    rows = ["good,é", ",é", "bad " * 50 + ",é"] * 5
    (tmp_path / "in.csv").write_bytes("\n".join(["text,prediction", *rows]).encode() + b"\xff")
    warnings = [
        line
        for line in predict(tmp_path / "in.csv", "out.csv", "--encoding", "utf-8").stderr.splitlines()
        if "Warning" in line
    ]
    parts = ["1 broken", "row 3, column 'text' has no text (5 such", "previous_prediction", "5 of 15 texts"]
    assert [part in warning for part, warning in zip(parts, warnings, strict=True)] == [True] * 4


@pytest.mark.parametrize(
    ("last", "out", "message"),
    [
        ({"text": ["a"]}, "out.csv", "row 9, column 'text' holds a list"),
        ({"text": "a" * 40_000}, "out.xlsx", "does not fit in xlsx"),
        ({"Text": "a"}, "out.csv", "Use one name"),
    ],
)
def test_a_bad_last_row_fails_before_the_model_loads(predict, tmp_path, monkeypatch, last, out, message):
    monkeypatch.setattr(ModelSource, "load", None)
    result = predict(write_lines(tmp_path / "in.jsonl", [{"text": "good"}] * 8 + [last]), out)
    assert (result.status, message in result.stderr) == (2, True)


@pytest.mark.parametrize("out", ["out.csv", "out.parquet", "out.xlsx"])
def test_a_failure_halfway_leaves_the_old_file(predict, write_csv, tmp_path, monkeypatch, out):
    scores = Classifier.predict

    def failing(self, rows, **options):
        if rows == [("bad",)]:
            raise OSError("No space left on device")
        return scores(self, rows, **options)

    monkeypatch.setattr(Classifier, "predict", failing)
    (tmp_path / out).write_text("old")
    assert predict(write_csv("in.csv", {"text": ["good"] * 4 + ["bad"]}), out, "--overwrite").status == 2
    assert ((tmp_path / out).read_text(), {path.name for path in tmp_path.iterdir()}) == ("old", {"in.csv", out})


def test_memory_does_not_grow_with_the_file(predict, write_csv):
    def peak(rows):
        data = write_csv(f"{rows}.csv", {"text": ["good"] * rows, "note": [f"{i:050000}" for i in range(rows)]})
        tracemalloc.start()
        try:
            assert predict(data, f"{rows}.jsonl").status == 0
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    predict(write_csv("imports.csv", {"text": ["good"]}))
    assert peak(200) - peak(50) < 150 * 50_000 / 5


@pytest.fixture(scope="module")
def columns(reviews):
    columns = reviews(60, skew=0.5)
    columns["label"] = [int(label == "toxic") for label in columns["label"]]
    return columns


@pytest.fixture(scope="module")
def model(columns, tiny_encoder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    hf_debias.fit(columns, {}, method="erm", encoder=tiny_encoder).save_pretrained(folder)
    return folder


def test_another_process_encodes_but_writes_nothing(run_cli, model, write_csv, tmp_path, empty_cache, monkeypatch):
    monkeypatch.setenv("LOCAL_RANK", "1")
    monkeypatch.setenv("RANK", "1")
    assert run_cli("predict", model, write_csv("in.csv", {"text": ["good"]}), "--out", tmp_path / "out.csv").status == 0
    assert ((tmp_path / "out.csv").exists(), any(empty_cache.iterdir())) == (False, True)


def test_a_model_of_indices_can_be_audited_on_named_classes(run_cli, model, columns, tmp_path):
    data = tmp_path / "in.parquet"
    Dataset.from_dict(columns).cast_column("label", ClassLabel(names=["ok", "toxic"])).to_parquet(data)
    assert run_cli("predict", model, data, "--out", tmp_path / "out.csv").status == 0
    written = pd.read_csv(tmp_path / "out.csv")
    report = hf_debias.audit(data, model=model, group_column="style", pos_label=1)
    assert report.accuracy == (written.prediction == columns["label"]).mean() > 0.8
    assert (written.label.tolist(), report.positive_labels) == (columns["label"], ["toxic"])


def test_the_input_is_never_replaced(run_cli, write_csv, tiny_classifier):
    data = write_csv("a.csv", {"text": ["good"]})
    result = run_cli("predict", tiny_classifier, data, "--out", data, "--overwrite")
    assert (result.status, data.read_text().split()) == (2, ["text", "good"])


@pytest.mark.parametrize("step", ["to", "forward"])
def test_a_device_without_memory_is_one_message_and_status_2(predict, write_csv, empty_cache, monkeypatch, step):
    def fail(*_, **__):
        raise torch.OutOfMemoryError

    monkeypatch.setattr(BertForSequenceClassification, step, fail)
    result = predict(write_csv("in.csv", {"text": ["good", "bad"]}))
    assert (result.status, "CUDA_VISIBLE_DEVICES" in result.stderr) == (2, True)
