"""Group columns of the evaluation and validation rows, which the training rows may lack."""

import pytest
import torch

from hf_debias import DebiasWarning, InputError

pytestmark = pytest.mark.filterwarnings("ignore::hf_debias.DebiasWarning")


@pytest.fixture
def run(fit, reviews):
    """Fit on rows without their column."""
    train = {name: cells for name, cells in reviews().items() if name != "style"}
    return lambda *arguments, **options: fit(train, *arguments, **options)


@pytest.fixture
def held_out(reviews):
    return reviews(80, skew=0.5, seed=1)


def test_a_method_without_groups_is_evaluated_on_them(run, held_out):
    report = run(None, method="erm", group_column="style", eval_data=held_out).config.fit_settings["evaluation"]["erm"]
    pairs = list(zip(held_out["label"], held_out["style"], strict=True))
    assert {(each["label"], each["group"]): each["count"] for each in report["groups"]} == {
        pair: pairs.count(pair) for pair in pairs
    }


def test_training_groups_come_from_the_prompts_or_are_asked_for(run, held_out):
    held_out["manner"] = held_out.pop("style")
    with pytest.warns(DebiasWarning, match="no column 'manner', so the groups of its rows are inferred"):
        model = run(group_column="manner", eval_data=held_out)
    assert torch.equal(model.classifier.weight, run().classifier.weight)
    assert "inference" not in model.config.fit_settings["evaluation"]["offsets"]
    with pytest.raises(InputError, match="no column 'manner', and offsets needs those rows' groups"):
        run(None, group_column="manner", eval_data=held_out)


def test_validation_groups_are_enough_for_dfr(run, fit, held_out):
    options = {"prompts": None, "method": "dfr", "group_column": "style", "validation_data": held_out}
    model = run(**options)
    assert torch.equal(model.classifier.weight, fit(**options).classifier.weight)
    assert model.config.fit_settings["assignment"] == {}
    assert "were given for the validation rows" in model.config.fit_settings["verdict"]["groups"]


def test_training_groups_that_teach_the_validation_rows_are_recorded(fit, held_out):
    del held_out["style"]
    model = fit(method="dfr", group_column="style", validation_data=held_out)
    assert model.config.fit_settings["assignment"] == {"style": "oracle"}


def test_other_values_in_the_evaluation_rows_are_pointed_out(run, held_out):
    held_out["style"][:3] = ["odd"] * 3
    with pytest.warns(DebiasWarning, match="has 'odd' beside 'old'.*further groups"):
        run(eval_data=held_out)
