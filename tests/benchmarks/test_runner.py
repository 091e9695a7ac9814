import json

import pandas as pd
import pytest
import torch
from transformers import BertForSequenceClassification, pipeline

import hf_debias
from benchmarks import charts, stock
from benchmarks.runs import figures
from benchmarks.sets import load_set
from benchmarks.tables import suite, thresholds

BOTH = "happy-country civilcomments-sample"


@pytest.fixture
def fits(monkeypatch):
    """The training table and the options of each call of `fit`."""
    calls, fit = [], hf_debias.fit

    def spy(train, prompts, **options):
        calls.append((train, options))
        return fit(train, prompts, **options)

    monkeypatch.setattr(hf_debias, "fit", spy, raising=False)
    return calls


def test_a_cell_is_what_the_pipeline_gets_on_the_test_rows(table, folder, fit):
    (row,) = table("suite", "--only", "erm")
    model = fit(folder / "happy-country/train.csv", None, method="erm", seed=5)
    test = pd.read_csv(folder / "happy-country/test.csv")
    said = pipeline("text-classification", model, tokenizer=model.tokenizer)(list(test["text"]))
    right = 100 * (test["label"] == [each["label"] for each in said])
    assert row["erm"] == f"{right.groupby([test['label'], test['style']]).mean().min():.1f} ({right.mean():.1f})"


def test_only_the_run_with_the_column_gets_it(table, fits):
    (row,) = table("suite", "--only", "erm", "xrm", "prift*", "prompts", "64*", "column")
    told = [title for title, (train, _) in zip(list(row)[1:], fits, strict=True) if "style" in train]
    assert told == ["column"]
    assert not any({"eval_data", "validation_data"} & options.keys() for _, options in fits)


def test_finished_runs_are_not_done_again(table, fits, tmp_path):
    options = "--results", tmp_path / "results.jsonl", "--only", "erm"
    (first,) = table("suite", *options)
    *rows, mean = table("suite", *options, on=BOTH)
    assert (rows[0], len(fits)) == (first, 2)
    kept = [json.loads(line)["facts"]["worst"] for line in options[1].read_text().splitlines()]
    assert (mean["set"], mean["erm"].split()[0]) == ("mean of 2 sets", f"{sum(kept) / 2:.1f}")
    table("suite", *options, "--seeds", 5, 6)
    assert [each["seed"] for _, each in fits] == [5, 5, 6]


def test_a_refused_run_does_not_stop_the_others(table, monkeypatch):
    monkeypatch.setitem(suite.RUNS, "erm", suite.Fit.method("absent"))
    (row,) = table("suite", "--only", "erm", "column", status=1)
    assert row["erm"] == "not run" != row["column"]


def test_bad_input_is_named(table, folder):
    assert "Choose from: erm; " in table("suite", "--only", "absent", status=2)
    assert "holds beer-concept-occurrence" in table("suite", on="beer", status=2)
    assert "Give another --results" in table("suite", "--results", folder / "waterbirds.toml", status=2)


def test_images_are_fitted(table, backbones):
    (row,) = table("defaults", "--only", "erm", "prompts", "--backbone", backbones["clip"], on="waterbirds")
    assert list(row) == ["set", "erm", "prompts"]


def test_fine_tuning_names_its_winner(table):
    (row,) = table("fine-tuning")
    assert row["winner"] == "fine-tuned" or row["frozen"] == row["with --fine-tune"]


def test_a_model_is_trained_and_repaired(table, tiny_encoder, monkeypatch, tmp_path):
    monkeypatch.setattr(stock, "TEXT_BASE", tiny_encoder)
    on_val, on_train = table("repair", "--models", tmp_path / "models")
    assert on_val["before"] == on_train["before"]


def test_the_errors_at_a_threshold_are_those_of_the_pipeline(
    table, folder, tiny_bert_config, tiny_tokenizer, monkeypatch
):
    torch.manual_seed(0)
    names = {"id2label": {0: "insult", 1: "toxic"}, "label2id": {"insult": 0, "toxic": 1}}
    config = tiny_bert_config(**names, problem_type="multi_label_classification", initializer_range=0.5)
    for part in (BertForSequenceClassification(config), tiny_tokenizer):
        part.save_pretrained(folder / "model")
    monkeypatch.setattr(thresholds, "MODEL", str(folder / "model"))
    rows = table("thresholds", "--only", "*:0.5")
    test = pd.read_csv(folder / "happy-country/test.csv")
    said = pipeline("text-classification", thresholds.MODEL, top_k=None)(list(test["text"]))
    test["flagged"] = [any(each["label"] == "toxic" and each["score"] >= 0.5 for each in row) for row in said]
    flagged = test.groupby(["label", "style"])["flagged"].mean()
    for before, _, equal in (rows[:3], rows[3:]):
        assert before["false positives: old"] == f"{flagged['ok', 'old']:.1%}"
        assert before["misses: new"] == f"{1 - flagged['toxic', 'new']:.1%}"
        assert equal["recall"] == before["recall"]


def test_a_method_gets_the_true_groups_only_where_it_is_defined_on_them(table, fits):
    rows = table("methods", "--only", "offsets", "dfr", "leace", "--seeds", 0)
    assert [row["true group labels"] for row in rows] == ["none", "validation", "100% of training"]
    assert [("style" in train, "validation_data" in each) for train, each in fits] == [(0, 0), (0, 1), (1, 0)]


def test_the_weighted_mean_follows_the_training_groups(folder):
    data = load_set("happy-country", folder)
    train, test = data.split("train"), data.split("test")
    said = [label if style == "old" else "ok" for label, style in zip(test["label"], test["style"], strict=True)]
    failed = list(zip(train["label"], train["style"], strict=True)).count(("toxic", "new"))
    facts = figures(data, said)
    assert (facts["worst"], facts["weighted"]) == (0, pytest.approx(100 - failed))


def test_swapped_sentences_reach_the_zero_shot_model(table, backbones, sentence_encoder):
    models = "--backbone", backbones["clip"], "--sentence-encoder", sentence_encoder, "--seeds", 0
    rows = table("doublecca-sentences", "--only", "no CCA", "nothing", "phrases", *models, on="waterbirds")
    assert len({row["mean top probability"] for row in rows}) == 3


def test_the_charts_are_drawn(tmp_path):
    lines = {"one": [10, 60, 62, 70], "other": [80, 78, 85, 70], "mean": [45, 69, 73.5, 70]}
    charts.draw_gains(lines, tmp_path / "gains.png")
    charts.draw_answers(["0", "16", "64", "all"], lines, tmp_path / "answers.png")
    assert {path.read_bytes()[1:4] for path in tmp_path.iterdir()} == {b"PNG"}
    assert charts.spread_out([5, 1, 5], gap=2) == [4, 1, 6]
