import pytest

from hf_debias import InputError
from hf_debias.data.prompts import read_prompts

FILE = """
[labels]
0 = "bad"
1 = ["good", "très bien"]

[confounders.negation]
present = { keywords = ["no"], column = "hypothesis" }
absent = { keywords = [] }
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_reads_like_its_dict(tmp_path, encoding):
    (tmp_path / "p.toml").write_text(FILE, encoding=encoding, newline="\r\n")
    expected = {
        "labels": {"0": ["bad"], "1": ["good", "très bien"]},
        "confounders": {
            "negation": {"present": {"keywords": ["no"], "column": "hypothesis"}, "absent": {"keywords": []}}
        },
    }
    assert read_prompts(tmp_path / "p.toml").to_dict() == read_prompts(expected).to_dict() == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[labels]\na = good", "not valid TOML.*line 2"),
        ("[labels]\na = \u201cgood\u201d", "straight quotation marks"),
        ('[labels]\na =\xa0"good"', "no-break"),
        ("```toml\n[labels]\n```", "backticks"),
        ("[confounder.style]\na = 'x'", "Did you mean 'confounders'"),
        ("[confounders]\na = 'x'\nb = 'y'", "must be a table"),
        ("[confounders.style]\na = 'x'", "at least two values"),
        ("[confounders.style]\na = 'x'\nb = ''", "none empty"),
        ("[confounders.style]\na = 'x'\nb = { keywords = [] }", "mixes prompts and keywords"),
        ("[confounders.style]\na = { keywords = [] }\nb = { keywords = [] }", "Only one value"),
        ("[confounders.style]\na = { words = ['x'] }\nb = { keywords = [] }", "has 'words'"),
        ("[labels]\nOk = 'x'\nok = 'y'", "one name"),
        ("[labels]\n0.6 = 'x'", "holds a dot in quotes"),
    ],
)
def test_mistakes_are_named(tmp_path, text, message):
    (tmp_path / "p.toml").write_text(text, encoding="utf-8")
    with pytest.raises(InputError, match=message):
        read_prompts(tmp_path / "p.toml")
