"""`discover` with a model. The models here have learned the shortcut and nothing else."""

import html
import json
import re
import shlex

import numpy as np
import pandas as pd
import pytest
import torch
from datasets import Dataset
from scipy.stats import binomtest
from transformers import BertForSequenceClassification, pipeline

import hf_debias
from hf_debias import InputError
from hf_debias.data.prompts import read_prompts
from tests.conftest import NEW, OLD

pytestmark = pytest.mark.filterwarnings("ignore::hf_debias.DebiasWarning")


@pytest.fixture(scope="module")
def rows(reviews):
    frame = pd.DataFrame(reviews(240, skew=0.75, seed=1)).drop_duplicates("text", ignore_index=True)
    return frame.assign(text=frame["text"] + " <b>")


@pytest.fixture(scope="module")
def model(tiny_encoder, rows, tmp_path_factory):
    train = rows.assign(label=rows["style"].map({"old": "toxic", "new": "ok"}))
    folder = tmp_path_factory.mktemp("by-style")
    hf_debias.fit(train, group_column="style", method="erm", encoder=tiny_encoder, verbose=False).save_pretrained(
        folder
    )
    return folder


@pytest.fixture(scope="module")
def discover(tiny_encoder, model):
    def run(data, **options):
        return hf_debias.discover(data, **{"model": model, "encoder": tiny_encoder, "verbose": False} | options)

    return run


@pytest.fixture(scope="module")
def found(discover, rows):
    return discover(rows)


def against_the_shortcut(rows):
    return set(rows.index[(rows["label"] == "toxic") != (rows["style"] == "old")])


def test_the_column_names_the_one_slice_and_its_figures_are_the_rows(found, rows, model):
    (first,) = found.slices
    assert first.name == "label ok where style is old; label toxic where style is new"
    assert set(first.rows) == against_the_shortcut(rows)
    right = np.array(hf_debias.predict(model, rows)["prediction"]) == rows["label"]
    interval = binomtest(int(right[first.rows].sum()), first.count).proportion_ci(method="wilson")
    assert (first.accuracy, first.low, first.high) == pytest.approx((right[first.rows].mean(), *interval), abs=1e-6)
    by_label, mix = right.drop(first.rows).groupby(rows["label"]).mean(), rows["label"][first.rows]
    assert first.rest.accuracy == pytest.approx(by_label[mix].mean())
    assert first.confirmation.count == pytest.approx(first.count / 2, abs=3)
    assert all(rows["text"][each.row - 1] == each.text and not right[each.row - 1] for each in first.examples)
    assert found.to_pandas()["count"].tolist() == [first.count]


@pytest.mark.parametrize("values", [("old", "new"), (0, 1), (True, False), ("non-binary", "binary"), ("old", None)])
def test_the_prompts_give_back_the_columns_groups(values, discover, rows, tiny_encoder):
    data = {**rows.to_dict("list"), "style": [values[style == "new"] for style in rows["style"]]}
    grouped = hf_debias.add_groups(Dataset.from_dict(data), discover(data).prompts, encoder=tiny_encoder, verbose=False)
    assert len(set(grouped["group"])) == len(set(zip(grouped["group"], rows["style"], strict=True))) == 2


def test_ids_and_predictions_are_no_slices_and_the_texts_show_the_shortcut(discover, rows):
    copies = dict.fromkeys(["userId", "prediction", "old_pred"], rows["style"])
    found = discover(rows[["text", "label"]].assign(**copies, bert=rows["style"].map({"old": "toxic", "new": "ok"})))
    first = found.slices[0]
    assert len(set(first.rows) ^ against_the_shortcut(rows)) < 10
    assert all(each.kind != "column" for each in found.slices)
    assert any(word in first.name for word in (*OLD, *NEW))
    assert "'userId', 'prediction', 'old_pred', 'bert'" in found.notes[0]


def test_the_found_word_is_removed(discover, rows, model):
    def marked(text, style):
        plain = " ".join(word for word in text.split() if word not in (*OLD, *NEW))
        return f"He {plain} {'thou thou thou' if style == 'old' else 'lol lol lol'}"

    data = pd.DataFrame({"text": map(marked, rows["text"], rows["style"]), "label": rows["label"]})
    data = data.drop_duplicates(ignore_index=True)[:200]
    found = discover(data)
    assert found.slices[0].kind == "words"
    removal = found.swaps[0]
    word = removal.name.removeprefix("remove “").removesuffix("”")
    holders = data[data["text"].str.contains(word)]
    before, after = (
        np.array(hf_debias.predict(model, {"text": list(texts)})["prediction"])
        for texts in (holders["text"], holders["text"].str.replace(word, ""))
    )
    assert (removal.count, removal.flipped) == (len(holders), (before != after).sum())


