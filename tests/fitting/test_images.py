"""Images go wherever texts go."""

from pathlib import Path

import pandas as pd
import pytest
import tomli_w
import torch
import transformers as tf
from datasets import Dataset
from datasets import Image as ImageFeature
from PIL import Image, ImageOps

import hf_debias
from hf_debias import DebiasWarning, InputError
from hf_debias.fixes import FIXES
from tests.fitting.fine_tuning.conftest import let_tuned_win

pytestmark = pytest.mark.filterwarnings("ignore::hf_debias.DebiasWarning")


@pytest.fixture
def fit(backbones, image_folder, prompts):
    def run(train=image_folder, words=prompts, **options):
        return hf_debias.fit(train, words, **{"backbone": backbones["siglip"], "verbose": False, **options})

    return run


@pytest.fixture
def rows(image_folder):
    frame = pd.read_csv(image_folder / "metadata.csv")
    return frame.assign(file_name=[str(image_folder / name) for name in frame["file_name"]])


@pytest.fixture
def mirrored(rows, tmp_path):
    """Other images of the same kind."""
    (tmp_path / "mirrored").mkdir()
    paths = [str(tmp_path / "mirrored" / f"{row}.png") for row in range(len(rows))]
    for source, path in zip(rows["file_name"], paths, strict=True):
        ImageOps.mirror(Image.open(source)).save(path)
    return rows.assign(file_name=paths)


@pytest.fixture(scope="module")
def resnet(tmp_path_factory):
    folder = tmp_path_factory.mktemp("resnet")
    torch.manual_seed(0)
    tf.ResNetModel(tf.ResNetConfig(embedding_size=8, hidden_sizes=[8, 16], depths=[1, 1])).save_pretrained(folder)
    tf.ConvNextImageProcessor(size={"shortest_edge": 32}).save_pretrained(folder)
    return folder


def accuracy_in_pipeline(model, rows, folder):
    model.save_pretrained(folder)
    results = tf.pipeline("image-classification", str(folder))(list(rows["file_name"]))
    return (rows["label"] == [result[0]["label"] for result in results]).mean()


@pytest.mark.parametrize("method", FIXES)
def test_every_method_gives_a_model_whose_pipeline_agrees_with_its_evaluation(method, fit, mirrored, tmp_path):
    model = fit(method=method, eval_data=mirrored)
    accuracy = accuracy_in_pipeline(model, mirrored, tmp_path / "model")
    assert accuracy == pytest.approx(model.config.fit_settings["evaluation"][method]["accuracy"])
    assert accuracy > 0.9 or method == "zero-shot"
    assert "# An image classifier" in (tmp_path / "model" / "README.md").read_text()


def test_a_folder_tables_of_paths_and_a_dataset_give_one_model(fit, rows):
    embedded = Dataset.from_pandas(rows.rename(columns={"file_name": "photo"})).cast_column("photo", ImageFeature())
    expected = fit().classifier.weight
    for source in (
        rows,
        rows.rename(columns={"file_name": "path"}),
        rows.rename(columns={"file_name": "text"}),
        embedded,
    ):
        torch.testing.assert_close(fit(source).classifier.weight, expected)


def test_paths_are_never_read_as_texts(rows, prompts, tiny_encoder):
    with pytest.raises(InputError, match="holds images or their paths, not texts"):
        hf_debias.fit(rows, prompts, text_column="file_name", encoder=tiny_encoder)
    with pytest.raises(InputError, match="holds images"):
        hf_debias.fit(rows.rename(columns={"file_name": "text"}), prompts, encoder=tiny_encoder)


@pytest.mark.parametrize("method", ["offsets", "prift"])
def test_an_encoder_without_a_text_side_has_its_prompts_read_by_the_backbone(fit, resnet, rows, tmp_path, method):
    model = fit(encoder=resnet, method=method)
    assert model.config.embedding_size == 16
    assert accuracy_in_pipeline(model, rows, tmp_path / "model") > 0.9
    assert fit(words=None, group_column="ground", encoder=resnet, backbone="./nowhere").config.confounders


