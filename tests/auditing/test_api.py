import json

import numpy as np
import pandas as pd
import pytest
from datasets import Dataset
from transformers import AutoModel, pipeline

from hf_debias import DebiasWarning, InputError, audit

F = {"references": [1, 1, 0, 0, 1, 1, 0, 0], "predictions": [1, 1, 0, 0, 1, 0, 1, 1], "groups": list("aaaabbbb")}
TABLE = {"label": F["references"], "prediction": F["predictions"], "style": F["groups"], "text": list("stuvwxyz")}


@pytest.mark.parametrize("container", [dict, pd.DataFrame, Dataset.from_dict])
def test_tables_and_arrays_agree(container):
    report = audit(container(TABLE), group_column="style")
    assert (report.accuracy, report.worst_group_accuracy, report.equalized_odds_gap) == (0.625, 0, 1.5)
    assert report.groups == audit(**F).groups
    assert [(m.row, m.label, m.prediction, m.texts) for m in report.mistakes] == [
        (7, "0", "1", ("y",)),
        (8, "0", "1", ("z",)),
    ]


def test_one_correct_row_gets_a_wide_interval_a_note_and_nulls():
    with pytest.warns(DebiasWarning, match="undefined"):
        result = audit(predictions=[1], references=[1], groups=["a"]).to_dict()
    assert (result["groups"][0]["low"], result["groups"][0]["high"]) == (pytest.approx(0.2065, abs=1e-4), 1)
    assert "Too small to judge" in result["notes"][0]
    assert json.loads(json.dumps(result, allow_nan=False))["equal_opportunity_gap"] is None


def test_a_close_second_is_named_and_a_distant_one_is_not():
    predictions = np.concatenate([np.arange(200) >= wrong for wrong in (60, 57, 5)])
    with pytest.warns(DebiasWarning, match="odds gap is undefined"):
        report = audit(predictions=predictions, references=[1] * 600, groups=np.repeat(list("abc"), 200))
    assert report.notes == ["Within noise, the worst group could also be '1 / b'."]


def test_two_classifiers():
    rows = {name: values * 20 for name, values in F.items()}
    report = audit(**rows | {"predictions": {"old": rows["predictions"], "new": rows["references"]}})
    assert (report.name, report.worst_group_accuracy, report.comparison.baseline.name) == ("new", 1, "old")
    assert (report.comparison.difference, report.comparison.significant) == (1, True)
    same = audit(**rows | {"predictions": {"old": rows["predictions"], "new": rows["predictions"]}})
    assert (same.comparison.difference, same.comparison.significant) == (0, False)


def test_a_label_map_applies_to_columns():
    table = TABLE | {"prediction": [["NEG", "POS"][value] for value in F["predictions"]]}
    with pytest.raises(InputError, match="--label-map NEG=DATA_LABEL"):
        audit(table, group_column="style")
    assert audit(table, group_column="style", label_map={"neg": 0, "pos": 1}).groups == audit(**F).groups


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "Pass predictions="),
        ({"data": TABLE}, "group_column="),
        ({"data": TABLE, "group_column": "style", "prediction_column": ["label"] * 3}, "one, or two"),
        (
            {"data": {name: cells * 30 for name, cells in TABLE.items()} | {"id": range(240)}, "group_column": "id"},
            "240",
        ),
        (F | {"texts": ["a"]}, "1 texts"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(InputError, match=message):
        audit(**arguments)


@pytest.mark.filterwarnings("ignore::hf_debias.DebiasWarning")
def test_a_model_scores_as_its_pipeline_does(tiny_classifier, reviews):
    data, classify = reviews(40, skew=0.5), pipeline("text-classification", tiny_classifier)
    label_map = {"NEGATIVE": "toxic", "POSITIVE": "ok"}
    predictions = [label_map[result["label"]] for result in classify(data["text"])]
    expected = audit(predictions=predictions, references=data["label"], groups=data["style"])
    report = audit(data, group_column="style", model=[tiny_classifier, classify], label_map=label_map)
    assert report.groups == report.comparison.baseline.groups == expected.groups


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "--label-map 'NEGATIVE=DATA_LABEL'"),
        ({"pos_label": "x"}, "positive label"),
        ({"text_column": "x"}, "no column"),
    ],
)
def test_bad_options_show_before_the_model_runs(tiny_classifier, reviews, capsys, options, message):
    with pytest.raises(InputError, match=message):
        audit(reviews(), group_column="style", model=tiny_classifier, **options)
    assert "Predicting" not in capsys.readouterr().err


def test_a_model_that_is_no_classifier_is_refused(tiny_classifier, reviews):
    with pytest.raises(InputError, match="Cannot run a BertModel"):
        audit(reviews(), group_column="style", model=AutoModel.from_pretrained(tiny_classifier))
