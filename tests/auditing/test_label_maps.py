import numpy as np
import pytest

from hf_debias import InputError
from hf_debias.auditing.label_maps import check_label_map, choose_flagged, choose_one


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
