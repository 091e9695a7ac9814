"""Audits of rows whose groups come from prompts and answers."""

import csv
import json

import numpy as np
import pytest

from hf_debias import DebiasWarning, InputError, audit
from hf_debias.auditing.gates import Gate, check_no_worse

pytestmark = pytest.mark.filterwarnings("ignore::hf_debias.DebiasWarning")


@pytest.fixture(scope="module")
def rows(reviews):
    """The classifier goes by the style in most rows."""
    rows = reviews(300, skew=0.5)
    by_style = np.where(np.equal(rows["style"], "old"), "toxic", "ok")
    return rows | {"prediction": np.where(np.arange(300) % 4, by_style, rows["label"]).tolist()}


@pytest.fixture
def estimate(rows, review_prompts, tiny_encoder):
    def run(columns=None, **options):
        table = {name: cells for name, cells in rows.items() if name != "style"} | (columns or {})
        return audit(table, **{"prompts": review_prompts, "encoder": tiny_encoder} | options)

    return run


@pytest.fixture
def oracle(rows):
    def ask(text, confounder, values):
        ask.texts.append(text)
        return rows[confounder][rows["text"].index(text)]

    ask.texts = []
    return ask


def assert_covers(report, rows):
    truth = {group.name: group.accuracy for group in audit(rows, group_column="style").groups}
    assert all(group.low <= truth[group.name] <= group.high for group in report.groups)
    assert report.intervals["worst_group_accuracy"][1] < 0.6


def test_prompts_alone_give_marked_estimates_and_never_read_the_column(estimate):
    report = estimate()
    assert (report.inference.answers, report.inference.attributes) == (0, ["style"])
    assert "do not allow for wrong guesses" in report.to_dict()["inference"]["caveat"]
    assert estimate({"style": ["old"] * 300}).to_dict() == report.to_dict()


@pytest.mark.parametrize("prompts", [{}, {"prompts": {"confounders": {"style": {"old": "good", "new": "bad"}}}}])
def test_answers_give_intervals_for_the_true_groups(estimate, oracle, rows, prompts):
    report = estimate(ask=oracle, ask_count=100, **prompts)
    assert len(set(oracle.texts)) == len(oracle.texts) == 100
    assert_covers(report, rows)


def test_answers_are_kept_and_extended(estimate, oracle, tmp_path):
    first = estimate(ask=oracle, ask_count=20, answers=tmp_path / "answers.csv")
    assert estimate(answers=tmp_path / "answers.csv").to_dict() == first.to_dict()
    more = estimate(ask=oracle, ask_count=30, answers=tmp_path / "answers.csv")
    assert len(oracle.texts) == 30
    assert more.to_dict() == estimate(ask=oracle, ask_count=30).to_dict()


def test_answers_that_were_chosen_another_way_are_not_used(estimate, oracle, tmp_path):
    estimate(ask=oracle, ask_count=30, answers=tmp_path / "answers.csv", seed=1)
    with pytest.warns(DebiasWarning, match="outside this audit's random sample"):
        assert estimate(answers=tmp_path / "answers.csv").inference.answers < 3


def test_skipped_rows_do_not_end_the_sample(estimate, oracle):
    report = estimate(ask=lambda *question: oracle(*question) if len(question[0]) % 3 else None, ask_count=60)
    assert 20 < len(oracle.texts) <= report.inference.answers
    assert any("Skipped rows" in note for note in report.notes)


def test_a_partly_filled_column_and_a_full_one(estimate, rows):
    report = estimate({"style": rows["style"][:120] + [None] * 180}, group_column="style")
    assert report.inference.answers == 120
    assert any("random sample" in note for note in report.notes)
    assert_covers(report, rows)
    full = estimate({"style": rows["style"]}, group_column="style", encoder="not/needed")
    assert full.to_dict() == audit(rows, group_column="style").to_dict()


def test_a_model_and_its_scores_are_audited_on_inferred_groups(estimate, oracle, tiny_classifier):
    options = {"prediction_column": "prediction", "label_map": {"NEGATIVE": "toxic", "POSITIVE": "ok"}}
    result = estimate(model=tiny_classifier, ask=oracle, ask_count=40, **options).to_dict()
    assert result["comparison"]["estimated"]
    assert [group["estimated"] for group in result["ranking"]] == [True, True]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"overlapping": True}, "crossed"),
        ({"answers": "absent.csv"}, "does not exist"),
        ({"prompts": {}}, "no confounder"),
    ],
)
def test_bad_options(estimate, options, message):
    with pytest.raises(InputError, match=message):
        estimate(**options)


def test_the_command_asks_through_a_spreadsheet(run_cli, write_csv, rows, tiny_encoder, tmp_path):
    (tmp_path / "p.toml").write_text('[confounders.style]\nold = "thou hath"\nnew = "lol dude"\n')
    answers = tmp_path / "answers.csv"
    command = ["audit", write_csv("rows.csv", rows), "--prompts", tmp_path / "p.toml", "--encoder", tiny_encoder]
    command += ["--ask", 50, "--answers", answers, "--json", "--min-worst-group", 0.9]
    first = run_cli(*command)
    assert (json.loads(first.stdout)["inference"]["answers"], "50 questions" in first.stderr) == (0, True)
    with answers.open(encoding="utf-8-sig", newline="") as file:
        entries = [entry | {"answer": rows["style"][int(entry["row"]) - 2]} for entry in csv.DictReader(file)]
    write_csv("answers.csv", {name: [entry[name] for entry in entries] for name in entries[0]})
    second = run_cli(*command)
    assert json.loads(second.stdout)["inference"]["answers"] >= 50
    assert (second.status, "Failed: estimated worst-group accuracy" in second.stderr) == (1, True)


def test_arrays_with_their_texts_give_the_tables_estimates(estimate, rows, review_prompts, tiny_encoder, oracle):
    arrays = {"predictions": rows["prediction"], "references": rows["label"], "texts": rows["text"]}
    arrays |= {"prompts": review_prompts, "encoder": tiny_encoder}
    assert audit(**arrays, ask=oracle, ask_count=60).groups == estimate(ask=oracle, ask_count=60).groups
    some = rows["style"][:100] + [None] * 200
    assert audit(**arrays, groups=some).groups == estimate({"style": some}, group_column="style").groups


def test_gates_do_not_pass_on_prompts_in_doubt(estimate, oracle):
    prompts = {"confounders": {"style": {"old": "old words", "new": "not old words"}}}
    report = estimate(prompts=prompts, prediction_column=["prediction", "label"])
    assert report.worst_group_accuracy == 1
    for passed, sentence in (Gate("worst_group_accuracy", 0.9, at_least=True).check(report), check_no_worse(report)):
        assert (passed, "in doubt" in sentence) == (False, True)
    assert Gate("accuracy", 0.9, at_least=True).check(report)[0]
    for answers in (2, 200):
        report = estimate(prompts=prompts, prediction_column="label", ask=oracle, ask_count=answers)
        assert Gate("worst_group_accuracy", 0.85, at_least=True).check(report)[0] == (answers == 200)
