"""`zero_shot`: its methods, its use of images, and its refusals."""

import json
import shutil
import zlib
from dataclasses import replace

import pytest
import torch
from torch.nn.functional import normalize
from torch.testing import assert_close
from transformers import AutoModel

import hf_debias
from hf_debias import DebiasWarning, InputError
from hf_debias.data.images import image_sources
from hf_debias.data.prompts import read_prompts
from hf_debias.data.tables import read_table
from hf_debias.encoders.backbone import Backbone, TextTower, load_transformers_backbone
from hf_debias.encoders.image import ImageEncoder
from hf_debias.zeroshot import adapter, heads, learning
from hf_debias.zeroshot.heads import Head, Words, build_head
from hf_debias.zeroshot.learning import ImageEmbeddings, learned_head
from hf_debias.zeroshot.settings import METHODS, Settings, default_method

KINDS = {"kinds": {"dog": ["a pug", "a collie", "a boxer"]}}
AXES = torch.eye(24)


def text_tower(meaning, name, width=24):
    """A text encoder that adds a little noise, fixed per text, to `meaning(text)`."""

    def embed(texts):
        noise = [torch.randn(width, generator=torch.Generator().manual_seed(zlib.crc32(t.encode()))) for t in texts]
        return normalize(torch.stack(list(map(meaning, texts))) + 0.002 * torch.stack(noise))

    return TextTower(embed, width, name)


@pytest.fixture(scope="module")
def biased_words(prompts):
    """Axis 1 is the animal and axis 2 the ground. To this encoder, a wolf means snow unless the text says otherwise."""

    def meaning(text):
        animal = ("wolf" in text) - ("dog" in text)
        ground = any(word in text for word in ("snow", "on ice")) - ("grass" in text)
        return AXES[0] * abs(animal) + 0.1 * animal * AXES[1] + 0.15 * (animal + 2 * ground) * AXES[2]

    tower = text_tower(meaning, "biased")
    return Words(
        read_prompts(prompts), Backbone(ImageEncoder(None, None, None), tower, 100.0, 0.0), tower, [], progress=False
    )


def synthetic_images(count, skew):
    torch.manual_seed(0)
    labels = torch.arange(count) % 2
    grounds = torch.where(torch.rand(count) < skew, labels, 1 - labels)
    signal = AXES[0] + 0.1 * (1 - 2 * labels[:, None]) * AXES[1] + 0.3 * (1 - 2 * grounds[:, None]) * AXES[2]
    return normalize(signal + 0.03 * torch.randn(count, 24)), labels, grounds


def worst_group(classify):
    embeddings, labels, grounds = synthetic_images(400, skew=0.5)
    right = (classify(embeddings).argmax(1) == labels).float()
    return min(right[labels * 2 + grounds == group].mean() for group in range(4))


@pytest.mark.parametrize("method", ["orth-cali", "doublecca+orth-cali", "doublecca+neutral"])
def test_a_planted_shortcut_is_removed(biased_words, method):
    assert worst_group(build_head(biased_words, Settings("plain"))) < 0.05
    assert worst_group(build_head(biased_words, Settings(method))) > 0.95


def learn(words, method, embeddings, labels):
    record = {}
    return learned_head(words, Settings(method), ImageEmbeddings(embeddings, labels), record), record


@pytest.mark.parametrize("method", ["plain", "fairerclip"])
def test_labelled_images_with_a_shortcut_give_a_robust_head(biased_words, method):
    embeddings, labels, grounds = synthetic_images(1500, skew=0.85)
    head, record = learn(biased_words, method, embeddings, labels)
    assert record["inferred_groups"]["ground"]["dog"]["snow"] == ((labels == 1) & (grounds == 0)).sum()
    assert worst_group(head) > 0.9


def test_the_adapter_needs_no_groups(biased_words, monkeypatch):
    monkeypatch.setattr(adapter, "EPOCHS", 20)
    embeddings, labels, _ = synthetic_images(600, skew=0.9)
    biased = build_head(biased_words, Settings("plain"))
    trained, _ = adapter.train_adapter(embeddings, labels, None, biased, seed=0, progress=False)
    assert worst_group(replace(biased, adapter=trained)) > 0.9


