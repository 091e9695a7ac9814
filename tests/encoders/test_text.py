import shutil

import numpy as np
import pytest
import torch
import transformers
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer import modules

import hf_debias
from hf_debias import DebiasWarning, InputError
from hf_debias.encoders import batching, disk_rows
from hf_debias.encoders import text as text_module
from hf_debias.encoders.batching import length_batches
from hf_debias.encoders.text import TextEncoder
from hf_debias.encoders.truncation import one_truncation_warning

TEXTS = ["good", "thou hath a bad place", "lol it was great dude", "good"]
ROWS = [(each,) for each in TEXTS]


@pytest.fixture
def encoded_rows(monkeypatch, empty_cache):
    """The size of each batch that reaches the encoder."""
    sizes, embed = [], text_module.embed

    def counting(encoder, pooler, tokens):
        sizes.append(len(tokens["input_ids"]))
        return embed(encoder, pooler, tokens)

    monkeypatch.setattr(text_module, "embed", counting)
    return sizes


@pytest.mark.parametrize(
    ("pooling", "include_prompt", "dense"),
    [
        ("mean", True, False),
        ("mean", False, False),
        ("cls", True, True),
        ("lasttoken", True, False),
        ("weightedmean", False, False),
        (("max", "mean_sqrt_len_tokens"), True, True),
    ],
)
def test_matches_sentence_transformers(tiny_encoder, tmp_path, reviews, pooling, include_prompt, dense):
    stack = [modules.Transformer(tiny_encoder), modules.Pooling(32, pooling, include_prompt=include_prompt)]
    stack += [modules.Dense(stack[1].get_embedding_dimension(), 12)] * dense
    reference = SentenceTransformer(modules=stack, prompts={"task": "the food : "}, default_prompt_name="task")
    reference.save(str(tmp_path / "encoder"), create_model_card=False)
    hf_debias.fit(reviews(20), {}, encoder=tmp_path / "encoder", method="erm", verbose=False).save_pretrained(tmp_path)
    model = transformers.AutoModel.from_pretrained(tmp_path)
    embeddings = model(**model.tokenizer(TEXTS, padding=True, return_tensors="pt")).embeddings.detach()
    np.testing.assert_allclose(embeddings, reference.encode(TEXTS, normalize_embeddings=True), atol=1e-5)


@pytest.mark.parametrize(
    ("kind", "sizes"),
    [
        ("distilbert", {"dim": 16, "n_layers": 1, "n_heads": 2, "hidden_dim": 16}),
        ("roberta", {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}),
        ("t5", {"d_model": 16, "num_layers": 1, "num_heads": 2, "d_ff": 16, "d_kv": 8}),
        ("xlnet", {"d_model": 16, "n_layer": 1, "n_head": 2, "d_inner": 16}),
        ("gpt2", {"n_embd": 16, "n_layer": 1, "n_head": 2}),
    ],
)
def test_other_architectures_pool_their_own_states(kind, sizes, tiny_tokenizer, tmp_path, reviews):
    source = transformers.AutoModel.from_config(transformers.AutoConfig.for_model(kind, vocab_size=40, **sizes)).eval()
    source.save_pretrained(tmp_path / "encoder")
    transformers.TokenizersBackend(
        tokenizer_object=tiny_tokenizer.backend_tokenizer, unk_token="[UNK]", model_max_length=32
    ).save_pretrained(tmp_path / "encoder")
    hf_debias.fit(reviews(20), {}, encoder=tmp_path / "encoder", method="erm", verbose=False).save_pretrained(tmp_path)
    model = transformers.AutoModel.from_pretrained(tmp_path)
    embedding = model(**model.tokenizer(TEXTS, padding=True, return_tensors="pt")).embeddings[0]
    states = (source.encoder if kind == "t5" else source)(tiny_tokenizer("good", return_tensors="pt")["input_ids"])[0]
    torch.testing.assert_close(embedding, torch.nn.functional.normalize(states[0].mean(0), dim=0))


def test_each_text_is_encoded_once(tiny_encoder, encoded_rows):
    first = TextEncoder.load(tiny_encoder).encode(ROWS)
    second = TextEncoder.load(tiny_encoder).encode([*ROWS, ("bad",)])
    assert encoded_rows == [3, 1]
    assert torch.equal(first, second[:4])
    assert torch.equal(first[0], first[3])


def test_a_saved_model_shares_the_cache_of_its_fit(tiny_encoder, encoded_rows, reviews, tmp_path):
    columns = reviews(20)
    hf_debias.fit(columns, {}, encoder=tiny_encoder, method="erm", verbose=False).save_pretrained(tmp_path / "model")
    encoded_rows.clear()
    TextEncoder.of(transformers.AutoModel.from_pretrained(tmp_path / "model")).encode([(t,) for t in columns["text"]])
    assert encoded_rows == []


def test_other_weights_or_settings_get_fresh_embeddings(tiny_encoder, encoded_rows, tmp_path):
    folder = str(shutil.copytree(tiny_encoder, tmp_path / "e5"))
    for settings in ({}, {"prefix": ""}, {"max_length": 16}):
        TextEncoder.load(folder, **settings).encode(ROWS)
    model = transformers.AutoModel.from_pretrained(tiny_encoder)
    model.embeddings.word_embeddings.weight.data[5, 0] += 1
    model.save_pretrained(folder)
    TextEncoder.load(folder).encode(ROWS)
    assert encoded_rows == [3, 3, 3, 3]


