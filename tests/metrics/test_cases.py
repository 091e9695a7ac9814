"""Known answers, through the `evaluate` modules."""

import math
import re

import evaluate
import numpy as np
import pandas as pd
import pytest
import torch

from hf_debias import DebiasWarning, InputError
from hf_debias.hub.registration import METRICS, metric_folder

OF_CLASSES = [name for name in METRICS if name != "subgroup_auc"]
F = {"references": [1, 1, 0, 0, 1, 1, 0, 0], "predictions": [1, 1, 0, 0, 1, 0, 1, 1], "groups": list("aaaabbbb")}
F_SCORES = {"accuracy": 0.625, "worst_group_accuracy": 0, "equal_opportunity_gap": 0.5, "equalized_odds_gap": 1.5}
OVERLAPPING = {"references": [1] * 5, "predictions": [1, 0, 1, 1, 0]}


@pytest.fixture
def every(tmp_path):
    return evaluate.combine([evaluate.load(name, cache_dir=str(tmp_path)) for name in OF_CLASSES])


@pytest.fixture
def worst(tmp_path):
    return evaluate.load("worst_group_accuracy", cache_dir=str(tmp_path))


def scores(result):
    return {name: result[name] for name in F_SCORES}


def table(result):
    return {group["group"]: (group["count"], group["accuracy"]) for group in result["groups"]}


@pytest.mark.parametrize("container", [list, tuple, np.array, iter, lambda v: pd.Series(v, index=range(10, 18))])
def test_fixture_in_any_container(worst, container):
    result = worst.compute(**{name: container(values) for name, values in F.items()})
    assert (result["accuracy"], result["worst_group_accuracy"], result["accuracy_gap"]) == (0.625, 0, 0.625)
    assert result["worst_group"] == {"label": "0", "group": "b", "count": 2, "accuracy": 0}


@pytest.mark.parametrize("convert", [torch.tensor, lambda v: list(torch.tensor(v)), np.float32, np.bool_])
def test_tensors_floats_and_booleans_match_integer_labels(every, convert):
    assert scores(every.compute(**F | {"predictions": convert(F["predictions"])})) == F_SCORES


@pytest.mark.parametrize(("aggregation", "expected"), [("sum", 1.5), ("max", 1.0), ("mean", 0.75)])
def test_odds_aggregations(every, aggregation, expected):
    assert every.compute(**F, aggregation=aggregation)["equalized_odds_gap"] == expected


def test_unknown_options_are_refused(every):
    with pytest.raises(InputError, match="'sum', 'max' or 'mean'"):
        every.compute(**F, aggregation="median")
    with pytest.raises(TypeError, match="pos_lable"):
        every.compute(**F, pos_lable=0)


def test_add_and_add_batch_and_compute_accumulate_then_reset(every):
    every.add(prediction=1, reference=1, groups="a")
    every.add_batch(**{name: values[1:5] for name, values in F.items()})
    assert scores(every.compute(**{name: values[5:] for name, values in F.items()})) == F_SCORES
    every.add_batch(**F)
    assert sum(group["count"] for group in every.compute()["groups"]) == 8
    with pytest.raises(InputError, match="no rows"):
        every.compute()


def test_group_value_alone(worst):
    assert table(worst.compute(**F, by_label=False)) == {"a": (4, 1.0), "b": (4, 0.25)}


def test_a_group_without_positives_leaves_the_gap_undefined():
    with pytest.warns(DebiasWarning, match="undefined.*'b'"):
        result = evaluate.load("equal_opportunity_gap").compute(
            predictions=[1, 1, 0, 0], references=[1, 1, 0, 0], groups=list("aabb")
        )
    assert math.isnan(result["equal_opportunity_gap"])


def test_a_third_group_without_positives_is_left_out_by_name(every):
    rows = {name: [*values, extra] for (name, values), extra in zip(F.items(), [0, 0, "c"], strict=True)}
    with pytest.warns(DebiasWarning, match="leaves out.*'c'"):
        result = every.compute(**rows)
    assert (result["equal_opportunity_gap"], result["equalized_odds_gap"]) == (0.5, 1.5)