@pytest.mark.filterwarnings("ignore::hf_debias.DebiasWarning")
def test_labels_without_a_minority_leave_good_words_in_charge(biased_words):
    embeddings, labels, _ = synthetic_images(200, skew=1)
    assert worst_group(learn(biased_words, "doublecca+neutral", embeddings, labels)[0]) > 0.9


@pytest.mark.filterwarnings("ignore::hf_debias.DebiasWarning")
def test_a_few_labels_mend_the_offset_of_the_words(biased_words, monkeypatch):
    good = build_head(biased_words, Settings("doublecca+neutral"))
    shifted = replace(good, bias=good.bias + torch.tensor([[12.0], [0.0]]))
    monkeypatch.setattr(learning, "build_head", lambda *_: shifted)
    embeddings, labels, _ = synthetic_images(40, skew=0.9)
    assert worst_group(shifted) < 0.5
    assert worst_group(learn(biased_words, "plain", embeddings, labels)[0]) > 0.9


@pytest.mark.parametrize("kinds", [None, [2, 1]])
def test_blending_heads_blends_their_logits(kinds):
    embeddings, classes = synthetic_images(5, skew=0.5)[0], sum(kinds or [2])
    head = Head(torch.randn(classes, 1, 24), torch.randn(classes, 1), kinds)
    weight, bias = torch.randn(2, 24), torch.randn(2)
    assert_close(head.blended(0.3, weight, bias)(embeddings), 0.3 * head(embeddings) + embeddings @ weight.T + bias)


def test_the_default_is_what_the_prompts_allow(prompts):
    labels = {"labels": prompts["labels"]}
    many = {"confounders": {name: {"yes": name, "no": "other"} for name in "abcdef"}}
    files = [labels, labels | KINDS, prompts, prompts | KINDS, prompts | KINDS | many]
    expected = ["doublecca+neutral", "doublecca", "doublecca+neutral", "perception", "doublecca+orth-cali"]
    assert [default_method(read_prompts(file)) for file in files] == expected


@pytest.mark.parametrize("method", METHODS)
def test_every_method_takes_kinds_and_survives_saving(method, build, prompts, pictures, logits_of, tmp_path):
    model = build(prompts | KINDS, method=method)
    model.save_pretrained(tmp_path)
    loaded = AutoModel.from_pretrained(tmp_path)
    assert loaded.class_head.out_features == (8 if "perception" in method else 4)
    assert loaded.config.id2label == {0: "wolf", 1: "dog"}
    assert read_prompts(loaded.config.prompts) == read_prompts(prompts | KINDS)
    assert logits_of(model, pictures).shape == (3, 2)
    assert_close(logits_of(loaded, pictures), logits_of(model, pictures))


def test_plain_kinds_score_as_the_best_of_their_own_classifier(build, prompts, pictures, logits_of):
    apart = {"labels": {text: text for text in ["a photo of a wolf", *KINDS["kinds"]["dog"]]}}
    separate = logits_of(build(apart, method="plain"), pictures)
    together = logits_of(build(prompts | KINDS, method="plain"), pictures)
    assert_close(together, torch.stack([separate[:, 0], separate[:, 1:].amax(1)], dim=1))


def test_many_classes_get_fewer_sentences_and_more_dimensions():
    assert [Settings("doublecca").sizes(count) for count in (2, 7, 20, 1000)] == [
        (84, 64),
        (84, 64),
        (30, 64),
        (12, 1032),
    ]
    assert Settings("orth-cali").record(2) == {"method": "orth-cali", "seed": 0, "calibration": 100}


def test_each_setting_changes_the_head_and_nothing_else_does(build, prompts):
    first = build(prompts).class_head.weight
    assert torch.equal(build(prompts).class_head.weight, first)
    assert torch.equal(build(prompts, seed=1).class_head.weight, first)
    assert not torch.allclose(*(build(prompts, method="doublecca", seed=seed).class_head.weight for seed in (0, 1)))
    changes = {"ridge": 1, "dimensions": 3, "sentences": 20, "first_cca_only": True, "calibration": 0}
    for name, value in changes.items():
        assert not torch.allclose(build(prompts, **{name: value}).class_head.weight, first), name


def test_without_calibration_the_default_is_doublecca(build, prompts):
    few = {"sentences": 9}  # too few for random ones
    off, bare = build(prompts, calibration=0, **few).class_head, build(prompts, method="doublecca", **few).class_head
    assert_close(off.state_dict(), bare.state_dict(), rtol=1e-4, atol=1e-3)


