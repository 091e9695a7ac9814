import pytest
import torch
from transformers import AutoConfig, BertForMaskedLM, ElectraConfig, LongformerConfig, LongformerModel, pipeline

import hf_debias
from hf_debias import InputError
from hf_debias.encoders import choice, cloze

pytestmark = pytest.mark.filterwarnings("ignore::hf_debias.DebiasWarning")
PAIRS = [("the food was good.", "it is not bad"), ("a place", "never dull .")]


@pytest.fixture(scope="module")
def masked_model(tmp_path_factory, tiny_tokenizer, tiny_bert_config):
    folder, config = tmp_path_factory.mktemp("masked"), tiny_bert_config(initializer_range=0.2)
    config.num_hidden_layers = 4
    torch.manual_seed(0)
    for part in (BertForMaskedLM(config), tiny_tokenizer):
        part.save_pretrained(folder)
    return str(folder)


def test_a_pair_is_the_state_at_the_mask_three_quarters_up(masked_model, tiny_tokenizer):
    model, expected = BertForMaskedLM.from_pretrained(masked_model), []
    for text in ("the food was good? [MASK], it is not bad", "a place? [MASK], never dull"):
        tokens = tiny_tokenizer(text, return_tensors="pt")
        states = model(**tokens, output_hidden_states=True).hidden_states[3]
        expected.append(states[tokens["input_ids"] == tiny_tokenizer.mask_token_id])
    found = choice.load_encoder(masked_model, images=False, pairs=True).encode(PAIRS)
    torch.testing.assert_close(found, torch.nn.functional.normalize(torch.cat(expected)), atol=1e-5, rtol=0)


def test_single_texts_and_other_encoders_are_pooled_as_ever(masked_model, tiny_encoder):
    assert choice.load_encoder(masked_model, images=False).reads_sentences
    assert choice.load_encoder(tiny_encoder, images=False, pairs=True).reads_sentences


def test_a_saved_model_asks_the_same_question(masked_model, tiny_encoder, fit, reviews, monkeypatch, tmp_path):
    monkeypatch.setattr(choice, "DEFAULT_PAIR_ENCODER", masked_model)
    monkeypatch.setattr(choice, "DEFAULT_ENCODER", tiny_encoder)  # which reads the prompts
    model = fit({**reviews(60), "first": ["the food"] * 60}, encoder=None, text_column=["first", "text"])
    model.save_pretrained(tmp_path / "model")
    assert AutoConfig.from_pretrained(tmp_path / "model").format_version == 3
    piped = pipeline("text-classification", str(tmp_path / "model"))
    for pair, row in zip(PAIRS, hf_debias.predict(model, PAIRS), strict=True):
        found = piped({"text": pair[0], "text_pair": pair[1]})
        assert found["score"] == pytest.approx(row[f"score_{found['label']}"], abs=1e-3)
    with pytest.raises(InputError, match="embeds pairs"):
        hf_debias.export_sentence_transformer(model, tmp_path / "exported")


def test_compare_gives_each_method_the_encoder_that_fit_does(
    masked_model, tiny_encoder, fit, reviews, review_prompts, monkeypatch
):
    monkeypatch.setattr(choice, "DEFAULT_PAIR_ENCODER", masked_model)
    monkeypatch.setattr(choice, "DEFAULT_ENCODER", tiny_encoder)
    train, test = ({**reviews(100, seed=seed), "first": ["the food"] * 100} for seed in (0, 1))
    options, methods = {"text_column": ["first", "text"], "eval_data": test}, ["erm", "zero-shot"]
    compared = hf_debias.compare(train, review_prompts, methods=methods, seeds=0, verbose=False, **options)
    found = {each.method: each.accuracy for each in compared.results}
    for method in methods:
        evaluation = fit(train, encoder=None, method=method, **options).config.fit_settings["evaluation"]
        assert found[method] == pytest.approx(evaluation[method]["accuracy"])


def test_a_discriminator_is_asked_no_cloze_question(tiny_tokenizer):
    assert cloze.fills_masks(ElectraConfig(architectures=["ElectraForMaskedLM"]), tiny_tokenizer)
    assert not cloze.fills_masks(ElectraConfig(architectures=["ElectraForPreTraining"]), tiny_tokenizer)


def test_a_shortened_encoder_with_a_window_for_each_layer_opens_again(tmp_path):
    sizes = {"vocab_size": 9, "hidden_size": 4, "intermediate_size": 4, "num_attention_heads": 1}
    encoder = LongformerModel(LongformerConfig(num_hidden_layers=4, attention_window=[2, 4, 6, 8], **sizes))
    cloze.drop_top_layers(encoder)
    encoder.save_pretrained(tmp_path)
    assert LongformerModel.from_pretrained(tmp_path).config.attention_window == [2, 4, 6]
