import csv
import json

import pytest
from transformers import pipeline

import hf_debias

PROMPTS = '[confounders.style]\nold = "thou hath verily art"\nnew = "lol dude omg kinda"\n'


@pytest.fixture
def fit(run_cli, write_csv, reviews, tiny_encoder, tmp_path):
    (tmp_path / "prompts.toml").write_text(PROMPTS)
    columns = reviews()
    columns["text"] = [f"[red]\x1b {text}" for text in columns["text"]]
    train = write_csv("train.csv", columns)

    def run(*options):
        paths = ["--prompts", tmp_path / "prompts.toml", "--out", tmp_path / "model", "--encoder", tiny_encoder]
        return run_cli("fit", train, *paths, *options)

    return run


def read_rows(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def test_fit_reports_groups_examples_and_evaluation(fit, write_csv, reviews):
    result = fit("--eval", write_csv("test.csv", reviews(100, skew=0.5, seed=1)))
    assert result.status == 0
    pairs = list(zip(reviews()["label"], reviews()["style"], strict=True))
    assert f"toxic {pairs.count(('toxic', 'old'))} {pairs.count(('toxic', 'new'))}" in " ".join(result.stdout.split())
    for part in ("Cramér's V 0.", "[red]", "before", "biases only", "worst group", "Verdict"):
        assert part in result.stdout
    assert "\x1b" not in result.stdout
    assert "Fitting" in result.stderr


def test_predict_keeps_rows_and_agrees_with_the_pipeline(fit, run_cli, write_csv, tmp_path):
    fit()
    texts = ["good lol", "thou art a bad awful dull poor place", "great"]
    data = write_csv("new.csv", {"id": ["01", "02", "03"], "Text": texts, "prediction": ["x", "y", "z"]})
    assert run_cli("predict", tmp_path / "model", data, "--out", tmp_path / "out.csv").status == 0
    rows = read_rows(tmp_path / "out.csv")
    assert list(rows[0]) == ["id", "Text", "previous_prediction", "prediction", "score_ok", "score_toxic"]
    assert [row["id"] for row in rows] == ["01", "02", "03"]
    for row, top in zip(rows, pipeline("text-classification", str(tmp_path / "model"))(texts), strict=True):
        assert row["prediction"] == top["label"]
        assert float(row[f"score_{top['label']}"]) == pytest.approx(top["score"], abs=1e-4)
    again = run_cli("predict", tmp_path / "model", data, "--out", tmp_path / "out.csv")
    assert (again.status, "--overwrite" in again.stderr) == (2, True)


def test_predict_runs_a_stock_classifier(run_cli, write_csv, tiny_classifier, tmp_path):
    texts = ["good", "thou art a bad place"]
    run_cli("predict", tiny_classifier, write_csv("new.csv", {"text": texts}), "--out", tmp_path / "out.csv")
    for row, top in zip(
        read_rows(tmp_path / "out.csv"), pipeline("text-classification", tiny_classifier)(texts), strict=True
    ):
        assert float(row[f"score_{top['label']}"]) == pytest.approx(top["score"], abs=1e-5)


def test_a_model_is_replaced_only_when_asked_and_other_files_stay(fit, tmp_path):
    fit()
    (tmp_path / "model" / "notes.txt").write_text("mine")
    assert fit("--method", "prift").status == 2
    assert fit("--method", "prift", "--no-dro", "--strength", "style=0.5", "--overwrite").status == 0
    config = json.loads((tmp_path / "model" / "config.json").read_text())
    assert (config["fit_settings"]["dro"], config["confounders"][0]["strength"]) == (False, 0.5)
    assert (tmp_path / "model" / "notes.txt").read_text() == "mine"


def test_a_folder_that_is_no_model_is_never_written_to(fit, tmp_path):
    (tmp_path / "model").mkdir()
    (tmp_path / "model" / "config.json").write_text("mine")
    assert fit("--overwrite").status == 2
    assert (tmp_path / "model" / "config.json").read_text() == "mine"


@pytest.mark.parametrize("options", [["--label-column", "y"], ["--strength", "much"], ["--eval", "missing.csv"]])
def test_bad_input_is_one_line_and_status_2(fit, tmp_path, options):
    result = fit(*options)
    assert (result.status, result.stdout) == (2, "")
    assert result.stderr.startswith("Error: ")
    assert len(result.stderr.splitlines()) == 1
    assert not (tmp_path / "model").exists()


@pytest.mark.parametrize(("flag", "name"), [("--answers", "a.csv"), ("--contact-sheet", "a.png")])
def test_training_rows_stay_out_of_the_models_folder(fit, tmp_path, flag, name):
    result = fit("--ask", 4, flag, tmp_path / "model" / name)
    assert (result.status, "would show training rows" in result.stderr) == (2, True)


def test_integer_labels_stay_integers_in_json(run_cli, reviews, tiny_encoder, tmp_path):
    rows = [{"text": text, "label": index % 2} for index, text in enumerate(reviews()["text"])]
    (tmp_path / "t.json").write_text(json.dumps(rows))
    hf_debias.fit(rows, {}, method="erm", encoder=tiny_encoder).save_pretrained(tmp_path / "model")
    run_cli("predict", tmp_path / "model", tmp_path / "t.json", "--out", tmp_path / "out.json")
    assert sum(row["label"] == row["prediction"] for row in json.loads((tmp_path / "out.json").read_text())) > 180
