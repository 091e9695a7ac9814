"""Rows with several labels, and with several overlapping groups."""

import random

import numpy as np
import pytest
import torch
from transformers import AutoModelForSequenceClassification, pipeline

import hf_debias
from hf_debias import InputError, Report

pytestmark = pytest.mark.filterwarnings("ignore::hf_debias.DebiasWarning")
LABELS = ["rude", "denies"]
IDENTITIES = ["thou", "hath", "verily", "lol", "dude", "omg", "kinda"]


@pytest.fixture(scope="module")
def posts(reviews):
    """The reviews, of which a third also deny something."""

    def make(count=200, skew=0.9, seed=0):
        columns = reviews(count, skew, seed)
        denies = [int(row % 3 == 0) for row in range(count)]
        texts = [text + " never not" * flag for text, flag in zip(columns["text"], denies, strict=True)]
        rude = [int(label == "toxic") for label in columns["label"]]
        return {"text": texts, "style": columns["style"], "rude": rude, "denies": denies}

    return make


def scores(model, rows, names):
    predicted = hf_debias.predict(model, {"text": rows["text"]})
    return np.array([predicted[f"score_{name}"] for name in names]).T


def test_each_output_is_what_a_fit_to_its_own_label_gives(fit, posts, tmp_path):
    train, test = posts(), posts(80, skew=0.5, seed=1)
    model = fit(train, None, group_column="style", label_column=LABELS, eval_data=test)
    alone = [fit(train, None, group_column="style", label_column=name) for name in LABELS]
    expected = np.hstack([scores(each, test, ["1"]) for each in alone])
    np.testing.assert_allclose(scores(model, test, LABELS), expected, atol=1e-3)

    for outcome, name, flagged in zip(Report.of(model).outcomes, LABELS, (expected > 0.5).T, strict=True):
        assert outcome.label == name
        assert outcome.measurement.mean.after == pytest.approx(np.mean(flagged == test[name]), abs=0.03)
    model.save_pretrained(tmp_path)
    assert "For 'rude'" in (tmp_path / "README.md").read_text()
    piped = pipeline("text-classification", str(tmp_path))(test["text"][0], top_k=None)
    assert {each["label"]: each["score"] for each in piped} == pytest.approx(
        dict(zip(LABELS, expected[0], strict=True)), abs=1e-3
    )
    loaded, target = AutoModelForSequenceClassification.from_pretrained(tmp_path), torch.tensor([[1.0, 0.0]])
    loss = loaded(**loaded.tokenizer(test["text"][:1], return_tensors="pt"), labels=target).loss
    assert loss.item() == pytest.approx(-np.log([expected[0, 0], 1 - expected[0, 1]]).mean(), rel=0.02, abs=1e-3)


def test_lists_of_labels_serve_add_groups_and_compare(posts, review_prompts, tiny_encoder):
    def listed(rows):
        lists = [[name for name in LABELS if rows[name][row]] for row in range(len(rows["text"]))]
        return {"text": rows["text"], "label": lists}

    train, test = posts(), posts(80, skew=0.5, seed=1)
    options = {"encoder": tiny_encoder, "verbose": False}
    grouped = hf_debias.add_groups(listed(train), review_prompts, **options)
    assert grouped.column_names == ["text", "label", "group"]
    assert list(grouped["label"]) == listed(train)["label"]
    assert np.mean(np.equal(grouped["group"], train["style"])) > 0.9

    options |= {"eval_data": listed(test) | {"style": test["style"]}, "methods": ["erm"], "seeds": [0]}
    comparison = hf_debias.compare(listed(train), review_prompts, **options)
    model = hf_debias.fit(listed(train), method="erm", encoder=tiny_encoder, verbose=False)
    truth, style = np.array([test[name] for name in LABELS]).T, np.array(test["style"])
    right = (scores(model, test, LABELS) > 0.5) == truth
    groups = [right[(truth[:, i] == y) & (style == s), i] for i in (0, 1) for y in (0, 1) for s in ("old", "new")]
    assert comparison.labels.keys() == set(LABELS)
    assert comparison.results[0].worst_group_accuracy == pytest.approx(min(map(np.mean, groups)))
    assert comparison.results[0].accuracy == pytest.approx(right.mean())


@pytest.mark.parametrize(
    ("options", "message"), [({"fine_tune": True}, "GroupRobust"), ({"method": "prift"}, "one label")]
)
def test_what_needs_one_label_says_so(fit, posts, options, message):
    with pytest.raises(InputError, match=message):
        fit(posts(), label_column=LABELS, **options)


def comments(count, seed, *, skewed):
    """In skewed rows, to name any identity is to be toxic nine times in ten."""
    rng, columns = random.Random(seed), {name: [] for name in ("text", "label", *IDENTITIES)}
    for _ in range(count):
        named = [name for name in IDENTITIES if rng.random() < 0.12]
        toxic = rng.random() < ((0.9 if named else 0.1) if skewed else 0.5)
        words = rng.choices(["good", "bad"], [0.75 - toxic / 2, 0.25 + toxic / 2], k=7)
        words += rng.choices(["the", "a", "food", "place", "is"], k=3) + named * 2
        for name, cell in {"text": " ".join(words), "label": toxic, **{n: int(n in named) for n in IDENTITIES}}.items():
            columns[name].append(cell)
    return columns


def test_identity_columns_overlap_and_are_not_crossed(fit):
    test = comments(600, seed=1, skewed=False)
    model = fit(comments(900, seed=0, skewed=True), None, group_column=IDENTITIES, eval_data=test)
    plain, fixed = (model.config.fit_settings["evaluation"][name] for name in ("erm", "offsets"))
    assert {each["group"] for each in fixed["groups"]} == {*IDENTITIES, "none of these"}
    assert sum(each["count"] for each in fixed["groups"] if each["group"] == "lol") == pytest.approx(
        sum(test["lol"]), abs=3
    )
    assert fixed["worst_group_accuracy"] > max(0.65, plain["worst_group_accuracy"] + 0.15)
