"""Encoders as users have them: under other names, of other architectures, in memory, or on a Hub that is busy."""

import json
import shutil
import warnings
from pathlib import Path

import huggingface_hub
import pytest
import torch
import transformers as tf
from huggingface_hub import constants, snapshot_download
from huggingface_hub.utils import _http
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer import modules
from torch.nn.functional import normalize
from torch.testing import assert_close

from hf_debias import DebiasWarning, InputError
from hf_debias.encoders.batching import longest_input, padding_leaks
from hf_debias.encoders.choice import load_encoder
from hf_debias.encoders.recipes import prefix_for
from hf_debias.encoders.sentences import load_sentence_encoder
from hf_debias.encoders.text import TextEncoder
from hf_debias.encoders.truncation import one_truncation_warning
from tests.loopback_hub import Handler

TEXTS = ["good", "thou hath a bad place", "lol it was great dude , the food was not dull", "bad"]
ROWS = [(each,) for each in TEXTS]
SIZES = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16, "vocab_size": 40}
THAI = "อาหารอร่อยมากและบริการดี"


@pytest.fixture(scope="module")
def cls_encoder(tiny_encoder, tmp_path_factory):
    """Folder of a sentence-transformers model that does not pool in the default way."""
    folder = tmp_path_factory.mktemp("sentences")
    stack = [modules.Transformer(tiny_encoder), modules.Pooling(32, "cls"), modules.Dense(32, 12)]
    SentenceTransformer(modules=stack).save(str(folder), create_model_card=False)
    return str(folder)


@pytest.mark.parametrize(
    ("name", "settings", "prefix"),
    [
        ("intfloat/multilingual-e5-base", {}, "query: "),
        ("hub/models--intfloat--e5-base-v2/snapshots/0a", {}, "query: "),
        ("intfloat/multilingual-e5-large-instruct", {}, "Instruct: Classify the given text\nQuery: "),
        (
            "intfloat/e5-mistral-7b-instruct",
            {"prompts": {"sts_query": "x"}},
            "Instruct: Classify the given text\nQuery: ",
        ),
        ("nomic-ai/nomic-embed-text-v1.5", {}, "classification: "),
        ("google/embeddinggemma-300m", {}, "task: classification | query: "),
        ("me/renamed", {"prompts": {"query": "q: ", "Classification": "c: "}}, "c: "),
        ("me/e5", {"prompts": {"mine": "m: "}, "default_prompt_name": "mine"}, "m: "),
        ("e5/base5-instruct", {"prompts": {"query": "q: "}}, ""),
    ],
)
def test_the_prefix_is_that_for_classification(name, settings, prefix):
    assert prefix_for(name, settings) == prefix


@pytest.mark.parametrize(
    ("kind", "leaks"),
    [("bert", False), ("mpnet", False), ("gpt2", False), ("fnet", True), ("convbert", True), ("yoso", True)],
)
def test_each_row_gets_what_it_gives_alone(kind, leaks, tiny_tokenizer, tmp_path):
    torch.manual_seed(0)
    config = tf.AutoConfig.for_model(
        kind, **SIZES, initializer_range=0.3, **({"conv_window": 3} if kind == "yoso" else {})
    )
    source = tf.AutoModel.from_config(config).eval()
    source.save_pretrained(tmp_path)
    tf.PreTrainedTokenizerFast(
        tokenizer_object=tiny_tokenizer.backend_tokenizer, pad_token="[PAD]", padding_side="left"
    ).save_pretrained(tmp_path)
    encoder = TextEncoder.load(str(tmp_path))
    alone = [source(tiny_tokenizer(text, return_tensors="pt").input_ids)[0][0].mean(0) for text in TEXTS]
    assert_close(encoder.encode(ROWS), normalize(torch.stack(alone)))
    assert leaks or not padding_leaks(encoder.transformer, encoder.tokenizer)  # the others keep their full batches


