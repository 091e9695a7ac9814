"""What Python calls show: nothing if told so, and pages in a notebook."""

import sys
from types import SimpleNamespace

import pytest
from huggingface_hub.utils import are_progress_bars_disabled

import hf_debias
from hf_debias.terminal import no_progress_bars

pytestmark = pytest.mark.filterwarnings("ignore::hf_debias.DebiasWarning")


@pytest.fixture
def calls(tiny_encoder, tiny_classifier, reviews, review_prompts, empty_cache):
    rows, model, encoder = reviews(60), tiny_classifier, {"encoder": tiny_encoder}
    labels = {"label_map": {"NEGATIVE": "toxic", "POSITIVE": "ok"}}
    return {
        "add_groups": lambda **more: hf_debias.add_groups(rows, review_prompts, **encoder, **more),
        "audit": lambda **more: hf_debias.audit(rows, model=model, prompts=review_prompts, **labels, **encoder, **more),
        "compare": lambda **more: hf_debias.compare(
            rows, review_prompts, eval_data=reviews(40, seed=1), methods=["erm"], seeds=[1], **encoder, **more
        ),
        "discover": lambda **more: hf_debias.discover(rows, **encoder, **more),
        "fit": lambda **more: hf_debias.fit(rows, review_prompts, **encoder, **more),
        "predict": lambda **more: hf_debias.predict(model, rows, **more),
        "repair": lambda **more: hf_debias.repair(model, rows, group_column="style", depth="last", **labels, **more),
        "scan": lambda **more: hf_debias.scan(model, only="case", **more),
    }


@pytest.fixture
def displayed(monkeypatch):
    """Pretend to be a notebook, and list what it is given to show."""
    shown = []
    monkeypatch.setattr("rich.console._is_jupyter", lambda: True)
    monkeypatch.setitem(sys.modules, "IPython.display", SimpleNamespace(display=shown.append))
    return shown


@pytest.mark.parametrize("name", ["add_groups", "audit", "compare", "discover", "fit", "predict", "repair", "scan"])
def test_a_quiet_call_prints_nothing(name, calls, capfd):
    capfd.readouterr()
    calls[name](verbose=False)
    assert tuple(capfd.readouterr()) == ("", "")


def test_progress_is_back_after_a_quiet_call(calls, capfd):
    before = are_progress_bars_disabled()
    with no_progress_bars():
        assert are_progress_bars_disabled()
    calls["predict"]()
    assert "Predicting" in capfd.readouterr().err
    assert are_progress_bars_disabled() == before


def test_a_notebook_gets_the_page_of_a_fit(calls, displayed):
    calls["fit"]()
    assert isinstance(displayed[-1], hf_debias.Report)


def test_a_notebook_shows_a_returned_result_once(calls, displayed):
    found = calls["scan"]()
    assert found not in displayed
    assert not any("case" in each.text for each in displayed)
    assert found._repr_html_().startswith("<div")
