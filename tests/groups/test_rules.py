import pytest
from PIL import Image

import hf_debias
from hf_debias import InputError
from hf_debias.data.examples import Examples
from hf_debias.data.layout import Layout
from hf_debias.data.prompts import read_prompts
from hf_debias.data.table import Table
from hf_debias.groups.rules import rule_values, with_ranges


def assign(values, **columns):
    (confounder,) = read_prompts({"confounders": {"c": values}}).confounders
    table = Table.from_columns("t", columns)
    layout = Layout(image_column="image") if "image" in columns else Layout.of([c for c in columns if c != "flag"])
    examples = Examples.of(table, layout, ["x"] * len(table), ["x"])
    confounder = with_ranges(confounder, examples)
    return [confounder.values[i] for i in rule_values(confounder, examples)]


@pytest.mark.parametrize(
    ("keyword", "text", "found"),
    [
        ("no", "No, thanks", True),
        ("no", "I know nothing", False),
        ("man", "a man's hat", True),
        ("man", "a woman", False),
        ("n't", "I don\u2019t", True),
        ("new york", "in New\nYork.", True),
        ("c++", "I like C++.", True),
        ("a.b", "axb", False),
        ("女", "她是女人", True),
    ],
)
def test_keywords_match_whole_words_in_any_case(keyword, text, found):
    assert assign({"out": {"keywords": []}, "in": {"keywords": [keyword]}}, text=[text]) == ["in" if found else "out"]


def test_column_limits_the_search_and_the_first_value_wins():
    values = {"a": {"keywords": ["no"], "column": "second"}, "b": {"keywords": ["no"]}, "c": {"keywords": []}}
    assert assign(values, first=["no", "no", "yes"], second=["no", "yes", "yes"]) == ["a", "b", "c"]


def test_a_row_without_a_value_is_named():
    with pytest.raises(InputError, match=r"row 2 holds none"):
        assign({"a": {"keywords": ["x"]}, "b": {"keywords": ["y"]}}, text=["x", "z"])


def test_a_column_of_numbers_matches_as_it_would_in_a_csv_file():
    values = {"zero": {"keywords": ["0"], "column": "flag"}, "other": {"keywords": []}}
    assert assign(values, text=["a"] * 4, flag=[0, 0.0, 1.0, None]) == ["zero", "zero", "other", "other"]


def test_a_pattern_is_searched_for_in_each_text():
    values = {"share": {"pattern": r"^\d+%"}, "loud": {"keywords": ["very"]}, "other": {}}
    found = assign(values, first=["5% off", "very", "very", "at 5%"], second=["a", "10%", "b", "c"])
    assert found == ["share", "share", "loud", "other"]


@pytest.mark.parametrize(
    ("bounds", "inside"),
    [({"over": 2}, [3]), ({"at_least": 2}, [2, 3]), ({"under": 2}, [1]), ({"over": 1, "at_most": 2}, [2])],
)
def test_bounds_hold_for_a_measure_and_for_a_column(bounds, inside):
    expected = ["in" if number in inside else "out" for number in (1, 2, 3)]
    assert assign({"in": {"measure": "length", **bounds}, "out": {}}, text=["a", "ab", "abc"]) == expected
    by_column = {"in": {"column": "flag", **bounds}, "out": {}}
    assert assign(by_column, text=["a"] * 4, flag=["1", "2,0", 3, ""]) == [*expected, "out"]


def test_overlap_and_brightness_are_percentages():
    values = {"high": {"measure": "overlap", "at_least": 75}, "low": {}}
    assert assign(values, first=["The cat sat down."] * 2, second=["the cat sat up", "a cat ran"]) == ["high", "low"]
    images = [Image.new("RGB", (8, 8), (grey,) * 3) for grey in (120, 135)]
    assert assign({"dark": {"measure": "brightness", "under": 50}, "light": {}}, image=images) == ["dark", "light"]