@pytest.mark.parametrize(
    ("kind", "pad"), [("bert", 0), ("roberta", 0), ("roberta", 1), ("xlm-roberta", 3), ("mpnet", 1)]
)
@pytest.mark.parametrize("stated", [int(1e30), 20])
def test_the_longest_input_just_fits_the_position_table(kind, pad, stated, tiny_tokenizer):
    config = tf.AutoConfig.for_model(kind, **SIZES, max_position_embeddings=20, pad_token_id=pad)
    tokenizer = tf.PreTrainedTokenizerFast(tokenizer_object=tiny_tokenizer.backend_tokenizer, model_max_length=stated)
    model, longest = tf.AutoModel.from_config(config), longest_input(tokenizer, config)
    model(torch.full((1, longest), 7))
    with pytest.raises((IndexError, RuntimeError)):
        model(torch.full((1, longest + 1), 7))


def test_texts_of_unknown_tokens_get_one_warning(tiny_encoder):
    encoder = TextEncoder.load(tiny_encoder)
    with pytest.warns(DebiasWarning, match="multilingual encoder") as caught, one_truncation_warning():  # noqa: PT031
        encoder.encode([(f"{THAI} : good .",), *ROWS])
        encoder.encode([(THAI,)])
    assert len(caught) == 1
    with warnings.catch_warnings(action="error"):
        encoder.encode([("the food was gréat 😀",), ("good food , ดี",), ("😀",)])
        encoder.encode([(THAI,), *ROWS * 50])


def test_loaded_models_are_copied_with_their_weights_pooling_and_prefix(cls_encoder, tiny_encoder):
    sentences = SentenceTransformer(cls_encoder)
    body = tf.AutoModel.from_pretrained(cls_encoder)
    for model in (sentences, body):
        next(model.parameters()).data[5, :4] += 1  # the token "good", so that the folder's weights would not do
    expected = sentences.encode(TEXTS, normalize_embeddings=True, convert_to_tensor=True)
    for model in (sentences, body):
        before = {name: weight.clone() for name, weight in model.state_dict().items()}
        encoder = load_encoder(model, images=False)
        assert_close(encoder.embed(ROWS)[0], expected)
        for weight in encoder.carrier().parameters():
            weight.data.zero_()
        assert_close(dict(model.state_dict()), before, rtol=0, atol=0)
    classifier = tf.AutoModelForSequenceClassification.from_pretrained(tiny_encoder)
    assert_close(load_encoder(classifier, images=False).embed(ROWS)[0], TextEncoder.load(tiny_encoder).encode(ROWS))


def test_an_object_that_cannot_be_an_encoder_is_refused(tiny_bert_config, tiny_encoder):
    with pytest.raises(InputError, match=r"tokenizer.*is unknown.*save_pretrained"):
        load_encoder(tf.BertModel(tiny_bert_config()), images=False)
    with pytest.raises(InputError, match="is a Linear"):
        load_encoder(torch.nn.Linear(2, 2), images=False)
    with pytest.raises(InputError, match="fitted classifier"):
        load_encoder(TextEncoder.load(tiny_encoder).carrier(), images=False)
    with pytest.raises(InputError, match="tiny-e5' is a bert model, which reads texts") as caught:
        load_encoder(tf.AutoModel.from_pretrained(tiny_encoder), images=True)
    assert tiny_encoder in str(caught.value)


def publish(hub, name, folder):
    files = {
        path.relative_to(folder).as_posix(): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()
    }
    hub.repos[f"models/{name}"] = {"private": False, "branches": {"main": files}}


@pytest.fixture
def failing(hub, monkeypatch):
    """Fill this dict to have the Hub answer for a file with a status, or with None to drop the connection."""
    statuses = {}

    class Busy(Handler):
        def do_GET(self):
            for file, status in statuses.items():
                if self.path.endswith(file):
                    return self.reply(status=status) if status else None
            return super().do_GET()

        do_HEAD = do_GET

    hub.RequestHandlerClass = Busy
    monkeypatch.setattr(_http.time, "sleep", lambda _: None)
    return statuses


