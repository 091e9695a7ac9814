"""The answers file belongs to its user: nothing that they or another run put there is lost."""

import re
import zipfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import openpyxl
import pandas as pd
import pytest
from openpyxl.chart import BarChart, Reference
from openpyxl.styles import Font

from hf_debias import DebiasWarning, InputError
from hf_debias.data.examples import Examples
from hf_debias.data.layout import Layout
from hf_debias.data.prompts import Confounder
from hf_debias.data.table import Table
from hf_debias.groups.answers import OPEN, UNASKED, Answers

TEXTS = ["café; au lait", 'a "quoted", text', "=1+1", "Łódź 🙂", *(f"text {index}" for index in range(12))]
STYLE = Confounder("style", {"old": ["thou"], "new": ["lol"]}, {})
READERS = {"csv": pd.read_csv, "xlsx": pd.read_excel, "parquet": pd.read_parquet}


def examples_of(texts):
    layout = Layout.of(None, None, "label", None)
    table = Table.from_columns("rows", {"text": list(texts)})
    return Examples.of(table, layout.settled(table), ["a"] * len(texts), ["a"])


ROWS = examples_of(TEXTS)


def answer(answers, replies, confounder=STYLE):
    for row, reply in replies.items():
        answers.note(ROWS, row, confounder, reply)
        answers.save()
    return answers


def replies(path, encoding=None):
    found = Answers(path, encoding).replies(ROWS, STYLE).tolist()
    return {row: None if each == OPEN else STYLE.values[each] for row, each in enumerate(found) if each != UNASKED}


@pytest.mark.filterwarnings("ignore::hf_debias.DebiasWarning")
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
@pytest.mark.parametrize(("delimiter", "ending"), [(";", "\r\n"), ("\t", "\n")])
def test_a_text_file_keeps_its_form_and_every_other_row(tmp_path, encoding, delimiter, ending):
    def content(second, *more):
        rows = ["My notes", "ID|Answer|confounder|example|check", f'{ROWS.ids[0]}|old|style|"café; au lait"|=LEN(D3)']
        rows += [f"{ROWS.ids[4]}|{second}|style|text 0|=LEN(D4)", '|1|||"sum"', *more]
        return ending.join(rows).replace("|", delimiter)

    path = tmp_path / "answers.csv"
    path.write_bytes(content("").encode(encoding))
    path.chmod(0o600)
    answer(Answers(path), {4: "new", 2: None})
    assert path.read_bytes() == content("new", f"{ROWS.ids[2]}||style|'=1+1|", "").encode(encoding)
    assert path.stat().st_mode & 0o777 == 0o600
    answer(Answers(path), {3: "old"})
    assert replies(path) == {0: "old", 2: None, 3: "old", 4: "new"}
    assert all(text in path.read_text("utf-16" if encoding == "utf-16" else "utf-8") for text in (TEXTS[0], TEXTS[3]))


def test_our_file_is_read_as_we_wrote_it_whatever_the_datas_encoding(tmp_path):
    places = Confounder("place", {"Łódź": ["a"], "Zürich": ["b"]}, {})
    answer(Answers(tmp_path / "a.csv", "cp1250"), {0: "Łódź", 1: "Zürich"}, places)
    assert Answers(tmp_path / "a.csv", "cp1250").replies(ROWS, places)[:2].tolist() == [0, 1]


def test_a_workbook_keeps_its_sheets_formulas_and_their_values(tmp_path):
    path = tmp_path / "answers.xlsx"
    answer(Answers(path), {0: None, 1: None})
    book = openpyxl.load_workbook(path)
    sheet, notes = book.active, book.create_sheet("Notes", 0)
    sheet["E2"], sheet["G1"], sheet["G3"], sheet["G9"] = '=LOWER("OLD")', "check", "=LEN(B3)", "=LEN(B9)"
    sheet["E3"].font, notes["A1"], chart = Font(bold=True), 7, BarChart()
    chart.add_data(Reference(notes, 1, 1))
    notes.add_chart(chart)
    book.save(tmp_path / "unevaluated.xlsx")
    with zipfile.ZipFile(tmp_path / "unevaluated.xlsx") as plain, zipfile.ZipFile(path, "w") as evaluated:
        parts = {name: plain.read(name) for name in plain.namelist()}
        for name, part in parts.items():  # a formula's value, as Excel saves it
            cell = b'<c r="E2" t="str"><f>LOWER("OLD")</f><v>old</v></c>'
            evaluated.writestr(name, re.sub(rb'<c r="E2".*?</c>', cell, part))

    answer(Answers(path), {1: "new", 2: "old", 3: None})

    assert replies(path) == {0: "old", 1: "new", 2: "old", 3: None}
    sheet = openpyxl.load_workbook(path)[sheet.title]
    assert [sheet[place].value for place in ("E2", "G3", "G9", "A4")] == ['=LOWER("OLD")', "=LEN(B3)", "=LEN(B9)", 3]
    assert (sheet["E3"].font.bold, sheet["B4"].value, sheet["B4"].data_type) == (True, "=1+1", "s")
    with zipfile.ZipFile(path) as after:
        assert [name for name in parts if after.read(name) != parts[name]] == ["xl/worksheets/sheet2.xml"]


