import json

import numpy as np
import pytest
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer import modules

import hf_debias
from hf_debias import InputError

TEXTS = ["good", "thou hath a bad place " * 20]


@pytest.mark.parametrize("own_recipe", [False, True])
def test_exported_encoder_gives_the_same_embeddings(
    tiny_encoder, reviews, review_prompts, run_cli, tmp_path, own_recipe
):
    encoder = tiny_encoder
    if own_recipe:
        stack = [modules.Transformer(tiny_encoder), modules.Pooling(32, include_prompt=False), modules.Dense(32, 24)]
        encoder = str(tmp_path / "encoder")
        SentenceTransformer(modules=stack, prompts={"p": "the : "}, default_prompt_name="p").save(
            encoder, create_model_card=False
        )
    model = hf_debias.fit(reviews(), review_prompts, encoder=encoder, strength=0.8, max_length=24, verbose=False)
    model.save_pretrained(tmp_path / "model")
    assert run_cli("export", tmp_path / "model", "--out", tmp_path / "out").status == 0
    expected = model(**model.tokenizer(TEXTS, padding=True, return_tensors="pt")).embeddings.detach()
    np.testing.assert_allclose(SentenceTransformer(str(tmp_path / "out")).encode(TEXTS), expected, atol=1e-5)
    kinds = [module["type"] for module in json.loads((tmp_path / "out" / "modules.json").read_text())]
    assert all(kind.startswith("sentence_transformers.") for kind in kinds)
    assert not list((tmp_path / "out").rglob("*.py"))


def test_the_papers_projection_is_refused(tiny_encoder, reviews, review_prompts, tmp_path):
    model = hf_debias.fit(reviews(), review_prompts, encoder=tiny_encoder, method="prift", verbose=False)
    with pytest.raises(InputError, match=r"not an affine.*prift-refined"):
        hf_debias.export_sentence_transformer(model, tmp_path / "out")
    assert not (tmp_path / "out").exists()
