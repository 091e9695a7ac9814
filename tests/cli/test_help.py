import re
import subprocess
import sys

import pytest
from typer.main import get_command

import hf_debias
from hf_debias.cli import app
from hf_debias.cli.help_layout import SECTIONS

COMMANDS = get_command(app).commands


def test_the_version_needs_no_torch():
    command = [sys.executable, "-X", "importtime", "-m", "hf_debias", "--version"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert result.stdout == f"hf-debias {hf_debias.__version__}\n"
    assert imported & {"typer", "torch", "transformers"} == {"typer"}


def test_scan_comes_first_and_no_summary_is_cut(run_cli, monkeypatch):
    monkeypatch.setenv("COLUMNS", "60")
    listed = "".join(run_cli("--help").stdout.partition("Commands:")[2].split())
    assert listed.startswith("scan")
    for name, command in COMMANDS.items():
        assert name + "".join(command.help.splitlines()[0].split()) in listed


@pytest.mark.parametrize("name", COMMANDS)
def test_help_has_each_option_once_and_an_example_that_parses(run_cli, name):
    shown, command = run_cli(name, "--help").stdout, COMMANDS[name]
    flags = [each.opts[0] for each in command.params if each.param_type_name == "option"]
    assert sorted(re.findall(r"^  (--[\w-]+)", shown.partition("Example:")[2], re.M)) == sorted([*flags, "--help"])
    (example,) = re.findall(rf"^  hf-debias {name} (.*)", shown, re.M)
    assert any(command.make_context(name, example.split()).params.values())


def test_options_stand_under_their_heading(run_cli):
    sections = {each.partition(":")[0]: each for each in run_cli("repair", "--help").stdout.split("\n\n")}
    assert "  --prompts FILE" in sections["Main options"]
    assert "  --text-column NAME" in sections["Reading the data"]
    assert "Fine-tuning" not in sections


def test_the_sections_name_only_options_that_exist():
    flags = {flag for command in COMMANDS.values() for each in command.params for flag in each.opts}
    assert set(" ".join(SECTIONS.values()).split()) - flags == {"--help"}
