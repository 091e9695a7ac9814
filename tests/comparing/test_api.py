import csv
import json
import statistics

import pytest
import tomli_w
from fairlearn.metrics import MetricFrame, true_positive_rate_difference
from PIL import Image
from sklearn.metrics import accuracy_score

import hf_debias
from hf_debias import DebiasWarning, InputError
from hf_debias.comparing import charts
from hf_debias.encoders.text import TextEncoder

pytestmark = pytest.mark.filterwarnings("ignore::hf_debias.DebiasWarning")


@pytest.fixture
def compare(tiny_encoder, reviews, review_prompts):
    def run(train=None, prompts=review_prompts, **options):
        options = {"encoder": tiny_encoder, "seeds": [0], "verbose": False, **options}
        return hf_debias.compare(train or reviews(120, skew=0.8), prompts, **options)

    return run


def test_a_row_holds_what_fit_gives_over_the_seeds(compare, tiny_encoder, reviews, review_prompts):
    train, test = reviews(), reviews(100, skew=0.5, seed=1)
    (result,) = compare(train, eval_data=test, methods="dfr", seeds=[1, 2, 3]).results
    true = [label == "toxic" for label in test["label"]]
    groups = {"label": test["label"], "style": test["style"]}
    frames, gaps = [], []
    for seed in (1, 2, 3):
        model = hf_debias.fit(train, review_prompts, method="dfr", encoder=tiny_encoder, seed=seed, verbose=False)
        logits = model.classify(TextEncoder.of(model).encode([(text,) for text in test["text"]])).logits
        toxic = (logits.argmax(1) == model.config.label2id["toxic"]).tolist()
        frames.append(MetricFrame(metrics=accuracy_score, y_true=true, y_pred=toxic, sensitive_features=groups))
        sides = [(true, toxic), ([not each for each in true], [not each for each in toxic])]
        gaps.append(max(true_positive_rate_difference(*side, sensitive_features=test["style"]) for side in sides))
    worst = [frame.group_min() for frame in frames]
    assert len(set(worst)) > 1
    assert result.worst_group_accuracy == pytest.approx(statistics.mean(worst))
    assert result.spread == pytest.approx(statistics.stdev(worst))
    assert result.accuracy == pytest.approx(statistics.mean(frame.overall for frame in frames))
    assert result.equal_opportunity_gap == pytest.approx(statistics.mean(gaps))


def test_the_table_says_which_group_labels_each_method_used(compare):
    comparison = compare()
    assert {result.method: result.group_labels for result in comparison.results} == {
        **dict.fromkeys(["erm", "zero-shot", "class-balanced", "xrm"], "none"),
        **dict.fromkeys(["offsets", "prift", "prift-refined", "biases-only"], "none (inferred)"),
        **dict.fromkeys(["jtt", "afr", "ccr"], "val (tuning)"),
        **dict.fromkeys(["group-balanced", "leace", "inlp", "offsets:oracle", "prift-refined:oracle"], "train"),
        "dfr": "val (fitting)",
        "group-dro": "train + val",
    }
    assert comparison.count == 30
    assert any(line.split()[:2] == ["prift-refined:oracle", "train"] for line in str(comparison).splitlines())


def test_without_the_column_no_method_claims_true_groups(compare, reviews):
    train = {name: cells for name, cells in reviews(80).items() if name != "style"}
    results = compare(train, eval_data=reviews(40, seed=1), methods=["dfr", "leace"]).results
    assert {result.group_labels for result in results} == {"none (inferred)"}


def test_a_method_that_the_data_rules_out_is_left_out_with_its_reason(compare, reviews, review_prompts):
    train = reviews(60)
    train["label"] = [int(label == "toxic") for label in train["label"]]
    train["style"][0] = None
    test = reviews(60, seed=1) | {"label": train["label"]}
    with pytest.warns(DebiasWarning, match="Leaving out zero-shot: .* words for the labels"):
        results = compare(train, {"confounders": review_prompts["confounders"]}, eval_data=test).results
    assert {result.method for result in results} == {
        "erm",
        "biases-only",
        "offsets",
        "prift",
        "prift-refined",
        "class-balanced",
        "xrm",
    }


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"methods": ["svm"]}, "no method 'svm'"),
        ({"methods": ["prift:guess"]}, "no assignment 'guess'"),
        ({"seeds": []}, "no seeds"),
        ({"backbone": "clip"}, "holds no images"),
        ({"prompts": {}}, "no confounder"),
    ],
)
def test_bad_input_is_refused_before_encoding(options, message, compare, empty_cache):
    with pytest.raises(InputError, match=message):
        compare(**options)
    assert not empty_cache.exists()


