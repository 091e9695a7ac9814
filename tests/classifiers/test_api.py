"""`hf_debias.predict`."""

import pandas as pd
import pytest
import torch
from datasets import Dataset
from transformers import AutoModelForSequenceClassification, pipeline

from hf_debias import InputError, audit
from hf_debias.classifiers.api import predict
from tests.classifiers.tiny_models import save, tiny_model, word_tokenizer


@pytest.fixture
def constant(tmp_path):
    """Make the folder of a model that gives every text these logits."""

    def make(logits, **settings):
        model = tiny_model("bert", num_labels=len(logits), **settings)
        model.classifier.load_state_dict({"weight": torch.zeros(len(logits), 16), "bias": torch.tensor(logits)})
        return save(tmp_path / "model", model, word_tokenizer())

    return make


def test_any_form_of_model_and_data_gives_the_commands_table(tiny_classifier, reviews, write_csv, run_cli, tmp_path):
    columns = reviews(7)
    data = write_csv("in.csv", columns)
    assert run_cli("predict", tiny_classifier, data, "--out", tmp_path / "out.parquet").status == 0
    expected = pd.read_parquet(tmp_path / "out.parquet")
    training = AutoModelForSequenceClassification.from_pretrained(tiny_classifier, classifier_dropout=0.5).train()
    for model, given in [
        (tiny_classifier, data),
        (pipeline("text-classification", tiny_classifier), Dataset.from_dict(columns)),
        (training, pd.DataFrame(columns)),
    ]:
        pd.testing.assert_frame_equal(predict(model, given).to_pandas(), expected)
    assert training.training
    assert list(predict(tiny_classifier, columns["text"])["prediction"]) == expected.prediction.tolist()


def test_the_encoding_can_be_named(tiny_classifier, tmp_path):
    (tmp_path / "in.csv").write_bytes("text\ngood Łódź\n".encode("cp1250"))
    assert predict(tiny_classifier, tmp_path / "in.csv", encoding="cp1250")[0]["text"] == "good Łódź"


@pytest.mark.parametrize(
    ("logits", "label"), [([-5.8, -5.8], None), ([-5.8, 0.1], "LABEL_1"), ([-1.0], None), ([1.0], "LABEL_0")]
)
def test_independent_scores_predict_a_label_only_above_one_half(constant, logits, label):
    [row] = predict(constant(logits, problem_type="multi_label_classification"), ["w1"])
    assert (row["prediction"], row["score_LABEL_0"]) == (label, pytest.approx(torch.tensor(logits[0]).sigmoid()))


def test_two_outputs_of_one_name_keep_their_columns(constant):
    logits = torch.tensor([0.2, 0.3, 0.5]).log().tolist()
    [row] = predict(constant(logits, id2label={0: "crane", 1: "duck", 2: "crane"}), ["w1"])
    scores = {"score_crane (0)": 0.2, "score_duck": 0.3, "score_crane (2)": 0.5}
    assert row == pytest.approx({"text": "w1", "prediction": "crane", "prediction_index": 2, **scores})


def test_a_sigmoid_model_must_say_that_it_is_one(constant):
    cure = 'add "problem_type": "multi_label_classification" to its config.json'
    with pytest.raises(InputError, match=f"(?i)says no to all.*{cure}"):
        predict(constant([-6.0, -8.0]), ["w1"])
    assert predict(constant([-6.0, -8.0], problem_type="single_label_classification"), ["w1"])[0]["prediction"]
    assert predict(constant([-5.0] * 150), ["w1"])[0]["prediction"]
    with pytest.raises(InputError, match=f"(?i)sigmoid.*{cure}"):
        predict(pipeline("text-classification", constant([0.0, 1.0]), function_to_apply="sigmoid"), ["w1"])
    rows = {"text": ["w1", "w2"], "label": [["LABEL_0", "LABEL_1"], []], "g": ["a", "b"]}
    with pytest.raises(InputError, match=cure):
        audit(rows, model=constant([0.0, 1.0]), group_column="g")


def test_a_regression_gives_its_number(constant):
    assert predict(constant([3.5], problem_type="regression"), ["w1"])[0]["prediction"] == 3.5


def test_broken_weights_are_an_error(constant):
    with pytest.raises(InputError, match="NaN"):
        predict(constant([torch.nan, 0.0]), ["w1"])


def test_a_model_without_its_tokenizer_is_refused(tmp_path):
    model = tiny_model("bert")
    model.save_pretrained(tmp_path)
    with pytest.raises(InputError, match="without its tokenizer"):
        predict(model, ["w1"])
    with pytest.raises(InputError, match="no tokenizer files"):
        predict(tmp_path, ["w1"])


def test_a_column_of_splits_costs_no_rows_unless_one_is_named(tiny_classifier, write_csv):
    path = write_csv("a.csv", {"text": ["good", "bad", "fine"], "split": ["train", "val", "train"]})
    assert (len(predict(tiny_classifier, path)), len(predict(tiny_classifier, f"{path}:val"))) == (3, 1)
