import json
import shutil
from pathlib import Path

import pytest

from tests.release.saved import LATEST


@pytest.fixture
def release():
    return LATEST


@pytest.fixture
def saved(release, tmp_path):
    """A copy of what a release saved, from synthetic reviews and a random encoder. Never regenerate it."""
    return Path(shutil.copytree(Path(__file__).with_name(f"saved_{release}"), tmp_path / "saved"))


@pytest.fixture
def facts(saved):
    return json.loads((saved / "facts.json").read_text())
