import json
import re
import tomllib
from pathlib import Path
from types import SimpleNamespace

import pytest
from transformers import AutoConfig, AutoModel, BertConfig

import hf_debias
from hf_debias.data.examples import read_training
from hf_debias.data.layout import Layout
from hf_debias.data.prompts import read_prompts
from hf_debias.hub.quotations import card_without, record_prompts, shareable_prompts, withhold_quotes

pytestmark = pytest.mark.filterwarnings("ignore::hf_debias.DebiasWarning")
SAVED = Path(__file__).parents[1] / "release" / "saved_0_1_0"
OLD_FILE = (SAVED / "prompts.toml").read_text(encoding="utf-8")
OLD_VALUES = tomllib.loads(OLD_FILE)["confounders"]["shortcut_1"]
OLD_ROWS = [row for rows in OLD_VALUES.values() for row in rows]


def shared(prompts, examples=None, **options):
    return shareable_prompts(read_prompts(prompts), examples, **options)


def test_discovered_rows_stay_marked_through_json_new_names_and_cuts(tiny_encoder, reviews):
    data = reviews(200, skew=0.8)
    found = hf_debias.discover(data, encoder=tiny_encoder, verbose=False)
    best = next(each for each in found.candidates if each.kind == "embedding")
    first, second = json.loads(json.dumps(best.prompts))["confounders"][best.name].values()
    edited = {"labels": {"ok": first[1]}, "confounders": {"style": {"a": [first[0][:25], "olden"], "b": second[0]}}}
    assert set(read_prompts(edited).confounders[0].prompts["b"]) <= set(data["text"])
    expected = {"labels": {"ok": []}, "confounders": {"style": {"a": ["olden"], "b": []}}}
    assert shared(edited) == shared(read_prompts(edited).to_dict()) == (expected, 3)


@pytest.mark.parametrize(
    "text",
    [
        OLD_FILE,
        re.sub(r'(?m)(^    ".*\n){5}', "", OLD_FILE).replace("shortcut_1", "style"),
        re.sub(r'(?m)^#.*|(^    ".*\n){5}', "", OLD_FILE),
        re.sub(r"(?m)^#.*", "", OLD_FILE).replace("shortcut_1", "style"),
    ],
    ids=["as written", "renamed and cut", "cut and without comments", "renamed and without comments"],
)
def test_a_file_without_marks_is_recognised_and_keeps_its_fingerprint(text, tmp_path):
    (tmp_path / "old.toml").write_text(text, encoding="utf-8")
    assert list(shared(tmp_path / "old.toml")[0]["confounders"].values()) == [{"thou": [], "omg": []}]
    assert read_prompts(tmp_path / "old.toml").to_dict() == {"labels": {}} | tomllib.loads(text)


@pytest.mark.parametrize(
    ("name", "values", "images"),
    [
        ("style", {"old": ["olden speech", "archaic"], "new": ["slang"]}, False),
        ("style", {"old": [f"a text in style {n}" for n in range(8)], "new": ["a short review in slang"]}, False),
        ("shortcut_1", {"old": "olden speech", "new": "slang"}, False),
        ("shortcut_1", {"with": {"keywords": list("abcdefgh")}, "without": {"keywords": []}}, False),
        ("shortcut_1", {"snow": ["in the snow", "in black and white"], "grass": ["on grass"]}, True),
    ],
)
def test_own_words_keywords_and_general_phrases_are_shared(name, values, images):
    prompts = {"confounders": {name: values}}
    assert shared(prompts, images=images) == (read_prompts(prompts).to_dict(), 0)


def test_training_rows_are_withheld_in_any_case_in_part_or_cut_short():
    data = {"a": ["My doctor said that the rash would clear up in a week", "Hi"], "b": ["No", "Bye"], "label": [0, 1]}
    examples = read_training(data, read_prompts({}), Layout.of(["a", "b"]))
    values = {"one": ["my doctor said that the rash would…", "doctor"], "two": ["HI  bye", "Bye"]}
    document, count = shared({"confounders": {"style": values}}, examples)
    assert (document["confounders"]["style"], count) == ({"one": ["doctor"], "two": []}, 3)


def test_an_old_model_loses_its_rows_also_from_a_card_that_was_edited():
    model = SimpleNamespace(config=AutoConfig.from_pretrained(SAVED / "model"))
    record_prompts(model, read_prompts({"confounders": {"shortcut_2": {"a": ["[quoted] row", "mine"], "b": "too"}}}))
    card = (SAVED / "model" / "README.md").read_text(encoding="utf-8").replace("## Prompts", "## Our prompts")
    card = card_without(card, withhold_quotes(model))
    assert [row for row in OLD_ROWS if row in card + model.config.to_json_string()] == []
    assert "## Our prompts" in card
    assert model.config.prompts["confounders"]["shortcut_2"] == {"a": ["mine"], "b": ["too"]}
    assert model.config.fit_settings["quoted_prompts"] == 13


def test_rows_that_an_old_repair_left_in_an_encoder_are_withheld():
    left = {"confounders": {"style": {"old": OLD_ROWS[:1], "new": []}}}
    config = BertConfig(encoder_config=BertConfig(prompts=left, fit_settings={"quoted_prompts": 11}))
    withhold_quotes(SimpleNamespace(config=config))
    assert config.encoder_config.prompts == {"confounders": {"style": {"old": [], "new": []}}}


def rows_in(folder, rows):
    text = "".join((folder / name).read_text(encoding="utf-8") for name in ("config.json", "README.md"))
    return [row for row in rows if row in text]


@pytest.mark.parametrize("marked", [True, False])
def test_no_quote_is_saved_by_a_fit_or_a_repair_on_other_rows(marked, fit, reviews, tiny_encoder, tmp_path):
    values = {name: [f"[quoted] {row}" for row in rows] for name, rows in OLD_VALUES.items()}
    prompts, other = {"confounders": {"style": values}} if marked else SAVED / "prompts.toml", reviews(120, 0.7, seed=5)
    fit(other, prompts, method="erm").save_pretrained(tmp_path / "fitted")
    repaired = hf_debias.repair(SAVED / "model", other, prompts, encoder=tiny_encoder, verbose=False)
    repaired.save_pretrained(tmp_path / "repaired")
    assert rows_in(tmp_path / "fitted", OLD_ROWS) == rows_in(tmp_path / "repaired", OLD_ROWS) == []


def test_an_old_model_is_saved_without_its_rows_every_time(tmp_path):
    model = AutoModel.from_pretrained(SAVED / "model")
    model.card_files["README.md"] = card = model.card_files["README.md"].replace(b"## Prompts", b"## Our prompts")
    for name in ("first", "second"):
        model.card_files["README.md"], model.card_path = card, None
        model.save_pretrained(tmp_path / name)
        assert rows_in(tmp_path / name, OLD_ROWS) == []
