import io
import json
import sys

import pytest

from hf_debias.cli import main


def test_a_name_that_the_terminal_cannot_show_does_not_cost_the_report(write_csv, monkeypatch):
    data = write_csv("a.csv", {"label": [0, 1] * 4, "prediction": [0, 1] * 4, "city": ["Łódź"] * 4 + ["Zürich"] * 4})
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(output := io.BytesIO(), "cp1252", write_through=True))
    with pytest.raises(SystemExit) as stop:
        main(["audit", str(data), "--group-column", "city"])
    shown = output.getvalue().decode("cp1252")
    assert (stop.value.code, "Zürich" in shown, "\\u0141ód\\u017a" in shown) == (0, True, True)


@pytest.fixture
def files(tmp_path, monkeypatch):
    """Inputs of each kind, none of which can be read, so that any work would end in another error."""
    monkeypatch.chdir(tmp_path)
    for name in ("enc/config.json", "enc/model.safetensors", "m/config.json", "m/model.safetensors", "m/rows.csv"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("mine")
    for name in ("shards", "lora"):
        (tmp_path / name).mkdir()
    for name in ("a.csv", "answers.csv", "p.toml", "shards/0.csv", "shards/1.csv"):
        (tmp_path / name).write_text("mine")
    (tmp_path / "lora" / "adapter_config.json").write_text(json.dumps({"base_model_name_or_path": "m"}))
    (tmp_path / "link").symlink_to("enc")
    (tmp_path / "hard.csv").hardlink_to("a.csv")
    return lambda: {file: file.read_bytes() for file in tmp_path.rglob("*") if file.is_file()}


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fit a.csv --encoder enc --out enc", "--out enc is the model itself"),
        ("fit a.csv --backbone enc --out link/../enc/", "is the model itself"),
        ("fit a.csv --encoder link --out enc/inner", "lies inside the model"),
        ("fit m/rows.csv --out m", "holds the data"),
        ("fit a.csv --eval m/rows.csv --out m", "holds the data"),
        ("fit a.csv --out new --contact-sheet a.csv", "--contact-sheet a.csv is the data itself"),
        ("fit a.csv --out new --ask 4 --answers a.csv", "--answers a.csv is the data itself"),
        ("fit a.csv --out new --checkpoints new/steps", "Put it outside"),
        ("zero-shot --prompts p.toml --backbone local-dir:enc --out enc", "is the model itself"),
        ("zero-shot --prompts p.toml --sentence-encoder enc --out enc", "is the model itself"),
        ("repair m a.csv --out m", "is the model itself"),
        ("repair lora a.csv --out m", "is the model itself"),
        ("repair m a.csv --encoder enc --out enc", "is the model itself"),
        ("repair m a.csv --out new --ask 4 --answers new/answers.csv", "would show training rows"),
        ("repair m a.csv --out enc --answers enc/config.json", "holds the file"),
        ("predict m shards/*.csv --out shards/1.csv", "is the data itself"),
        ("predict m shards:test --out shards/1.csv", "lies inside the data"),
        ("predict m a.csv --out hard.csv", "is the data itself"),
        ("audit a.csv --answers answers.csv --html answers.csv", "is the file itself"),
        ("audit a.csv --ask 4 --answers answers.csv --html answers.csv", "both name"),
        ("audit a.csv --prompts p.toml --html p.toml", "is the file itself"),
        ("audit a.csv --model enc --model m --html m/config.json", "lies inside the model"),
        ("discover a.csv --out x --html x", "both name"),
        ("compare shards --prompts p.toml --out shards", "lies inside the data"),
    ],
)
def test_no_output_overlaps_an_input(run_cli, files, command, message):
    before = files()
    result = run_cli(*command.split(), "--overwrite")
    assert (result.status, message in result.stderr, files()) == (2, True, before), result.stderr


def test_a_column_may_be_named_like_an_output(run_cli, write_csv, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_csv("a.csv", {"label": [0, 1] * 4, "prediction": [0, 1] * 4, "x.html": ["a"] * 4 + ["b"] * 4})
    (tmp_path / "x.html").touch()
    assert run_cli("audit", "a.csv", "--group-column", "x.html", "--html", "x.html", "--overwrite").status == 0


@pytest.mark.parametrize(
    ("command", "flag"),
    [
        ("fit a.csv --out one --out=two", "--out"),
        ("fit a.csv --out m --prompts p.toml --prompts q.toml", "--prompts"),
        ("audit a.csv --by-label --no-by-label", "--by-label or --no-by-label"),
    ],
)
def test_a_single_option_given_twice_is_refused(run_cli, command, flag):
    result = run_cli(*command.split())
    assert (result.status, f"{flag} is given 2 times" in result.stderr) == (2, True)
