import random

import pytest
import torch
from transformers import AutoModel, pipeline

import hf_debias
from hf_debias import InputError
from hf_debias.encoders import disk_rows
from hf_debias.encoders.text import TextEncoder
from hf_debias.fixes import FIXES, fix_named

BASELINES = {
    name: fix_named(name) for name in FIXES if name not in ("erm", "biases-only", "offsets") and "prift" not in name
}

pytestmark = pytest.mark.filterwarnings("ignore::hf_debias.DebiasWarning")


@pytest.fixture
def fit(tiny_encoder, reviews, review_prompts):
    def run(method, train=None, prompts=review_prompts, **options):
        train = train or reviews(160, skew=0.7)
        return hf_debias.fit(train, prompts, method=method, encoder=tiny_encoder, verbose=False, **options)

    return run


def scrambled(columns):
    return {**columns, "style": random.Random(1).sample(columns["style"], len(columns["style"]))}


@pytest.mark.parametrize("method", BASELINES)
def test_each_baseline_saves_an_ordinary_model_that_beats_guessing(method, fit, reviews, tmp_path):
    test = reviews(60, skew=0.8, seed=1)
    model = fit(method, eval_data=test)
    model.save_pretrained(tmp_path)
    predicted = [each["label"] for each in pipeline("text-classification", str(tmp_path))(test["text"])]
    accuracy = sum(map(str.__eq__, predicted, test["label"])) / 60
    assert accuracy == pytest.approx(model.config.fit_settings["evaluation"][method]["accuracy"])
    assert accuracy > 0.6
    card = (tmp_path / "README.md").read_text()
    assert f"`{method}`" in card
    assert "projects a shortcut" not in card
    assert ("True values of style" in card) == BASELINES[method].uses_groups()


def test_zero_shot_takes_the_nearest_label_prompt(fit, tiny_encoder, review_prompts, reviews):
    model, texts = fit("zero-shot"), reviews(20, seed=2)["text"]
    prompts = [review_prompts["labels"][model.config.id2label[index]] for index in range(2)]
    tokens = model.tokenizer([*prompts, *texts], padding=True, return_tensors="pt")
    with torch.no_grad():
        states = AutoModel.from_pretrained(tiny_encoder)(**tokens)[0] * tokens["attention_mask"][..., None]
        unit = torch.nn.functional.normalize(states.sum(1))
        assert torch.equal(model(**tokens).logits[2:].argmax(1), (unit[2:] @ unit[:2].T).argmax(1))


@pytest.mark.parametrize(
    ("method", "options", "reads_it"),
    [
        ("group-balanced", {}, True),
        ("group-dro", {"assignment": "refined"}, False),
        ("dfr", {"assignment": "refined"}, False),
        ("class-balanced", {}, False),
        ("dfr", {}, True),
        ("dfr", {"validation_data": True}, False),
    ],
)
def test_who_reads_the_training_column(method, options, reads_it, fit, reviews):
    options = {name: reviews(60, 0.5, seed=3) if value is True else value for name, value in options.items()}
    first, second = (fit(method, train, **options) for train in (reviews(100), scrambled(reviews(100))))
    assert torch.equal(first.classifier.weight, second.classifier.weight) != reads_it


def test_validation_rows_without_the_column_get_inferred_groups(fit, reviews):
    validation = reviews(80, skew=0.5, seed=3)
    true = fit("dfr", reviews(), validation_data=validation)
    del validation["style"]
    inferred = fit("dfr", reviews(), validation_data=validation)
    assert inferred.config.fit_settings["validation"]["assignment"] == {"style": "refined"}
    assert torch.cosine_similarity(inferred.classifier.weight[0], true.classifier.weight[0], dim=0) > 0.8


def test_a_baseline_with_validation_rows_is_evaluated_beside_erm(fit, reviews):
    model = fit("dfr", validation_data=reviews(60, 0.5, seed=3), eval_data=reviews(60, 0.5, seed=4))
    assert list(model.config.fit_settings["evaluation"]) == ["erm", "dfr"]


@pytest.mark.parametrize("method", ["offsets", "prift-refined", "prift", "erm", "leace"])
def test_embeddings_on_disk_give_the_same_model(method, fit, monkeypatch):
    in_memory = fit(method)
    monkeypatch.setattr(disk_rows, "_MOST_BYTES_IN_MEMORY", 0)
    assert isinstance(TextEncoder.of(in_memory).encode_bulk([("good",)]), disk_rows.DiskRows)
    torch.testing.assert_close(fit(method).state_dict(), in_memory.state_dict())


@pytest.mark.parametrize(
    ("method", "options", "message"),
    [
        ("zero-shot", {"fine_tune": True}, "learns nothing from labels"),
        ("leace", {"strength": 0.5}, "--strength belongs"),
        ("erm", {"validation_data": {"text": ["a"], "label": ["ok"]}}, "no use for --validation"),
        ("dfr", {"validation_data": {"text": ["a"], "label": ["ok"]}}, "too few rows of 'toxic'"),
        ("zero-shot", {"train": {"text": ["a", "b"], "label": [0, 1]}, "prompts": {}}, "words for the labels"),
        ("inlp", {"prompts": {}}, "no confounder"),
    ],
)
def test_what_a_baseline_cannot_do_is_refused_before_encoding(method, options, message, fit, empty_cache):
    with pytest.raises(InputError, match=message):
        fit(method, **options)
    assert not empty_cache.exists()


def test_small_validation_groups_are_warned_of(fit, reviews):
    with pytest.warns(hf_debias.DebiasWarning, match="under 10 validation rows"):
        fit("dfr", validation_data=reviews(8, skew=0.5, seed=3))


def test_a_probe_for_held_out_rows_counts_as_reading_training_groups(fit, reviews):
    train = reviews()
    train["style"][::2] = [None] * 100
    assert fit("dfr:probe", train).config.fit_settings["assignment"] == {"style": "probe"}
