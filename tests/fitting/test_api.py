import random

import pandas as pd
import pytest
import torch
from datasets import ClassLabel, Dataset
from transformers import pipeline

import hf_debias
from hf_debias import DebiasWarning, InputError
from hf_debias.encoders.text import TextEncoder

KEYWORDS = {"style": {"old": {"keywords": ["thou", "hath", "verily", "art"]}, "new": {"keywords": []}}}


def assert_same_weights(first, second):
    torch.testing.assert_close(first.state_dict(), second.state_dict(), rtol=0, atol=0)


def embeddings_of(model, columns):
    return TextEncoder.of(model).encode([(text,) for text in columns["text"]])


def worst_groups(model):
    return {name: run["worst_group_accuracy"] for name, run in model.config.fit_settings["evaluation"].items()}


@pytest.mark.filterwarnings("ignore::hf_debias.DebiasWarning")
@pytest.mark.parametrize("options", [{}, {"method": "prift"}, {"assignment": "prototype"}, {"method": "erm"}])
@pytest.mark.parametrize("confounders", [None, KEYWORDS], ids=["prompts", "keywords"])
def test_label_free_fit_ignores_the_confounder_column(fit, reviews, review_prompts, options, confounders):
    prompts = {**review_prompts, "confounders": confounders or review_prompts["confounders"]}
    scrambled = reviews()
    random.Random(1).shuffle(scrambled["style"])
    assert_same_weights(fit(reviews(), prompts, **options), fit(scrambled, prompts, **options))


def test_oracle_reads_the_column(fit, reviews):
    scrambled = reviews()
    random.Random(1).shuffle(scrambled["style"])
    first, second = fit(assignment="oracle"), fit(scrambled, assignment="oracle")
    assert not torch.allclose(first.debias.directions, second.debias.directions, atol=0.01)


def test_probe_fills_the_gaps_of_the_column(fit, reviews):
    partial = reviews()
    partial["style"] = [value if row < 80 else None for row, value in enumerate(partial["style"])]
    with_probe, with_oracle = (
        model.debias.directions[0] for model in (fit(partial, assignment="probe"), fit(assignment="oracle"))
    )
    assert torch.cosine_similarity(with_probe, with_oracle, dim=0) > 0.99


def test_evaluation_rows_do_not_shape_the_model(fit, reviews):
    assert_same_weights(fit(eval_data=reviews(seed=1)), fit())


def test_data_frames_datasets_and_files_give_one_model(fit, reviews, write_csv):
    with_class_labels = Dataset.from_dict(reviews()).cast_column("label", ClassLabel(names=["toxic", "ok"]))
    for source in (pd.DataFrame(reviews(), index=range(7, 207)), with_class_labels, write_csv("t.csv", reviews())):
        assert_same_weights(fit(source), fit())


def shortcut_data(counts, seed):
    """Label i is told by one word among look-alikes, and right four times in five; the style is unmistakable."""
    rng = random.Random(seed)
    cues, styles = ["good", "bad", "fine", "poor"][: len(counts)], {"old": "thou hath", "new": "lol dude"}
    rows = []
    for label, row in enumerate(counts):
        for (style, words), count in zip(styles.items(), row, strict=True):
            for _ in range(count):
                cue = cues[label] if rng.random() < 0.8 else "the"
                filler = " ".join(rng.choices(["a", "food", "place", "was", *cues], k=3))
                order = " ".join(
                    rng.sample(["is", "it", "not", "never", "query", ":", "."], 7)
                )  # so that none is a copy
                rows.append({"text": f"{words} {cue} {cue} {filler} {words} {order}", "label": label, "style": style})
    return rows


@pytest.mark.filterwarnings("ignore::hf_debias.DebiasWarning")
@pytest.mark.parametrize(
    "counts",
    [
        [[280, 20], [20, 280]],
        [[500, 100], [10, 50]],
        [[140, 10], [10, 140], [140, 10]],
        [[150, 0], [100, 50], [50, 100], [0, 150]],
    ],
    ids=["two classes", "unbalanced classes", "three classes", "groups absent from training"],
)
@pytest.mark.parametrize("method", ["offsets", "prift-refined"])
def test_our_methods_beat_erm(fit, counts, method):
    train = [{"text": row["text"], "label": row["label"]} for row in shortcut_data(counts, seed=0)]
    test = shortcut_data([[150, 150]] * len(counts), seed=1)
    prompts = {"confounders": {"style": {"old": "thou hath", "new": "lol dude"}}}
    scores = worst_groups(fit(train, prompts, eval_data=test, method=method))
    assert scores[method] > scores["erm"] + 0.05


