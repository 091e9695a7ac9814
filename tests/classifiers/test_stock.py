"""A stock model gives each row what it gives that row alone."""

import copy
import random

import numpy as np
import pytest
import torch
from transformers import AutoModelForTokenClassification, BertModel

from hf_debias import DebiasWarning, InputError
from hf_debias.classifiers.classifier import load_classifier
from hf_debias.classifiers.source import ModelSource
from hf_debias.classifiers.stock import BATCHED
from tests.classifiers.tiny_models import DECODERS, SPECIAL, WORDS, save, tiny_model, word_tokenizer

OTHERS = [
    "bart",
    "big_bird",
    "canine",
    "convbert",
    "fnet",
    "funnel",
    "mobilebert",
    "nystromformer",
    "opt",
    "t5",
    "xlnet",
]


def random_rows(rng, width):
    """Texts of 4 to 22 words, some of one length, and some with special tokens inside or at the end."""
    lengths = [4, 22, 9, 9, 9, *rng.choices(range(4, 22), k=3)]
    words = [*WORDS, *SPECIAL.values()]
    rows = [[" ".join(rng.choices(words, k=length)) for _ in range(width)] for length in lengths]
    return [*map(tuple, rows), ("w1 w2 w3 <pad>",) * width, ("w1 </s> w3 </s>",) * width]


def alone(model, tokenizer, rows):
    fresh = copy.deepcopy if model.config.model_type == "big_bird" else lambda model: model
    with torch.no_grad():
        logits = [fresh(model)(**tokenizer(*zip(row), return_tensors="pt")).logits for row in rows]
    return torch.cat(logits).softmax(1).numpy()


def predict(model, tokenizer, rows):
    return load_classifier(ModelSource("tiny", model.config, model, tokenizer)).predict(rows)


@pytest.mark.parametrize("kind", [*sorted(BATCHED), *OTHERS])
def test_scores_are_those_of_each_row_alone(kind):
    rng, model = random.Random(kind), tiny_model(kind)
    for side, width in zip(("left", "right"), rng.sample([1, 2], 2), strict=True):
        tokenizer, rows = word_tokenizer(decoder=kind in DECODERS, padding_side=side), random_rows(rng, width)
        expected = alone(model, tokenizer, rows)
        assert np.ptp(expected, axis=0).max() > 1e-3  # else any batching would pass
        np.testing.assert_allclose(predict(model, tokenizer, rows).scores, expected, atol=2e-5)


@pytest.mark.parametrize("kind", [*sorted(BATCHED), *OTHERS])
def test_every_architecture_runs_in_bfloat16(kind, monkeypatch):
    model, rows = tiny_model(kind), random_rows(random.Random(kind), 1)[:3]
    tokenizer = word_tokenizer(decoder=kind in DECODERS)
    monkeypatch.setenv("HF_DEBIAS_PRECISION", "bfloat16")
    assert 0 < np.abs(predict(model, tokenizer, rows).scores - alone(model, tokenizer, rows)).max() < 0.05


@pytest.mark.parametrize("kind", ["gpt2", "llama", "opt"])
@pytest.mark.parametrize(("in_config", "in_tokenizer"), [(None, None), (None, "<pad>"), (2, "<pad>"), (1, None)])
def test_a_decoder_needs_no_agreement_on_the_padding_token(kind, in_config, in_tokenizer):
    model, tokenizer = tiny_model(kind, pad_token_id=in_config), word_tokenizer(decoder=True, pad_token=in_tokenizer)
    rows = random_rows(random.Random(0), 1)
    scores = predict(model, tokenizer, [*rows, ("",)]).scores
    np.testing.assert_allclose(scores, alone(model, tokenizer, [*rows, ("</s>",)]), atol=2e-5)
    assert (model.config.pad_token_id, tokenizer.pad_token) == (in_config, in_tokenizer)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_weights_in_half_precision_are_run_in_float32_and_stay_as_they_are(dtype, tmp_path, empty_cache):
    model, tokenizer, rows = tiny_model("bert").to(dtype), word_tokenizer(), random_rows(random.Random(0), 1)
    classifier = load_classifier(save(tmp_path, model, tokenizer))
    np.testing.assert_allclose(classifier.predict(rows).scores, alone(model.float(), tokenizer, rows), atol=2e-5)
    assert classifier.model.dtype == dtype


def test_threads_do_not_share_a_model_that_changes_itself():
    """BigBird drops its sparse attention for good once it meets a short text."""
    model, tokenizer, rows = tiny_model("big_bird"), word_tokenizer(), random_rows(random.Random(0), 1)
    expected = alone(model, tokenizer, rows)
    torch.set_num_threads(2)
    try:
        runs = [predict(model, tokenizer, rows).scores for _ in range(2)]
    finally:
        torch.set_num_threads(1)
    np.testing.assert_allclose(runs, [expected] * 2, atol=2e-5)


def test_a_subclass_is_not_taken_for_the_model_that_it_extends():
    model, tokenizer, rows = tiny_model("bert"), word_tokenizer(), random_rows(random.Random(0), 1)

    class Unmasked(type(model)):
        def forward(self, input_ids, **_):
            return super().forward(input_ids)

    model.__class__ = Unmasked
    np.testing.assert_allclose(predict(model, tokenizer, rows).scores, alone(model, tokenizer, rows), atol=2e-5)


