import pytest
import torch

from hf_debias import DebiasWarning, InputError

pytestmark = pytest.mark.filterwarnings("ignore::hf_debias.DebiasWarning")


def partly(columns, known=60):
    return {**columns, "style": [value if row < known else None for row, value in enumerate(columns["style"])]}


def test_a_full_column_needs_no_prompts_and_is_the_oracle(fit):
    alone, oracle = fit(prompts=None, group_column="style"), fit(assignment="oracle")
    assert alone.config.fit_settings["assignment"] == {"style": "oracle"}
    assert alone.config.confounders[0]["values"] == ["new", "old"]
    ids = [[model.config.label2id[name] for name in ("ok", "toxic")] for model in (alone, oracle)]
    torch.testing.assert_close(alone.classifier.weight[ids[0]], oracle.classifier.weight[ids[1]], atol=0.5, rtol=0.05)


@pytest.mark.parametrize("method", ["offsets", "prift", "prift-refined", "leace", "dfr"])
@pytest.mark.parametrize("described", [True, False])
def test_a_partly_filled_column_serves_every_method(fit, reviews, review_prompts, method, described):
    prompts = review_prompts if described else None
    model = fit(partly(reviews(120, skew=0.7)), prompts, group_column="Style", method=method)
    assert model.config.fit_settings["assignment"] == {"style": "probe"}
    assert "60 cells of its column" in model.config.fit_settings["verdict"]["groups"]


@pytest.mark.parametrize("method", ["offsets", "prift-refined", "jtt"])
def test_the_probe_takes_a_partly_filled_column_in_training_and_evaluation(fit, reviews, method):
    model = fit(partly(reviews()), assignment="probe", method=method, eval_data=partly(reviews(seed=1)))
    assert model.config.fit_settings["evaluation"][method]["inference"]


def test_a_column_under_another_name_is_known_by_its_values(fit, reviews):
    train, test = ({"manner" if k == "style" else k: v for k, v in reviews(seed=seed).items()} for seed in (0, 1))
    model = fit(train, group_column="manner", eval_data=test)
    assert model.config.fit_settings["assignment"] == {"style": "oracle"}
    assert "inference" not in model.config.fit_settings["evaluation"]["offsets"]


def test_a_column_adds_a_confounder_to_the_described_ones(fit, reviews):
    model = fit({**reviews(), "site": ["a", "a", "b"] * 66 + ["a", "b"]}, group_column="site")
    assert model.config.fit_settings["assignment"] == {"style": "refined", "site": "oracle"}


@pytest.mark.parametrize("values", [("1", "2"), ("present", "absent")])
def test_values_that_fit_anything_do_not_identify_a_confounder(fit, reviews, values):
    prompts = {"confounders": {"style": dict(zip(values, ["thou hath", "lol dude"], strict=True))}}
    model = fit({**reviews(), "site": [*values, *values[::-1]] * 50}, prompts, group_column="site")
    assert model.config.fit_settings["assignment"] == {"style": "refined", "site": "oracle"}


def test_a_column_that_was_not_used_is_pointed_out(fit):
    assert "column 'style', which this run did not use" in fit().config.fit_settings["verdict"]["next_step"]
    assert "did not use" not in fit(group_column="style").config.fit_settings["verdict"]["next_step"]
    searched = {"confounders": {"style": {"old": {"keywords": ["old"], "column": "style"}, "new": {"keywords": []}}}}
    assert "did not use" not in fit(prompts=searched).config.fit_settings["verdict"]["next_step"]


def test_negated_prompts_are_warned_of(fit):
    with pytest.warns(DebiasWarning, match="is negated: 'not thou hath'"):
        model = fit(prompts={"confounders": {"style": {"old": "thou hath", "new": "not thou hath"}}})
    assert "cannot be trusted" in model.config.fit_settings["verdict"]["groups"]


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({}, {"group_column": "tone"}, "no column 'tone'"),
        ({}, {"group_column": "label"}, "is the label column"),
        ({}, {"group_column": "text"}, "is the text column"),
        ({"site": list(range(200))}, {"group_column": "site"}, "too many for groups"),
        ({"site": ["a", None] * 100}, {"group_column": "site"}, "only the value 'a'"),
        ({"style": ["old", "odd"] * 100}, {"group_column": "style"}, "row 2.*holds 'odd'.*leave a cell empty"),
        ({}, {"group_column": "style", "assignment": "refined"}, "prompts alone"),
        ({}, {"prompts": None}, "--group-column"),
    ],
)
def test_bad_evidence_is_refused_before_encoding(fit, reviews, empty_cache, change, options, message):
    with pytest.raises(InputError, match=message):
        fit({**reviews(), **change}, **options)
    assert not empty_cache.exists()
