"""Describe the public surface. `python -m tests.release.surface > tests/release/surface.json` pins a release's.

Each entry is a line of words. A "!" marks what is required, "*" an option that repeats, and "?" a switch.
"""

import inspect
import json

import typer

import hf_debias
from hf_debias.cli import app

KEYWORD_ONLY = "/"


def parameters(function):
    given = [each for each in inspect.signature(function).parameters.values() if "VAR" not in each.kind.name]
    names = [each.name + "!" * (each.default is each.empty) for each in given]
    positional = sum(each.kind is not each.KEYWORD_ONLY for each in given)
    return " ".join([*names[:positional], KEYWORD_ONLY, *names[positional:]])


def flags(command):
    """Arguments go by their position, since users never type their names."""
    words, arguments = [], [each for each in command.params if each.param_type_name != "option"]
    for each in command.params:
        marks = "!" * each.required + "*" * each.multiple + "?" * getattr(each, "is_flag", False)
        names = [*each.opts, *each.secondary_opts] if each.param_type_name == "option" else [str(arguments.index(each))]
        words += [name + marks for name in names]
    return " ".join(words)


def surface():
    names = {name: getattr(hf_debias, name) for name in hf_debias.__all__}
    return {
        "names": " ".join(names),
        "training_arguments": " ".join(inspect.get_annotations(hf_debias.GroupRobustTrainingArguments)),
        "functions": {name: parameters(each) for name, each in names.items() if inspect.isfunction(each)},
        "commands": {name: flags(each) for name, each in typer.main.get_command(app).commands.items()},
    }


if __name__ == "__main__":
    print(json.dumps(surface(), indent=1))