def test_weights_changed_in_place_get_fresh_embeddings(tiny_encoder, empty_cache):
    encoder = TextEncoder.load(tiny_encoder)
    encoder.encode(ROWS)
    encoder.transformer.encoder.layer[0].output.dense.weight.data[0] += 1
    states = encoder.transformer(**encoder.tokenizer("good", return_tensors="pt"))[0]
    torch.testing.assert_close(encoder.encode(ROWS)[0], torch.nn.functional.normalize(states[0].mean(0), dim=0))


def test_dropout_and_the_callers_autocast_stay_out_of_the_cache(tiny_encoder, monkeypatch):
    monkeypatch.setenv("HF_DEBIAS_CACHE", "off")
    encoder = TextEncoder.load(tiny_encoder)
    expected = encoder.encode(ROWS)
    encoder.transformer.train().embeddings.dropout.p = 0.5
    with torch.autocast("cpu"):
        assert torch.equal(encoder.encode(ROWS), expected)
    assert encoder.transformer.training


def test_a_batch_per_core_gives_the_same_embeddings(tiny_encoder, reviews, monkeypatch):
    monkeypatch.setenv("HF_DEBIAS_CACHE", "off")
    encoder, texts, threads = TextEncoder.load(tiny_encoder), reviews(500)["text"], torch.get_num_threads()
    torch.set_num_threads(3)
    try:
        embeddings = encoder.encode([(each,) for each in texts])
        assert torch.get_num_threads() == 3
    finally:
        torch.set_num_threads(threads)
    tokens = encoder.tokenizer(texts, padding=True, return_tensors="pt")
    sums = (encoder.transformer(**tokens)[0] * tokens.attention_mask[..., None]).sum(1)
    torch.testing.assert_close(embeddings, torch.nn.functional.normalize(sums))


def test_many_embeddings_stay_on_disk(tiny_encoder, monkeypatch):
    encoder = TextEncoder.load(tiny_encoder)
    assert isinstance(encoder.encode_bulk(ROWS), torch.Tensor)
    monkeypatch.setattr(disk_rows, "_MOST_BYTES_IN_MEMORY", 100)
    on_disk = encoder.encode_bulk(ROWS)
    assert isinstance(on_disk, disk_rows.DiskRows)
    assert torch.equal(on_disk[:], encoder.encode(ROWS))


def test_truncated_texts_are_counted_from_the_cache_too(tiny_encoder, empty_cache, monkeypatch):
    monkeypatch.setattr(batching, "_CHARACTERS_TOKENIZED_TOGETHER", 200)
    # The prefix and the special tokens take 4 of the 32.
    rows = [("good " * 29,), ("good " * 28,), ("good " * 29,), ("." * 29,), ("." * 28,), ("é",), ("a",)]
    encoder = TextEncoder.load(tiny_encoder)
    for _ in range(2):
        with pytest.warns(DebiasWarning, match="3 of 7 texts were longer than 32 tokens"):
            encoder.encode(rows)
        monkeypatch.setattr(batching, "tokenize", None)


def test_chunks_get_one_truncation_warning(tiny_encoder):
    encoder = TextEncoder.load(tiny_encoder)
    with pytest.warns(DebiasWarning, match="2 of 4 texts") as caught, one_truncation_warning():  # noqa: PT031
        encoder.encode([("good " * 29,), ("bad",)])
        encoder.encode([("bad " * 29,), ("good",)])
    assert len(caught) == 1


def test_an_encoder_with_missing_weights_is_refused(tiny_encoder, tiny_bert_config, tmp_path):
    folder = shutil.copytree(tiny_encoder, tmp_path / "encoder")
    config = tiny_bert_config()
    config.num_hidden_layers = 2
    config.save_pretrained(folder)
    with pytest.raises(InputError, match="no weights for"):
        TextEncoder.load(str(folder))


def test_batches_group_similar_lengths_within_the_budget():
    assert list(length_batches([2, 50, 3, 10, 9, 2], token_budget=20)) == [[1], [3, 4], [2, 0, 5]]
    assert list(length_batches([2, 3, 2, 2], token_budget=5, equal_lengths=True)) == [[1], [0, 2], [3]]


@pytest.mark.real_model
def test_real_e5_matches_sentence_transformers():
    texts = ["Café culture, naïvely put.", "A longer sentence about nothing much at all."]
    expected = SentenceTransformer("intfloat/e5-small-v2").encode(texts, prompt="query: ")
    embeddings = TextEncoder.load("intfloat/e5-small-v2").encode([(each,) for each in texts])
    np.testing.assert_allclose(embeddings, expected, atol=1e-5)
    # Only trained weights have the outliers that make int8 hard.
    rough = TextEncoder.load("intfloat/e5-small-v2", backend="openvino").encode([(each,) for each in texts])
    assert torch.cosine_similarity(rough[0] - rough[1], embeddings[0] - embeddings[1], dim=0) > 0.995


def test_the_middle_of_a_huge_text_is_skipped_without_changing_its_tokens(tiny_tokenizer):
    text = "thou hath a bad place . " * 2000
    tokens = batching.tokenize(tiny_tokenizer, [(text,)], 16)
    assert tokens["input_ids"] == tiny_tokenizer([text], truncation=True, max_length=16)["input_ids"]
    assert 0 < len(tokens.encodings[0].overflowing) < 100