@pytest.mark.parametrize("leaks", [False, True])
def test_another_architecture_gets_batches_of_one_length_unless_its_rows_mix(leaks):
    model, tokenizer, sizes = tiny_model("convbert"), word_tokenizer(), []
    rows = [(f"{word} w1 w2",) for word in WORDS[:9]] + [("w3",)]
    model.classifier.register_forward_hook(lambda _, __, logits: logits + leaks * logits.amax(0))
    expected = alone(model, tokenizer, rows)
    model.classifier.register_forward_hook(lambda _, __, logits: sizes.append(len(logits)))
    np.testing.assert_allclose(predict(model, tokenizer, rows).scores, expected, atol=2e-5)
    assert (9 in sizes) != leaks


@pytest.mark.parametrize("kind", ["bert", "modernbert"])
def test_int8_is_close_and_cached_apart(kind, tmp_path, empty_cache):
    model, tokenizer = tiny_model(kind, initializer_range=0.2), word_tokenizer()
    folder, rows = save(tmp_path / "model", model, tokenizer), random_rows(random.Random(0), 1)
    expected = alone(model, tokenizer, rows)
    assert 1e-5 < np.abs(load_classifier(folder, "openvino").predict(rows).scores - expected).max() < 0.02
    np.testing.assert_allclose(load_classifier(folder).predict(rows).scores, expected, atol=2e-5)


@pytest.mark.parametrize("options", [{}, {"model_max_length": 64}])
def test_roberta_reads_what_its_position_table_can_take(options):
    model, tokenizer = tiny_model("roberta"), word_tokenizer(**options)
    with pytest.warns(DebiasWarning, match="1 of 2 texts were longer than 62 tokens"):
        scores = predict(model, tokenizer, [("w1 " * 600,), ("w2",)]).scores
    np.testing.assert_allclose(scores, alone(model, tokenizer, [("w1 " * 60,), ("w2",)]), atol=2e-5)


def test_a_text_that_is_too_short_for_the_model_costs_only_its_own_row():
    predictions = predict(tiny_model("canine"), word_tokenizer(), [("w1 w2 w3 w4 w5 w6",), ("w1",)])
    assert predictions.readable.tolist() == [True, False]
    assert "3 tokens" in predictions.problems[1]


def test_texts_that_the_tokenizer_cannot_read_earn_a_warning():
    with pytest.warns(DebiasWarning, match="unknown token.*multilingual"):
        predict(tiny_model("bert"), word_tokenizer(), [("w1 w2",), ("อาหารอร่อยมาก",)])


@pytest.fixture
def batch_sizes(monkeypatch, empty_cache):
    """The size of each batch that reaches a BERT."""
    sizes, forward = [], BertModel.forward

    def counting(self, input_ids, *arguments, **options):
        sizes.append(len(input_ids))
        return forward(self, input_ids, *arguments, **options)

    monkeypatch.setattr(BertModel, "forward", counting)
    return sizes


def test_logits_and_features_are_cached_and_follow_the_weights(tmp_path, batch_sizes):
    classifier = load_classifier(save(tmp_path, tiny_model("bert"), word_tokenizer()))
    batch_sizes.clear()  # of the texts that try the model
    rows, layer = [("w1 " * 99,), ("w2",), ("w1 " * 99,)], classifier.model.classifier
    for _ in range(3):
        with pytest.warns(DebiasWarning, match="2 of 3 texts were longer"):
            logits, features = classifier.logits(rows)[0], classifier.features(rows, "classifier")[0]
        torch.testing.assert_close(logits, layer(features))
        layer.bias.data[:] = 1
    assert batch_sizes == [2, 2, 2]  # logits, features, and the logits of the changed layer
    torch.testing.assert_close(classifier.trial(rows, "classifier")[0], features)


def test_a_model_that_came_loaded_is_run_as_it_now_is(empty_cache):
    model, tokenizer, rows = tiny_model("bert"), word_tokenizer(), [("w1",)]
    predict(model, tokenizer, rows)
    model.classifier.register_forward_hook(lambda _, __, logits: 0 * logits)
    np.testing.assert_allclose(predict(model, tokenizer, rows).scores, 1 / 3)


def test_a_batch_that_does_not_fit_in_memory_is_halved():
    model, tokenizer, rows = tiny_model("bert"), word_tokenizer(), random_rows(random.Random(0), 1)
    expected, room = alone(model, tokenizer, rows), 2

    def fill_memory(_, inputs):
        if len(inputs[0]) > room:
            raise torch.OutOfMemoryError

    model.classifier.register_forward_pre_hook(fill_memory)
    np.testing.assert_allclose(predict(model, tokenizer, rows).scores, expected, atol=2e-5)
    room = 0
    with pytest.raises(InputError, match="out of memory on a single row"):
        predict(model, tokenizer, rows)


def test_a_token_classifier_is_refused(tmp_path):
    tagger = AutoModelForTokenClassification.from_config(tiny_model("modernbert").config)
    with pytest.raises(InputError, match="is a token classifier"):
        load_classifier(save(tmp_path, tagger, word_tokenizer()))
