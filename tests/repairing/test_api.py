"""`repair` on tiny models whose last layer leans on the style."""

import copy
import json
import warnings
from functools import partial

import numpy as np
import pandas as pd
import pytest
import torch
import transformers as tf
from peft import LoraConfig, PromptTuningConfig, get_peft_model
from PIL import Image, ImageOps
from safetensors.torch import load_file

import hf_debias
from hf_debias import DebiasWarning, InputError, Report
from hf_debias.repairing.last_layer import LastLayer
from tests.classifiers.tiny_models import save, tiny_model
from tests.conftest import OLD

repair = partial(hf_debias.repair, depth="last")
NAMES = {0: "ok", 1: "toxic"}
HEADS = {"bert": "classifier", "distilbert": "classifier", "roberta": "classifier.out_proj", "llama": "score"}


@pytest.fixture(scope="module")
def rows(reviews):
    """Make a data frame. Each text ends alike, since a decoder reads its last token."""

    def make(count, skew, seed):
        table = pd.DataFrame(reviews(count, skew, seed))
        return table.assign(text=table.text + " .")

    return make


def teach(model, path, batches, targets):
    """Fit a layer to targets [n, k] of 1 and -1 by ridge regression."""
    layer, seen = model.get_submodule(path), []
    with torch.no_grad(), layer.register_forward_pre_hook(lambda _, given: seen.append(given[0])):
        for batch in batches:
            model(**batch)
        features = torch.stack([each.reshape(-1, each.shape[-1])[-1] for each in seen]).double()
        centred = features - features.mean(0)
        ridge = centred.T @ centred + centred.square().sum() / centred.shape[1] * 0.1 * torch.eye(centred.shape[1])
        weight = torch.linalg.solve(ridge, centred.T @ (3 * targets.double())).T
        bias = -weight @ features.mean(0)
        if layer.bias is None:
            weight += bias[:, None] * (torch.linalg.pinv(features, rtol=1e-4).sum(1))
        else:
            layer.bias.copy_(bias)
        layer.weight.copy_(weight)
    return model


@pytest.fixture(scope="module")
def leaning(rows, tiny_tokenizer):
    """Make a model that learned from rows in which the style gives the label away."""

    def make(kind="bert", skew=1.0, columns=("text",), **settings):
        sizes = {"vocab_size": len(tiny_tokenizer), "hidden_size": 32, "initializer_range": 0.1, "pad_token_id": 0}
        model = tiny_model(kind, **(sizes | {"num_labels": 2, "id2label": NAMES, "head_dim": 16} | settings))
        seen = rows(80, skew, 9).assign(other="the food")
        batches = [tokenizer(*texts, return_tensors="pt") for texts in seen[list(columns)].to_numpy()]
        toxic = torch.tensor((seen.label == "toxic").to_numpy()) * 2.0 - 1
        targets = torch.stack([-toxic if name == "ok" else toxic for name in model.config.id2label.values()], 1)
        return teach(model, HEADS[kind], batches, targets)

    tokenizer = make.tokenizer = copy.deepcopy(tiny_tokenizer)
    tokenizer.init_kwargs["model_input_names"] = tokenizer.model_input_names = ["input_ids", "attention_mask"]
    return make


@pytest.fixture
def folder(leaning, tmp_path):
    return lambda *arguments, **settings: save(tmp_path / "base", leaning(*arguments, **settings), leaning.tokenizer)


def worst_group(right, table):
    return pd.Series(np.asarray(right)).groupby([table.label, table["style"]]).mean().min()


def by_pipeline(model, table, inputs=None, task="text-classification"):
    tops = tf.pipeline(task, str(model))(list(table.text) if inputs is None else inputs, top_k=1)
    return worst_group([top[0]["label"] for top in tops] == table.label, table)


def changed_weights(before, after):
    old, new = (load_file(f"{each}/model.safetensors") for each in (before, after))
    assert old.keys() == new.keys()
    return {name for name in old if not torch.equal(old[name], new[name])}


