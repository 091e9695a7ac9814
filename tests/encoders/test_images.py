import json

import open_clip
import pytest
import torch
import transformers as tf
from datasets import Dataset
from safetensors.torch import save_file
from tokenizers import Tokenizer, models
from torch.nn.functional import normalize
from torch.testing import assert_close

from hf_debias import InputError
from hf_debias.encoders import disk_rows
from hf_debias.encoders.choice import encoder_of, load_backbone, load_encoder
from hf_debias.models.portable import PortableModel

LABELS = {"id2label": {0: "wolf", 1: "dog"}, "label2id": {"wolf": 0, "dog": 1}}


def stock_features(folder, photo):
    """What the stock classifier hands to its last layer."""
    model, seen = tf.AutoModelForImageClassification.from_pretrained(folder), []
    last = [layer for layer in model.modules() if isinstance(layer, torch.nn.Linear)][-1]
    last.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0].flatten()))
    model(**tf.AutoImageProcessor.from_pretrained(folder)(photo, return_tensors="pt"))
    return normalize(seen[0].detach(), dim=0)


@pytest.mark.parametrize(("kind", "tolerance"), [("vit", 1e-5), ("resnet", 1e-5), ("timm", 5e-3)])
def test_a_classifiers_body_gives_what_its_head_read(kind, tolerance, image_folders, photos):
    encoder = load_encoder(image_folders[kind], images=True)
    embeddings, problems = encoder.embed(photos)
    expected = torch.stack([stock_features(image_folders[kind], photo) for photo in photos])
    assert_close(embeddings, expected, atol=tolerance, rtol=0)
    assert (problems, encoder.reads_sentences) == ({}, False)


@pytest.mark.parametrize("kind", ["vit", "resnet", "poolformer", "clip", "timm", "siglip"])
def test_the_carrier_scores_in_the_pipeline_as_in_fitting(kind, image_folders, photos, tmp_path, monkeypatch):
    monkeypatch.setattr(PortableModel, "sharing", None)  # a card is slow to write, and has its own tests
    encoder = load_encoder(image_folders[kind], images=True)
    state = torch.get_rng_state()
    model = encoder.carrier(**LABELS, confounders=[{"name": "ground", "values": ["snow", "grass"], "strength": 1.0}])
    assert torch.equal(torch.get_rng_state(), state)
    torch.nn.init.orthogonal_(model.debias.directions)
    torch.nn.init.normal_(model.classifier.weight)
    expected = model.classify(encoder.embed(photos)[0])
    model.save_pretrained(tmp_path)
    classify = tf.pipeline("image-classification", str(tmp_path))
    for result, (wolf, dog) in zip(classify(photos), expected.logits.softmax(1).tolist(), strict=True):
        assert {r["label"]: r["score"] for r in result} == pytest.approx({"wolf": wolf, "dog": dog}, abs=1e-4)
    features = tf.pipeline("image-feature-extraction", str(tmp_path))(photos[1], pool=True, return_tensors=True)
    assert_close(features[0], expected.embeddings[1])
    assert encoder_of(classify.model)._id() == encoder._id()
    assert image_folders[kind] not in (tmp_path / "config.json").read_text()


def test_a_clip_like_encoder_reads_sentences_into_the_same_space(image_folders, photos, tiny_tokenizer):
    encoder, stock = (
        load_encoder(image_folders["siglip"], images=True),
        tf.AutoModel.from_pretrained(image_folders["siglip"]),
    )
    tokens = tiny_tokenizer(["good food"], padding="max_length", max_length=64, return_tensors="pt").input_ids
    expected = stock(tokens, **encoder.processor(photos, return_tensors="pt"))
    assert encoder.reads_sentences
    assert_close(encoder.embed_sentences(["good food"]), expected.text_embeds)
    assert_close(encoder.embed(photos)[0], expected.image_embeds)


def test_the_trainer_changes_what_the_encoder_gives(image_folders, photos, tmp_path):
    encoder = load_encoder(image_folders["resnet"], images=True)
    before, model = encoder.embed(photos)[0], encoder.carrier(**LABELS)
    columns, collator = encoder.training_set(photos)
    arguments = tf.TrainingArguments(
        tmp_path, max_steps=2, learning_rate=0.01, remove_unused_columns=False, save_strategy="no", use_cpu=True
    )
    tf.Trainer(model, arguments, collator, Dataset.from_dict(columns | {"labels": [0, 1, 0, 1]})).train()
    after = encoder.embed(photos)[0]  # while the model is still in training mode
    assert not torch.allclose(after, before, atol=1e-3)
    assert_close(after[1:2], model.eval()(**encoder.processor(photos[1], return_tensors="pt")).embeddings)