def test_a_measure_alone_is_cut_into_thirds():
    found = assign({"measure": "length"}, text=["a" * length for length in range(1, 11)])
    assert found == ["at most 4"] * 4 + ["4 to 7"] * 3 + ["over 7"] * 3
    assert assign({"measure": "digits"}, text=["a"] + ["1"] * 9) == ["at most 0"] + ["over 0"] * 9


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"pattern": "("}, "no regular expression"),
        ({"pattern": "\bno\b"}, "single quotes"),
        ({"measure": "weight", "over": 1}, "no measure 'weight'"),
        ({"measure": "length"}, "has no bound"),
        ({"measure": "length", "over": "5"}, "Write a number"),
        ({"measure": "length", "above": 5}, "has 'above'"),
        ({"measure": "overlap", "over": 5}, "--text-column twice"),
        ({"measure": "brightness", "over": 5}, "these are texts"),
        ({"column": "text", "over": 5}, "more than numbers"),
    ],
)
def test_a_faulty_rule_is_explained(entry, message):
    with pytest.raises(InputError, match=message):
        assign({"a": entry, "b": {}}, text=["x"])


@pytest.mark.filterwarnings("ignore::hf_debias.DebiasWarning")
def test_evaluation_rows_are_cut_where_the_training_rows_were(fit, reviews, tmp_path):
    train, test = reviews(91), reviews(40, seed=1)
    train["age"], test["age"] = [number + 0.5 for number in range(91)], [5] * 10 + [50] * 30
    test["length"] = list(range(40))  # somebody's own numbers, which do not name the measure's values
    model = fit(train, {"confounders": {"length": {"measure": "length"}}}, group_column="age", eval_data=test)
    length, age = model.config.confounders
    assert age["values"] == ["at most 30.5", "30.5 to 60.5", "over 60.5"]
    groups = model.config.fit_settings["evaluation"]["offsets"]["groups"]
    assert sum(each["count"] for each in groups if "age=at most 30.5" in each["group"]) == 10
    short = sum(len(text) <= float(length["values"][0].split()[-1]) for text in test["text"])
    assert sum(each["count"] for each in groups if "length=at most" in each["group"]) == short
    model.save_pretrained(tmp_path)
    assert "| length: measure | length |" in (tmp_path / "README.md").read_text()


@pytest.mark.filterwarnings("ignore::hf_debias.DebiasWarning")
def test_add_groups_cuts_every_split_alike():
    from datasets import Dataset, DatasetDict

    def split(lengths):
        return Dataset.from_dict({"text": ["a" * each for each in lengths], "label": [0, 1] * (len(lengths) // 2)})

    splits = DatasetDict(test=split([1, 2]), train=split(range(1, 11)))
    grouped = hf_debias.add_groups(splits, {"confounders": {"length": {"measure": "length"}}}, verbose=False)
    assert list(grouped["test"]["group"]) == ["at most 4"] * 2


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ({"keywords": ["thou, hath"]}, r"= \['thou', 'hath'\]"),
        ({"keywords": ["art", "thou|hath"]}, "own quotes"),
        ({"keywords": ["tho", "zebra"]}, "whole words"),
        ({"pattern": "zebras?"}, "matches the pattern"),
    ],
)
def test_keywords_that_match_no_row_are_refused_before_encoding(fit, reviews, empty_cache, rule, message):
    prompts = {"confounders": {"era": {"old": rule, "new": {"keywords": []}}}}
    with pytest.raises(InputError, match=message):
        fit(prompts=prompts)
    with pytest.raises(InputError, match=message):
        hf_debias.audit(reviews(), prediction_column="label", prompts=prompts)
    assert not empty_cache.exists()


def test_some_keywords_may_be_absent_and_all_from_held_out_rows(fit):
    prompts = {"confounders": {"era": {"old": {"keywords": ["zebra", "thou"]}, "new": {"keywords": []}}}}
    model = fit(prompts=prompts, eval_data={"text": ["good", "bad"], "label": ["ok", "toxic"]})
    assert model.config.fit_settings["assignment"] == {"era": "keywords"}