@pytest.mark.parametrize("kind", HEADS)
def test_only_the_last_layer_changes_and_the_report_is_the_pipelines(kind, folder, rows, tmp_path):
    base, test = folder(kind), rows(80, 0.5, 1)
    model = repair(base, rows(300, 0.85, 0), group_column="style", eval_data=test, verbose=False)
    model.save_pretrained(tmp_path / "out")
    before, after = by_pipeline(base, test), by_pipeline(tmp_path / "out", test)
    assert after > before + 0.3
    recorded = model.config.fit_settings["evaluation"]
    assert [recorded[name]["worst_group_accuracy"] for name in ("before", "after")] == pytest.approx([before, after])
    assert {name.rpartition(".")[0] for name in changed_weights(base, tmp_path / "out")} == {HEADS[kind]}
    assert type(model) is type(tf.AutoModelForSequenceClassification.from_pretrained(base))


def test_the_command_repairs_from_prompts_and_push_takes_the_result(
    folder, rows, tiny_encoder, review_prompts, run_cli, hub, tmp_path
):
    import tomli_w

    base, test, out = folder(), rows(80, 0.5, 1), tmp_path / "out"
    rows(300, 0.85, 0).drop(columns="style").to_csv(tmp_path / "train.csv", index=False)
    test.to_csv(tmp_path / "test.csv", index=False)
    (tmp_path / "p.toml").write_text(tomli_w.dumps(review_prompts))
    options = "--prompts", tmp_path / "p.toml", "--encoder", tiny_encoder, "--eval", tmp_path / "test.csv"
    result = run_cli("repair", base, tmp_path / "train.csv", "--out", out, "--depth", "last", *options)
    assert (result.status, "Saved the repaired model" in result.stdout) == (0, True), result.stderr
    assert by_pipeline(out, test) > by_pipeline(base, test) + 0.3

    card, config = (out / "README.md").read_text(), json.loads((out / "config.json").read_text())
    assert all(part in card for part in ("from base.", "`classifier`", "| before | after |", "| toxic | new |"))
    assert ("trust_remote_code" in card, str(tmp_path) in card + str(config), [*out.glob("*.py")]) == (False, False, [])
    assert config.items() > json.loads((tmp_path / "base" / "config.json").read_text()).items()
    assert (out / "tokenizer.json").read_bytes() == (tmp_path / "base" / "tokenizer.json").read_bytes()

    (out / "README.md").write_text(card + "\nMy own words.\n")
    assert run_cli("push", out, "me/repaired").status == 0
    pushed = hub.files("me/repaired")
    assert pushed.keys() == {path.name for path in out.iterdir()}
    assert all(part in pushed["README.md"].decode() for part in ('"me/repaired")', "| after |", "My own words."))
    assert run_cli("repair", base, tmp_path / "train.csv", "--out", base, "--overwrite", *options).status == 2


def test_a_loaded_pipeline_of_pairs_is_left_alone(leaning, rows, tmp_path):
    model = leaning(columns=("text", "other"))
    weights, train = copy.deepcopy(model.state_dict()), rows(300, 0.85, 0).assign(other="the food")
    pipe, test = tf.pipeline("text-classification", model, tokenizer=leaning.tokenizer), rows(80, 0.5, 1)
    repair(pipe, train, group_column="style", text_column=["text", "other"], verbose=False).save_pretrained(tmp_path)
    assert all(torch.equal(weight, weights[name]) for name, weight in model.state_dict().items())
    assert by_pipeline(tmp_path, test, [{"text": text, "text_pair": "the food"} for text in test.text]) > 0.7
    assert "| toxic / new (" in (tmp_path / "README.md").read_text()


