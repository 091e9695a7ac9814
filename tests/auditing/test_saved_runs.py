"""What `predict` wrote for a multi-label model gives the audit of that model."""

import pandas as pd
import pytest
import torch
from transformers import BertForSequenceClassification

from hf_debias import InputError, audit, predict

pytestmark = pytest.mark.filterwarnings("ignore::hf_debias.DebiasWarning")

TOXIC, RUDE = [1, 0, 0] * 8, [1, 1, 0, 0] * 6
LISTS = [["toxic"] * toxic + ["rude"] * rude for toxic, rude in zip(TOXIC, RUDE, strict=True)]


@pytest.fixture(scope="module")
def model(tmp_path_factory, tiny_bert_config, tiny_tokenizer, reviews):
    """It gives the reviews no label, one, or several."""
    torch.manual_seed(0)
    names, folder = {0: "toxic", 1: "spam", 2: "rude"}, tmp_path_factory.mktemp("multi-label")
    config = tiny_bert_config(id2label=names, problem_type="multi_label_classification", initializer_range=0.5)
    model = BertForSequenceClassification(config).eval()
    logits = model(**tiny_tokenizer(reviews(24)["text"], padding=True, return_tensors="pt")).logits
    model.classifier.bias.data -= logits.detach().quantile(0.6, 0)
    model.save_pretrained(folder)
    tiny_tokenizer.save_pretrained(folder)
    return str(folder)


@pytest.mark.parametrize("ending", ["csv", "parquet"])
@pytest.mark.parametrize(
    ("labels", "options"),
    [
        ({"label": LISTS}, {}),
        ({"labels": [[0] * toxic + [2] * rude for toxic, rude in zip(TOXIC, RUDE, strict=True)]}, {}),
        ({"toxic": TOXIC, "rude": RUDE}, {}),
        ({"toxic": TOXIC, "rude": RUDE}, {"label_column": "rude", "threshold": 0.3}),
        ({"label": [["ok", "rude"][flag] for flag in RUDE]}, {"prediction_column": "prediction"}),
        ({"label": RUDE, "score_of_mine": TOXIC}, {"label_map": {"rude": 1}}),
    ],
)
def test_the_file_gives_the_models_audit(model, reviews, labels, options, ending, run_cli, tmp_path):
    rows = pd.DataFrame(reviews(24)).drop(columns="label").assign(**labels)
    rows.to_parquet(tmp_path / "in.parquet")
    out = tmp_path / f"out.{ending}"
    assert run_cli("predict", model, tmp_path / "in.parquet", "--out", out).status == 0
    found = audit(out, group_column="style", **options)
    expected = audit(rows, group_column="style", model=model, **options | {"prediction_column": None})
    assert list(found.labels) == list(expected.labels)
    for one, other in zip([found, *found.labels.values()], [expected, *expected.labels.values()], strict=True):
        assert (one.count, one.groups, one.ranking) == (24, other.groups, other.ranking)


def test_predictions_that_were_changed_are_not_replaced_by_the_scores(model, reviews):
    rows = predict(model, reviews(24)).to_pandas()
    assert rows.prediction.isna().any()
    assert audit(rows.assign(prediction=rows.label), group_column="style").accuracy == 1
    with pytest.raises(InputError, match="column 'prediction' is empty"):
        audit(rows.assign(prediction=[None, *rows.label[1:]]), group_column="style")
