"""Copies of a row count once, and stand on one side only."""

import pandas as pd
import pytest
import torch

from hf_debias import DebiasWarning, InputError, Report
from hf_debias.data.layout import Layout
from hf_debias.groups.evidence import Sources
from hf_debias.tasks.task import LeftOut, Task


def read(train, **others):
    return Task.read(train, Sources.of(None, "style"), Layout.of("text"), **others)


def test_an_oversampled_minority_gives_the_model_and_forecast_of_the_rows_without_copies(fit, reviews):
    rows = pd.DataFrame(reviews())
    rare = rows[(rows.label == "toxic") != (rows["style"] == "old")]
    spellings = [rare.text, rare.text.str.upper(), rare.text.str.replace(" ", "  "), " " + rare.text.str.title()]
    copied = pd.concat([rows, *(rare.assign(text=text) for text in spellings * 2)])
    plain, padded = (fit(each, None, group_column="style") for each in (rows, copied))
    assert torch.equal(plain.classifier.weight, padded.classifier.weight)
    assert Report.of(plain).outcomes == Report.of(padded).outcomes
    assert f"copy another, {8 * len(rare)}." in padded.config.fit_settings["verdict"]["rows"]


def test_evaluation_rows_that_were_trained_on_are_counted_and_left_out(fit, reviews):
    train, test = pd.DataFrame(reviews()), pd.DataFrame(reviews(60, 0.5, 1))
    mixed = pd.concat([train[:3].assign(text=train.text[:3].str.upper()), test, test[:2]])
    with pytest.warns(DebiasWarning, match="3 of the 65 evaluation texts"):
        model = fit(train, eval_data=mixed)
    assert Report.of(model).left_out == LeftOut(copies=0, repeated=2, seen=3)
    assert model.config.fit_settings["evaluation"] == fit(train, eval_data=test).config.fit_settings["evaluation"]


def test_nothing_is_measured_on_the_training_rows_themselves(reviews):
    with pytest.warns(DebiasWarning, match="nothing is measured"):
        assert read(reviews(), evaluation=reviews()).evaluation is None
    with pytest.raises(InputError, match="training rows too"):
        read(reviews(), validation=reviews())


def test_of_copies_the_one_with_a_true_value_stays():
    rows = {"text": ["a b", "A  B", "c", "d", "a b"], "label": [0, 0, 1, 1, 1], "style": [None, "x", "y", "x", "x"]}
    assert read(rows).train.inputs == [("A  B",), ("c",), ("d",), ("a b",)]


def test_rows_that_are_held_out_share_no_input_with_the_others():
    texts = [f"text {row // 2}" for row in range(40)] + [f"other {row}" for row in range(40)]
    task = read({"text": texts, "label": [0, 1] * 40, "style": ["x", "x", "y", "y"] * 20}).holding_out(0.25)
    assert len(task.train) + len(task.evaluation) == 80
    assert set(task.train.inputs).isdisjoint(task.evaluation.inputs)


def test_the_same_text_in_two_true_groups_stays_in_both():
    rows = {"text": ["a", "A", "b", "B", "a"], "label": [0, 0, 1, 1, 0], "style": ["low", "caps"] * 2 + ["low"]}
    train = read(rows).train
    assert (train.inputs, train.input_numbers.tolist()) == ([("a",), ("A",), ("b",), ("B",)], [0, 0, 1, 1])
