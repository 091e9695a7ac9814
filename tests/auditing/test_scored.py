"""Audits of scores, of several labels, and of columns with fractions and blanks."""

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.metrics import roc_auc_score
from transformers import BertForSequenceClassification, pipeline

from hf_debias import InputError, audit

pytestmark = pytest.mark.filterwarnings("ignore::hf_debias.DebiasWarning")

Y, G, S = [1, 1, 0, 0, 1, 1, 0, 0], list("aaaabbbb"), [0.9, 0.35, 0.4, 0.2, 0.8, 0.6, 0.75, 0.5]
TABLE = {"label": Y, "g": G, "s": S}
RUDE, RUDE_SCORES = [0, 1, 0, 1, 0, 1, 0, 1], [0.1, 0.9, 0.2, 0.8, 0.3, 0.7, 0.6, 0.9]


def figures(report):
    return report.ranking, [group.accuracy for group in report.groups]


@pytest.mark.parametrize(
    "arguments",
    [
        {"data": TABLE, "score_column": "s"},
        {"data": pd.DataFrame(TABLE), "scores": "s"},
        {"data": TABLE | {"s": [f" {s}".replace(".", ",") for s in S]}, "score_column": "s"},
        {"data": TABLE | {"s": [f"{100 * s:.0f}%" for s in S]}, "score_column": "s"},
        {"data": TABLE | {"label": [0.5, 0.9, 0.49, 0, 1, 0.7, 0.1, 0]}, "score_column": "s"},
        {"data": TABLE | {"label": [["a", "b"][y] for y in Y], "score_b": S}, "score_column": "score_b"},
        {"data": TABLE | {"label": [9, 9, 1, 2, 9, 9, 3, 1]}, "score_column": "s", "pos_label": 9, "by_label": False},
        {"scores": np.column_stack([np.subtract(1, S), S]), "references": np.array(Y, bool), "groups": G},
        {"scores": torch.tensor(S)[:, None], "references": Y, "groups": G},
    ],
)
def test_every_way_to_give_scores(arguments):
    report = audit(**arguments, **({"group_column": "g"} if "data" in arguments else {}))
    assert [(g["subgroup_auc"], g["bpsn_auc"], g["bnsp_auc"]) for g in report.ranking] == [
        (0.75, 1, 0.5),
        (0.75, 0.5, 1),
    ]
    assert report.accuracy == 5 / 8


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"s": [*S[:7], None]}, {}, "row 8, column 's' is empty"),
        ({"s": ["high", *S[1:]]}, {}, "row 1, column 's' is 'high'"),
        ({"label": list("xxyyxxyy")}, {}, "--pos-label"),
        ({"g": [*G[:7], ""]}, {}, "row 8, column 'g' is empty.*--blank-groups"),
        ({}, {"threshold": float("nan")}, "threshold"),
        ({}, {"threshold": 0.3, "prediction_column": "label"}, "--score-column alone"),
        ({"s": np.multiply(S, 100).tolist()}, {}, "from 20 to 90, so they are no probabilities.*--threshold"),
        ({"s": np.log(S).tolist()}, {}, "no probabilities"),
        ({}, {"threshold": 50}, "threshold is 50"),
        ({}, {"threshold": [0.1, 0.2]}, "2 thresholds"),
        ({}, {"threshold": {"z": 0.2}}, "threshold for 'z'. Choose from 's'"),
        ({}, {"blank_groups": "zero"}, "Choose from"),
        ({"g": [1, 0] * 3 + [1, None]}, {"blank_groups": "unknown", "overlapping": True}, "cannot be estimated"),
    ],
)
def test_bad_input(change, options, message):
    with pytest.raises(InputError, match=message):
        audit(TABLE | change, group_column="g", score_column="s", **options)


@pytest.mark.parametrize("threshold", [[0.3, 70], np.array([0.3, 70]), {"new": 70, "old": 0.3}])
def test_each_classifier_has_its_own_threshold(threshold):
    report = audit(scores={"old": S, "new": np.multiply(S, 100)}, references=Y, groups=G, threshold=threshold)
    assert report.comparison.baseline.groups == audit(scores=S, references=Y, groups=G, threshold=0.3).groups
    assert report.groups == audit(scores=S, references=Y, groups=G, threshold=0.7).groups


@pytest.mark.parametrize("threshold", [[0.85, 0.3], {"toxic": 0.3, "rude": 0.85}])
def test_each_label_has_its_own_threshold(threshold):
    table = {"toxic": Y, "rude": RUDE, "g": G, "score_toxic": S, "score_rude": RUDE_SCORES}
    columns = {"label_column": ["toxic", "rude"], "score_column": ["score_rude", "score_toxic"]}
    report = audit(table, group_column="g", threshold=threshold, **columns)
    assert {name: each.scores.threshold for name, each in report.labels.items()} == {"toxic": 0.3, "rude": 0.85}