def test_paper_method_anchors_each_stratum_at_its_mean_intensity(fit, reviews):
    model = fit(method="prift")
    embeddings = embeddings_of(model, reviews())
    prototypes = model.confounder_prototypes
    torch.testing.assert_close(prototypes[0], embeddings_of(model, {"text": ["thou hath verily art"]})[0])
    strata = (embeddings @ prototypes.T).argmax(1)
    debiased = model.classify(embeddings).embeddings
    for value, prototype in enumerate(prototypes):
        mean = (embeddings[strata == value] @ prototype).mean().item()
        assert (debiased[strata == value] @ prototype).tolist() == pytest.approx(
            [mean] * int((strata == value).sum()), abs=1e-5
        )


@pytest.mark.parametrize("ablation", [{"dro": False}, {"prototype_init": False}, {"strength": 0}, {"seed": 1}])
def test_each_ablation_changes_the_paper_head(fit, ablation):
    assert not torch.allclose(fit(method="prift", **ablation).classifier.weight, fit(method="prift").classifier.weight)


@pytest.mark.filterwarnings("ignore::hf_debias.DebiasWarning")
def test_strength_is_per_confounder(fit, reviews, review_prompts):
    food = {"yes": {"keywords": ["food"]}, "no": {"keywords": []}}
    prompts = {**review_prompts, "confounders": {**KEYWORDS, "food": food}}
    columns = reviews(400, skew=0.5)
    has_food = torch.tensor(["food" in text for text in columns["text"]])

    def food_gap(strength):
        model = fit(columns, prompts, strength={"food": strength})
        debiased = model.classify(embeddings_of(model, columns)).embeddings
        return (debiased[has_food].mean(0) - debiased[~has_food].mean(0)).norm()

    assert food_gap(1) < 0.4 * food_gap(0)
    assert food_gap(1) < food_gap(0.5) < food_gap(0)
    assert fit(columns, prompts, method="prift").classifier.out_features == 2 * 2 * 2


def test_pairs_are_read_as_pairs(fit, reviews, tmp_path):
    columns = {**reviews(), "premise": ["the food"] * 200}
    model = fit(columns, text_column=["premise", "text"])
    model.save_pretrained(tmp_path)
    expected = model.classify(TextEncoder.of(model).encode([("the food", "bad awful thou art")])).logits.softmax(1)
    result = pipeline("text-classification", str(tmp_path))({"text": "the food", "text_pair": "bad awful thou art"})
    label = model.config.id2label[int(expected.argmax())]
    assert result == {"label": label, "score": pytest.approx(expected.max().item(), abs=1e-4)}


@pytest.mark.parametrize(
    ("style", "skew", "message"),
    [
        ({"a": "the food", "b": "the food"}, 0.9, "separates nothing|little or nothing"),
        ({"a": {"keywords": ["bad"]}, "b": {"keywords": ["bad"]}, "c": {"keywords": []}}, 0.9, "no row was given 'b'"),
        (KEYWORDS["style"], 1.0, "nothing tells the shortcut from the label"),
        ({"a": {"keywords": ["bad"]}, "b": {"keywords": []}}, 0.9, "Empty groups of 'style': 'ok / a'"),
    ],
)
@pytest.mark.parametrize("method", ["offsets", "prift-refined", "prift"])
def test_doubtful_groups_get_a_warning_and_a_finite_model(fit, reviews, style, skew, message, method):
    with pytest.warns(DebiasWarning, match=message):
        model = fit(reviews(skew=skew), {"confounders": {"style": style}}, method=method)
    assert model.classify(embeddings_of(model, reviews())).logits.isfinite().all()


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({}, {"text_column": "body"}, "no column 'body'.*--text-column"),
        ({}, {"label_column": "y"}, "no column 'y'.*--label-column"),
        ({"label": ["ok"] * 200}, {}, "Every row.*'ok'"),
        ({"label": list(range(200))}, {}, "does not look like labels"),
        ({"label": ["ok", "toxic", "meh", "ok"] * 50}, {}, "row 3.*no prompt for 'meh'"),
        ({"label": ["ok", None] * 100}, {}, "row 2, column 'label' is empty"),
        ({"style": ["old", ""] * 100}, {"assignment": "oracle"}, "row 2.*--assignment probe"),
        ({"style": ["old", ""] * 100}, {"assignment": "probe"}, "no row of 'new'"),
        ({"style": ["old", "odd"] * 100}, {"assignment": "oracle"}, "holds 'odd'"),
        ({}, {"method": "magic"}, "no method 'magic'"),
        ({}, {"dro": False}, "--method prift"),
        ({}, {"strength": {"tone": 1}}, "'tone'.*'style'"),
        ({}, {"strength": -1}, "0 .no projection. or more"),
        ({}, {"prompts": {}}, "no confounder"),
        ({}, {"encoder": "./no/such/folder"}, "Cannot load the encoder"),
        ({}, {"max_length": 99}, "8 to 32 tokens"),
        ({}, {"eval_data": {"text": ["a"], "label": ["meh"]}}, "no label 'meh'"),
    ],
)
def test_bad_input_is_refused_before_encoding(fit, reviews, empty_cache, change, options, message):
    with pytest.raises(InputError, match=message):
        fit({**reviews(), **change}, **options)
    assert not empty_cache.exists()


