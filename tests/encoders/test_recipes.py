"""Settings of a sentence-transformers folder that change its embeddings."""

import shutil
from importlib.metadata import version

import numpy as np
import pytest
import transformers
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer import modules

from hf_debias import InputError
from hf_debias.encoders.text import TextEncoder

pytestmark = pytest.mark.filterwarnings("ignore::hf_debias.DebiasWarning")

# On a text that is too long, an older reference cuts the template's end off.
LONG = ["lol it was great dude " * 20] * (not version("sentence-transformers").startswith("5."))
TEXTS = ["good", "thou hath a bad place", *LONG]
TEMPLATE = (
    "{% for turn in messages %}[CLS] {{ 'art' if turn.role == 'system' else 'omg' }} : {{ turn.content }}[SEP]"
    "{% endfor %}{% if add_generation_prompt %} verily{% endif %}"
)


@pytest.fixture
def saved(tiny_encoder, tiny_tokenizer, tmp_path):
    """Save a sentence-transformers model, and give its folder."""

    def save(template=None, processing=None, dense=False, **options):
        shutil.copytree(tiny_encoder, base := tmp_path / "base")
        # The reference finds a template's end by trying it on digits.
        vocabulary = {{"never": "0"}.get(word, word): index for word, index in tiny_tokenizer.get_vocab().items()}
        tokenizer = transformers.BertTokenizer(vocab=vocabulary, model_max_length=32)
        tokenizer.chat_template = template
        tokenizer.save_pretrained(base)
        stack = [modules.Transformer(str(base), processing_kwargs=processing), modules.Pooling(32, "mean")]
        stack += [modules.Dense(32, 12), modules.Normalize()] * dense
        SentenceTransformer(modules=stack, **options).save(str(tmp_path / "encoder"), create_model_card=False)
        return str(tmp_path / "encoder")

    return save


@pytest.mark.parametrize(
    "options",
    [
        {"truncate_dim": 8},
        {"truncate_dim": 8, "dense": True},
        {"truncate_dim": 64},
        {"template": TEMPLATE},
        {"template": TEMPLATE, "prompts": {"task": "the food"}, "default_prompt_name": "task", "truncate_dim": 8},
        {"template": TEMPLATE, "processing": {"chat_template": {"add_generation_prompt": True}}},
    ],
)
def test_its_own_embeddings_also_from_a_saved_model(saved, options, tmp_path):
    encoder = TextEncoder.load(folder := saved(**options))
    expected = SentenceTransformer(folder).encode(TEXTS, normalize_embeddings=True)
    np.testing.assert_allclose(encoder.embed_sentences(TEXTS), expected, atol=1e-5)
    encoder.carrier().save_pretrained(tmp_path / "model")
    model = transformers.AutoModel.from_pretrained(tmp_path / "model")
    np.testing.assert_allclose(TextEncoder.of(model).embed_sentences(TEXTS), expected, atol=1e-5)
    tokens = model.tokenizer(TEXTS, padding=True, return_tensors="pt")
    np.testing.assert_allclose(
        model.pooler(model.encoder(**tokens)[0], tokens.attention_mask).detach(), expected, atol=1e-5
    )


def test_a_template_that_rewrites_the_text_is_refused(saved):
    with pytest.raises(InputError, match="does more than surround the text"):
        TextEncoder.load(saved(TEMPLATE.replace("{{ turn.content }}", "{{ turn.content }} {{ turn.content }}")))
