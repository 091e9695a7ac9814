import subprocess
import sys

import pytest

from hf_debias import DebiasWarning, InputError
from hf_debias.data.tables import read_table

FILLER = ["plain words " * 100] * 60
ODD = ["é", "℃µ㎡№±§¶", "号班篡酚" * 50, "\U0001f60a" * 99, "\x1b[1mÃ©\x1b[0m", "coding: cp1252 é"]


def written(tmp_path, texts, encoding, tail=b""):
    (tmp_path / "t.csv").write_bytes("\n".join(["text", *texts, ""]).encode(encoding) + tail)
    return tmp_path / "t.csv"


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("text", ODD, ids=range(len(ODD)))
def test_unicode_is_read_wherever_the_sample_ends(tmp_path, encoding, text):
    for texts in ([text], *(["a" * shift, *[text] * 100] for shift in (1, 2, 3, 4)), [*FILLER, text]):
        path = written(tmp_path, texts, encoding)
        if encoding == "utf-16-be":
            path.write_bytes(b"\xfe\xff" + path.read_bytes())
        assert read_table(path).columns == {"text": texts}


@pytest.mark.parametrize("above", [[], FILLER])
def test_windows_1252_is_known_however_late_it_shows(tmp_path, above):
    texts = [*above, "\u201ccafé\u201d €5"]
    with pytest.warns(DebiasWarning, match="not valid UTF-8, so it was read as Windows-1252.*--encoding"):
        assert read_table(written(tmp_path, texts, "cp1252")).columns == {"text": texts}


@pytest.mark.parametrize("above", [[], FILLER])
@pytest.mark.parametrize(
    ("encoding", "text"),
    [("cp1251", "Очень хорошая еда"), ("cp1250", "Łódź jest piękna"), ("shift_jis", "これは日本語です")],
)
def test_other_encodings_are_never_garbled_and_the_message_names_the_cure(tmp_path, above, encoding, text):
    path = written(tmp_path, [*above, text], encoding)
    with pytest.raises(InputError, match="--encoding") as caught:
        read_table(path)
    advised = str(caught.value).split("--encoding ")[1].split()[0]
    assert read_table(path, encoding=advised).columns["text"][-1] == text


@pytest.mark.parametrize("last", ["Очень хорошо".encode("cp1251"), "café".encode()])
def test_a_late_row_in_another_encoding_is_not_read_as_windows_1252(tmp_path, last):
    with pytest.raises(InputError, match="neither UTF-8 nor Windows-1252"):
        read_table(written(tmp_path, ["\u201cNice\u201d and really good\u2026"] * 4000, "cp1252", last))


def test_a_little_cyrillic_among_english_is_not_read_as_accents(tmp_path):
    with pytest.raises(InputError, match="--encoding"):
        read_table(written(tmp_path, ["the food was good and the place was not bad " * 9 + "Москва"] * 9, "cp1251"))


@pytest.mark.parametrize(
    ("texts", "saved_in"), [(["né à Zürich"], "utf-8"), (["né", *FILLER, "à"], "utf-8"), (["words " * 9], "utf-8-sig")]
)
def test_damaged_utf8_is_read_only_on_request(tmp_path, texts, saved_in):
    path = written(tmp_path, texts, saved_in, b"it\xe2\x80s\n")
    with pytest.raises(InputError, match=f"1 broken character, from line {len(texts) + 2:,}.*--encoding utf-8"):
        read_table(path)
    with pytest.warns(DebiasWarning, match="read as U.FFFD"):
        assert read_table(path, encoding="UTF8").columns == {"text": [*texts, "it\ufffds"]}


@pytest.mark.parametrize("encoding", [None, "utf-8"])
def test_cyrillic_rows_joined_to_utf8_are_never_garbled(tmp_path, encoding):
    path = written(tmp_path, ["né à Zürich"] * 300, "utf-8", "Очень хорошая еда\n".encode("cp1251"))
    with pytest.raises(InputError, match=r"from line 302.*another encoding"):
        read_table(path, encoding=encoding)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("encoding", "text"), [("cp1250", "Łódź"), ("shift_jis", "表"), ("utf-16-le", "Мир")])
def test_a_named_encoding_overrules_the_guess(tmp_path, encoding, text):
    assert read_table(written(tmp_path, [text], encoding), encoding=encoding).columns == {"text": [text]}


@pytest.mark.parametrize("encoding", ["klingon", "base64", ""])
def test_an_unknown_encoding_is_refused(tmp_path, encoding):
    with pytest.raises(InputError, match=f"'{encoding}' is not a known encoding"):
        read_table(written(tmp_path, ["a"], "utf-8"), encoding=encoding)


def test_a_csv_file_needs_no_heavy_library(tmp_path):
    script = "import sys, hf_debias.data.tables as t; t.read_table(sys.argv[1]); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script, written(tmp_path, ["é"], "utf-8")], text=True)
    assert {"torch", "datasets", "pyarrow", "pandas"}.isdisjoint(modules.split())