@pytest.mark.parametrize("form", ["one column", "columns", "lists", "vectors"])
def test_a_multi_label_model_changes_only_the_outputs_that_the_data_speaks_of(form, folder, rows, tmp_path):
    names = {0: "toxic", 1: "rude", 2: "spam"}
    base = folder(num_labels=3, id2label=names, problem_type="multi_label_classification")

    def written(table):
        toxic = (table.label == "toxic").astype(int)
        return {
            "one column": table,
            "columns": table.drop(columns="label").assign(toxic=toxic, rude=toxic, spam=0),
            "lists": table.assign(label=[["rude", "toxic"] * flag for flag in toxic]),
            "vectors": table.assign(label=[[flag, flag, 0] for flag in toxic]),
        }[form]

    test = rows(80, 0.5, 1)
    model = repair(base, written(rows(300, 0.85, 0)), group_column="style", eval_data=written(test), verbose=False)
    old = tf.AutoModelForSequenceClassification.from_pretrained(base).classifier.weight
    assert (model.classifier.weight != old).any(1).tolist() == [True, form != "one column", False]
    said = hf_debias.predict(model, test).to_pandas().score_toxic > 0.5
    after = worst_group(said == (test.label == "toxic"), test)
    recorded = {name: run["worst_group_accuracy"] for name, run in model.config.fit_settings["evaluation"].items()}
    assert recorded["before"] + 0.3 < after == pytest.approx(recorded["after"])


def test_an_adapter_is_merged(folder, rows, tmp_path):
    base, test = tf.AutoModelForSequenceClassification.from_pretrained(folder()), rows(80, 0.5, 1)
    config = LoraConfig(task_type="SEQ_CLS", r=2, lora_alpha=1, target_modules=["query"], init_lora_weights=False)
    get_peft_model(base, config).save_pretrained(tmp_path / "adapter")
    model = repair(tmp_path / "adapter", rows(300, 0.85, 0), group_column="style", verbose=False)
    model.save_pretrained(tmp_path / "out")
    with pytest.raises(InputError, match="holds an adapter"):
        model.save_pretrained(tmp_path / "adapter")
    changed = {name.split(".")[-2] for name in changed_weights(tmp_path / "base", tmp_path / "out")}
    assert (changed, [*(tmp_path / "out").glob("adapter*")]) == ({"query", "classifier"}, [])
    assert by_pipeline(tmp_path / "out", test) > 0.7


@pytest.mark.parametrize("method", ["erm", "prift"])
def test_a_model_of_ours_keeps_its_class(method, rows, tiny_encoder, review_prompts, tmp_path):
    options = {"dro": False, "strength": 0} if method == "prift" else {}
    fitted = hf_debias.fit(
        rows(80, 1.0, 9), review_prompts, method=method, encoder=tiny_encoder, verbose=False, **options
    )
    test = rows(80, 0.5, 1)
    model = repair(fitted, rows(300, 0.85, 0), group_column="style", eval_data=test, verbose=False)
    model.save_pretrained(tmp_path)
    recorded = {name: run["worst_group_accuracy"] for name, run in model.config.fit_settings["evaluation"].items()}
    assert recorded["before"] + 0.2 < by_pipeline(tmp_path, test) == pytest.approx(recorded["after"])
    assert (type(model), "repaired for style" in (tmp_path / "README.md").read_text()) == (type(fitted), True)