@pytest.fixture
def aligned(backbones, image_folder, monkeypatch):
    """Use a tiny backbone that embeds a text as the mean of the pictures that it describes."""
    backbone, table = load_transformers_backbone(backbones["clip"]), read_table(image_folder)
    embeddings = backbone.images.encode(image_sources(table))[0]
    words = [(column, word) for column in ("label", "ground") for word in set(table.columns[column])]

    def meaning(text):
        named = [(column, word) for column, word in words if word in text.replace("ice", "snow")]
        return normalize(
            embeddings[[all(table.columns[c][row] == w for c, w in named) for row in range(60)]].mean(0), dim=0
        )

    monkeypatch.setattr(heads, "load_backbone", lambda _: replace(backbone, texts=text_tower(meaning, "aligned")))
    return embeddings, torch.tensor([label == "dog" for label in table.columns["label"]]).long()


def accuracy(model, embeddings, labels):
    return (model.classify(embeddings).logits.argmax(1) == labels).float().mean()


@pytest.mark.filterwarnings("error:The prompts for")
def test_unlabeled_images_shape_the_head_and_their_labels_do_not(aligned, build, prompts, image_folder, tmp_path):
    embeddings, labels = aligned
    model = build(prompts, method="plain", unlabeled=image_folder)
    assert accuracy(model, embeddings, labels) >= accuracy(build(prompts, method="plain"), embeddings, labels) > 0.9
    counts = model.config.fit_settings["inferred_groups"]["ground"]
    assert [counts["wolf"][ground] + counts["dog"][ground] for ground in ("snow", "grass")] == [30, 30]
    assert not torch.allclose(model.class_head.weight, build(prompts, method="plain").class_head.weight)

    (image_folder / "metadata.csv").write_bytes(b"\x00 not a table")
    for index, file in enumerate(sorted(image_folder.glob("*.png"))):
        (image_folder / f"class{index % 3}").mkdir(exist_ok=True)
        shutil.move(file, image_folder / f"class{index % 3}")
    (image_folder / "broken.png").write_text("broken")
    with pytest.warns(DebiasWarning, match=r"(?s)1 of the 61 images.*broken\.png"):
        shuffled = build(prompts, method="plain", unlabeled=image_folder)
    assert torch.equal(shuffled.class_head.weight, model.class_head.weight)


def test_images_of_one_label_leave_the_head_alone(aligned, build, prompts, image_folder):
    for file in sorted(image_folder.glob("*.png"))[1::2]:
        file.unlink()
    with pytest.warns(DebiasWarning, match="were predicted as 'wolf', so the images are not used"):
        model = build(prompts, method="plain", unlabeled=image_folder)
    assert model.config.fit_settings["supervision"] == "prompts"
    assert torch.equal(model.class_head.weight, build(prompts, method="plain").class_head.weight)


@pytest.mark.parametrize("method", ["plain", "doublecca+adapter"])
def test_labels_overrule_wrong_prompts_and_are_saved(method, aligned, build, image_folder, tmp_path, monkeypatch):
    monkeypatch.setattr(adapter, "EPOCHS", 10)
    embeddings, labels = aligned
    swapped = {"labels": {"wolf": "a photo of a dog", "dog": "a photo of a wolf"}}
    assert accuracy(build(swapped, method="plain"), embeddings, labels) < 0.1
    build(swapped, method=method, labeled=image_folder).save_pretrained(tmp_path / "out")
    loaded = AutoModel.from_pretrained(tmp_path / "out")
    assert accuracy(loaded, embeddings, labels) > 0.95
    assert (loaded.adapter is None) == (method == "plain")


@pytest.mark.parametrize("images", ["unlabeled", "labeled"])
def test_fairerclip_is_saved_as_an_ordinary_model(images, aligned, build, prompts, image_folder, tmp_path):
    embeddings, labels = aligned
    model = build(prompts | KINDS if images == "labeled" else prompts, method="fairerclip", **{images: image_folder})
    model.save_pretrained(tmp_path / "out")
    loaded = AutoModel.from_pretrained(tmp_path / "out")
    assert loaded.config.format_version == 1
    assert accuracy(loaded, embeddings, labels) > 0.95
    assert_close(loaded.classify(embeddings).logits, model.classify(embeddings).logits)
    card = (tmp_path / "out" / "README.md").read_text()
    assert ("Dehdashtian" in card, "Contrastive Adapters" in card) == (True, False)


