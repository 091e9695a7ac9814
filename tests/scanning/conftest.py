import re

import pytest

import hf_debias


@pytest.fixture(scope="session")
def leaning():
    """Make a model whose score of "toxic" is `high` where a pattern matches, and else `low`."""

    def make(pattern, high=0.9, low=0.1):
        def model(texts):
            scores = [high if re.search(pattern, text) else low for text in texts]
            return [{"ok": 1 - score, "toxic": score} for score in scores]

        return model

    return make


@pytest.fixture(scope="session")
def scan():
    def run(model, *given, **options):
        return hf_debias.scan(model, *given, **{"verbose": False, "highlights": False} | options)

    return run