@pytest.mark.parametrize("kind", ["vit", "timm"])
def test_images_with_a_broken_file(kind, tmp_path):
    def pictures(name, count, skew):
        """The top half's colour shows the label, and the bottom half's, more plainly, the style."""
        rng, toxic = np.random.default_rng(count), np.arange(count) % 2
        old = toxic ^ (rng.random(count) > skew)
        pixels = rng.integers(40, size=(count, 8, 8, 3))
        pixels[:, :4, :, 0] += 60 * toxic[:, None, None]
        pixels[:, 4:, :, 1] += 200 * old[:, None, None]
        paths = [str(tmp_path / f"{name}{row}.png") for row in range(count)]
        for path, each in zip(paths, pixels, strict=True):
            Image.fromarray(each.astype(np.uint8)).save(path)
        return pd.DataFrame({"image": paths, "label": [NAMES[each] for each in toxic], "style": old})

    torch.manual_seed(0)
    if kind == "vit":
        sizes = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
        model = tf.ViTForImageClassification(tf.ViTConfig(image_size=8, patch_size=4, id2label=NAMES, **sizes))
        processor = tf.ViTImageProcessor(size={"height": 8, "width": 8})
    else:
        settings = {"input_size": [3, 32, 32], "crop_pct": 1.0, "mean": [0.5] * 3, "std": [0.5] * 3}
        config = tf.TimmWrapperConfig(architecture="test_resnet", id2label=NAMES, pretrained_cfg=settings)
        model = tf.TimmWrapperForImageClassification(config)
        processor = tf.TimmWrapperImageProcessor(architecture="test_resnet", pretrained_cfg=settings)
    seen, train, test = pictures("seen", 30, 1.0), pictures("train", 120, 0.8), pictures("test", 40, 0.5)
    batches = [processor(Image.open(path), return_tensors="pt") for path in seen.image]
    targets = torch.tensor([[1.0, -1.0], [-1.0, 1.0]] * 15)
    teach(model.eval(), "classifier" if kind == "vit" else "timm_model.fc", batches, targets)
    base = save(tmp_path / "base", model, processor)
    (tmp_path / "train3.png").write_text("broken")
    with pytest.warns(DebiasWarning, match="1 of the 120 images"):
        repair(base, train, group_column="style", verbose=False).save_pretrained(tmp_path / "out")
    before, after = (
        by_pipeline(each, test, [*test.image], "image-classification") for each in (base, tmp_path / "out")
    )
    assert after > before + 0.3


@pytest.mark.filterwarnings("ignore::hf_debias.DebiasWarning")
@pytest.mark.parametrize("method", ["plain", "perception"])
def test_a_zero_shot_model_is_repaired_from_its_prompts(method, backbones, prompts, image_folder, tmp_path):
    options = {"backbone": backbones["siglip"], "verbose": False}
    kinds = {"kinds": {"wolf": ["a grey wolf", "a red wolf"], "dog": ["a pug"]}}
    base = hf_debias.zero_shot(prompts | kinds, method=method, **options)
    table = pd.read_csv(image_folder / "metadata.csv")
    images = [Image.open(image_folder / name) for name in table.file_name]
    with torch.no_grad():  # a head that mostly reads the ground
        seen = base(**base.image_processor(images, return_tensors="pt")).embeddings
        targets = torch.tensor((table.label == "wolf") + 2.0 * (table.ground == "snow") - 1.5).float()
        weight = torch.linalg.lstsq(torch.nn.functional.pad(seen, (0, 1), value=1.0), targets[:, None]).solution[:, 0]
        signs = torch.tensor([1.0, 1.0, -1.0]).repeat_interleave(base.config.num_contexts)
        base.class_head.load_state_dict({"weight": signs[:, None] * weight[:-1], "bias": signs * weight[-1]})
    model = repair(base, image_folder, prompts, **options)
    model.save_pretrained(tmp_path / "out")
    new = {"image": list(map(ImageOps.mirror, images)), "label": list(table.label), "ground": list(table.ground)}
    before, after = (hf_debias.audit(new, group_column="ground", model=m) for m in (base, tmp_path / "out"))
    recalls = [np.mean([each.accuracy for each in run.groups if each.label == "dog"]) for run in (before, after)]
    assert recalls == pytest.approx([0.5, 0.5], abs=0.2)  # the threshold cuts through a tight cluster of 30 dogs
    grass, snow, *wolves = (each.accuracy for each in sorted(after.groups, key=lambda each: (each.label, each.group)))
    assert (grass, wolves) == (pytest.approx(snow, abs=0.15), [1, 1])
    assert Report.of(model).outcomes[0].measurement.mean.before == pytest.approx(before.accuracy)


