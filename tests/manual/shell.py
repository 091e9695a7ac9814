"""Running the manual's shell lines. Each kind of command has a rule, and a command without one fails."""

import argparse
import os
import re
import runpy
import shlex
import shutil
import sys
import tomllib
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from unittest.mock import patch

import pytest
from accelerate.commands.launch import launch_command_parser
from huggingface_hub.cli import hf
from torch.distributed.run import get_args_parser
from typer.main import get_command

from hf_debias.cli import app
from tests.manual.pages import ROOT
from tests.manual.props import provide

COMMANDS = get_command(app).commands
EXTRAS = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
_OUTPUTS = ("--out", "--html", "--junit")
_GATES = {"--min-worst-group", "--max-flip-rate", "--baseline"}
# A random model writes nothing usable, so commands with these flags are only parsed.
_LANGUAGE_MODEL_FLAGS = {"--endpoint", "--language-model", "--llm"}


class Parsed(BaseException):
    """A script has accepted its arguments."""


class Shell:
    """One reader's terminal. If `look_up`, the commands are alternatives, which may write to the same place."""

    def __init__(self, run_cli, monkeypatch, pytestconfig, *, look_up):
        self.run_cli, self.monkeypatch, self.pytestconfig, self.look_up = run_cli, monkeypatch, pytestconfig, look_up

    def run_block(self, text):
        for line in text.replace("\\\n", " ").splitlines():
            lexer = shlex.shlex(line, posix=True, punctuation_chars="&|;<>")
            lexer.whitespace_split = True
            words = []
            for word in [*lexer, "&&"]:
                if word != "&&":
                    words.append(word)
                elif words:
                    self.run(words)
                    words = []

    def run(self, words):
        # Nothing may be written outside the scratch folder, so absolute paths are moved into it.
        words = [re.sub(r"^([\w-]+=)?(~/|/)", r"\1./", os.path.expandvars(word)) for word in words]
        match words:
            case [*command, ">", file]:
                Path(file).write_text(self.run(command) or "")
            case _ if any(set(word) <= set("&|;<>") for word in words if word):
                raise AssertionError(f"{__file__} has no rule for the operators in: {shlex.join(words)}")
            case ["export", setting] | [setting] if re.match(r"\w+=", setting):
                self.monkeypatch.setenv(*setting.split("=", 1))
            case [setting, *command] if re.match(r"\w+=", setting):
                with patch.dict(os.environ, [setting.split("=", 1)]):
                    return self.run(command)
            case ["hf-debias", *arguments] | ["python" | "python3", "-m", "hf_debias", *arguments]:
                return self.hf_debias(arguments)
            # The rest would take minutes, real data or an account, and is checked as far as it can be.
            case ["python" | "python3", "-m", "venv", _] | ["." | "source", ".venv/bin/activate"]:
                pass
            case ["pip", "install", "-e", target] | ["pip", "install", target]:
                project = re.fullmatch(r"\.(?:\[(.*)\])?", target)
                assert project, "the package is installed from a clone"
                assert set(re.findall(r"[\w-]+", project[1] or "")) <= set(EXTRAS), f"{target} names an unknown extra"
            case ["pytest", *arguments]:
                self.pytestconfig._parser.parse(arguments)
            case ["hf", *arguments]:
                assert hf.app([*arguments, "--help"], standalone_mode=False) == 0
            case ["python" | "python3", "-m", module, *arguments]:
                path = ROOT / module.replace(".", "/")
                parse_script(path / "__main__.py" if path.is_dir() else path.with_suffix(".py"), arguments)
            case ["python" | "python3", script, *arguments]:
                parse_script(ROOT / script, arguments)
            case ["bash", script, *_] | [".ci/run" as script]:  # tests/test_examples.py and CI run these
                assert (ROOT / script).is_file(), f"there is no {script}"
            case ["mkdocs", "build", "--strict"]:  # as CI does
                assert shlex.join(words) in (ROOT / ".ci/run").read_text()
            case ["torchrun", *arguments]:
                self.as_one_process(get_args_parser().parse_args(arguments))
            case ["accelerate", "launch", *arguments]:
                self.as_one_process(launch_command_parser().parse_args(arguments))
            case _:
                raise AssertionError(f"{__file__} has no rule for: {shlex.join(words)}")
        return None

    def as_one_process(self, launch):
        if launch.training_script != "train.py":  # which stands for the reader's own script
            python = [] if launch.no_python else ["python", "-m"] if launch.module else ["python"]
            self.run([*python, launch.training_script, *launch.training_script_args])

    def hf_debias(self, arguments):
        if _LANGUAGE_MODEL_FLAGS & set(arguments):
            COMMANDS[arguments[0]].make_context(arguments[0], arguments[1:])
            return None
        for flag, word in pairwise(arguments):
            if flag not in _OUTPUTS:
                provide(word)
            elif self.look_up and "--overwrite" not in arguments:
                assert Path.cwd() in Path(word).resolve().parents
                shutil.rmtree(word) if Path(word).is_dir() else Path(word).unlink(missing_ok=True)
        result = self.run_cli(*arguments)
        assert result.status in ((0, 1) if _GATES & set(arguments) else (0,)), result.stderr[-1000:]
        return result.stdout


def parse_script(script, arguments):
    """Run a benchmark or an example until it has parsed its arguments."""
    assert script.is_file(), f"there is no {script}"
    if "parse_args(" not in script.read_text():
        assert not arguments, f"{script.name} parses no arguments"
        return
    parse = argparse.ArgumentParser.parse_args

    def parse_and_stop(*args, **kwargs):
        parse(*args, **kwargs)
        raise Parsed

    with pytest.MonkeyPatch.context() as patches, suppress(Parsed):
        patches.setattr(argparse.ArgumentParser, "parse_args", parse_and_stop)
        patches.setattr(sys, "argv", [str(script), *arguments])
        runpy.run_path(str(script), run_name="__main__")