def test_a_copy_of_the_sheet_is_refused_until_it_is_hidden(tmp_path):
    answer(Answers(path := tmp_path / "answers.xlsx"), {0: None})
    book = openpyxl.load_workbook(path)
    book.copy_worksheet(book.active)
    book.save(path)
    with pytest.raises(InputError, match="Hide all but one"):
        Answers(path)
    book.worksheets[0].sheet_state, book.active = "hidden", 1
    book.save(path)
    answer(Answers(path), {0: "old"})
    assert [sheet["E2"].value for sheet in openpyxl.load_workbook(path)] == [None, "old"]
    assert replies(path) == {0: "old"}


@pytest.mark.parametrize("kind", READERS)
def test_edits_during_a_run_stay(tmp_path, kind):
    path = tmp_path / f"answers.{kind}"
    answer(Answers(path), {4: None, 5: None})
    run = answer(Answers(path), {6: "old", 7: "old"})
    edited = READERS[kind](path).assign(answer=["new", "new", "old", "old"], note="mine")[2::-1]
    getattr(edited, "to_excel" if kind == "xlsx" else f"to_{kind}")(path, index=False)  # sorted, and without the last
    with pytest.warns(DebiasWarning, match="keeps its answer 'new'. This run took 'old'"):
        answer(run, {5: "old", 8: "new", 6: None})
    assert replies(path) == {4: "new", 5: "new", 6: None, 7: "old", 8: "new"}
    assert list(READERS[kind](path).note.fillna("")) == ["mine"] * 3 + [""] * 2


@pytest.mark.parametrize("kind", ["csv", "xlsx"])
def test_two_runs_at_once_both_keep_their_answers(tmp_path, kind):
    path = tmp_path / f"answers.{kind}"
    given = [dict.fromkeys(range(5), "old") | {9: None}, dict.fromkeys(range(5, 10), "new")]
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(answer, [Answers(path), Answers(path)], given))
    assert replies(path) == given[0] | given[1]


def test_columns_sorted_without_the_ids_are_refused(tmp_path):
    answer(Answers(path := tmp_path / "a.csv"), {5: "old", 4: "new"})
    table = pd.read_csv(path)
    table.assign(example=["shortened", "text 0"])[::-1].to_csv(path, index=False)
    assert replies(path) == {4: "new", 5: "old"}
    table[::-1].assign(id=list(table.id)).to_csv(path, index=False)
    with pytest.raises(InputError, match=r"row 2.*sorted without the others"):
        replies(path)


def test_numbers_that_a_spreadsheet_rewrote_are_read(tmp_path):
    sites = Confounder("site", {"01": ["a"], "02": ["b"], "0.50": ["c"]}, {})
    answer(Answers(path := tmp_path / "a.csv"), {0: "02", 1: "01", 4: "0.50"}, sites)
    pd.read_csv(path).to_csv(path, index=False)
    assert Answers(path).replies(ROWS, sites)[[0, 1, 4]].tolist() == [1, 0, 2]


def test_a_confounders_name_may_be_retyped(tmp_path):
    answer(Answers(path := tmp_path / "a.csv"), {0: "new"})
    pd.read_csv(path).assign(confounder="Style.").to_csv(path, index=False)
    assert Answers(path).replies(ROWS, STYLE)[0] == 1


def test_answers_follow_their_rows_and_those_that_no_longer_fit_are_counted(tmp_path):
    answer(Answers(path := tmp_path / "a.csv"), {0: "old", 1: "new", 2: "new", 3: None})
    edited = examples_of([TEXTS[1], "edited", TEXTS[0]])
    assert Answers(path).replies(edited, STYLE).tolist() == [1, UNASKED, 0]
    with pytest.warns(DebiasWarning, match="1 of the 3 answers"):
        Answers(path).check_fit(edited, [STYLE], asking=False)
    other = replace(STYLE, name="tone")
    with pytest.raises(InputError, match="None of the 4 questions"):
        Answers(path).check_fit(edited, [other], asking=False)
    with pytest.warns(DebiasWarning, match="3 of the 3 answers"):
        Answers(path).check_fit(edited, [other], asking=True)