def test_the_command_writes_the_table_and_both_pictures(
    run_cli, write_csv, reviews, review_prompts, tiny_encoder, tmp_path
):
    train = reviews(120, skew=0.7)
    train["label"] = [r"$\broken{$" if label == "toxic" else "_ok" for label in train["label"]]
    prompts, out = tmp_path / "prompts.toml", tmp_path / "out"
    prompts.write_text(tomli_w.dumps({"confounders": review_prompts["confounders"]}))
    command = ["compare", write_csv("train.csv", train), "--prompts", prompts, "--encoder", tiny_encoder, "--out", out]
    result = run_cli(*command, "--method", "erm", "--method", "prift-refined", "--seed", 1, "--json")
    facts = json.loads(result.stdout)
    printed = sorted([*facts["results"], facts["biases_only"]], key=lambda row: -row["worst_group_accuracy"])
    with (out / "results.csv").open(encoding="utf-8-sig") as file:
        assert [float(row["accuracy"]) for row in csv.DictReader(file)] == [row["accuracy"] for row in printed]
    assert printed[0]["spread"] is None
    for name in ("accuracy.png", "embeddings.png"):
        with Image.open(out / name) as picture:
            assert (0x00, 0x72, 0xB2) in {colour for _, colour in picture.convert("RGB").getcolors(2**24)}
    again = run_cli(*command)
    assert again.status == 2
    assert "--overwrite" in again.stderr


def test_the_second_map_shows_the_projected_embeddings(compare, reviews, tmp_path, monkeypatch):
    test, mapped = reviews(100, skew=0.5, seed=1), []
    monkeypatch.setattr(charts, "draw_embeddings", lambda trials, _: mapped.extend(trials.embeddings.values()))
    compare(eval_data=test, methods="prift-refined").save(tmp_path)
    old = [style == "old" for style in test["style"]]
    before, after = (abs(view[old].mean(0) - view[[not each for each in old]].mean(0)).sum() for view in mapped)
    assert after < before / 2


def test_groups_without_evaluation_rows_are_named(compare, reviews):
    comparison = compare(eval_data=reviews(40, skew=1.0, seed=1), methods="erm")
    assert "No evaluation row is in 'ok / old', 'toxic / new'" in comparison.to_dict()["caveats"][0]
    assert "No evaluation row" in str(comparison)


def test_evaluation_rows_without_the_column_are_scored_on_inferred_groups(compare, reviews):
    train, test = reviews(), reviews(200, skew=0.5, seed=1)
    (true,) = compare(train, eval_data=test, methods="erm").results
    del test["style"]
    inferred = compare(train, eval_data=test, methods="erm")
    assert "were inferred" in inferred.caveats[0]
    assert inferred.results[0].worst_group_accuracy == pytest.approx(true.worst_group_accuracy, abs=0.06)


def test_evaluating_on_the_training_rows_is_refused(compare, reviews):
    with pytest.raises(InputError, match="No evaluation row is left"):
        compare(reviews(60), eval_data=reviews(60), methods="erm")


def test_a_warning_that_every_seed_raises_is_given_once(compare, reviews):
    with pytest.warns(DebiasWarning) as caught:
        compare(validation_data=reviews(8, skew=0.5, seed=3), methods="dfr", seeds=[1, 2])
    assert sum("under 10 validation rows" in str(each.message) for each in caught) == 1


def test_a_total_row_is_left_out_as_in_fit(compare, reviews, write_csv):
    rows = reviews(120, skew=0.8)
    total = {"text": "Total", "label": 120, "style": ""}
    with pytest.warns(DebiasWarning, match="is a total"):
        comparison = compare(write_csv("a.csv", {name: [*rows[name], total[name]] for name in rows}), methods="erm")
    assert comparison.results[0].accuracy == compare(rows, methods="erm").results[0].accuracy


def test_a_difference_within_noise_is_not_called_a_gain(compare, reviews):
    comparison = compare(eval_data=reviews(12, skew=0.5, seed=1), methods=["erm", "offsets"])
    assert "within noise" in comparison.verdict
    assert all("biases-only" in view for view in (comparison.verdict, str(comparison), comparison._repr_html_()))
    assert comparison.to_pandas().set_index("method")["accuracy"].to_dict() == {
        result.method: result.accuracy for result in comparison.results
    }
    assert "<td>offsets</td>" in comparison._repr_html_()
