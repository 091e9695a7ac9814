"""The verdict promises no more than the groups allow, and advises a step that can be taken."""

import pytest
import torch

import hf_debias

pytestmark = pytest.mark.filterwarnings("ignore::hf_debias.DebiasWarning")


@pytest.fixture
def verdict(fit):
    return lambda *arguments, **options: fit(*arguments, **options).config.fit_settings["verdict"]


def test_true_groups_that_follow_the_label_promise_nothing(verdict, reviews):
    found = verdict(reviews(skew=1.0), group_column="style")
    assert "cannot be trusted to tell the shortcut from the label" in found["groups"]
    assert found["expected"].startswith("No gain can be promised")
    assert "add rows that break its link" in found["next_step"]


def test_a_fault_is_named_without_quoting_a_prompt(verdict):
    found = verdict(prompts={"confounders": {"style": {"old": "thou hath", "new": "not thou hath"}}})
    assert found["groups"].endswith("one of its prompts is negated.")
    assert "Reword the prompts for 'style'" in found["next_step"]
    assert "thou" not in str(found)


def test_open_questions_come_before_any_other_step(verdict, tmp_path):
    assert "(open questions: 16)" in verdict(ask_count=16, answers=tmp_path / "a.csv")["next_step"]


def test_a_column_of_another_name_is_named(verdict, reviews):
    train = {"manner" if name == "style" else name: cells for name, cells in reviews().items()}
    assert "from the column 'manner'" in verdict(train, group_column="manner")["groups"]


def test_compare_is_not_advised_without_prompts(verdict, reviews):
    train, test = ({**reviews(skew=0.5, seed=seed), "day": [0, 0, 1, 1] * 50} for seed in (0, 1))
    found = verdict(train, None, group_column="day", eval_data=test)
    assert found["next_step"].startswith("Try other methods with fit --method")


@pytest.mark.parametrize("case", ["constant text", "three positives"])
def test_no_forecast_is_made_that_the_rows_cannot_support(verdict, reviews, case):
    rows = reviews(300, skew=0.5)
    rows |= {"text": ["the food"] * 300} if case == "constant text" else {"label": ["toxic"] * 3 + ["ok"] * 297}
    found = verdict(rows, None, group_column="style")
    assert found["expected"].startswith("No gain")
    assert "%" not in found["expected"]


def test_a_coin_gives_a_plain_classifier_and_no_claim(fit, reviews, tmp_path):
    train, test = ({**rows, "coin": [row // 2 % 2 for row in range(200)]} for rows in (reviews(), reviews(seed=1)))
    model = fit(train, None, group_column="coin", eval_data=test)
    assert torch.equal(model.classifier.weight, fit(train, None, method="erm").classifier.weight)
    model.save_pretrained(tmp_path)
    assert "# A text classifier\n" in (tmp_path / "README.md").read_text()
    found = model.config.fit_settings["verdict"]
    assert "show no shortcut" in found["change"]
    assert "with only its thresholds tuned" in found["measured"]
    assert ("a gain" in found["measured"], "holds" in found["next_step"], found["expected"]) == (False, False, "")


def test_the_head_rests_on_the_prompts_where_no_row_breaks_the_pattern(fit, reviews):
    model = fit(reviews(skew=1.0), eval_data=reviews(skew=0.5, seed=1))
    found = model.config.fit_settings
    assert "The head rests on the labels' prompts" in found["verdict"]["change"]
    assert found["evaluation"]["erm"]["worst_group_accuracy"] < 0.3
    assert found["evaluation"]["offsets"]["worst_group_accuracy"] > 0.6


def test_an_invariance_lets_the_rows_teach_again(fit, reviews, review_prompts):
    train = reviews(skew=1.0)
    words = {"old": "thou", "new": "dude"}
    styles = {"thou", "hath", "verily", "art", "lol", "dude", "omg", "kinda"}
    train["text"] = [
        " ".join(words[style] if word in styles else word for word in text.split())
        for text, style in zip(train["text"], train["style"], strict=True)
    ]
    prompts = {"confounders": {"style": words}, "invariances": {"words": {"terms": list(words.values())}}}
    model = fit(train, review_prompts | prompts)
    assert model.config.fit_settings["words"] == 0.5
    texts = ["good great thou thou thou thou the", "bad awful dude dude dude dude the"]
    assert list(hf_debias.predict(model, texts)["prediction"]) == ["ok", "toxic"]