def test_fine_tuning_trains_the_tower(fit, resnet, rows, tmp_path, monkeypatch):
    let_tuned_win(monkeypatch)
    options = {"encoder": resnet, "group_column": "ground"}
    tuned, frozen = fit(fine_tune=True, epochs=1, learning_rate=1e-2, **options), fit(**options)
    same = list(map(torch.equal, tuned.tower.parameters(), frozen.tower.parameters()))
    assert (same[0], same[-1]) == (True, False)
    assert accuracy_in_pipeline(tuned, rows, tmp_path / "model") > 0.9


def test_an_unreadable_image_costs_its_row_alone(fit, image_folder, rows, mirrored):
    expected = fit(rows[1:], group_column="ground").classifier.weight
    (image_folder / "00.png").write_text("broken")
    Path(mirrored["file_name"][0]).write_text("also broken")
    with pytest.warns(DebiasWarning, match="1 of the 60 images"):
        model = fit(group_column="ground", eval_data=mirrored)
    torch.testing.assert_close(model.classifier.weight, expected)
    assert model.config.fit_settings["evaluation"]["offsets"]["count"] == 59


def test_questions_show_the_image(fit):
    def ask(image, *_):
        return "snow" if image.getpixel((0, 7))[2] > 150 else "grass"

    assert fit(ask=ask, ask_count=8).config.fit_settings["answers"] == 8


def test_the_command_draws_a_contact_sheet_beside_the_model(run_cli, image_folder, prompts, backbones, tmp_path):
    (tmp_path / "p.toml").write_text(tomli_w.dumps(prompts))
    command = ["fit", image_folder, "--prompts", tmp_path / "p.toml", "--backbone", backbones["clip"], "--out"]
    assert "model-groups.png" in run_cli(*command, tmp_path / "model").stdout
    with Image.open(tmp_path / "model-groups.png") as sheet:
        assert sheet.width > 8 * 100
    assert not list((tmp_path / "model").glob("*.png"))
    (tmp_path / "other-groups.png").write_text("mine")
    assert run_cli(*command, tmp_path / "other").status == 2
    assert (tmp_path / "other-groups.png").read_text() == "mine"


def test_add_groups_fills_a_folders_column(image_folder, rows, backbones):
    rows.assign(ground=rows["ground"][:24]).to_csv(image_folder / "metadata.csv", index=False)
    grouped = hf_debias.add_groups(image_folder, known_column="ground", backbone=backbones["siglip"], verbose=False)
    assert (list(grouped["group"]), list(grouped["file_name"])) == (list(rows["ground"]), list(rows["file_name"]))


def test_add_groups_keeps_the_pictures_inside_a_file(rows, tmp_path):
    pictures = [Image.open(path).convert("RGB") for path in rows["file_name"]]
    columns = {"image": pictures, "label": list(rows["label"]), "ground": list(rows["ground"])}
    Dataset.from_dict(columns).to_parquet(tmp_path / "t.parquet")
    grouped = hf_debias.add_groups(tmp_path / "t.parquet", known_column="ground", verbose=False)
    assert [each.tobytes() for each in grouped["image"]] == [each.tobytes() for each in pictures]


def test_each_table_may_have_its_own_name_for_the_images(fit, rows, mirrored, prompts, backbones):
    train, test = rows.rename(columns={"file_name": "photo"}), mirrored.rename(columns={"file_name": "snapshot"})
    assert fit(train, eval_data=test).config.fit_settings["evaluation"]["offsets"]["accuracy"] > 0.9
    options = {"backbone": backbones["siglip"], "seeds": [0], "verbose": False}
    assert hf_debias.compare(train, prompts, eval_data=train, methods=["plain"], **options).count == 60


def test_compare_scores_supervised_and_zero_shot_methods_on_all_images(image_folder, prompts, backbones):
    options = {"backbone": backbones["siglip"], "seeds": [0], "verbose": False}
    comparison = hf_debias.compare(image_folder, prompts, methods=["plain", "erm", "group-balanced"], **options)
    assert {each.method: (each.group_labels, each.accuracy > 0.9) for each in comparison.results} == {
        "erm": ("none", True),
        "group-balanced": ("train", True),
        "plain": ("none", False),
    }
    assert comparison.count == 60