def test_many_embeddings_stay_on_disk_with_their_problems(image_folders, photos, monkeypatch):
    encoder, sources = load_encoder(image_folders["vit"], images=True), [photos[0], b"no image", photos[1]]
    monkeypatch.setattr(disk_rows, "_MOST_BYTES_IN_MEMORY", 100)
    on_disk, problems = encoder.embed(sources)
    assert isinstance(on_disk, disk_rows.DiskRows)
    assert list(problems) == [1]
    assert on_disk[[1]].isnan().all()
    assert torch.equal(on_disk[[0, 2]], encoder.encode(photos[:2])[0])


def test_the_wrong_medium_and_options_for_texts_are_refused(image_folders, tiny_encoder):
    with pytest.raises(InputError, match=r"holds images.*reads texts.*Leave out --encoder"):
        load_encoder(tiny_encoder, images=True)
    for kind in ("vit", "siglip"):
        with pytest.raises(InputError, match=r"not a text encoder.*--image-column"):
            load_encoder(image_folders[kind], images=False)
    for option, value in {"prefix": "", "max_length": 16}.items():
        with pytest.raises(InputError, match=f"--{option.replace('_', '-')} is for texts"):
            load_encoder(None, images=True, **{option: value})


@pytest.mark.parametrize("kind", ["vit", "timm", "siglip"])
def test_a_loaded_model_is_an_encoder(kind, image_folders, photos):
    loaded = load_encoder(tf.AutoModel.from_pretrained(image_folders[kind]), images=True)
    assert_close(loaded.embed(photos)[0], load_encoder(image_folders[kind], images=True).embed(photos)[0])
    assert loaded.reads_sentences == (kind == "siglip")


def test_siglip_reads_lower_case_even_if_its_tokenizer_keeps_capitals(image_folders, tmp_path):
    backend = Tokenizer(models.BPE({letter: index for index, letter in enumerate("_aAbB")}, []))
    tf.PreTrainedTokenizerFast(tokenizer_object=backend, pad_token="_").save_pretrained(tmp_path)
    for kind in (tf.AutoModel, tf.AutoImageProcessor):
        kind.from_pretrained(image_folders["siglip"]).save_pretrained(tmp_path)
    capitals, lower, other = load_backbone(str(tmp_path)).texts.encode(["AB", "ab", "ba"])
    assert_close(capitals, lower)
    assert not torch.allclose(lower, other)


@pytest.mark.parametrize(
    ("size", "settings", "refused"),
    [
        (32, {"resize_mode": "longest", "fill_color": 255}, True),
        ([32, 48], {"resize_mode": "shortest"}, True),
        (32, {"resize_mode": "shortest", "fill_color": 255}, False),
        ([32, 48], {"resize_mode": "squash"}, False),
        ([32, 48], {"resize_mode": "longest"}, False),
    ],
)
def test_open_clip_gets_its_own_pixels_or_a_refusal(size, settings, refused, photos, tmp_path):
    vision = {"image_size": size, "layers": 1, "width": 16, "head_width": 8, "patch_size": 16}
    text = {"context_length": 4, "width": 2, "heads": 1, "layers": 1}
    model = {"embed_dim": 8, "vision_cfg": vision, "text_cfg": text}
    save_file(open_clip.CLIP(**model).state_dict(), tmp_path / "open_clip_model.safetensors")
    (tmp_path / "open_clip_config.json").write_text(json.dumps({"model_cfg": model, "preprocess_cfg": settings}))
    if refused:
        with pytest.raises(InputError, match="prepares images in a way that a saved model cannot hold"):
            load_encoder(tmp_path, images=True)
        return
    processor = load_encoder(tmp_path, images=True).processor
    transform = open_clip.create_model_and_transforms(f"local-dir:{tmp_path}")[2]
    for photo in photos[:2]:
        assert (processor(photo, return_tensors="pt").pixel_values[0] - transform(photo)).abs().mean() < 0.01