@pytest.mark.parametrize("categorical", [False, True])
def test_tiny_and_empty_groups(worst, categorical):
    groups, names = ["a"] * 30 + ["b"] * 30 + ["c"], list("abcd")
    rows = {"references": [1] * 61, "predictions": [1] * 57 + [0] * 4}
    rows |= {"groups": pd.Categorical(groups, names)} if categorical else {"groups": groups, "group_names": names}
    result = worst.compute(**rows)
    assert [(g["group"], g["count"]) for g in result["groups"]] == [("a", 30), ("b", 30), ("c", 1), ("d", 0)]
    assert result["worst_group_accuracy"] == 0
    assert worst.compute(**rows, min_group_size=2)["worst_group_accuracy"] == 0.9
    with pytest.warns(DebiasWarning, match="no group has 31"):
        assert math.isnan(worst.compute(**rows, min_group_size=31)["worst_group_accuracy"])


@pytest.mark.parametrize("container", [list, np.array, pd.Series, pd.Categorical])
@pytest.mark.parametrize("groups", [["a", "a", None], ["a", "a", math.nan], ["a", "a", ""], [1, 2, math.nan]])
@pytest.mark.parametrize("method", ["compute", "add_batch"])
def test_a_missing_group_is_always_the_same_error(worst, container, groups, method):
    with pytest.raises(InputError) as error:
        getattr(worst, method)(predictions=[1, 0, 1], references=[1, 0, 1], groups=container(groups))
    assert str(error.value) == "groups, row 2 (counting from 0) is empty. Fill it in or remove the row."


def test_string_labels_with_pos_label(every):
    named = {name: [["ok", "toxic"][value] for value in F[name]] for name in ("predictions", "references")}
    assert scores(every.compute(**F | named, pos_label="toxic")) == F_SCORES
    assert every.compute(**F | named)["equal_opportunity_gap_per_class"] == {"ok": 1.0, "toxic": 0.5}


@pytest.mark.parametrize("predictions", [[0.9, 0.2], np.float32([0.9, 0.2]), [[0.9, 0.1], [0.2, 0.8]], torch.eye(2)])
def test_scores_are_never_truncated(worst, predictions):
    for method in (worst.compute, worst.add_batch):
        with pytest.raises(InputError, match="look like scores"):
            method(predictions=predictions, references=[1, 0], groups=["a", "b"])
    with pytest.raises(InputError, match="look like scores"):
        worst.add(prediction=predictions[0], reference=1, group="a")


def test_leading_zeros_keep_groups_apart(worst):
    rows = {"predictions": [1, 0], "references": [1, 1], "groups": ["01", "1"]}
    assert table(worst.compute(**rows)) == {"01": (1, 1.0), "1": (1, 0.0)}
    worst.add_batch(**rows)
    assert table(worst.compute()) == {"01": (1, 1.0), "1": (1, 0.0)}


def test_pos_label(every):
    assert every.compute(**F, pos_label=0)["equal_opportunity_gap"] == 1.0
    with pytest.raises(InputError, match=r"'2' is not in the data.*'0', '1'"):
        every.compute(**F, pos_label=2)


def test_four_classes_are_each_measured_against_the_rest(every):
    references = [0, 0, 1, 1, 2, 2, 3, 3] * 2
    result = every.compute(references=references, predictions=[*references[:13], 0, 0, 0], groups=[0] * 8 + [1] * 8)
    assert result["equal_opportunity_gap_per_class"] == {"0": 0, "1": 0, "2": 0.5, "3": 1}
    assert result["equalized_odds_gap_per_class"] == {"0": 0.5, "1": 0, "2": 0.5, "3": 1}
    assert result["equal_opportunity_gap"] == result["equalized_odds_gap"] == 1