@pytest.mark.parametrize(
    ("file", "status"),
    [
        ("modules.json", 429),
        ("modules.json", None),
        ("config_sentence_transformers.json", 503),
        ("tokenizer_config.json", 503),
    ],
)
def test_a_busy_hub_is_not_taken_for_an_absent_file(file, status, hub, failing, cls_encoder):
    publish(hub, "me/encoder", cls_encoder)
    failing[file] = status
    with pytest.raises(InputError, match=f"cannot be asked whether me/encoder has a {file}"):
        TextEncoder.load("me/encoder")
    failing.clear()
    assert TextEncoder.load("me/encoder").config.pooling == ["cls"]
    failing[file] = status
    assert TextEncoder.load("me/encoder").config.pooling == ["cls"]


@pytest.mark.parametrize("fetch", [TextEncoder.load, snapshot_download])
def test_an_encoder_without_a_recipe_loads_offline_once_it_was_fetched(fetch, hub, tiny_encoder, monkeypatch):
    if fetch is snapshot_download and not hasattr(huggingface_hub, "get_cached_repo_tree"):
        pytest.skip("This huggingface_hub keeps no list of a snapshot's files.")
    publish(hub, "me/plain", tiny_encoder)
    fetch("me/plain")
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert TextEncoder.load("me/plain").config.pooling == ["mean"]


def test_a_mirrors_plain_404_means_absent_and_is_remembered(hub, failing, tiny_encoder, monkeypatch):
    publish(hub, "me/plain", tiny_encoder)
    failing.update({"modules.json": 404, "config_sentence_transformers.json": 404})
    for offline in (False, True):
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", offline)
        assert TextEncoder.load("me/plain").config.pooling == ["mean"]


def test_a_busy_hub_neither_spoils_a_saved_model_nor_drops_its_card_unsaid(hub, failing, tiny_encoder, tmp_path):
    TextEncoder.load(tiny_encoder).carrier().save_pretrained(tmp_path / "model")
    publish(hub, "me/model", tmp_path / "model")
    failing["tokenizer_config.json"] = 503
    with pytest.raises(OSError, match="cannot be asked"):
        tf.AutoModel.from_pretrained("me/model")
    failing.clear()
    failing["README.md"] = 503
    with pytest.warns(UserWarning, match="card was not fetched"):
        assert tf.AutoModel.from_pretrained("me/model").tokenizer.prefix == "query: "


def test_a_sentence_encoder_loads_on_a_device_without_float64(cls_encoder, monkeypatch):
    class OnMps(torch.Tensor):
        def double(self):
            raise TypeError("Cannot convert a MPS Tensor to float64 dtype")

        def cpu(self):
            return self.as_subclass(torch.Tensor)

    expected, encode = load_sentence_encoder(cls_encoder), SentenceTransformer.encode
    monkeypatch.setattr(SentenceTransformer, "encode", lambda *args, **more: encode(*args, **more).as_subclass(OnMps))
    assert load_sentence_encoder(cls_encoder).id == expected.id


def test_a_sentence_encoder_may_keep_its_transformer_in_a_sub_folder(cls_encoder, tmp_path):
    folder = Path(shutil.copytree(cls_encoder, tmp_path / "old"))
    (folder / "0_Transformer").mkdir()
    for file in [
        *folder.glob("tokenizer*"),
        *folder.glob("sentence_*"),
        folder / "config.json",
        folder / "model.safetensors",
    ]:
        file.rename(folder / "0_Transformer" / file.name)
    listed = json.loads((folder / "modules.json").read_text())
    (folder / "modules.json").write_text(json.dumps([listed[0] | {"path": "0_Transformer"}, *listed[1:]]))
    assert_close(load_sentence_encoder(str(folder)).encode(TEXTS), load_sentence_encoder(cls_encoder).encode(TEXTS))
