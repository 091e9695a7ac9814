"""Every call and command line that the last release accepted is still accepted."""

import json
from pathlib import Path

import pytest

from tests.release.surface import KEYWORD_ONLY, surface

RELEASED = json.loads(Path(__file__).with_name("surface.json").read_text())


@pytest.fixture(scope="module")
def today():
    return surface()


def marked(line, mark=""):
    return [word.rstrip("!*?") for word in line.split() if mark in word]


def assert_accepts(new, old):
    assert set(marked(old)) <= set(marked(new))
    assert set(marked(new, "!")) <= set(marked(old, "!"))


@pytest.mark.parametrize("kind", ["names", "training_arguments"])
def test_no_name_is_gone(kind, today):
    assert_accepts(today[kind], RELEASED[kind])


@pytest.mark.parametrize("name", RELEASED["functions"])
def test_functions_take_their_released_arguments(name, today):
    old, new = RELEASED["functions"][name], today["functions"][name]
    assert_accepts(new, old)
    positional = marked(old.partition(KEYWORD_ONLY)[0])
    assert marked(new)[: len(positional)] == positional


@pytest.mark.parametrize("name", RELEASED["commands"])
def test_commands_take_their_released_flags(name, today):
    old, new = RELEASED["commands"][name], today["commands"][name]
    assert_accepts(new, old)
    assert set(marked(old, "*")) <= set(marked(new, "*"))
    assert set(marked(old, "?")) == set(marked(new, "?")) & set(marked(old))
