from hf_debias.cli.options import next_command


def test_the_next_command_writes_to_a_free_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    arguments = ["repair", "my model"], {"--prompts": "a.toml", "--threshold": None}, "repaired"
    assert next_command(*arguments) == "hf-debias repair 'my model' --prompts a.toml --out repaired"
    (tmp_path / "repaired").mkdir()
    assert next_command(*arguments).endswith("--out repaired-2")
