"""Tiny random models and small data, built once per run."""

import csv
import gc
import json
import os
import random
import shutil
import tempfile
import threading
from collections import namedtuple
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

import hf_debias

GOOD, BAD = ["good", "great", "fine", "lovely"], ["bad", "awful", "poor", "dull"]
OLD, NEW = ["thou", "hath", "verily", "art"], ["lol", "dude", "omg", "kinda"]
FILLER = ["the", "a", "food", "place", "was", "is", "it", "not", "never", "query", ":", "."]

Result = namedtuple("Result", "status stdout stderr")

pytest_plugins = ["tests.loopback_hub"]


def pytest_configure(config):
    """Give each worker one thread, and its own caches for all but downloads. Libraries read these when imported."""
    for name in ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS"):
        os.environ[name] = "1"
    os.environ["HF_DEBIAS_PRECISION"] = "float32"  # the default depends on the processor
    caches = tempfile.mkdtemp(prefix="hf_debias-tests-")
    config.add_cleanup(lambda: shutil.rmtree(caches, ignore_errors=True))
    for name in ("HF_DATASETS_CACHE", "HF_EVALUATE_CACHE", "HF_METRICS_CACHE", "HF_MODULES_CACHE"):
        os.environ[name] = f"{caches}/{name}"


def pytest_collection_finish():
    """Trainer collects garbage in every run, and would spend half a second each time on the imported modules."""
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def session_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HF_DEBIAS_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_DEBIAS_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(scope="session")
def tiny_tokenizer():
    from transformers import BertTokenizer

    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *GOOD, *BAD, *OLD, *NEW, *FILLER]
    return BertTokenizer(vocab={word: index for index, word in enumerate(words)}, model_max_length=32)


@pytest.fixture(scope="session")
def tiny_bert_config(tiny_tokenizer):
    """Make the config of a one-layer BERT without dropout."""
    from transformers import BertConfig

    def make(**overrides):
        sizes = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 32}
        dropout = {"hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0}
        return BertConfig(vocab_size=len(tiny_tokenizer), max_position_embeddings=32, **sizes, **dropout, **overrides)

    return make


@pytest.fixture(scope="session")
def tiny_encoder(tmp_path_factory, tiny_tokenizer, tiny_bert_config):
    """Folder of a random BERT. Its name makes it an E5, so it gets the prefix."""
    import torch
    from transformers import BertModel

    folder = tmp_path_factory.mktemp("encoders") / "tiny-e5"
    torch.manual_seed(0)
    BertModel(tiny_bert_config()).save_pretrained(folder)
    tiny_tokenizer.save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="session")
def tiny_classifier(tmp_path_factory, tiny_tokenizer, tiny_bert_config):
    """Folder of a random stock classifier with the labels NEGATIVE and POSITIVE."""
    import torch
    from transformers import BertForSequenceClassification

    folder = tmp_path_factory.mktemp("classifier")
    torch.manual_seed(0)
    config = tiny_bert_config(id2label={0: "NEGATIVE", 1: "POSITIVE"}, initializer_range=0.5)
    BertForSequenceClassification(config).save_pretrained(folder)
    tiny_tokenizer.save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="session")
def reviews():
    """Make columns of word salad in which "toxic" goes with the old style in a share `skew` of the rows."""

    def make(count=200, skew=0.9, seed=0):
        rng = random.Random(seed)
        columns = {"text": [], "label": [], "style": []}
        for index in range(count):
            toxic = index % 2 == 0
            old = toxic == (rng.random() < skew)
            words = rng.choices(BAD if toxic else GOOD, k=2) + rng.choices(OLD if old else NEW, k=4)
            words += rng.choices(FILLER[:7], k=rng.randint(1, 4))
            rng.shuffle(words)
            columns["text"].append(" ".join(words))
            columns["label"].append("toxic" if toxic else "ok")
            columns["style"].append("old" if old else "new")
        return columns

    return make


@pytest.fixture(scope="session")
def review_prompts():
    return {
        "labels": {"toxic": " ".join(BAD), "ok": " ".join(GOOD)},
        "confounders": {"style": {"old": " ".join(OLD), "new": [" ".join(NEW[:2]), " ".join(NEW[2:])]}},
    }


@pytest.fixture
def fit(tiny_encoder, reviews, review_prompts):
    """`fit`, quietly, on the tiny encoder, and by default on the reviews."""

    def run(train=None, prompts=review_prompts, **options):
        train = reviews() if train is None else train
        return hf_debias.fit(train, prompts, **{"encoder": tiny_encoder, "verbose": False, **options})

    return run


@pytest.fixture
def write_csv(tmp_path):
    def write(name, columns):
        with (tmp_path / name).open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([columns, *zip(*columns.values(), strict=True)])
        return tmp_path / name

    return write


@pytest.fixture
def run_cli(capsys):
    """Run `hf-debias` in this process."""
    from hf_debias.cli import main

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return Result(stop.value.code, *capsys.readouterr())

    return run


@pytest.fixture
def chat_server():
    """Start a chat completion server on the loopback interface, and give its URL.

    `answer` gets each request's body and headers, and returns the reply, None for an unknown model, or a status
    with a body and headers. Only the path under `base` is served.
    """
    with ExitStack() as servers:

        def start(answer, base="/v1"):
            class Handler(BaseHTTPRequestHandler):
                def do_POST(self):
                    request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                    content = answer(request, self.headers) if self.path == f"{base}/chat/completions" else None
                    if not isinstance(content, tuple):
                        body = {"choices": [{"message": {"role": "assistant", "content": content}}]}
                        content = (404, {"error": "Not found"}, {}) if content is None else (200, body, {})
                    reply = json.dumps(content[1]).encode()
                    self.send_response(content[0])
                    for name, value in {**content[2], "Content-Length": len(reply)}.items():
                        self.send_header(name, value)
                    self.end_headers()
                    self.wfile.write(reply)

                def log_message(self, *_):
                    pass

            server = servers.enter_context(HTTPServer(("127.0.0.1", 0), Handler))
            threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
            servers.callback(server.shutdown)
            return f"http://127.0.0.1:{server.server_port}{base}"

        yield start