def test_no_change_wins_where_no_group_is_behind(folder, rows, tmp_path):
    base, train = folder(skew=0.5), rows(300, 0.85, 0)
    train.loc[::9, "label"] = train.label[::9].map({"ok": "toxic", "toxic": "ok"})  # so that they do not look memorised
    with pytest.warns(DebiasWarning, match="No fix was applied"):
        model = repair(base, train.assign(day=np.arange(300) // 2 % 2), group_column="day", verbose=False)
    model.save_pretrained(tmp_path / "out")
    assert changed_weights(base, tmp_path / "out") == set()
    assert "No weight was changed" in (tmp_path / "out" / "README.md").read_text()


def test_memorised_rows_earn_a_warning_and_no_forecast(folder, rows, tmp_path):
    base, seen = folder(), rows(80, 1.0, 9)  # the very rows that it was fitted on
    with pytest.warns(DebiasWarning) as caught:
        repair(base, seen.assign(day=np.arange(80) // 2 % 2), group_column="day").save_pretrained(tmp_path / "out")
    assert any("look memorised" in str(each.message) and "validation set" in str(each.message) for each in caught)
    card = (tmp_path / "out" / "README.md").read_text()
    assert ("trained on the rows of the repair" in card, "cross-validated" in card) == (True, False)


@pytest.mark.parametrize("evidence", ["keywords", "answers", "partial column", "discovered"])
def test_each_kind_of_evidence_serves(evidence, folder, rows, tiny_encoder, review_prompts, tmp_path):
    base, train, test = folder(), rows(300, 0.85, 0), rows(80, 0.5, 1)
    blind, styles = train.drop(columns="style"), dict(zip(train.text, train["style"], strict=True))
    options = {"encoder": tiny_encoder, "verbose": False}
    if evidence == "keywords":
        given = {"prompts": {"confounders": {"style": {"old": {"keywords": OLD}, "new": {"keywords": []}}}}}
    elif evidence == "answers":
        given = {"prompts": review_prompts, "ask": lambda text, *_: styles[text], "ask_count": 8}
    elif evidence == "partial column":
        given, blind = {"group_column": "style"}, train.assign(style=train["style"].where(train.index % 3 == 0))
    else:
        hf_debias.discover(blind, model=base, **options).save(tmp_path / "found.toml")
        given = {"prompts": tmp_path / "found.toml"}
    model = repair(base, blind, **given, **options)
    model.save_pretrained(tmp_path / "out")
    assert by_pipeline(tmp_path / "out", test) > by_pipeline(base, test) + 0.3
    assert model.config.fit_settings["repair"]["answers"] == given.get("ask_count", 0)


def test_labels_are_matched_by_the_map_whatever_their_order(folder, rows, tmp_path):
    base, train = folder(id2label={0: "toxic", 1: "ok"}), rows(300, 0.85, 0)
    train["label"] = train.label.map({"ok": "fine", "toxic": "nasty"})
    label_map = {"ok": "fine", "toxic": "nasty"}
    repair(base, train, group_column="style", label_map=label_map, verbose=False).save_pretrained(tmp_path / "out")
    assert by_pipeline(tmp_path / "out", rows(80, 0.5, 1)) > by_pipeline(base, rows(80, 0.5, 1)) + 0.3
    with pytest.raises(InputError, match="wrong way round"):
        repair(base, train, group_column="style", label_map={"ok": "nasty", "toxic": "fine"}, verbose=False)


@pytest.mark.parametrize(
    ("settings", "columns", "message"),
    [
        ({"problem_type": "regression"}, {}, "predicts a number"),
        ({}, {"label": ["a", "b"] * 15}, "Say which is which"),
        ({}, {"label": ["ok", "toxic", "spam"] * 10}, "no class for 'spam'"),
        ({}, {"label": [["ok"], ["ok", "toxic"]] * 15}, "picks one class"),
        ({}, {"text": ["a.png", "b.png"] * 15}, "seems to hold images"),
    ],
)
def test_refusals_come_before_the_long_work(folder, rows, monkeypatch, settings, columns, message):
    monkeypatch.setattr(LastLayer, "features", None)
    with pytest.raises(InputError, match=message):
        repair(folder(**settings), rows(30, 0.8, 0).assign(**columns), group_column="style")


def test_logits_that_no_linear_layer_gives_are_refused(leaning, rows):
    model = leaning()
    model.classifier = torch.nn.Sequential(model.classifier, torch.nn.Tanh())
    pipe = tf.pipeline("text-classification", model, tokenizer=leaning.tokenizer)
    with pytest.raises(InputError, match="do not come from one linear layer"):
        repair(pipe, rows(30, 0.8, 0), group_column="style")


def test_an_adapter_that_learns_prompts_is_refused(folder, rows, tmp_path):
    base = tf.AutoModelForSequenceClassification.from_pretrained(folder())
    get_peft_model(base, PromptTuningConfig(task_type="SEQ_CLS", num_virtual_tokens=2)).save_pretrained(tmp_path / "a")
    with pytest.raises(InputError, match="cannot be merged"):
        repair(tmp_path / "a", rows(30, 0.8, 0), group_column="style")


def test_features_are_cached_and_serve_the_repaired_model_too(folder, rows, tmp_path, monkeypatch, empty_cache):
    train = rows(300, 0.85, 0)
    repair(folder(), train, group_column="style", verbose=False).save_pretrained(tmp_path / "out")
    with warnings.catch_warnings(action="ignore"):
        repair(tmp_path / "out", train, group_column="style", verbose=False)
    assert len([*empty_cache.glob("*.sqlite")]) == 1


@pytest.mark.parametrize("flagged", ["toxic", "ok"])
def test_the_command_keeps_the_recall_and_reports_the_errors_at_the_threshold(flagged, folder, rows, run_cli, tmp_path):
    base, train, test = folder(), rows(400, 0.75, 0), rows(200, 0.5, 1)
    train.to_csv(tmp_path / "train.csv", index=False)
    test.to_csv(tmp_path / "test.csv", index=False)
    options = "--group-column", "style", "--eval", tmp_path / "test.csv", "--threshold", 0.3, "--pos-label", flagged
    result = run_cli(
        "repair",
        base,
        tmp_path / "train.csv",
        "--out",
        tmp_path / "out",
        "--html",
        tmp_path / "r.html",
        "--depth",
        "last",
        *options,
    )
    assert result.status == 0, result.stderr

    def flags(model, table):
        return hf_debias.predict(model, table).to_pandas()[f"score_{flagged}"] >= 0.3

    before, after = (flags(model, train)[train.label == flagged].mean() for model in (base, tmp_path / "out"))
    assert after == pytest.approx(before, abs=0.04)
    (outcome,) = Report.of(tf.AutoModel.from_pretrained(tmp_path / "out")).outcomes
    assert (outcome.winner, outcome.label, outcome.measurement.change.thresholds) == ("offsets", flagged, [0.3, 0.3])
    for model, when in ((base, "before"), (tmp_path / "out", "after")):
        counted = flags(model, test)[test.label != flagged].groupby(test["style"]).mean().to_dict()
        recorded = {each.group: getattr(each.false_positive_rate, when) for each in outcome.measurement.change.groups}
        assert recorded == pytest.approx(counted)
    for view in (result.stdout, (tmp_path / "r.html").read_text(), (tmp_path / "out" / "README.md").read_text()):
        assert all(part in " ".join(view.split()) for part in ("False positives", "Misses", "AUC", "thresholds tuned"))


def test_labels_that_are_numbered_the_other_way_round_are_refused(folder, rows):
    train = rows(200, 0.85, 0)
    with pytest.raises(InputError, match="far below chance"):
        repair(folder(), train.assign(label=(train.label == "ok").astype(int)), group_column="style", verbose=False)


@pytest.mark.parametrize(
    ("settings", "options", "message"),
    [
        ({}, {"threshold": 30}, "between 0 and 1"),
        ({"num_labels": 3, "id2label": NAMES | {2: "spam"}}, {"threshold": 0.3}, "has no threshold"),
        ({}, {"pos_label": "spam"}, "the labels are 'ok', 'toxic'"),
        ({}, {"method": "prift"}, "for fit alone"),
    ],
)
@pytest.mark.filterwarnings("ignore::hf_debias.DebiasWarning")
def test_options_that_cannot_apply_are_refused(folder, rows, settings, options, message):
    with pytest.raises(InputError, match=message):
        repair(folder(**settings), rows(30, 0.8, 0), group_column="style", **options)


def test_another_fix_serves_a_repair_too(folder, rows, tmp_path):
    base, test = folder(), rows(80, 0.5, 1)
    model = repair(base, rows(300, 0.7, 0), group_column="style", method="prift-refined", verbose=False)
    model.save_pretrained(tmp_path / "out")
    assert Report.of(model).outcomes[0].winner == "prift-refined"
    assert by_pipeline(tmp_path / "out", test) > by_pipeline(base, test) + 0.2


def test_the_figures_of_all_rows_hold_where_the_judge_thins_them(folder, rows, monkeypatch):
    monkeypatch.setattr("hf_debias.judging.folds.MOST_JUDGED_ROWS", 200)
    base, train = folder(), rows(500, 0.85, 0)
    (outcome,) = Report.of(repair(base, train, group_column="style", verbose=False)).outcomes
    accuracy = (hf_debias.predict(base, train).to_pandas().prediction == train.label).mean()
    misses = outcome.measurement.change.overall.false_negative_rate
    assert (outcome.winner, outcome.race.rows) == ("offsets", pytest.approx(200, abs=3))
    assert (outcome.measurement.mean.before, misses.after) == pytest.approx((accuracy, misses.before), abs=0.04)


def test_an_inverted_map_is_refused_even_if_the_model_rarely_flags(leaning, rows):
    model = leaning(skew=0.5)
    model.classifier.bias.data[1] -= 20
    pipe = tf.pipeline("text-classification", model, tokenizer=leaning.tokenizer)
    with pytest.raises(InputError, match="wrong way round"):
        repair(pipe, rows(200, 0.8, 0), group_column="style", label_map={"ok": "toxic", "toxic": "ok"})


@pytest.mark.filterwarnings("ignore::hf_debias.DebiasWarning")
def test_rows_of_one_label_prove_no_gain_and_a_second_repair_does_not_hide_the_first(folder, rows, tmp_path):
    test = rows(200, 0.5, 1)
    first = repair(
        folder(), rows(300, 0.85, 0), group_column="style", eval_data=test[test.label == "ok"], verbose=False
    )
    assert (Report.of(first).changed, Report.of(first).shows_gain) == (True, False)
    pipe = tf.pipeline("text-classification", first, tokenizer=tf.AutoTokenizer.from_pretrained(tmp_path / "base"))
    repair(pipe, test.assign(day=[0, 0, 1, 1] * 50), group_column="day", verbose=False).save_pretrained(
        tmp_path / "out"
    )
    assert "from base, as repaired before." in (tmp_path / "out" / "README.md").read_text()


@pytest.mark.filterwarnings("ignore::hf_debias.DebiasWarning")
def test_all_of_a_rows_labels_tell_it_from_a_copy_and_any_may_come_first(folder, rows):
    base = folder(num_labels=2, id2label={0: "toxic", 1: "rude"}, problem_type="multi_label_classification")
    train, test = (each.assign(toxic=(each.label == "toxic") * 1) for each in (rows(60, 0.7, 0), rows(40, 0.5, 1)))
    train = pd.concat([train.assign(rude=0), train[train.toxic == 1].assign(rude=1)])
    test = test.assign(rude=test.toxic.where(test.index != 1, 1))
    model = repair(base, train, group_column="style", label_column=["toxic", "rude"], eval_data=test, verbose=False)
    assert (Report.of(model).rows, model.config.fit_settings["evaluation"]["after"]["count"]) == (90, 40)
