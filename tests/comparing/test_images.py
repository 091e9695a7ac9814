"""The image side of `compare`, against the models that `zero_shot` builds one by one."""

import csv
import zlib
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image
from torch.nn.functional import normalize

from hf_debias import DebiasWarning, InputError
from hf_debias.comparing.images import run_image_trials
from hf_debias.data.prompts import read_prompts
from hf_debias.data.tables import read_table
from hf_debias.encoders import sentences
from hf_debias.encoders.backbone import TextTower, load_transformers_backbone
from hf_debias.encoders.image import ImageEncoder
from hf_debias.zeroshot import heads
from hf_debias.zeroshot.settings import METHODS

KINDS = {"kinds": {"dog": ["a pug", "a collie"], "wolf": ["a grey wolf", "a red wolf"]}}


@pytest.fixture
def photos(tmp_path):
    """Eighty pictures of random colours, so that any change of a head changes some predictions."""
    folder, rng = tmp_path / "photos", np.random.default_rng(0)
    folder.mkdir()
    rows = [("file_name", "label", "ground")]
    for index in range(80):
        Image.fromarray(rng.integers(256, size=(2, 2, 3), dtype=np.uint8)).save(folder / f"{index:02}.png")
        rows.append((f"{index:02}.png", ("Wolf", "dog")[index % 2], ("snow", "grass", "Snow")[index % 3]))
    with (folder / "metadata.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    return folder


@pytest.fixture
def loads(backbones, photos, monkeypatch):
    """Use encoders that scatter texts at random across the pictures, and list what gets loaded."""
    backbone, loaded = load_transformers_backbone(backbones["clip"]), []
    centre = normalize(backbone.images.encode(sorted(photos.glob("*.png")))[0].mean(0), dim=0)

    def embed(texts):
        seeds = [torch.Generator().manual_seed(zlib.crc32(text.encode())) for text in texts]
        noise = torch.stack([torch.randn(24, generator=seed) for seed in seeds])
        return normalize(noise - (noise @ centre)[:, None] * centre)

    tower = TextTower(embed, 24, "scattered")
    monkeypatch.setattr(heads, "load_backbone", lambda _: loaded.append("backbone") or replace(backbone, texts=tower))
    monkeypatch.setattr(sentences, "load_sentence_encoder", lambda _: loaded.append("sentences") or tower)
    return loaded


def compare(data, prompts, **options):
    return run_image_trials(data, read_prompts(prompts), **{"seeds": [5], "verbose": False} | options)


@torch.no_grad()
def outputs_of(model, folder):
    pictures = [Image.open(file).convert("RGB") for file in sorted(folder.glob("*.png"))]
    output = model(**model.image_processor(pictures, return_tensors="pt"))
    return [model.config.id2label[index] for index in output.logits.argmax(1).tolist()], output.embeddings


@pytest.mark.filterwarnings("ignore::hf_debias.DebiasWarning")
def test_every_trial_predicts_what_its_own_model_does(loads, build, prompts, photos, monkeypatch):
    monkeypatch.setattr("hf_debias.zeroshot.fairerclip.FEATURES", 100)
    encodings, encode = [], ImageEncoder.encode
    monkeypatch.setattr(ImageEncoder, "encode", lambda *args, **more: encodings.append(1) or encode(*args, **more))
    trials = compare(photos, prompts | KINDS, unlabeled=photos, seeds=[5, 17])
    assert (loads, len(encodings)) == (["backbone", "sentences"], 2)

    recipes = {"plain without kinds": (prompts, {"method": "plain"})}
    recipes |= {method: (prompts | KINDS, {"method": method}) for method in METHODS}
    recipes["fairerclip with unlabeled images"] = prompts | KINDS, {"method": "fairerclip", "unlabeled": photos}
    recipes["perception with unlabeled images"] = prompts | KINDS, {"unlabeled": photos}
    moved = trials.trials.pop()
    assert (moved.method, moved.group_labels) == ("biases-only", "eval (folds)")
    assert [(trial.method, trial.group_labels) for trial in trials.trials] == [(name, "none") for name in recipes]
    for trial, (file, options) in zip(trials.trials, recipes.values(), strict=True):
        assert trial.predictions[1] == outputs_of(build(file, seed=17, **options), photos)[0], trial.method
    # The last row may predict as it does without images, since random colours teach a head nothing.
    assert len({tuple(trial.predictions[1]) for trial in trials.trials[:-1]}) == len(recipes) - 1
    assert trials.trials[2].predictions[0] != trials.trials[2].predictions[1]
    assert list(trials.embeddings)[1].endswith("under perception with unlabeled images")


def test_the_views_are_the_embeddings_and_the_scores_that_decide(loads, build, prompts, photos):
    views = compare(photos, prompts, methods=["doublecca+neutral", "plain"]).embeddings
    model = build(prompts, seed=5)
    embeddings = outputs_of(model, photos)[1]
    assert list(views) == ["Image embeddings", "Their class scores under doublecca+neutral"]
    for view, expected in zip(views.values(), [embeddings, model.classify(embeddings).logits.detach()], strict=True):
        np.testing.assert_allclose(view, expected, atol=1e-4)


def test_rows_keep_their_labels_when_an_image_is_broken(loads, prompts, photos):
    whole = compare(photos, prompts, methods=["plain"])
    assert loads == ["backbone"]
    assert (whole.references[:3], whole.groups["ground"][:3]) == (["wolf", "dog", "wolf"], ["snow", "grass", "snow"])
    (photos / "00.png").write_text("broken")
    with pytest.warns(DebiasWarning, match="1 of the 80 images"):
        rest = compare(photos, prompts, methods=["plain"])
    assert (rest.references, rest.groups["ground"]) == (whole.references[1:], whole.groups["ground"][1:])
    assert rest.trials[0].predictions == [whole.trials[0].predictions[0][1:]]
    assert [len(view) for view in rest.embeddings.values()] == [79, 79]


@pytest.mark.filterwarnings("ignore::hf_debias.DebiasWarning")
def test_the_prompts_and_columns_decide_what_is_compared(loads, prompts, photos):
    with pytest.warns(DebiasWarning, match="just the worst label"):
        alone = compare(photos, {"labels": prompts["labels"]})
    assert [trial.method for trial in alone.trials] == [
        "plain",
        "waffle",
        "doublecca",
        "doublecca+neutral",
        "biases-only",
    ]
    assert alone.groups == {"images": ["all"] * 80}

    columns = read_table(photos).columns
    table = {"photo": [str(photos / name) for name in columns["file_name"]], "y": columns["label"]}
    table["ground"] = columns["ground"]
    more = prompts | {"confounders": prompts["confounders"] | {"light": {"day": "by day", "night": "at night"}}}
    with pytest.warns(DebiasWarning, match="no column 'light'"):
        trials = compare(table, more, unlabeled=table, methods=["plain"], label_column="y", image_column="photo")
    assert (list(trials.groups), trials.references) == (["ground"], alone.references)
    assert [trial.method for trial in trials.trials] == ["plain", "plain with unlabeled images", "biases-only"]


@pytest.mark.parametrize(
    ("tables", "options", "message"),
    [
        ({}, {"methods": ["plain", "erm"]}, "no method 'erm'"),
        ({}, {"methods": ["fairerclip"]}, "learns from images"),
        ({}, {"seeds": []}, "at least one method and one seed"),
        ({}, {"seeds": [1, -1]}, "The seed is -1"),
        ({}, {"label_column": "y"}, "no column 'y'"),
        ({}, {"image_column": "photo"}, "no column 'photo'"),
        ({}, {"unlabeled": "no/such/folder"}, "does not exist"),
        ({"labels": {}}, {}, "at least two lines"),
        ({"labels": {"wolf": "a", "cat": "b"}}, {}, "row 3, column 'label' holds 'dog'"),
        ({"confounders": {}}, {"methods": ["orth-cali"]}, "has no confounder"),
        ({"confounders": {"light": {"day": "a", "night": "b"}}}, {}, "no column 'light', so its groups are unknown"),
    ],
)
def test_bad_input_is_refused_before_any_model_loads(tables, options, message, prompts, photos, monkeypatch):
    monkeypatch.delattr(heads, "load_backbone")
    with pytest.raises(InputError, match=message):
        compare(photos, prompts | tables, **options)
