import json
import subprocess
import sys

import pytest

TABLE = {
    "text": list("stuvwxyz"),
    "label": [1, 1, 0, 0, 1, 1, 0, 0],
    "prediction": [1, 1, 0, 0, 1, 0, 1, 1],
    "style": list("aaaabbbb"),
}
SCORES = [0.9, 0.35, 0.4, 0.2, 0.8, 0.6, 0.75, 0.5]


@pytest.fixture
def audit(run_cli, write_csv):
    def run(*options, **columns):
        return run_cli("audit", write_csv("rows.csv", TABLE | columns), "--group-column", "style", *options)

    return run


def test_json(audit):
    status, stdout, _ = audit("--json")
    result = json.loads(stdout)
    figures = ["accuracy", "worst_group_accuracy", "accuracy_gap", "equal_opportunity_gap", "equalized_odds_gap"]
    assert (status, [result[name] for name in figures]) == (0, [0.625, 0, 0.625, 0.5, 1.5])
    assert list(result["intervals"]) == figures
    assert result["groups"][1].items() >= {"label": "0", "group": "b", "count": 2, "accuracy": 0, "low": 0}.items()


def test_untidy_cells_give_the_clean_result(audit):
    untidy = {"label": ["1.0", " 1", 0, "0.0", 1, 1, 0, 0], "style": ["a", "a", "A ", *"abbbb"]}
    untidy["prediction"] = ["TRUE", "true", "FALSE", "False", "TRUE", "FALSE", "TRUE", "TRUE"]
    assert audit("--json", **untidy) == audit("--json")


def test_a_stray_label_is_pointed_out(audit):
    assert "Never predicted: '11'" in audit(label=["11", *TABLE["label"][1:]]).stderr


def test_an_escape_code_in_a_columns_name_is_printed_as_text(run_cli, write_csv):
    name = "\x1b[2J\x9b31m\x1b]0;style"
    path = write_csv("a.csv", {"label": [0, 1] * 4, name + "p": [0, 1] * 4, name: [name, name, "b", "b"] * 2})
    for column, status in ((name, 0), ("absent", 2)):
        result = run_cli("audit", path, "--group-column", column, "--prediction-column", name + "p")
        printed = result.stdout + result.stderr
        assert (result.status, "]0;style" in printed, {"\x1b", "\x9b"}.intersection(printed)) == (status, True, set())


def test_warnings_stay_out_of_the_json(audit):
    _, stdout, stderr = audit("--json", style=list("aabbaabb"))
    assert json.loads(stdout)["equal_opportunity_gap"] is None
    assert "Warning: The equal opportunity gap is undefined" in stderr


@pytest.mark.parametrize(
    ("options", "status"),
    [(["0.25"], 0), (["0.26"], 1), (["0", "--min-group-size", "5"], 1), (["80"], 2), (["nan"], 2)],
)
def test_the_gate(audit, options, status):
    assert audit("--no-by-label", "--min-worst-group", *options).status == status


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        (["--min", "subgroup_auc=0.75", "--max", "demographic_parity_gap=0.75"], 0, "Passed"),
        (["--min", "auc=0.7", "--min", "bpsn-auc=0.6"], 1, "Failed: bpsn_auc is 0.5000 (b)"),
        (["--max", "false_positive_rate=0.5", "--threshold", "0.7"], 0, "is 0.5000 (b), and at most 0.5"),
        (["--max", "equalized_odds_gap=1.2"], 1, "1.5000"),
        (["--min", "mean_bnsp_auc=0", "--min-group-size", "5"], 1, "undefined"),
        (["--min", "auc=80"], 2, "from 0 to 1"),
        (["--min", "roc=0.5"], 2, "'subgroup_auc'"),
    ],
)
def test_gates_on_scores(audit, options, status, message):
    result = audit("--score-column", "score", *options, score=SCORES)
    assert result.status == status
    assert message in result.stderr


def test_a_gate_holds_for_every_label_and_needs_its_figure(audit):
    options = "--label-column", "label", "--label-column", "rude", "--min", "auc=0.5"
    result = audit(*options, rude=[1 - label for label in TABLE["label"]], score_label=SCORES, score_rude=SCORES)
    assert (result.status, "auc is 0.2500 (rude)" in result.stderr) == (1, True)
    assert audit("--min", "auc=0.5")[:2] == (2, "")


