import csv
import json

import openpyxl
import pandas as pd
import pytest
from datasets import ClassLabel, Dataset, DatasetDict
from hypothesis import given, settings
from hypothesis import strategies as st

from hf_debias import DebiasWarning, InputError
from hf_debias.data import chunks, json_tables
from hf_debias.data.tables import read_table, write_table
from hf_debias.data.values import natural_order, unify

CLEAN = 'text,label\n"café, then\nmore",0\nNA,1\nnull,0\n'
COLUMNS = {"text": ["café, then\nmore", "NA", "null"], "label": ["0", "1", "0"]}


@pytest.fixture(scope="module", autouse=True)
def small_pieces():
    """So that rows and JSON values straddle the pieces that files are read in."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(chunks, "CHUNK_ROWS", 2)
        patch.setattr(json_tables, "_BLOCK", 3)
        yield


def read(source):
    table = read_table(source, expect=["text", "label"])
    return {"text": table.texts("text"), "label": table.values("label", "")}


@pytest.mark.filterwarnings("ignore:.*read as Windows-1252")
@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode(),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("cp1252"),
        CLEAN.replace("\n", "\r\n").encode(),
        'text;label\n"café, then\nmore";0\nNA;1\nnull;0\n'.encode(),
        ("Reviews, exported, today\n\n" + CLEAN).encode(),
        CLEAN.replace("NA", ",\n\nNA").encode(),
        CLEAN.replace("text,label", "Text, Label ").encode(),
        CLEAN.replace('",0', '",0.0').replace(",1", ", 1").encode(),
        CLEAN.replace('",0', '",0.000000e+00').replace(",1", ",1E+00").encode(),
        CLEAN.replace("NA,1", "NA\0\0,1\0").encode(),
        CLEAN.replace("NA", "\ufefftext,label\nNA").encode(),
        '"label", "text"\n0, "café, then\nmore"\n1, "NA"\n0, null\n'.encode(),
    ],
    ids=[
        *["clean", "BOM", "UTF-16", "1252", "CRLF", "semicolons", "title", "empty rows", "header case", "numbers"],
        *["exponents", "NUL padding", "joined files", "spaces after commas"],
    ],
)
def test_csv_as_people_save_it(tmp_path, content):
    (tmp_path / "t.csv").write_bytes(content)
    assert read(tmp_path / "t.csv") == COLUMNS


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("t.tsv", lambda frame, path: frame.to_csv(path, sep="\t")),
        ("t.json", lambda frame, path: frame.to_json(path)),
        ("t.json", lambda frame, path: frame.to_json(path, orient="records")),
        ("t.json", lambda frame, path: frame.to_json(path, orient="split")),
        ("t.json", lambda frame, path: frame.to_json(path, orient="index")),
        ("t.json", lambda frame, path: frame.to_json(path, orient="table")),
        ("t.jsonl", lambda frame, path: frame.to_json(path, orient="records", lines=True)),
        ("t.parquet", lambda frame, path: frame.to_parquet(path)),
        ("t.xlsx", lambda frame, path: frame.to_excel(path, startrow=2)),
        ("folder", lambda frame, path: DatasetDict(train=Dataset.from_pandas(frame)).save_to_disk(path)),
    ],
)
def test_other_formats(tmp_path, name, write):
    write(pd.DataFrame(COLUMNS).astype({"label": float}), tmp_path / name)
    assert read(tmp_path / name) == COLUMNS


def test_a_split_can_be_named(tmp_path):
    other = Dataset.from_dict({"text": ["x"], "label": [0]})
    DatasetDict(train=other, held_out=Dataset.from_dict(COLUMNS)).save_to_disk(tmp_path / "d")
    assert read(f"{tmp_path / 'd'}:held_out") == COLUMNS


def test_a_hub_id_goes_to_datasets(monkeypatch):
    hub = {("owner/reviews", "train"): Dataset.from_dict(COLUMNS)}
    monkeypatch.setattr("datasets.load_dataset", lambda name, split: hub[name, split])
    assert read("owner/reviews") == COLUMNS
    with pytest.raises(InputError, match="loading it from the Hub failed"):
        read("owner/other")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", "", "has no rows"),
        ("t.csv", "text,label\n", "has no rows"),
        ("t.jsonl", "", "has no rows"),
        ("t.csv", "text,label\na,0\nb, c,1\n", "row 3 has 3 cells"),
        ("t.csv", 'text,label\n"a,0\nb,1\n', "row 2: a quotation mark"),
        ("t.csv", "text,text,label\na,b,0\n", "two columns called 'text'"),
        ("t.csv", "text,label\na,0\n\nb,\n", "row 4, column 'label' is empty"),
        ("t.jsonl", '{"text": "a", "label": 0}\n{"text"\n', "line 2 is not valid JSON"),
        ("t.jsonl", '{"text": "a"\n{"text": "b"}\n', "line 1 is not valid JSON"),
        ("t.json", '[{"text": "a", "label": 0},', "cut short"),
        ("t.csv", "text,label\na,0\nb,nan\n", "row 3, column 'label' is empty"),
        ("t.csv", "PK\x03\x04\x14\0", "not plain text"),
        ("t.csv", "t\0e\0x\0t\0", "UTF-16 without"),
        ("t.parquet", "text", "not a sound Parquet"),
        ("t.xlsx", "text", "not an xlsx"),
        ("t.pkl", "text", "Save it as CSV"),
    ],
)
def test_bad_files_are_named(tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(InputError, match=message):
        read(tmp_path / name)


RISKY = {"text": ["=1+1", "@x", "-a", "'=b", "plain", "<script>{x}"], "n": ["-1", "2", "3", "4", "5", "6"]}


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".json", ".jsonl", ".parquet", ".xlsx"])
def test_written_tables_read_back_unchanged(tmp_path, suffix):
    write_table(tmp_path / f"t{suffix}", RISKY)
    assert read_table(tmp_path / f"t{suffix}").columns == RISKY


def test_no_text_becomes_a_formula(tmp_path):
    write_table(tmp_path / "t.csv", RISKY)
    write_table(tmp_path / "t.xlsx", RISKY)
    assert list(csv.reader((tmp_path / "t.csv").read_text().splitlines()))[1:3] == [["'=1+1", "-1"], ["'@x", "2"]]
    assert {cell.data_type for cell in openpyxl.load_workbook(tmp_path / "t.xlsx").active["A"]} == {"s"}


def test_spellings_of_one_value_are_unified():
    assert unify(["toxic", "Toxic", "toxic ", "TRUE", True, "01", 1, 1.0, "None"], known=["true"]) == [
        *["toxic"] * 3,
        *["true"] * 2,
        *["01", "1", "1", "None"],
    ]
    assert unify(["1", "1,000", "1E5", "1E+02", "-0.0", "+1"]) == ["1", "1,000", "1E5", "100", "0", "1"]
    assert unify(["0.000", "1.000", "new\xa0york.\u200b"], ["New York"]) == ["0", "1", "New York"]
    assert natural_order(["b", "10", "2", "b"]) == ["2", "10", "b"]


@pytest.mark.parametrize(
    ("name", "content", "first_column"),
    [
        ("t.csv", "review,kind\na,photo\nb,text\nc,text\n", ["a", "b", "c"]),
        ("t.tsv", 'text\tlabel\n"a\t0\nb\t1\nc"\t0\n', ['"a', "b", 'c"']),
        ("t.csv", 'text\ngood\n""\n\nbad\n', ["good", "", "bad"]),
        ("t.csv", "```csv\ntext,label\ngood,0\n```\n", ["good"]),
    ],
    ids=["a cell that says text", "stray quotes in TSV", "an empty text alone in its row", "a Markdown fence"],
)
def test_no_row_is_lost(tmp_path, name, content, first_column):
    (tmp_path / name).write_text(content)
    assert next(iter(read_table(tmp_path / name, expect=["text"]).columns.values())) == first_column


@pytest.mark.parametrize(
    ("body", "texts", "message"),
    [
        ("a,1\nb,1\nTotal,2\n", ["a", "b"], "row 4 is a total"),
        ("a,1\nb,1\nGrand total:,\n", ["a", "b"], "row 4 is a total"),
        ("(words),[0/1]\na,1\nb,0\n", ["a", "b"], "row 2 holds units"),
    ],
)
def test_totals_and_units_are_never_passed_over_in_silence(tmp_path, body, texts, message):
    (tmp_path / "t.csv").write_text("text,label\n" + body)
    with pytest.warns(DebiasWarning, match=message):
        assert read(tmp_path / "t.csv")["text"] == texts
    assert len(read_table(tmp_path / "t.csv", expect=["text"])) == 3  # predict keeps every row


def test_class_names_come_from_parquet_and_saved_data_sets(tmp_path):
    dataset = Dataset.from_dict({"label": [1, 0, -1]}).cast_column("label", ClassLabel(names=["ok", "bad"]))
    dataset.to_parquet(tmp_path / "t.parquet")
    dataset.save_to_disk(tmp_path / "saved", num_shards=2)
    for source in (dataset, tmp_path / "t.parquet", tmp_path / "saved"):
        table = read_table(source)
        assert (table.columns, table.classes_of("label")) == ({"label": ["bad", "ok", None]}, ["ok", "bad"])
        assert list(table.row_numbers) == [1, 2, 3]


def test_a_hidden_sheet_and_excel_s_carriage_returns(tmp_path):
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        pd.DataFrame({"text": ["old"], "label": [0]}).to_excel(book, sheet_name="draft")
        pd.DataFrame(COLUMNS).replace("\n", "_x000D_\n", regex=True).to_excel(book)
        book.sheets["draft"].sheet_state = "hidden"
    assert read(tmp_path / "t.xlsx") == COLUMNS


def test_half_an_emoji_is_replaced(tmp_path):
    (tmp_path / "t.jsonl").write_text(json.dumps({"text": "\U0001f600 \ud83d", "label": 0}))
    assert read(tmp_path / "t.jsonl")["text"] == ["\U0001f600 \ufffd"]


CELLS = st.none() | st.booleans() | st.floats(allow_nan=False) | st.text('a"\\]},\n é\U0001f600')


@settings(max_examples=40, derandomize=True, database=None, deadline=None)
@given(st.lists(st.dictionaries(st.sampled_from("abc"), CELLS, min_size=1), min_size=1), st.sampled_from([None, 1]))
def test_json_read_in_pieces_is_what_was_written(tmp_path_factory, rows, indent):
    path = tmp_path_factory.getbasetemp() / "pieces.json"
    for text in (json.dumps(rows, indent=indent), "\n".join(json.dumps(row, indent=indent) for row in rows)):
        path.write_text(text)
        assert read_table(path).columns == {key: [row.get(key) for row in rows] for key in set().union(*rows)}
