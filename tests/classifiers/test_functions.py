from functools import partial

import pytest
from PIL import Image
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from transformers import BertForSequenceClassification, pipeline

import hf_debias
from hf_debias import DebiasWarning, InputError


def by_style(texts):
    return [{"ok": 0.1, "toxic": 0.9} if "thou" in text else {"toxic": 0.2, "ok": 0.8} for text in texts]


def test_a_function_is_asked_about_each_text_once():
    asked, texts = [], [f"{'thou' * (row % 2)} {row % 100}" for row in range(150)]
    table = hf_debias.predict(lambda given: asked.extend(given) or by_style(given), texts)
    assert list(table["prediction"]) == ["ok", "toxic"] * 75
    assert list(table["score_toxic"]) == [0.2, 0.9] * 75
    assert sorted(asked) == sorted({text.strip() for text in texts})


def test_an_audit_of_a_function_is_that_of_its_predictions(reviews):
    rows = reviews()
    predictions = ["toxic" if "thou" in text else "ok" for text in rows["text"]]
    expected = hf_debias.audit(predictions=predictions, references=rows["label"], groups=rows["style"])
    report = hf_debias.audit(rows, group_column="style", model=by_style)
    assert [each.accuracy for each in report.groups] == [each.accuracy for each in expected.groups]


def test_scores_that_do_not_add_up_are_each_a_yes_or_no_and_pairs_come_as_tuples():
    table = hf_debias.predict(
        lambda pairs: [{"same": 0.9 * (a == b), "long": 0.3} for a, b in pairs], [("a", "a"), ("a", "b")]
    )
    assert list(table["prediction"]) == ["same", None]


def test_images_come_opened_and_a_broken_one_costs_only_its_row(tmp_path):
    for name in ("white", "black"):
        Image.new("L", (4, 4), name).save(tmp_path / f"{name}.png")
    (tmp_path / "broken.png").write_text("no image")

    def brightness(images):
        return [{"light": image.getpixel((0, 0))[0] / 255} for image in images]

    with pytest.warns(DebiasWarning, match="broken.png is not an image"):
        assert list(hf_debias.predict(brightness, tmp_path)["score_light"]) == [0, None, 1]
    assert list(hf_debias.predict(brightness, [tmp_path / "white.png"])["prediction"]) == ["light"]


def test_a_scikit_learn_pipeline_needs_no_wrapper(reviews):
    rows = reviews(40)
    model = make_pipeline(CountVectorizer(), LogisticRegression()).fit(rows["text"], rows["label"])
    assert list(hf_debias.predict(model, rows["text"])["prediction"]) == list(model.predict(rows["text"]))


def test_a_zero_shot_pipeline_scores_its_candidate_labels(tiny_classifier):
    texts, labels = ["the food was good", "it was dull"], ["place", "food"]
    nli = BertForSequenceClassification.from_pretrained(tiny_classifier)
    nli.config.label2id = {"contradiction": 0, "entailment": 1}
    bare = pipeline("zero-shot-classification", nli, tokenizer=tiny_classifier)
    expected = [each["scores"][each["labels"].index("food")] for each in bare(texts, labels)]
    own = pipeline("zero-shot-classification", nli, tokenizer=bare.tokenizer, candidate_labels=labels)
    for model in (own, partial(bare, candidate_labels=labels)):
        assert list(hf_debias.predict(model, texts)["score_food"]) == pytest.approx(expected)
    with pytest.raises(InputError, match="candidate_labels"):
        hf_debias.predict(bare, texts)


@pytest.mark.parametrize(
    ("returned", "message"),
    [
        ({"ok": 1}, "returned a dict for a list"),
        (None, "returned a NoneType"),
        ([{"ok": 1}], "1 results for 2 examples"),
        (["ok", "ok"], "returned 'ok' for an example"),
        ([{"label": "ok", "score": 0.9}] * 2, "one dict per example"),
        ([{"ok": 1}, {"toxic": 1}], "every label's score"),
        ([{"ok": 4.2}] * 2, "score 4.2"),
        ([{"ok": float("nan")}] * 2, "score nan"),
    ],
)
def test_a_wrong_answer_is_named(returned, message):
    with pytest.raises(InputError, match=message):
        hf_debias.predict(lambda _: returned, ["a", "b"])


def test_a_function_cannot_be_repaired(reviews, review_prompts):
    with pytest.raises(InputError, match="can only be called"):
        hf_debias.repair(by_style, reviews(), review_prompts)
