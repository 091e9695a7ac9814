from random import Random

import pytest

from hf_debias.editing.surface import EDITS

TEXT = "Well, it's a sturdy kettle from www.example.com. Would I return it?"


def variants(name, text=TEXT):
    return {EDITS[name](text, Random(seed)) for seed in range(60)}


@pytest.mark.parametrize("name", EDITS)
def test_an_edit_changes_a_text_as_its_seed_says_and_takes_any_text(name):
    assert TEXT not in variants(name)
    assert EDITS[name](TEXT, Random(1)) == EDITS[name](TEXT, Random(1))
    assert all(each.strip() for text in (".", "7", "很好。") for each in variants(name, text))


def test_case_and_punctuation_keep_the_words():
    assert variants("case", "It's fine.") == {"it's fine.", "IT'S FINE.", "It's Fine."}
    assert variants("punctuation", "No, it's 1,5.") == {
        "No, it's 1,5",
        "No it's 1,5.",
        "No, it\u2019s 1,5.",
        "No , it's 1,5 .",
    }


def test_a_typo_hits_the_inside_of_one_plain_word():
    for typed in variants("typos"):
        ((old, new),) = [pair for pair in zip(TEXT.split(), typed.split(), strict=True) if pair[0] != pair[1]]
        assert "example" not in old
        assert (old[0], old[-1]) == (new[0], new[-1])
        assert abs(len(old) - len(new)) <= 1


def test_additions_leave_the_text_whole():
    assert all(each.endswith(f" {TEXT}") for each in variants("greeting"))
    assert all(each.startswith(f"{TEXT} ") for each in variants("signature") | variants("padding"))
