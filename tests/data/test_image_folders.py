"""Splits, classes and metadata, wherever they lie in a folder."""

import pytest

from hf_debias import DebiasWarning, InputError
from hf_debias.data.images import image_sources
from hf_debias.data.tables import read_table

pytestmark = pytest.mark.filterwarnings("error::hf_debias.DebiasWarning")
HEADER = "file_name,place\n"


def lay_out(folder, files):
    for name in files:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(files[name] if isinstance(files, dict) else "")
    return folder


@pytest.mark.parametrize(
    ("images", "metadata"),
    [
        ("", {"metadata.csv": HEADER + "cat/a.png,in\n.\\dog\\a.png,out"}),
        ("images/", {"metadata.csv": HEADER + "images/cat/a.png,in\nimages/dog/a.png,out"}),
        ("", {"cat/metadata.csv": HEADER + "a.png,in", "dog/metadata.csv": HEADER + "a.png,out"}),
        (
            "",
            {
                f"{c}/metadata.jsonl": f'{{"file_name": "a.png", "place": "{p}"}}'
                for c, p in [("cat", "in"), ("dog", "out")]
            },
        ),
        ("train/", {"train/metadata.csv": HEADER + "cat/a.png,in\ndog/a.png,out", "test/cat/b.png": ""}),
        ("train/", {"train/cat/metadata.csv": HEADER + "a.png,in", "train/dog/metadata.csv": HEADER + "a.png,out"}),
        (
            "train/",
            {"metadata.csv": HEADER + "train/cat/a.png,in\ntest/b.png,in\ntrain/dog/a.png,out", "test/b.png": ""},
        ),
    ],
    ids=["top", "above images", "per class", "JSON per class", "per split", "per split and class", "above the splits"],
)
def test_labels_come_from_the_folders_and_groups_from_the_metadata(tmp_path, images, metadata):
    paths = [f"{images}cat/a.png", f"{images}dog/a.png"]
    lay_out(tmp_path, dict.fromkeys(paths, "") | metadata)
    for source in (tmp_path, tmp_path / "train")[: 1 + (images == "train/")]:
        table = read_table(source, expect=["label"])
        assert (table.columns["label"], table.columns["place"]) == (["cat", "dog"], ["in", "out"])
        assert image_sources(table) == [tmp_path / path for path in paths]


def test_linked_class_folders_are_followed_but_not_in_circles(tmp_path):
    lay_out(tmp_path, ["elsewhere/a.png", "set/train/dog/b.png", "set/test/dog/c.png", "set/notes.csv"])
    (tmp_path / "set/train/cat").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "set/train/dog/up").symlink_to(tmp_path / "set")
    assert read_table(tmp_path / "set").columns["file_name"] == ["cat/a.png", "dog/b.png"]


def test_the_metadata_s_own_label_stands(tmp_path):
    lay_out(tmp_path, {"00/a.png": "", "01/b.png": "", "metadata.csv": "file_name,Label\n00/a.png,x\n01/b.png,y"})
    assert read_table(tmp_path).columns == {"file_name": ["00/a.png", "01/b.png"], "Label": ["x", "y"]}


@pytest.mark.parametrize("home", ["", "cat/"])
def test_images_that_the_metadata_leaves_out_are_counted(tmp_path, home):
    lay_out(
        tmp_path, {f"{home}a.png": "", f"{home}b.png": "", "dog/c.png": "", f"{home}metadata.csv": HEADER + "a.png,in"}
    )
    with pytest.raises(InputError, match=r"2 of the 3 images .* are not in its metadata.csv.*b\.png.*or name"):
        read_table(tmp_path)
    assert read_table(tmp_path / home / "metadata.csv").columns["place"] == ["in"]


def test_a_stray_figure_is_left_out_with_a_warning(tmp_path):
    names = [f"{row}.png" for row in range(20)]
    lay_out(tmp_path, dict.fromkeys([*names, "figure.png"], "") | {"metadata.csv": "\n".join(["file_name", *names])})
    with pytest.warns(DebiasWarning, match=r"1 of the 21 images .*figure\.png"):
        assert read_table(tmp_path).columns["file_name"] == names


@pytest.mark.parametrize(
    "folders", [["train", "Test"], ["TRAINING", "testing", "Val"], ["seg_train", "seg_test", "seg_pred"]]
)
def test_splits_are_no_classes(tmp_path, folders):
    lay_out(tmp_path, [f"{folder}/cat/{folder}.png" for folder in folders])
    for folder, split in zip(folders, ["train", "test"], strict=False):
        assert read_table(tmp_path, split=split).columns == {"file_name": [f"cat/{folder}.png"], "label": ["cat"]}


@pytest.mark.parametrize("folders", [["car", "train"], ["ant", "bee", "bullet train", "cat", "test tube"]])
def test_classes_are_no_splits(tmp_path, folders):
    assert read_table(lay_out(tmp_path, [f"{folder}/a.png" for folder in folders])).columns["label"] == folders
