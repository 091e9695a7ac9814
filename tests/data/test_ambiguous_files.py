"""Files that could be misread without a word."""

from datetime import datetime

import pandas as pd
import pytest
from PIL import Image

from hf_debias import DebiasWarning, InputError
from hf_debias.data import chunks
from hf_debias.data.tables import read_table, write_table

TEXTS = ['"Great kettle', "awful", 'it is only 5"', "last"]


def written(path, text):
    path.write_text(text, encoding="utf-8")
    return path


def test_an_unquoted_tsv_under_a_title_keeps_its_rows(tmp_path):
    path = written(tmp_path / "a.tsv", "My reviews\nlabel\ttext\n" + "".join(f"pos\t{text}\n" for text in TEXTS))
    assert read_table(path, expect=["text", "label"]).columns["text"] == TEXTS


def test_an_unquoted_tsv_whose_rows_are_shorter_than_its_header_keeps_them(tmp_path):
    path = written(tmp_path / "a.tsv", "text\tlabel\tnote\n" + "".join(f"{text}\tpos\n" for text in TEXTS))
    assert read_table(path, expect=["text"]).columns["text"] == TEXTS


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.tsv", 'text\tlabel\n"two\nlines"\t0\n"a" b\t1\n', "line 4 has a quotation mark out of place"),
        ("a.csv", 'text,label\nx,0\ny,1\n"a,0\nb 5",1\n', "row 4: a quoted cell runs on for 2 lines"),
        ("a.csv", "text,label\na,1\nb,0\nTotal,1\n", "row 4 may be a total"),
    ],
)
def test_rows_that_can_be_read_in_two_ways_are_refused(tmp_path, name, content, message):
    with pytest.raises(InputError, match=message):
        read_table(written(tmp_path / name, content), expect=["text", "label"])


def test_a_tsv_whose_quotes_may_swallow_rows_is_warned_of(tmp_path):
    path = written(tmp_path / "a.tsv", "\n".join(["text", *TEXTS]))
    with pytest.warns(DebiasWarning, match="line 4 ends a quoted cell"):
        read_table(path, expect=["text"])


def test_joined_files_must_agree_on_the_order_of_columns(tmp_path):
    with pytest.raises(InputError, match="row 3 repeats the header in another order"):
        read_table(written(tmp_path / "a.csv", "id,text\n1,good\ntext,id\nbad,2\n"), expect=["text"])


