"""Every key, attribute, file and exit status that the last release's manual shows is still given."""

import json
import subprocess
import sys
from collections.abc import Mapping

import evaluate
import pandas as pd
import pytest

import hf_debias
from tests.release.saved import PROMPTS, fit

pytestmark = pytest.mark.filterwarnings("ignore::hf_debias.DebiasWarning")

ROWS = {"references": [1, 1, 0, 0, 1, 1, 0, 0], "predictions": [1, 1, 0, 0, 1, 0, 1, 1], "groups": list("aaaabbbb")}
SCORES = [0.9, 0.8, 0.1, 0.2, 0.7, 0.4, 0.6, 0.8]
FIGURES = "accuracy worst_group_accuracy accuracy_gap equal_opportunity_gap equalized_odds_gap"
GROUP = "label group count accuracy"


def assert_has(value, names):
    """A dict has these keys, or an object these attributes."""
    assert not [name for name in names.split() if name not in (value if isinstance(value, Mapping) else dir(value))]


@pytest.fixture
def table(write_csv):
    labels = {"label": ROWS["references"], "prediction": ROWS["predictions"], "g": ROWS["groups"]}
    return write_csv("rows.csv", labels | {"score_label": SCORES, "other": [0, 1] * 4, "score_other": SCORES})


def test_an_audit_of_predictions():
    report = hf_debias.audit(**ROWS | {"predictions": {"old": [1] * 8, "new": ROWS["predictions"]}})
    assert_has(report, "worst_group_accuracy worst_group intervals")
    assert_has(report.intervals, FIGURES)
    assert_has(report.comparison, "difference low high significant")
    keys = report.to_dict()
    assert_has(keys, f"{FIGURES} name data attribute count positive_labels notes warnings")
    assert_has(keys["comparison"], "difference low high significant baseline")
    for figure in FIGURES.split():
        assert_has(keys["intervals"][figure], "low high")
    for group in (keys["worst_group"], *keys["groups"]):
        assert_has(group, f"{GROUP} low high counted")


def test_an_audit_of_scores(table):
    keys = hf_debias.audit(table, group_column="g", score_column="score_label").to_dict()
    assert_has(keys, "auc mean_subgroup_auc mean_bpsn_auc mean_bnsp_auc scored_label threshold thresholds")
    assert_has(keys, "false_positive_rate_gap false_negative_rate_gap demographic_parity_gap")
    assert_has(keys["ranking"][0], "group count subgroup_auc bpsn_auc bnsp_auc intervals undefined")
    assert_has(keys["rates"][0], "false_positive_rate false_negative_rate selection_rate")
    assert_has(keys["rates"][0], "calibration_error calibration_bias")
    report = hf_debias.audit(table, group_column="g", label_column=["label", "other"])
    assert_has(report, "labels")
    assert_has(report.to_dict(), "worst_label labels")


def test_an_audit_of_inferred_groups(saved):
    rows = pd.read_csv(saved / "reviews.csv").drop(columns="style").assign(prediction="ok")
    keys = hf_debias.audit(rows, prompts=PROMPTS, encoder=saved / "tiny-e5").to_dict()
    assert keys["estimated"]
    assert_has(keys["inference"], "answers answers_to_halve caveat")


def test_metrics():
    worst = evaluate.load("worst_group_accuracy").compute(**ROWS, group_weights={"a": 0.9, "b": 0.1})
    assert_has(worst, "worst_group_accuracy accuracy accuracy_gap weighted_accuracy")
    for group in (worst["worst_group"], *worst["groups"]):
        assert_has(group, GROUP)
    for name, rates in [("equal_opportunity_gap", "true_positive_rates"), ("equalized_odds_gap", "positive_rates")]:
        assert_has(evaluate.load(name).compute(**ROWS), f"{name} {name}_per_class {rates}")
    logged = hf_debias.make_compute_metrics(ROWS["groups"])((ROWS["predictions"], ROWS["references"]))
    assert_has(logged, f"{FIGURES} accuracy/0/a count/1/b")


def test_compare(saved, tmp_path):
    options = {"methods": ["erm", "prift-refined"], "seeds": [0], "encoder": saved / "tiny-e5", "verbose": False}
    comparison = hf_debias.compare(saved / "reviews.csv", PROMPTS, **options)
    assert {each.method for each in comparison.results} == set(options["methods"])
    assert_has(dict(comparison.to_pandas().reset_index()), f"method {FIGURES}")
    comparison.save(tmp_path / "results")
    assert {file.name for file in (tmp_path / "results").iterdir()} >= {"results.csv", "accuracy.png", "embeddings.png"}


def test_discover(saved):
    rows, options = pd.read_csv(saved / "reviews.csv"), {"encoder": saved / "tiny-e5", "verbose": False}
    assert hf_debias.discover(rows, **options).candidates
    flipped = rows.label.where(rows["style"] == "old", rows.label.map({"ok": "toxic", "toxic": "ok"}))
    first, *_ = hf_debias.discover(rows.assign(label=flipped), model=saved / "repaired", **options).slices
    assert_has(first, "name count accuracy rows")
    assert_has(first.rest, "accuracy")


def test_fit_and_predict(saved):
    model = fit(saved, PROMPTS)
    assert_has(model.config.fit_settings, "verdict")
    assert_has(model(**model.tokenizer(["thou art"], return_tensors="pt")), "logits embeddings")
    predicted = hf_debias.predict(model, saved / "reviews.csv")
    assert set(predicted.column_names) == {"text", "label", "style", "prediction", "score_ok", "score_toxic"}


@pytest.mark.parametrize(
    ("options", "status"),
    [
        (["--group-column", "g"], 0),
        (["--group-column", "g", "--min-worst-group", "0"], 0),
        (["--group-column", "g", "--min-worst-group", "0.5"], 1),
        (["--group-column", "absent"], 2),
        (["--group-column", "g", "--no-such-flag"], 2),
    ],
)
def test_exit_statuses(run_cli, table, options, status):
    assert run_cli("audit", table, *options).status == status


def test_the_package_runs_as_a_module(table):
    command = ["-m", "hf_debias", "audit", table, "--group-column", "g", "--json", "--min-worst-group", "0.5"]
    result = subprocess.run([sys.executable, *command], capture_output=True, text=True)
    report = json.loads(result.stdout)
    figures = [report[name] for name in ("accuracy", "worst_group_accuracy", "equalized_odds_gap")]
    assert (result.returncode, figures) == (1, [0.625, 0, 1.5])