def test_a_function_or_a_column_stands_in_for_the_model(discover, rows, found):
    def by_style(texts):
        return [
            {"ok": 0.1, "toxic": 0.9} if set(OLD) & set(text.split()) else {"ok": 0.9, "toxic": 0.1} for text in texts
        ]

    saved = rows.assign(guess=rows["style"].map({"old": "BAD", "new": "fine"}))
    column = {"model": None, "prediction_column": "guess"}
    of_column = discover(saved, **column, label_map={"BAD": "toxic", "fine": "ok"}, pos_label="toxic")
    for each in (discover(rows, model=by_style), of_column):
        assert (each.slices[0].name, each.slices[0].rows) == (found.slices[0].name, found.slices[0].rows)
    assert of_column.misses.errors == ((rows["label"] == "toxic") & (rows["style"] == "new")).sum()
    assert "For the label toxic" in " ".join(repr(of_column).split())
    for options, message in (({}, "--label-map"), ({"threshold": 0.3}, "no score"), ({"model": by_style}, "one of")):
        with pytest.raises(InputError, match=message):
            discover(saved, **column | options)


def test_the_command_writes_json_a_page_and_prompts_that_fit_takes(run_cli, rows, model, tiny_encoder, tmp_path):
    data, prompts, page = tmp_path / "rows.csv", tmp_path / "found.toml", tmp_path / "found.html"
    rows.rename(columns={"style": "<i>style"}).to_csv(data, index=False)
    options = ["--encoder", tiny_encoder]
    result = run_cli("discover", data, "--model", model, *options, "--json", "--out", prompts, "--html", page)
    first = json.loads(result.stdout)["slices"][0]
    assert read_prompts(prompts).to_dict()["confounders"] == first["prompts"]["confounders"]
    text = page.read_text(encoding="utf-8")
    assert html.escape(first["name"]) in text
    assert html.escape(first["examples"][0]["text"]) in re.sub("</?mark[^>]*>", "", text)
    assert re.search(r'(?s)<details class="folded">((?!</details>).)*<mark', text)  # since its label is "toxic"
    assert "<i>" not in text
    assert run_cli("fit", data, "--prompts", prompts, *options, "--out", tmp_path / "model").status == 0


def test_images_are_searched_and_shown(animals, backbones, tmp_path):
    frame = pd.read_csv(animals / "metadata.csv")
    frame["file_name"] = [str(animals / name) for name in frame["file_name"]]
    options = {"backbone": backbones["siglip"], "verbose": False}
    train = frame.assign(label=frame["ground"].map({"snow": "wolf", "grass": "dog"}))
    model = hf_debias.fit(train, group_column="ground", method="erm", **options)
    found = hf_debias.discover(frame.drop(columns="ground"), model=model, **options)
    (first,) = found.slices
    assert first.rows == list(frame.index[frame["label"] != train["label"]])
    assert first.agreement == 1
    found.save(tmp_path / "found.toml")
    assert (tmp_path / "found-images.png").exists()
    assert found._repr_html_().count('src="data:image/jpeg') == 8


def test_a_stock_models_labels_are_mapped(discover, rows, tiny_classifier):
    found = discover(rows, model=tiny_classifier, label_map={"NEGATIVE": "toxic", "POSITIVE": "ok"})
    predicted = pd.Series(hf_debias.predict(tiny_classifier, rows)["prediction"])
    assert found.overall.accuracy == pytest.approx(((predicted == "NEGATIVE") == (rows["label"] == "toxic")).mean())