@pytest.mark.parametrize("stored", [False, True])
@pytest.mark.parametrize(
    ("groups", "options"),
    [
        ([{"A"}, {"A", "B"}, {"B"}, {"B"}, set()], {}),
        ([["A", "A"], ["B", "A"], ["B"], ["B"], []], {}),
        ({"A": [1, 1, 0, 0, 0], "B": [False, True, True, True, False]}, {"overlapping": True}),
        (pd.DataFrame({"A": [1, 1, 0, 0, 0], "B": [0, 1, 1, 1, 0]}), {"overlapping": True}),
    ],
)
def test_overlapping_memberships(worst, groups, options, stored):
    if stored:
        worst.add_batch(**OVERLAPPING, groups=groups)
    result = worst.compute(**options) if stored else worst.compute(**OVERLAPPING, groups=groups, **options)
    assert table(result) == {"A": (2, 1 / 2), "B": (3, 2 / 3)}
    assert result["accuracy"] == 3 / 5


@pytest.mark.parametrize("convert", [list, np.array])
def test_a_membership_matrix(worst, convert):
    matrix = convert([[1, 0], [1, 1], [0, 1], [0, 1], [0, 0]])
    assert table(worst.compute(**OVERLAPPING, groups=matrix, overlapping=True)) == {"0": (2, 1 / 2), "1": (3, 2 / 3)}


def test_several_attributes_are_crossed(worst):
    expected = {"sex=f, age=old": (2, 0.5), "sex=f, age=young": (1, 1.0), "sex=m, age=old": (2, 0.5)}
    groups = {"sex": list("fffmm"), "age": ["old", "old", "young", "old", "old"]}
    assert table(worst.compute(**OVERLAPPING, groups=groups)) == expected
    for prediction, sex, age in zip(OVERLAPPING["predictions"], *groups.values(), strict=True):
        worst.add(prediction=prediction, reference=1, group={"sex": sex, "age": age})
    assert table(worst.compute()) == expected
    tuples = list(zip(*groups.values(), strict=True))
    assert list(table(worst.compute(**OVERLAPPING, groups=tuples)).values()) == list(expected.values())


@pytest.mark.parametrize("weights", [{"a": 0.9, "b": 0.1}, {(1, "a"): 900, (1, "b"): 100}])
def test_weighted_accuracy_has_its_own_name(worst, weights):
    result = worst.compute(predictions=[1, 1, 1, 0], references=[1] * 4, groups=list("aabb"), group_weights=weights)
    assert (result["accuracy"], result["weighted_accuracy"]) == (0.75, pytest.approx(0.95))


@pytest.mark.parametrize(
    ("weights", "message"), [({"a": 1}, "lacks 'b'"), ({"a": 1, "b": 1, "z": 1}, "names 'z'"), ({"a": -1}, "negative")]
)
def test_weights_must_fit_the_groups(worst, weights, message):
    with pytest.raises(InputError, match=message):
        worst.compute(**F, group_weights=weights)


def test_a_constant_classifier_is_called_out(every):
    with pytest.warns(DebiasWarning, match="'0', is always predicted"):
        result = every.compute(**F | {"predictions": [0] * 8})
    assert [result[name] for name in OF_CLASSES] == [0, 0, 0]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"predictions": [1]}, "1 predictions but 8 references"),
        ({"groups": ["a"]}, "8 references but 1 group"),
        ({"groups": None}, "no groups"),
        ({"groups": "style"}, "one value per row"),
        ({"predictions": ["yes", "no"] * 4}, "No prediction"),
        ({"predictions": [], "references": [], "groups": []}, "no rows"),
    ],
)
def test_bad_input(worst, change, message):
    with pytest.raises(InputError, match=message):
        worst.compute(**F | change)


@pytest.mark.parametrize("name", METRICS)
def test_the_card_states_what_its_example_gives(name):
    card = (metric_folder(name) / "README.md").read_text(encoding="utf-8")
    namespace = {}
    exec(re.search(r"```python\n(.*?)```", card, re.DOTALL)[1], namespace)
    assert f'result["{name}"]  # {namespace["result"][name]}\n' in card