def test_of_two_sheets_with_the_columns_one_must_be_chosen(tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        for sheet in ("train", "my test"):
            pd.DataFrame({"text": [sheet]}).to_excel(book, sheet_name=sheet, index=False)
    with pytest.raises(InputError, match=r"'train', 'my test'.*Choose one, as .*a.xlsx:train"):
        read_table(tmp_path / "a.xlsx", expect=["text"])
    assert read_table(f"{tmp_path / 'a.xlsx'}:my test", expect=["text"]).columns == {"text": ["my test"]}
    written(tmp_path / "a.csv", "text\na")
    with pytest.raises(InputError, match="has no split 'dev'"):
        read_table(f"{tmp_path / 'a.csv'}:dev")


@pytest.mark.parametrize("title", ["split", "Data Split", "set"])
def test_a_column_of_splits_is_honoured(tmp_path, title, monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_ROWS", 2)
    frame = pd.DataFrame({"text": list("abcde"), title: ["train", "Train", "dev", "TEST", "train"]})
    frame.to_csv(path := tmp_path / "a.csv", index=False)
    for source in (path, frame):
        for split, texts in {"train": "abe", "validation": "c", "test": "d"}.items():
            with pytest.warns(DebiasWarning, match=f"Only {len(texts)} of the 5 rows"):
                assert read_table(source, split=split).columns["text"] == list(texts)
    assert list(read_table(f"{path}:train", split="test").row_numbers) == [2, 3, 6]
    assert len(read_table(path, split="test", expect=["text", title])) == len(read_table(path)) == 5
    assert len(read_table(frame[:2], split="test")) == 2
    with pytest.raises(InputError, match="has the splits 'dev', 'train' but no 'test'"):
        read_table(frame[:3], split="test")


def test_images_beside_a_folder_called_test_are_not_skipped(tmp_path):
    (tmp_path / "test").mkdir()
    for name in ("a.png", "test/b.png"):
        Image.new("RGB", (2, 2)).save(tmp_path / name)
    assert len(read_table(tmp_path, split="test")) == 2


def test_long_ids_and_numbers_among_dates_are_written_as_they_are(tmp_path):
    write_table(tmp_path / "a.xlsx", {"id": [1234567890123456789, 7]})
    assert read_table(tmp_path / "a.xlsx").columns["id"] == ["1234567890123456789", 7]
    write_table(tmp_path / "a.parquet", {"when": [datetime(2024, 1, 2), 45000]})
    assert pd.read_parquet(tmp_path / "a.parquet")["when"].tolist() == ["2024-01-02 00:00:00", "45000"]


def test_a_name_that_starts_with_a_tilde_is_no_home_folder():
    with pytest.raises(InputError, match="does not exist"):
        read_table("~$book.xlsx")


@pytest.mark.parametrize("layout", ["{text},{label}", "{label};{text}", "{row},{text},{label}", "{text}, {label}"])
def test_two_stray_quotation_marks_never_swallow_the_rows_between(tmp_path, layout):
    texts = ["fine", '"Great kettle', *["awful"] * 30, 'it is only 5"', "last"]
    rows = [layout.format(row=row, text=text, label=row % 2) for row, text in enumerate(texts)]
    path = written(tmp_path / "a.csv", "\n".join([layout.format(row="id", text="text", label="label"), *rows]))
    with pytest.raises(InputError, match="row 3: a quoted cell runs on for 32 lines"):
        read_table(path, expect=["text", "label"])


@pytest.mark.parametrize("content", ['text,label\n"a,0\nb,1\nc",0\n', 'text\n"a\nb\nc\nd"\n'])
def test_a_few_lines_that_may_be_rows_are_warned_of(tmp_path, content):
    with pytest.warns(DebiasWarning, match="row 2: a quoted cell runs on"):
        assert len(read_table(written(tmp_path / "a.csv", content))) == 1


@pytest.mark.filterwarnings("error")
def test_texts_of_many_lines_are_no_stray_quotes(tmp_path):
    texts = ["Roses are red,\n" * 30 + "end", "Well, yes\nNo, never\nOh, fine", "1,000\n" + "words\n" * 9 + "end"]
    pd.DataFrame({"text": texts, "label": 0}).to_csv(tmp_path / "a.csv", index=False)
    assert read_table(tmp_path / "a.csv").columns["text"] == texts


def test_columns_whose_keys_differ_in_order_are_not_paired_by_position():
    frame = pd.DataFrame({"text": ["a", "b", "c"], "label": [0, 1, 1]}, index=[7, 8, 9])
    for label in (frame.label[::-1], frame.label[::-1].to_dict()):
        with pytest.raises(InputError, match="'text' and 'label' hold the same keys in different orders"):
            read_table({"text": frame.text, "label": label})
    for columns in (dict(frame), frame.to_dict(), {"text": frame.text, "label": pd.Series([0, 1, 1])}):
        assert read_table(columns).columns == frame.to_dict("list")


def test_characters_that_xml_forbids_leave_a_workbook_that_opens(tmp_path):
    write_table(tmp_path / "a.xlsx", {"a\uffffb": ["a\uffffb\ufffec\ud83dd\x1be\tf\U0001f600"]})
    assert pd.read_excel(tmp_path / "a.xlsx").to_dict("list") == {"a b": ["a b c d e\tf\U0001f600"]}


@pytest.mark.filterwarnings("error")
def test_a_line_that_ends_in_a_comma_is_no_row_beside_a_column_with_gaps(tmp_path):
    texts = ["fine", "awful", "Hi Tom, Ann,\nthanks for this"]
    pd.DataFrame({"text": texts, "label": [1, 0, 1], "group": ["a", None, None]}).to_csv(
        tmp_path / "a.csv", index=False
    )
    assert read_table(tmp_path / "a.csv", expect=["text", "label"]).columns["text"] == texts