def test_bad_input_is_refused_before_encoding(discover, rows, tiny_classifier, animals, empty_cache):
    for data, options, message in [
        (rows, {"model": tiny_classifier}, "--label-map"),
        (rows, {"label_map": {"typo": "ok"}}, "starts from 'typo'"),
        (rows, {"model": None, "label_map": {"a": "ok"}}, "--model"),
        (rows, {"llm": "any"}, "Leave out --llm"),
        (rows, {"model": None, "threshold": 0.1}, "--threshold.*--model"),
        (rows, {"threshold": 50}, "between 0 and 1"),
        (rows, {"threshold": float("nan")}, "between 0 and 1"),
        (rows, {"pos_label": "spam"}, "Choose from 'ok', 'toxic'"),
        (animals, {}, "classifies texts"),
    ]:
        with pytest.raises(InputError, match=message):
            discover(data, **options)
    assert not empty_cache.exists()


@pytest.fixture(scope="module")
def stock(tiny_bert_config, tiny_tokenizer, tmp_path_factory):
    def make(names, **settings):
        folder = tmp_path_factory.mktemp("stock")
        torch.manual_seed(0)
        config = tiny_bert_config(id2label=dict(enumerate(names)), initializer_range=0.5, **settings)
        BertForSequenceClassification(config).save_pretrained(folder)
        tiny_tokenizer.save_pretrained(folder)
        return str(folder)

    return make


@pytest.mark.parametrize(
    ("names", "settings", "pos_label"),
    [
        (["toxic", "ok"], {}, None),
        (["toxic", "ok"], {}, "toxic"),
        (["toxic", "spam", "threat"], {"problem_type": "multi_label_classification"}, None),
    ],
)
def test_a_model_is_judged_at_the_threshold(names, settings, pos_label, discover, rows, stock):
    model, positive = stock(names, **settings), pos_label or ("toxic" if settings else "ok")
    answers = pipeline("text-classification", model)(list(rows["text"]), top_k=None, batch_size=64)
    scores = np.array([next(each["score"] for each in row if each["label"] == positive) for row in answers])
    threshold = np.sort(scores)[60:62].mean()
    truth = (scores > np.median(scores)) ^ (rows.index % 5 == 0)
    labels = np.where(truth, positive, "ok" if positive == "toxic" else "toxic")
    found = discover(rows.assign(label=labels), model=model, threshold=threshold, pos_label=pos_label).to_dict()
    assert (found["threshold"], found["pos_label"]) == (threshold, positive)
    assert found["false_positives"]["errors"] == (scores[~truth] >= threshold).sum()
    assert found["misses"]["rate"] == pytest.approx((scores[truth] < threshold).mean())


def test_a_threshold_needs_two_classes(discover, rows, stock):
    with pytest.raises(InputError, match="one of 3 classes, and --threshold is for a binary"):
        discover(rows, model=stock(["ok", "toxic", "spam"]), threshold=0.3)


def test_slices_speak_of_false_positives_and_misses(found, rows):
    (first,) = found.slices
    harmless = rows["label"][first.rows].eq("ok").sum()
    assert (first.false_positives.errors, first.false_positives.rest.errors) == (harmless, 0)
    assert first.misses.count == first.count - harmless
    for text in (str(found), found._repr_html_().lower()):
        assert ("false positives" in text, "misses" in text) == (True, True)


def test_the_suggested_command_carries_the_threshold(run_cli, rows, model, tiny_encoder, tmp_path):
    data, out = tmp_path / "my $rows.csv", tmp_path / "found.toml"
    rows.to_csv(data, index=False)
    result = run_cli("discover", data, "--model", model, "--encoder", tiny_encoder, "--threshold", "0.4", "--out", out)
    words = shlex.split(result.stdout.splitlines()[-1])
    assert words[:10] == [
        *("hf-debias", "repair", str(model), str(data), "--prompts", str(out)),
        *("--threshold", "0.4", "--pos-label", "toxic"),
    ]


def test_copies_in_any_case_or_spacing_change_nothing(discover, rows, found):
    loud = rows.assign(text=rows["text"].str.upper().str.replace(" ", "  "))
    mislabelled = rows.assign(label=rows["label"].map({"ok": "toxic", "toxic": "ok"}))
    again = discover(pd.concat([rows, loud, mislabelled], ignore_index=True)).to_dict()
    assert f"{3 * len(rows)} rows, {len(rows)} were searched" in again["notes"].pop()
    assert again == found.to_dict()


def test_labels_that_are_numbered_the_other_way_round_are_refused(discover, rows):
    with pytest.raises(InputError, match=r"far below chance.*--label-map"):
        discover(rows.assign(label=(rows["style"] == "new").astype(int)))
