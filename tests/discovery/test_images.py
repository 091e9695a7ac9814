import shutil

import pandas as pd
import pytest
import torch
import transformers as tf
from datasets import Dataset
from datasets import Image as ImageFeature
from PIL import Image
from sklearn.metrics import adjusted_rand_score

import hf_debias
from hf_debias import DebiasWarning, InputError
from hf_debias.discovery.sample import PHRASES, nearest_phrases

pytestmark = pytest.mark.filterwarnings("ignore::hf_debias.DebiasWarning")


@pytest.fixture(scope="module")
def rows(animals):
    frame = pd.read_csv(animals / "metadata.csv")
    return frame.assign(file_name=[str(animals / name) for name in frame["file_name"]])


@pytest.fixture(scope="module")
def discover(backbones):
    return lambda data, **options: hf_debias.discover(data, backbone=backbones["siglip"], verbose=False, **options)


@pytest.fixture(scope="module")
def found(discover, animals):
    return discover(animals)


def test_the_ground_is_found_and_fit_finds_it_again_from_the_phrases(found, rows, backbones):
    best = found.candidates[0]
    assert adjusted_rand_score(rows["ground"], best.values) == 1
    assert all(set(side.entry) <= set(PHRASES) and side.name == side.entry[0] for side in best.sides)
    grouped = hf_debias.add_groups(
        Dataset.from_pandas(rows), found.prompts, backbone=backbones["siglip"], verbose=False
    )
    assert list(grouped["group"]) == best.values
    assert found._repr_html_().count('src="data:image/jpeg') == sum(8 * len(each.sides) for each in found.candidates)


def test_a_dataset_gives_what_the_folder_gives(found, discover, rows):
    dataset = Dataset.from_pandas(rows.rename(columns={"file_name": "photo"})).cast_column("photo", ImageFeature())
    assert discover(dataset, image_column="photo", count=1).prompts == found.prompts


def test_a_loaded_encoder_without_a_text_side_has_its_phrases_read_by_the_backbone(discover, rows, tmp_path):
    torch.manual_seed(0)
    tf.ResNetModel(tf.ResNetConfig(embedding_size=8, hidden_sizes=[8, 16], depths=[1, 1])).save_pretrained(tmp_path)
    tf.ConvNextImageProcessor(size={"shortest_edge": 32}).save_pretrained(tmp_path)
    best = discover(rows, encoder=tf.AutoModel.from_pretrained(tmp_path), count=1).candidates[0]
    assert adjusted_rand_score(rows["ground"], best.values) == 1


def test_an_unreadable_image_is_left_out(discover, animals, tmp_path):
    folder = shutil.copytree(animals, tmp_path / "animals")
    (folder / "003.png").write_text("no picture")
    with pytest.warns(DebiasWarning, match="1 of the 160 images"):
        values = discover(folder, count=1).candidates[0].values
    assert [row for row, value in enumerate(values) if value is None] == [3]


def test_the_command_draws_the_sides_beside_the_prompts(run_cli, animals, backbones, tmp_path):
    result = run_cli("discover", animals, "--backbone", backbones["siglip"], "--out", tmp_path / "found.toml")
    assert (result.status, "found-images.png" in result.stdout) == (0, True)
    assert Image.open(tmp_path / "found-images.png").width > 8 * 144


def test_a_language_model_is_refused(discover, animals):
    with pytest.raises(InputError, match="these are images"):
        discover(animals, llm="any")


def test_phrases_that_only_follow_the_label_name_no_side():
    labels = torch.arange(200) % 2
    values = labels ^ (torch.arange(200) % 20 < 2)
    scores = torch.randn(200, len(PHRASES), generator=torch.Generator().manual_seed(0))
    scores[:, 0] += 20 * labels
    scores[:, 1] += 3 * values
    scores[:, 2] -= 3 * values
    assert [phrases[0] for phrases in nearest_phrases(scores, labels, values)] == [PHRASES[2], PHRASES[1]]
