import json

import pytest
import torch
from sklearn.metrics import roc_auc_score
from transformers import AutoModel, AutoModelForSequenceClassification, AutoTokenizer, pipeline

import hf_debias
from hf_debias.encoders.text import TextEncoder

TEXTS = ["thou bad awful art", "lol good", "the food was fine dude " * 30]


@pytest.fixture(scope="module", params=["prift-refined", "prift", "erm"])
def saved(request, tmp_path_factory, tiny_encoder, reviews, review_prompts):
    model = hf_debias.fit(reviews(), review_prompts, encoder=tiny_encoder, method=request.param, verbose=False)
    folder = tmp_path_factory.mktemp("model")
    model.save_pretrained(folder)
    return model, folder


def run(model, texts=TEXTS):
    with torch.no_grad():
        return model(**model.tokenizer(texts, padding=True, return_tensors="pt"))


@pytest.mark.parametrize("auto_class", [AutoModel, AutoModelForSequenceClassification])
def test_round_trip_is_exact(saved, auto_class, tmp_path):
    model, folder = saved
    auto_class.from_pretrained(folder).save_pretrained(tmp_path)
    loaded = auto_class.from_pretrained(tmp_path)
    torch.testing.assert_close(loaded.state_dict(), model.state_dict(), rtol=0, atol=0)
    assert torch.equal(run(loaded).logits, run(model).logits)
    assert run(loaded).embeddings.shape == (3, 32)


@pytest.mark.filterwarnings("ignore:1 of 3 texts were longer")
@pytest.mark.parametrize("batch_size", [1, 3])
def test_pipeline_on_raw_text_gives_the_scores_of_fitting(saved, batch_size):
    model, folder = saved
    expected = model.classify(TextEncoder.of(model).encode([(text,) for text in TEXTS])).logits.softmax(1)
    results = pipeline("text-classification", str(folder))(TEXTS, top_k=None, batch_size=batch_size)
    for result, (toxic, ok) in zip(results, expected.tolist(), strict=True):
        assert {r["label"]: r["score"] for r in result} == pytest.approx({"toxic": toxic, "ok": ok}, abs=1e-4)


def test_prefix_is_applied_once(saved):
    tokenizer = AutoTokenizer.from_pretrained(saved[1])
    for ids in (tokenizer("good", "bad")["input_ids"], tokenizer([("good", "bad")])["input_ids"][0]):
        assert tokenizer.convert_ids_to_tokens(ids) == ["[CLS]", "query", ":", "good", "[SEP]", "bad", "[SEP]"]


def test_labels_keep_the_order_of_the_prompts(saved, reviews):
    columns = reviews()
    for model in (saved[0], AutoModel.from_pretrained(saved[1])):
        assert model.config.id2label == {0: "toxic", 1: "ok"}
        first_score = run(model, columns["text"]).logits.softmax(1)[:, 0]
        assert roc_auc_score([label == "toxic" for label in columns["label"]], first_score) > 0.8


def test_label_probability_is_the_sum_over_its_groups(saved):
    model, _ = saved
    output = run(model)
    by_group = model.classifier(output.embeddings).softmax(1)
    torch.testing.assert_close(output.logits.softmax(1), by_group.view(3, 2, -1).sum(2))


def test_config_holds_prompts_and_version_and_no_local_path(saved, tiny_encoder):
    text = (saved[1] / "config.json").read_text()
    config = json.loads(text)
    assert config["format_version"] == 2
    assert config["prompts"]["confounders"]["style"]["old"] == ["thou hath verily art"]
    assert all(tiny_encoder not in file.read_text() for file in saved[1].glob("*.json"))


def test_newer_format_is_refused():
    with pytest.raises(ValueError, match=r"format 4.*Upgrade"):
        hf_debias.PriftConfig(format_version=4)


def test_bfloat16_encoder_keeps_the_head_in_float32(saved):
    model, folder = saved
    half = AutoModel.from_pretrained(folder, dtype=torch.bfloat16).to("cpu")
    assert half.encoder.dtype == torch.bfloat16
    assert torch.equal(half.debias.directions, model.debias.directions)
    assert torch.equal(half.classifier.weight, model.classifier.weight)
    expected = run(model).logits.softmax(1).numpy()
    assert run(half).logits.softmax(1).numpy() == pytest.approx(expected, abs=0.1)
    assert run(half.to(torch.bfloat16)).logits.numpy().shape == (3, 2)
    assert {buffer.device.type for buffer in half.to("meta").buffers()} == {"meta"}


def test_a_model_built_from_a_config_round_trips(tiny_bert_config, tmp_path):
    config = hf_debias.PriftConfig(encoder_config=tiny_bert_config().to_dict(), num_labels=3)
    model, tokens = hf_debias.PriftForSequenceClassification(config).eval(), torch.tensor([[2, 5, 3]])
    model.resize_token_embeddings(50)
    model.save_pretrained(tmp_path)
    assert torch.equal(AutoModel.from_pretrained(tmp_path)(tokens, return_dict=False)[0], model(tokens).logits)
