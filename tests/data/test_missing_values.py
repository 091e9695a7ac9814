"""Marks such as NA are missing values in every workflow, unless they look like their column's other values."""

import evaluate
import pytest
from datasets import ClassLabel, Dataset

from hf_debias import InputError, audit
from hf_debias.data.values import missing_code, missing_marks

pytestmark = pytest.mark.filterwarnings("ignore::hf_debias.DebiasWarning")

TABLE = {"label": [0, 1] * 4, "prediction": [0, 1, 1, 1, 0, 0, 0, 1], "g": list("aabbaabb")}


@pytest.mark.parametrize("mark", ["NA", " na", "N/A", "#N/A", "<NA>", "NULL", "None", "\\N", "?", "-", "#REF!"])
@pytest.mark.parametrize("others", [["0", "1"], ["M", "F"], ["POS", "NEG"], ["OK", "NG"], ["True", "False"], ["gay"]])
def test_marks(mark, others):
    assert missing_marks([*others, mark]) == {mark}
    assert not missing_marks([*others, mark], known=[mark])


@pytest.mark.parametrize(
    "names", ["NA EU", "na emea apac", "NA ZA BW", "None Mild Severe", "none mild", "+ -", ". ? !", "present missing"]
)
def test_names_that_look_like_marks(names):
    assert not missing_marks(names.split())


@pytest.mark.parametrize(
    ("counts", "code"),
    [
        ({"0": 49, "1": 49, "-1": 2}, "-1"),
        ({"ok": 45, "toxic": 45, "999": 10}, "999"),
        ({"0": 58, "1": 30, "-1": 12}, None),
        ({"1": 99, "-1": 1}, None),
        ({"-2": 30, "-1": 1, "0": 30}, None),
        ({str(label): 100 - label for label in range(100)}, None),
    ],
)
def test_numbers_that_mark_unlabelled_rows(counts, code):
    assert missing_code(counts) == code


@pytest.mark.parametrize("column", TABLE)
def test_an_audit_and_a_metric_name_the_mark(column, write_csv):
    table = TABLE | {column: [*TABLE[column][:7], "NA"]}
    with pytest.raises(InputError, match=f"row 9, column '{column}' is 'NA', which marks a missing value"):
        audit(write_csv("a.csv", table), group_column="g")
    arrays = dict(zip(("references", "predictions", "groups"), table.values(), strict=True))
    for score in (audit, evaluate.load("worst_group_accuracy").compute):
        with pytest.raises(InputError, match="is 'NA'"):
            score(**arrays)


@pytest.mark.parametrize("blanks", ["none", "drop", "unknown"])
@pytest.mark.parametrize("groups", [list("aabbaab"), [0.9, 0.6, 0, 0.2, 1, 0.7, 0]])
def test_a_marked_group_is_a_blank_one(groups, blanks):
    options = {"group_column": "g", "score_column": "prediction", "blank_groups": blanks}
    marked, blank = (audit(TABLE | {"g": [*groups, last]}, **options) for last in ("NA", None))
    assert marked.to_dict() == blank.to_dict()


def test_a_region_and_a_declared_name_stay():
    table = TABLE | {"g": ["NA", "NA", "other", "other"] * 2}
    classes = Dataset.from_dict(table).cast_column("g", ClassLabel(names=["NA", "other"]))
    for data, options in [
        (TABLE | {"g": ["NA", "NA", "EU", "EU"] * 2}, {}),
        (table, {"group_names": ["NA"]}),
        (classes, {}),
    ]:
        report = audit(data, group_column="g", by_label=False, **options)
        assert {group.group: group.count for group in report.groups}["NA"] == 4


def test_unlabelled_rows_are_not_the_worst_group():
    with pytest.raises(InputError, match="row 8, column 'label' is -100, which is never predicted"):
        audit(TABLE | {"label": [*TABLE["label"][:7], -100]}, group_column="g")


def test_a_fit_infers_marked_groups_as_it_does_blank_ones(fit, reviews):
    models = []
    for mark in ("NA", None):
        rows = reviews(60)
        rows["style"][:9] = [mark] * 9
        models.append(fit(rows, None, group_column="style"))
    assert models[0].config.confounders == models[1].config.confounders
    assert all(one.equal(other) for one, other in zip(*(each.parameters() for each in models), strict=True))