def test_an_encoding_overrules_the_guess(run_cli, tmp_path):
    (tmp_path / "a.csv").write_text("label,prediction,city\n1,1,Łódź\n0,0,Łódź\n", encoding="cp1250")
    stdout = run_cli("audit", tmp_path / "a.csv", "--group-column", "city", "--encoding", "cp1250", "--json").stdout
    assert json.loads(stdout)["worst_group"]["group"] == "Łódź"


def test_the_page_is_written_even_if_the_gate_fails_but_never_over_another_file(audit, tmp_path):
    page = tmp_path / "new" / "audit.html"
    assert audit("--html", page, "--min-worst-group", 0.5).status == 1
    assert "Mistakes in the worst group" in page.read_text(encoding="utf-8")
    assert audit("--html", page)[:2] == (2, "")
    assert audit("--html", page, "--overwrite").status == 0
    assert audit("--html", tmp_path / "rows.csv", "--overwrite").status == 2


def test_the_second_column_is_audited_against_the_first(audit):
    result = json.loads(audit("--json", "--prediction-column", "prediction", "--prediction-column", "label").stdout)
    assert (result["worst_group_accuracy"], result["comparison"]["baseline"]["worst_group_accuracy"]) == (1, 0)
    assert (result["comparison"]["difference"], result["comparison"]["significant"]) == (1, False)


def test_overlapping_columns(audit):
    options = "--json", "--group-column", "young", "--overlapping", "--no-by-label"
    groups = json.loads(audit(*options, young=[0, 0, 0, 1, 1, 1, 0, 0]).stdout)["groups"]
    assert {group["group"]: group["accuracy"] for group in groups} == {"style=a": 1, "style=b": 0.25, "young": 2 / 3}


def test_a_guessed_label_order_is_disclosed(audit, tiny_classifier):
    guessed = audit("--json", "--model", tiny_classifier)
    stated = audit("--json", "--model", tiny_classifier, "--label-map", "NEGATIVE=0,POSITIVE=1")
    assert "'NEGATIVE=0', 'POSITIVE=1'" in guessed.stderr
    assert "by position" not in stated.stderr
    assert json.loads(guessed.stdout)["groups"] == json.loads(stated.stdout)["groups"]


@pytest.mark.parametrize(
    ("options", "columns", "message"),
    [
        ([], {"style": [*"aaa", "", *"bbbb"]}, "rows.csv, row 5, column 'style' is empty"),
        ([], {"prediction": [0.9, 0.2] * 4}, "look like scores"),
        ([], {"label": [0.9, 0.2] * 4}, "look like scores"),
        (["--prediction-column", "guess"], {}, "--model"),
        (["--label-column", "truth"], {}, "--label-column"),
        (["--label-map", "POSITIVE"], {}, "POSITIVE=1"),
        (["--pos-label", "toxic"], {}, "Choose from '0', '1'"),
    ],
)
def test_bad_input(audit, options, columns, message):
    status, stdout, stderr = audit(*options, **columns)
    assert (status, stdout) == (2, "")
    assert message in stderr


def test_auditing_a_table_imports_nothing_heavy(write_csv, tmp_path):
    command = ["-m", "hf_debias", "audit", write_csv("rows.csv", TABLE | {"s": SCORES}), "--group-column", "style"]
    command += ["--score-column", "s", "--html", tmp_path / "audit.html"]
    result = subprocess.run([sys.executable, "-X", "importtime", *command], capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "numpy" in imported
    assert not imported & {"torch", "transformers", "datasets", "evaluate", "pandas", "matplotlib", "scipy.stats"}


def test_a_threshold_each_and_the_gate_against_the_baseline(audit):
    rows = {name: cells * 20 for name, cells in (TABLE | {"a": SCORES, "b": SCORES}).items()}
    options = "--score-column", "a", "--score-column", "b", "--no-worse", "--json", "--threshold", "0.45"
    assert audit(*options, **rows).status == 0
    status, stdout, stderr = audit(*options, "--threshold", "0.1", **rows)
    assert (status, json.loads(stdout)["comparison"]["before_after"]["thresholds"]) == (1, [0.45, 0.1])
    assert "false positives (a) 0.000 to 1.000" in stderr
    assert audit("--no-worse")[:2] == (2, "")
