"""A table that is compressed, archived or cut into files reads as the plain file does."""

import gzip
import tarfile
import zipfile

import pandas as pd
import pyarrow as pa
import pytest
from datasets import ClassLabel, Dataset
from PIL import Image

from hf_debias import InputError
from hf_debias.data import archives
from hf_debias.data.tables import read_table

COLUMNS = {"text": [f"café, {row}" for row in range(12)], "label": ["ok", "bad"] * 6}
FRAME = pd.DataFrame(COLUMNS)
CSV = FRAME.to_csv(index=False).encode()


def read(source, **options):
    return read_table(source, expect=["text", "label"], **options).columns


def zipped(path, members):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


def write(folder, name, frame=FRAME):
    (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
    if ".json" in name:
        frame.to_json(path, orient="records", lines=True)
    elif name.endswith(".feather"):
        frame.to_feather(path)
    else:
        (frame.to_parquet if name.endswith(".parquet") else frame.to_csv)(path, index=False)
    return path


@pytest.mark.parametrize(
    "name",
    [
        "t.csv.gz",
        "t.CSV.GZ",
        "t.csv.bz2",
        "t.jsonl.xz",
        "t.csv.zip",
        "t.zip",
        "t.gz",
        "t.csv.tar.gz",
        "t[1].json.gz",
        "t.feather",
    ],
)
def test_as_pandas_packs_it(tmp_path, name):
    assert read(write(tmp_path, name)) == COLUMNS


@pytest.mark.parametrize(("ending", "codec"), [("zst", "zstd"), ("lz4", "lz4"), ("gz", "gzip")])
def test_any_format_inside_any_compression(tmp_path, ending, codec):
    for name, content in {"t.csv": CSV.decode().encode("utf-16"), "t.parquet": FRAME.to_parquet()}.items():
        with pa.output_stream(tmp_path / f"{name}.{ending}", codec) as stream:
            stream.write(content)
        assert read(tmp_path / f"{name}.{ending}") == COLUMNS


def test_an_archive_may_hold_more_than_its_table(tmp_path):
    members = {"__MACOSX/d/._t.csv": b"\0", "d/": b"", "d/README.txt": b"Hello", "d/t.csv": CSV}
    assert read(zipped(tmp_path / "d.zip", members)) == COLUMNS
    with tarfile.open(tmp_path / "d.tgz", "w:gz") as archive:
        archive.add(write(tmp_path, "t.csv"), "./d/t.csv")
    assert read(tmp_path / "d.tgz") == COLUMNS


@pytest.mark.parametrize("names", [["train.csv", "test.csv"], ["a.png"], ["metadata.csv", "a.png"]])
def test_an_archive_that_is_not_one_table_is_refused(tmp_path, names):
    with pytest.raises(InputError, match=f"holds .*{names[0]}.*Unpack it"):
        read(zipped(tmp_path / "d.zip", dict.fromkeys(names, CSV)))


@pytest.mark.parametrize(
    ("content", "message"),
    [(gzip.compress(CSV)[:-20], "cannot be unpacked"), (gzip.compress(b"a" * 3_000_000), "more than 1 MB")],
    ids=["cut short", "huge"],
)
def test_bad_archives(tmp_path, monkeypatch, content, message):
    monkeypatch.setattr(archives, "ARCHIVE_GROWTH", (1_000_000, 100))
    (tmp_path / "t.csv.gz").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read(tmp_path / "t.csv.gz")


def test_an_arrow_file_of_datasets_keeps_its_classes_apart(tmp_path):
    classes = ClassLabel(names=["Crane", "cat", "crane"])
    Dataset.from_dict({"label": [2, 0]}).cast_column("label", classes).save_to_disk(tmp_path)
    table = read_table(next(tmp_path.glob("*.arrow")))
    assert (table.columns["label"], table.classes_of("label")) == (
        ["crane (2)", "Crane"],
        ["Crane", "cat", "crane (2)"],
    )


@pytest.mark.parametrize("ending", ["parquet", "csv", "jsonl.gz"])
def test_shards_are_read_in_the_order_of_their_numbers(tmp_path, ending):
    for row in range(12):
        write(tmp_path, f"part-{row}.{ending}", FRAME[row : row + 1])
    (tmp_path / "_SUCCESS").touch()
    write(tmp_path, f"cache-1f.{ending}")
    for source in (tmp_path, tmp_path / f"part-*.{ending}", tmp_path / "**" / "*"):
        table = read_table(source)
        assert (table.columns, list(table.row_numbers)) == (COLUMNS, list(range(1, 13)))


@pytest.mark.parametrize(
    "layout", ["data/{}-00000-of-00001.parquet", "{}/0000.parquet", "reviews_{}.csv", "split={}/a.parquet"]
)
def test_splits_are_never_mixed(tmp_path, layout):
    write(tmp_path, layout.format("train"), FRAME[:8])
    write(tmp_path, layout.format("test"), FRAME[8:])
    if "parquet" in layout:
        Image.new("RGB", (2, 2)).save(tmp_path / "figure.png")
    assert read(tmp_path)["text"] == COLUMNS["text"][:8]
    assert read(tmp_path, split="test")["text"] == read(f"{tmp_path}:test")["text"] == COLUMNS["text"][8:]
    with pytest.raises(InputError, match="but no 'validation'"):
        read(tmp_path, split="validation")
    with pytest.raises(InputError, match="matches the splits 'test', 'train'"):
        read(tmp_path / layout.format("*"))


def test_a_partition_is_a_column(tmp_path):
    FRAME.assign(site="dev/test").to_parquet(tmp_path, partition_cols=["label", "site"])
    table = read(tmp_path)
    assert sorted(zip(table["text"], table["label"], strict=True)) == sorted(FRAME.itertuples(index=False, name=None))
    assert set(table["site"]) == {"dev/test"}


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["a.csv", "b.csv"], "holds the tables"),
        (["a.csv", "test.csv"], "holds the tables"),
        (["a.parquet", "b.parquet"], "other columns"),
    ],
)
def test_unrelated_tables_are_not_joined(tmp_path, names, message):
    write(tmp_path, names[0])
    write(tmp_path, names[1], FRAME[["text"]])
    with pytest.raises(InputError, match=message):
        read(tmp_path)


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["train-00000-of-00003.parquet", "train-00002-of-00003.parquet"], "only 2 of 3 shards"),
        (["d-00000-of-00001.csv", "d-00000-of-00002.csv", "d-00001-of-00002.csv"], "shards of two saves"),
        (["d-00000-of-00001-1f.parquet", "d-00000-of-00001-e2.parquet"], "shards of two saves"),
        (["part-0.parquet", "part-1.csv"], "holds the tables"),
        (["preds_v1.csv", "preds_v2.csv"], "holds the tables"),
        (["run1/t.parquet", "run2/t.parquet"], "holds the tables"),
        (["t (1).parquet", "t.parquet"], "holds the tables"),
    ],
)
def test_shards_that_are_not_one_whole_table_are_refused_by_name(tmp_path, names, message):
    for name in names:
        write(tmp_path, name)
    for source in (tmp_path, tmp_path / "*")[: 1 + ("shards" in message)]:
        with pytest.raises(InputError, match=message) as caught:
            read(source)
        assert all(name in str(caught.value) for name in names)


def test_a_pattern_may_choose_some_of_a_whole_set_of_shards(tmp_path):
    for row in (1, 2, 3):
        write(tmp_path, f"train-0000{row}-of-00003.parquet", FRAME[row : row + 1])
    (tmp_path / "dataset_info.json").write_text("{}")
    assert read(tmp_path)["text"] == COLUMNS["text"][1:4]
    assert read(tmp_path / "train-0000[13]-*")["text"] == COLUMNS["text"][1:4:2]
