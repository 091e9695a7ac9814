import csv

import pandas as pd
import pytest
import torch

from hf_debias import DebiasWarning, InputError
from hf_debias.groups import interview, keyboard

pytestmark = pytest.mark.filterwarnings("ignore::hf_debias.DebiasWarning")


@pytest.fixture
def truth(reviews):
    return dict(zip(reviews()["text"], reviews()["style"], strict=True))


def entries(path):
    with path.open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def test_a_function_is_asked_about_different_rows_and_the_card_counts_its_answers(fit, truth, tmp_path):
    asked = []

    def ask(text, confounder, values):
        assert (confounder, values) == ("style", ["old", "new"])
        asked.append(text)
        return None if len(asked) == 3 else truth[text].upper()

    fit(ask=ask, ask_count=20).save_pretrained(tmp_path)
    assert len(asked) == len(set(asked)) == 20
    assert "19 answers" in (tmp_path / "README.md").read_text()


def test_answers_survive_an_interruption_and_a_sorted_table(fit, reviews, truth, tmp_path):
    path, asked = tmp_path / "answers.csv", []

    def ask(text, *_):
        if len(asked) == 5 and path.with_suffix(".stop").exists():
            raise KeyboardInterrupt
        asked.append(text)
        return truth[text]

    path.with_suffix(".stop").touch()
    with pytest.raises(KeyboardInterrupt):
        fit(ask=ask, ask_count=12, answers=path)
    assert [(each["example"], each["answer"]) for each in entries(path)] == [(text, truth[text]) for text in asked]
    path.with_suffix(".stop").unlink()
    model = fit({name: cells[::-1] for name, cells in reviews().items()}, ask=ask, ask_count=12, answers=path)
    assert len(asked) == len(set(asked)) == model.config.fit_settings["answers"] == 12


def test_answers_mend_prompts_that_are_swapped(fit, truth, review_prompts, reviews):
    old, new = review_prompts["confounders"]["style"].values()
    with pytest.warns(DebiasWarning, match="contradict its prompts"):
        fit(prompts={"confounders": {"style": {"old": new, "new": old}}}, ask=lambda text, *_: truth[text])


@pytest.mark.parametrize("name", ["answers.csv", "answers.xlsx"])
def test_without_a_terminal_the_questions_go_to_a_spreadsheet(fit, truth, tmp_path, name):
    path = tmp_path / name
    with pytest.warns(DebiasWarning, match="has 16 questions for you"):
        first = fit(ask_count=16, answers=path)
    assert torch.equal(first.classifier.weight, fit().classifier.weight)
    sheet = pd.read_csv(path) if name.endswith("csv") else pd.read_excel(path)
    sheet = sheet.assign(answer=[f" {truth[text].title()}" for text in sheet["example"][:15]] + ["?"], note="mine")
    sheet.to_csv(path, index=False, sep=";") if name.endswith("csv") else sheet.to_excel(path, index=False)
    filled = path.read_bytes()
    assert fit(ask_count=16, answers=path).config.fit_settings["answers"] == 15
    assert path.read_bytes() == filled
    fit(ask_count=20, answers=path)
    again = pd.read_csv(path, sep=";") if name.endswith("csv") else pd.read_excel(path)
    assert list(again["note"].fillna("")) == ["mine"] * 16 + [""] * 4


def test_one_key_answers_skips_undoes_and_stops(fit, tmp_path, monkeypatch, capsys):
    keys = iter("1x2u1s111111u2q")
    monkeypatch.setattr(interview, "has_keyboard", lambda: True)
    monkeypatch.setattr(keyboard.typer, "getchar", lambda: next(keys))
    model = fit(ask_count=30, answers=tmp_path / "a.csv")
    assert [each["answer"] for each in entries(tmp_path / "a.csv")] == ["old", "old", "skip", *["old"] * 5, "new"]
    assert model.config.fit_settings["answers"] == 8
    assert "Question 10 of 30" in capsys.readouterr().err


def test_values_that_are_keys_are_their_own(fit, tmp_path, monkeypatch):
    keys = iter("10q")
    monkeypatch.setattr(interview, "has_keyboard", lambda: True)
    monkeypatch.setattr(keyboard.typer, "getchar", lambda: next(keys))
    fit(prompts={"confounders": {"old": {"0": "lol dude", "1": "thou hath"}}}, ask_count=8, answers=tmp_path / "a.csv")
    assert [each["answer"] for each in entries(tmp_path / "a.csv")] == ["1", "0"]


def test_more_values_than_keys_go_to_the_file_all_at_once(fit, tmp_path, monkeypatch):
    monkeypatch.setattr(interview, "has_keyboard", lambda: True)
    monkeypatch.setattr(interview, "MOST_VALUES", 1)
    fit(ask_count=30, answers=tmp_path / "a.csv")
    assert len(entries(tmp_path / "a.csv")) == 30
    with pytest.raises(InputError, match="give --answers FILE"):
        fit(ask_count=30)


def test_copies_of_a_row_do_not_use_up_a_files_questions(fit, reviews, tmp_path):
    fit({name: cells * 5 for name, cells in reviews(40).items()}, ask_count=30, answers=tmp_path / "a.csv")
    assert len({each["example"] for each in entries(tmp_path / "a.csv")}) == 30


def test_nan_skips_a_question(fit, truth):
    replies = iter([float("nan")])
    assert fit(ask=lambda text, *_: next(replies, truth[text]), ask_count=6).config.fit_settings["answers"] == 5


def test_a_full_column_leaves_nothing_to_ask(fit):
    with pytest.warns(DebiasWarning, match="nothing to ask"):
        fit(group_column="style", ask=lambda *_: pytest.fail("asked"))


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (None, {}, "does not exist"),
        ("text,label\na,b\n", {"ask_count": 4}, "no column 'confounder'"),
        ("confounder,answer,id\nstyle,olde,x1\n", {}, "row 2, column 'answer' holds 'olde'"),
        ("confounder,answer,id\nstyle,old,x1\nstyle,new,x1\n", {}, "row 3 repeats"),
        (None, {"ask_count": 4, "answers": None}, "no terminal"),
        (None, {"ask_count": 4, "method": "erm"}, "no use for --ask"),
        (None, {"ask": 4}, "takes a function"),
    ],
)
def test_bad_options_and_files_are_refused_before_encoding(fit, tmp_path, empty_cache, content, options, message):
    if content:
        (tmp_path / "a.csv").write_text(content)
    with pytest.raises(InputError, match=message):
        fit(**{"answers": tmp_path / "a.csv", **options})
    assert not empty_cache.exists()
