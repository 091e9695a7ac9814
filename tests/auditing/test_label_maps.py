import numpy as np
import pytest

from hf_debias import InputError
from hf_debias.auditing.label_maps import check_label_map, choose_flagged, choose_one, match_labels, parse_label_map


@pytest.mark.parametrize(
    ("names", "labels", "label_map", "expected", "assumption"),
    [
        (["TOXIC", "OK"], ["ok", "toxic"], {}, ["toxic", "ok"], None),
        (["1", "0"], ["0", "1"], {}, ["1", "0"], None),
        (["LABEL_0", "LABEL_1"], ["0", "1"], {}, ["0", "1"], None),
        (["NEGATIVE", "POSITIVE"], ["0", "1"], {}, ["0", "1"], "by position"),
        (["NEGATIVE", "POSITIVE"], ["0", "1"], {"negative": 1, "positive": 0}, ["1", "0"], None),
        (["hate", "rude", "ok"], ["bad", "ok"], {"hate": "bad", "rude": "bad"}, ["bad", "bad", "ok"], None),
        (["neg", "pos"], ["neg", "neutral", "pos"], {}, ["neg", "pos"], "no class for 'neutral'"),
    ],
)
def test_matching(names, labels, label_map, expected, assumption):
    decision = choose_one("m", names, labels, label_map)
    assert decision.apply(np.eye(len(names))).to_list() == expected
    assert assumption in decision.assumption if assumption else decision.assumption is None


@pytest.mark.parametrize(
    ("names", "labels"),
    [(["LABEL_0", "LABEL_1"], ["ok", "toxic"]), (["a", "b", "c"], ["1", "2"]), (["neg", "ok"], ["negative", "ok"])],
)
def test_nothing_doubtful_is_guessed(names, labels):
    with pytest.raises(InputError, match="--label-map"):
        choose_one("m", names, labels, {})


def test_independent_scores_are_thresholded():
    scores = np.array([[0.6, 0.9], [0.4, 0.1]])
    assert choose_flagged("m", ["bad", "rude"], ["bad", "ok"], {}).apply(scores).to_list() == ["bad", "ok"]
    assert choose_flagged("m", ["LABEL_0"], ["0", "1"], {}).apply(scores[:, :1]).to_list() == ["1", "0"]
    with pytest.raises(InputError, match="independent scores"):
        choose_flagged("m", ["bad", "rude"], ["0", "1"], {})


@pytest.mark.parametrize(("label_map", "message"), [({0: "NEG"}, "CLASSIFIER_LABEL="), ({"NEG": 7}, "leads to '7'")])
def test_a_wrong_map(label_map, message):
    with pytest.raises(InputError, match=message):
        check_label_map(label_map, ["NEG", "POS"], ["0", "1"])


def test_a_label_may_hold_an_equals_sign():
    label_map = parse_label_map(["LABEL_0=<=50K,a=b=>50K"])
    (decision,) = match_labels("m", ["LABEL_0", "a=b"], False, ["<=50K", ">50K"], label_map=label_map)
    assert decision.labels == ["<=50K", ">50K"]


@pytest.mark.parametrize("options", [{"several": True}, {"one_against_rest": True}])
def test_independent_outputs_give_a_decision_per_label(options):
    label_map = {"insult": "rude"}
    found = match_labels(
        "m", ["spam", "insult", "x", "rude"], True, ["rude", "spam", "x"], label_map=label_map, **options
    )
    assert [list(map(each.outputs_of, each.labels)) for each in found] == [[[], [1, 3]], [[], [0]], [[], [2]]]


def probabilities(outputs, lead, bias=0):
    """Of a model whose last output rises with the first half of 400 rows."""
    scores = 1 / (1 + np.exp(-np.random.default_rng(0).normal(np.repeat([lead, -lead], 200) + bias)))
    return np.column_stack([1 - scores, scores])[:, -len(outputs) :]


@pytest.mark.parametrize("outputs", [["ok", "toxic"], ["LABEL_0", "LABEL_1"], ["toxic"]])
@pytest.mark.parametrize("bias", [0, -5])
def test_a_guess_far_below_chance_is_refused(outputs, bias):
    (decision,) = match_labels("m", outputs, len(outputs) == 1, ["0", "1"])
    with pytest.raises(InputError, match=r"by position.*chance.*--label-map"):
        decision.check("m", probabilities(outputs, 1, bias), ["0"] * 200 + ["1"] * 200)
    for lead in (-1, 0):
        decision.check("m", probabilities(outputs, lead, bias), ["0"] * 200 + ["1"] * 200)


@pytest.mark.parametrize(("labels", "label_map"), [(["ok", "toxic"], {}), (["0", "1"], {"ok": 0, "toxic": 1})])
def test_names_and_maps_are_believed_however_bad_the_model(labels, label_map):
    (decision,) = match_labels("m", ["OK", "toxic"], False, labels, label_map=label_map)
    scores, references = probabilities(labels, 3), np.repeat(labels, 200)
    decision.check("m", scores, references)
    assert np.mean(references == decision.apply(scores).to_list()) < 0.05


def test_two_of_three_classes_swapped_are_refused():
    (decision,) = match_labels("m", ["contradiction", "neutral", "entailment"], False, ["0", "1", "2"])
    true = np.arange(300) % 3
    logits = -((np.random.default_rng(0).normal(2 - true, 0.3)[:, None] - np.arange(3)) ** 2)
    with pytest.raises(InputError, match="chance"):
        decision.check("m", np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True), true.astype(str))