@pytest.mark.parametrize("labels", [{}, {1: "good", 0: "bad"}, {"ok": "good", "toxic": "bad"}])
def test_numbered_classes_keep_their_numbers(fit, reviews, labels):
    dataset = Dataset.from_dict(reviews()).cast_column("label", ClassLabel(names=["toxic", "ok"]))
    model = fit(dataset, {"labels": labels, "confounders": KEYWORDS})
    predicted = model.classify(embeddings_of(model, dataset)).logits.argmax(1)
    assert (predicted == torch.tensor(list(dataset["label"]))).float().mean() > 0.9
    with_predictions = dataset.add_column("prediction", predicted.tolist())
    assert hf_debias.audit(with_predictions, group_column="style").accuracy > 0.9


def test_audit_reads_the_columns_that_a_model_was_fitted_on(fit, reviews):
    columns = {**reviews(), "text": ["the food"] * 200, "second": reviews()["text"]}
    model = fit(columns, {"confounders": KEYWORDS}, text_column=["text", "second"])
    assert hf_debias.audit(columns, group_column="style", model=model).accuracy > 0.9


@pytest.mark.parametrize("mark", ["NA", "-1", "?"])
def test_marks_of_a_missing_label_do_not_become_a_class(fit, reviews, mark):
    columns = reviews()
    columns["label"][5:9] = [mark] * 4
    with pytest.raises(InputError, match=r"row 6.* a missing (label|value)"):
        fit(columns, None, method="erm")
    prompts = {"labels": {"ok": "good", "toxic": "bad", mark: "food"}}
    assert (
        mark
        in fit(columns, prompts, method="erm", eval_data=reviews(9, seed=1) | {"label": [mark] * 9}).config.label2id
    )


def test_a_typing_error_does_not_become_a_class(fit, reviews):
    with pytest.raises(InputError, match="row 1, column 'label': no other row has the label 'toxc'"):
        fit(reviews() | {"label": ["toxc", *reviews()["label"][1:]]}, None, method="erm")


@pytest.mark.parametrize("scores", [[0.0, 0.83, 1.0, 0.2] * 50, [row / 200 for row in range(200)], ["0,83", "1"] * 100])
def test_scores_are_no_labels(fit, reviews, scores):
    with pytest.raises(InputError, match=r"seems to hold scores.*threshold"):
        fit({**reviews(), "label": scores}, None, method="erm")


def test_a_classifier_as_encoder_points_to_repair(fit, tiny_classifier):
    with pytest.warns(DebiasWarning, match="throws its head away.*hf-debias repair"):
        fit(encoder=tiny_classifier, method="erm")


@pytest.mark.filterwarnings("ignore::hf_debias.DebiasWarning")
def test_prompts_that_are_training_texts_stay_out_of_the_saved_model(fit, reviews, tmp_path):
    private = reviews()["text"][:3]
    style = {"a": [private[0], "thou hath"], "b": private[1]}
    fit(prompts={"labels": {"toxic": private[2], "ok": "good"}, "confounders": {"style": style}}).save_pretrained(
        tmp_path
    )
    for name in ("README.md", "config.json"):
        saved = (tmp_path / name).read_text()
        assert "thou hath" in saved
        assert not any(text in saved for text in private)


@pytest.mark.parametrize("method", ["offsets", "prift-refined"])
def test_the_verdict_foretells_the_gain_that_is_then_measured(fit, method):
    train, test = shortcut_data([[560, 40], [40, 560]], seed=0), shortcut_data([[200, 200]] * 2, seed=1)
    (outcome,) = hf_debias.Report.of(fit(train, None, group_column="style", method=method, verbose=True)).outcomes
    foretold = [outcome.race.figures[name].worst_group for name in ("no change", method)]
    model = fit(train, None, group_column="style", eval_data=test, method=method)
    assert foretold == pytest.approx(list(worst_groups(model).values()), abs=0.2)
    assert (outcome.race.gain.low > 0, hf_debias.Report.of(model).shows_gain) == (True, True)
    assert "The fix holds" in model.config.fit_settings["verdict"]["next_step"]
