"""Lists of labels or groups, after a text format has turned them into text."""

import json

import numpy as np
import pandas as pd
import pytest

from hf_debias import InputError, audit
from hf_debias.data.lists import as_lists

pytestmark = pytest.mark.filterwarnings("ignore::hf_debias.DebiasWarning")

LABELS = [["rude", "spam"], [], ["spam"], ["rude"], ["it's, odd", "rude"], []]
FRAME = pd.DataFrame({"label": LABELS, "prediction": LABELS[::-1], "g": [["a"], ["a", "b"], []] * 2})


@pytest.mark.parametrize("spell", [list, np.array, tuple, set, json.dumps, lambda row: list(np.array(row))])
@pytest.mark.parametrize("ending", ["csv", "xlsx"])
def test_a_file_gives_the_data_frames_audit(spell, ending, tmp_path):
    frame = FRAME.assign(label=FRAME.label.map(spell), prediction=FRAME.prediction.map(spell))
    (frame.to_csv if ending == "csv" else frame.to_excel)(path := tmp_path / f"a.{ending}")
    found, expected = (audit(data, group_column="g").labels for data in (path, FRAME))
    assert set(found) == {"rude", "spam", "it's, odd"}
    assert [each.to_dict()["groups"] for each in found.values()] == [
        each.to_dict()["groups"] for each in expected.values()
    ]


@pytest.mark.parametrize(
    ("cells", "lists"),
    [
        (["[0. 1.]", "[1 0]", "[True, false]"], [[0, 1], [1, 0], [1, 0]]),
        (["[rude, spam]", "[rude]", "[]", ""], [["rude", "spam"], ["rude"], [], ""]),
        (["['a'\n 'b']", "[3]"], [["a", "b"], [3]]),
    ],
)
def test_other_spellings(cells, lists):
    assert as_lists(cells) == lists


@pytest.mark.parametrize("cells", [["[deleted]", "[POS]"], ["[18, 25]", "(25, 40]"], ["(1)", "(2)"], ["[]", "a", "b"]])
def test_names_and_bins_stay(cells):
    assert as_lists(cells) is cells


@pytest.mark.parametrize(
    "tags",
    [
        [["O", "B-PER"], ["B-LOC"]],
        [["DET", "NOUN", "DET"], ["VERB"]],
        [[0, 0, 3], [1, 0, 0]],
        [[0, 1, -100], [1, 0, 0]],
    ],
)
@pytest.mark.parametrize("spell", [list, str])
def test_tags_are_no_labels(tags, spell):
    cells = list(map(spell, tags))
    with pytest.raises(InputError, match="a tag for each word"):
        audit({"label": cells, "prediction": cells, "g": ["a", "b"]}, group_column="g")


@pytest.mark.parametrize("spell", [list, str])
def test_tags_are_not_fitted_as_classes(fit, reviews, spell):
    with pytest.raises(InputError, match=r"lists 3 values|a tag for each word"):
        fit(reviews(8) | {"label": [spell(["O", "O", "B-PER"]), spell(["O"])] * 4}, None, method="erm")


def test_a_file_gives_the_data_frames_model(fit, reviews, tmp_path):
    rows = pd.DataFrame(reviews(36)).assign(label=LABELS * 6)
    rows.to_csv(tmp_path / "a.csv", index=False)
    found, expected = (fit(data, None, method="erm") for data in (tmp_path / "a.csv", rows))
    assert set(found.config.label2id) == {"rude", "spam", "it's, odd"}
    assert all(one.equal(other) for one, other in zip(found.parameters(), expected.parameters(), strict=True))