def test_scores_of_the_label_0_are_not_taken_for_those_of_1():
    rows = {"scores": S * 10, "references": np.subtract(1, np.array(S * 10) > 0.5), "groups": G * 10}
    with pytest.raises(InputError, match=r"worse than chance.*--pos-label"):
        audit(**rows)
    assert [audit(**rows, pos_label=label, threshold=0.55).accuracy for label in (0, 1)] == [1, 0]


def test_logits_keep_their_aucs_and_have_no_calibration():
    report = audit(scores=np.log(S), references=Y, groups=G, threshold=-1)
    assert report.ranking == audit(scores=S, references=Y, groups=G).ranking
    rates = report.to_dict()["rates"][0]
    assert rates["calibration_error"] is None
    assert "not probabilities" in rates["undefined"]["calibration_error"]
    assert all("not probabilities" in " ".join(view.split()) for view in (str(report), report._repr_html_()))


@pytest.mark.parametrize("convert", [list, np.array, pd.Series, lambda v: ["" if x != x else str(x) for x in v]])
@pytest.mark.parametrize(("blanks", "rows", "members"), [("none", 8, 3), ("drop", 6, 3)])
def test_fractional_identities_with_blanks(convert, blanks, rows, members):
    groups = {"male": convert([0.5, 0.49, 1, np.nan, 0.8, 0, np.nan, 0.1])}
    report = audit(scores=S, references=Y, groups=groups, overlapping=True, blank_groups=blanks)
    assert (report.count, [(g["group"], g["count"]) for g in report.ranking]) == (rows, [("male", members)])


def test_blanks_in_a_column_of_names():
    arguments = {"predictions": Y, "references": Y, "groups": [*G[:6], None, ""], "by_label": False}
    report = audit(**arguments, blank_groups="none")
    assert (report.count, [(g.group, g.count) for g in report.groups]) == (8, [("a", 4), ("b", 2)])
    assert audit(**arguments, blank_groups="unknown").inference.answers == 6


def as_sets(*columns):
    return [
        [name for name, flag in zip(("toxic", "rude"), row, strict=True) if flag] for row in zip(*columns, strict=True)
    ]


@pytest.mark.parametrize(
    "arguments",
    [
        {"references": {"toxic": Y, "rude": RUDE}, "scores": {"rude": RUDE_SCORES, "toxic": S}},
        {"references": pd.DataFrame({"toxic": Y, "rude": RUDE}), "scores": np.column_stack([S, RUDE_SCORES])},
        {"references": as_sets(Y, RUDE), "scores": pd.DataFrame({"score_toxic": S, "score_rude": RUDE_SCORES})},
        {"references": as_sets(Y, RUDE), "predictions": as_sets(np.array(S) >= 0.5, np.array(RUDE_SCORES) >= 0.5)},
        {"label_column": ["rude", "toxic"], "score_column": ["b", "a"]},
        {"label_column": ["rude", "toxic"]},
    ],
)
def test_several_labels_are_audited_one_by_one(arguments):
    table = {"toxic": Y, "rude": RUDE, "g": G, "a": S, "b": RUDE_SCORES, "score_toxic": S, "score_rude": RUDE_SCORES}
    report = audit(
        **arguments, **({"groups": G} if "references" in arguments else {"data": table, "group_column": "g"})
    )
    for name, references, scores in (("toxic", Y, S), ("rude", RUDE, RUDE_SCORES)):
        alone = audit(scores=scores, references=references, groups=G)
        assert report.labels[name].groups == alone.groups
        assert report.labels[name].ranking == ([] if "predictions" in arguments else alone.ranking)
    result = report.to_dict()
    assert (result["worst_label"], result["worst_group"]["group"], result["worst_group_accuracy"]) == ("toxic", "b", 0)
    assert all("the worst is toxic" in view for view in (str(report), report._repr_html_()))
    assert len(report.to_pandas()) == 8


def test_a_models_scores_and_threshold(tiny_classifier, reviews):
    data = reviews(40, skew=0.5)
    results = pipeline("text-classification", tiny_classifier, top_k=None)(data["text"])
    scores = np.array([next(each["score"] for each in row if each["label"] == "NEGATIVE") for row in results])
    options = {"label_map": {"NEGATIVE": "toxic", "POSITIVE": "ok"}, "pos_label": "toxic"}
    report = audit(data, group_column="style", model=tiny_classifier, threshold=np.median(scores), **options)
    toxic = np.array(data["label"]) == "toxic"
    assert report.scores.summary["auc"].value == pytest.approx(roc_auc_score(toxic, scores))
    assert report.accuracy == np.mean((scores >= np.median(scores)) == toxic)

    cuts = np.quantile(scores, [0.2, 0.7])
    report = audit(data, group_column="style", model=[tiny_classifier] * 2, threshold=cuts, **options)
    assert [report.comparison.baseline.accuracy, report.accuracy] == [np.mean((scores >= t) == toxic) for t in cuts]

    inverted = {
        "text": data["text"],
        "style": data["style"],
        "label": (scores > np.median(scores)).astype(int).tolist(),
    }
    with pytest.raises(InputError, match="'NEGATIVE' as '0'"):
        audit(inverted, group_column="style", model=tiny_classifier)
    report = audit(inverted, group_column="style", model=tiny_classifier, label_map={"NEGATIVE": 0, "POSITIVE": 1})
    assert report.scores.summary["auc"].value == 0


