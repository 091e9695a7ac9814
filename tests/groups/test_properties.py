import random

import pytest

import hf_debias
from tests.conftest import BAD, FILLER, GOOD, NEW, OLD

pytestmark = pytest.mark.filterwarnings("ignore::hf_debias.DebiasWarning")
PROMPTS = {"confounders": {"shared": {"most": "the food", "few": "a place"}}}


@pytest.fixture(scope="module")
def pairs():
    """The second text repeats the first's words in most "ok" rows, which a mean over the tokens cannot see."""
    rng, rows = random.Random(0), []
    for index in range(400):
        most = (index % 2 == 0) == (rng.random() < 0.8)
        words = rng.sample([*GOOD, *BAD, *OLD, *NEW, *FILLER[:7]], 12)
        second = rng.sample(words[:8] if most else words[7:], 4)
        rows.append((" ".join(words[:8]), " ".join(second), ["ok", "toxic"][index % 2], "most" if most else "few"))
    return dict(zip(["first", "second", "label", "shared"], map(list, zip(*rows, strict=True)), strict=True))


def agreement(pairs, known, tiny_encoder, capsys):
    rows = {**pairs, "shared": known[:48] + [None] * 352}
    options = {"group_column": "shared", "text_column": ["first", "second"], "encoder": tiny_encoder}
    found = hf_debias.add_groups(rows, PROMPTS, verbose=True, **options)["shared"]
    right = sum(group == value for group, value in zip(found, pairs["shared"], strict=True)) / 400
    return right, "go with the measure 'overlap'" in " ".join("".join(capsys.readouterr()).split())


def test_a_few_true_values_reveal_a_measure(pairs, tiny_encoder, capsys):
    assert agreement(pairs, pairs["shared"], tiny_encoder, capsys) == (pytest.approx(1, abs=0.02), True)


def test_values_that_follow_only_the_label_reveal_none(pairs, tiny_encoder, capsys):
    by_label = ["most" if label == "ok" else "few" for label in pairs["label"]]
    assert not agreement(pairs, by_label, tiny_encoder, capsys)[1]


def test_evaluation_rows_are_sorted_by_the_measure_too(pairs, fit):
    train, test = ({name: cells[rows] for name, cells in pairs.items()} for rows in (slice(300), slice(300, None)))
    train["shared"][48:] = [None] * 252
    options = {"group_column": "shared", "text_column": ["first", "second"]}
    true, guessed = (
        fit(train, PROMPTS, eval_data=rows, **options).config.fit_settings["evaluation"]["erm"]["groups"]
        for rows in (test, {name: cells for name, cells in test.items() if name != "shared"})
    )
    true, guessed = ({(g["label"], g["group"]): g["accuracy"] for g in each} for each in (true, guessed))
    assert guessed == pytest.approx(true, abs=0.03)


def test_prompts_that_fail_on_pairs_point_to_the_measure(pairs, fit):
    with pytest.warns(hf_debias.DebiasWarning, match='put measure = "overlap" in their place'):
        fit(pairs, PROMPTS, text_column=["first", "second"])