@pytest.mark.parametrize("images", ["unlabeled", "labeled"])
def test_a_table_gives_its_images_and_never_its_confounder(images, aligned, build, prompts, image_folder):
    expected = build(prompts, method="plain", **{images: image_folder}).class_head.weight
    columns = read_table(image_folder).columns
    rows = [f"{file},{label},snow" for file, label in zip(columns["file_name"], columns["label"], strict=True)]
    (table := image_folder / "table.csv").write_text("\n".join(["фото,label,ground", *rows]), encoding="cp1251")
    model = build(prompts, method="plain", image_column="фото", encoding="cp1251", **{images: table})
    assert torch.equal(model.class_head.weight, expected)


@pytest.mark.parametrize(
    ("tables", "options", "message"),
    [
        ({"labels": {"dog": "a dog"}}, {}, "at least two lines"),
        ({"labels": {"dog": "a dog", "wolf": "A dog"}}, {}, "have the same prompts"),
        ({"confounders": {"c": {"a": {"keywords": ["x"]}, "b": {"keywords": []}}}}, {}, "which need rows"),
        ({"confounders": {}}, {"method": "perception"}, "has no confounder"),
        ({"confounders": {}}, {"unlabeled": "FOLDER"}, "balances the images over a confounder"),
        ({}, {"method": "fairerclip"}, "Give --unlabeled or --labeled"),
        ({"confounders": {}}, {"method": "fairerclip", "labeled": "FOLDER"}, "has no confounder"),
        ({}, {"method": "doublecca+adapter", "unlabeled": "FOLDER"}, "learns from labelled images"),
        ({}, {"labeled": "FOLDER", "image_column": "photo"}, "no column 'photo'"),
        ({}, {"method": "best"}, "no method 'best'"),
        ({}, {"ridge": float("nan")}, "above 0"),
        ({}, {"sentences": 0}, "2 or more"),
        ({}, {"method": "plain", "first_cca_only": True}, "belong to DoubleCCA"),
        ({}, {"method": "doublecca", "calibration": 5}, "belongs to Orth-Cali"),
        ({}, {"endpoint": "localhost"}, "must be the URL"),
        ({}, {"unlabeled": "FOLDER", "labeled": "FOLDER"}, "not both"),
        ({}, {"unlabeled": "no/such/folder"}, "does not exist"),
        ({"labels": {name: name for name in "abcdefg"}}, {"unlabeled": "FOLDER"}, "need at least 70"),
        ({"labels": {"wolf": "a", "cat": "b"}}, {"labeled": "FOLDER"}, "row 2, column 'label' holds 'dog'"),
        ({"labels": {"wolf": "a", "dog": "b", "cat": "c"}}, {"labeled": "FOLDER"}, "fewer than 10 images of 'cat'"),
    ],
)
def test_bad_input_is_refused_before_any_model_loads(
    tables, options, message, build, prompts, image_folder, monkeypatch
):
    monkeypatch.delattr(heads, "load_backbone")
    options = {name: image_folder if value == "FOLDER" else value for name, value in options.items()}
    with pytest.raises(InputError, match=message):
        build(prompts | tables, **options)


def test_an_evaluation_stays_on_the_card_after_reloading(build, prompts, image_folder, tmp_path):
    model = build(prompts, method="plain")
    model.save_pretrained(tmp_path / "a", evaluation=hf_debias.audit(image_folder, model=model, group_column="ground"))
    type(model).from_pretrained(tmp_path / "a").save_pretrained(tmp_path / "b")
    assert "on 60 evaluation rows" in (tmp_path / "b" / "README.md").read_text()


@pytest.mark.parametrize(("spoil", "message"), [("weights", "no weights for"), ("tokenizer", "no tokenizer")])
def test_an_incomplete_sentence_encoder_is_refused(build, prompts, sentence_encoder, tmp_path, spoil, message):
    folder = shutil.copytree(sentence_encoder, tmp_path / "encoder")
    if spoil == "weights":
        config = json.loads((folder / "config.json").read_text())
        (folder / "config.json").write_text(json.dumps(config | {"num_hidden_layers": 2}))
    else:
        for file in folder.glob("tokenizer*"):
            file.unlink()
    with pytest.raises(hf_debias.InputError, match=message):
        build(prompts, sentence_encoder=folder)