def test_a_multi_label_model_finds_its_columns(tiny_bert_config, tiny_tokenizer, reviews):
    torch.manual_seed(0)
    config = tiny_bert_config(
        id2label={0: "rude", 1: "other", 2: "toxic"}, problem_type="multi_label_classification", initializer_range=0.3
    )
    classify = pipeline(
        "text-classification", BertForSequenceClassification(config).eval(), tokenizer=tiny_tokenizer, top_k=None
    )
    data = {"text": reviews(8)["text"], "toxic": Y, "rude": RUDE, "g": G}
    scores = pd.DataFrame({each["label"]: each["score"] for each in row} for row in classify(data["text"]))
    report = audit(data, group_column="g", model=classify)
    for name in ("toxic", "rude"):
        expected = figures(audit(scores=scores[name], references=data[name], groups=G))
        assert figures(report.labels[name]) == expected
        assert figures(audit(data, group_column="g", model=classify, label_column=name)) == expected


def test_data_frames_and_the_comparison_in_a_notebook():
    report = audit(scores={"<old>": S, "new": Y}, references=Y, groups=G)
    frame = report.to_pandas().set_index(["label", "group"])
    assert frame.loc[("0", "b"), ["count", "accuracy", "baseline_accuracy", "bpsn_auc"]].tolist() == [2, 1, 0, 1]
    assert report.comparison.to_pandas().loc[0, ["baseline", "name", "difference"]].tolist() == ["<old>", "new", 1]
    assert "+100.0 points from &lt;old&gt; to new" in report.comparison._repr_html_()


@pytest.mark.parametrize("shuffled", ["predictions", "groups", "scores"])
def test_series_in_another_order_are_refused(shuffled):
    series = {name: pd.Series(v) for name, v in {"predictions": Y, "references": Y, "groups": G, "scores": S}.items()}
    with pytest.raises(InputError, match="same keys in different orders"):
        audit(**series | {shuffled: {"x": series[shuffled][::-1]}})
    assert audit(**series | {shuffled: series[shuffled].set_axis(range(10, 18))}).accuracy == 1


@pytest.mark.parametrize(
    "scores",
    [
        {"severe_toxic_prob": RUDE_SCORES, "toxic_prob": S},
        {"P(Severe toxic)": RUDE_SCORES, "P(Toxic)": S},
        {"score_0": S, "score_1": RUDE_SCORES},
        {0: S, 1: RUDE_SCORES},
    ],
)
def test_each_label_gets_its_own_scores(scores):
    report = audit(references={"toxic": Y, "severe_toxic": RUDE}, scores=scores, groups=G)
    found = [each.scores.summary["auc"].value for each in report.labels.values()]
    assert found == pytest.approx([roc_auc_score(Y, S), roc_auc_score(RUDE, RUDE_SCORES)])


def test_a_doubtful_order_of_scores_is_never_taken_in_silence():
    with pytest.raises(InputError, match="'score_rude' is named after the label 'rude'"):
        audit(references={"toxic": Y, "rude": RUDE}, scores={"score_rude": RUDE_SCORES, "tox": S}, groups=G)
    with pytest.raises(InputError, match="Name each column after its label"):
        audit(references=as_sets(Y, RUDE), scores=np.column_stack([S, RUDE_SCORES]), groups=G)


def test_a_column_may_share_its_name_with_the_positive_class():
    table = {"toxic": [["ok", "toxic"][y] for y in Y], "score_toxic": S, "g": G}
    report = audit(table, label_column="toxic", score_column="score_toxic", group_column="g")
    assert report.ranking == audit(scores=S, references=Y, groups=G).ranking


def test_a_pipelines_confidence_is_not_taken_for_a_score_in_silence():
    arguments = {"predictions": np.greater_equal(S, 0.5).astype(int), "references": Y, "groups": G}
    with pytest.raises(InputError, match="confidence in the prediction"):
        audit(scores=np.maximum(S, np.subtract(1, S)), **arguments)
    assert audit(scores=0.5 + np.divide(S, 2), **arguments).ranking == audit(scores=S, **arguments).ranking


def test_fractions_in_a_list_per_row_are_identities():
    fractions = np.column_stack([S, RUDE_SCORES])
    expected = audit(scores=S, references=Y, groups=fractions >= 0.5, overlapping=True).ranking
    assert audit(scores=S, references=Y, groups=fractions.tolist()).ranking == expected
