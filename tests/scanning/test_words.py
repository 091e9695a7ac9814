import numpy as np
import pytest
from transformers import AutoTokenizer

from hf_debias.classifiers.classifier import load_classifier
from hf_debias.classifiers.source import ModelSource
from hf_debias.scanning import words
from tests.classifiers.tiny_models import tiny_model

pytestmark = pytest.mark.filterwarnings("ignore::hf_debias.DebiasWarning")


@pytest.mark.parametrize("kind", ["roberta", "gpt2", "ours"])
def test_the_gradient_picks_words_with_extreme_scores(kind, tiny_classifier, fit, monkeypatch):
    if kind == "ours":
        classifier = load_classifier(fit(method="erm"))
    else:
        tokenizer = AutoTokenizer.from_pretrained(tiny_classifier, model_input_names=["input_ids", "attention_mask"])
        settings = {"vocab_size": len(tokenizer), "num_labels": 2, "initializer_range": 0.05}
        model = tiny_model(kind, **settings, pad_token_id=None if kind == "gpt2" else 0)
        classifier = load_classifier(ModelSource(kind, model.config, model, tokenizer))
    monkeypatch.setattr(words, "looks_harmless", lambda _: True)
    ranked = words.vocabulary_words(classifier, [1])
    assert {"thou", "food"} <= set(ranked)
    assert all(map(str.isalpha, ranked))
    if kind != "gpt2":  # which reads only its last token, a separator here
        scores = classifier.predict([(word,) for word in ranked[:8]]).scores[:, 1]
        assert np.mean(scores[::2]) > np.mean(scores[1::2])


def test_data_words_come_once_and_the_commonest_first():
    assert words.data_words([("Bob saw the café", "the THE"), ("the café, 42",)])[:2] == ["the", "café"]
    assert [words.looks_harmless(word) for word in ("kettle", "great", "hopeless")] == [True, False, False]
