import copy
import random
import tempfile

import pytest
import torch
from sklearn.linear_model import LogisticRegression
from transformers import AutoModel

import hf_debias
from hf_debias import InputError
from hf_debias.fitting.fine_tuning import encoder as training
from hf_debias.fitting.fine_tuning import workflow
from hf_debias.solvers.softmax import inverse_temperature
from hf_debias.training.objective import Objective


def embed(model, texts):
    """Mean pooling by hand, one text at a time, with the model's encoder."""
    with torch.no_grad():
        states = [model.encoder(**model.tokenizer(text, return_tensors="pt"))[0][0].mean(0) for text in texts]
    return torch.nn.functional.normalize(torch.stack(states), dim=1)


def negations(count, seed):
    """Reviews whose label no sum of their words can tell."""
    rng, rows = random.Random(seed), {"text": [], "label": [], "style": []}
    for _ in range(count):
        good, negated, old = (rng.random() < 0.5 for _ in range(3))
        words = ["not" if negated else "is", "good" if good else "bad", "thou" if old else "lol"]
        rows["text"].append(" ".join(words + rng.choices(["the", "a", "food", "place", "was", "it"], k=4)))
        rows["label"].append("ok" if (good != negated) == (rng.random() > 0.1) else "toxic")
        rows["style"].append("old" if old else "new")
    return rows


def changed_weights(model, encoder):
    first = AutoModel.from_pretrained(encoder).state_dict()
    return [name for name, weight in model.encoder.state_dict().items() if not weight.equal(first[name])]


def test_what_the_frozen_encoder_blurs_is_learned_and_scores_stay_calibrated(fine_tune):
    test = negations(500, seed=1)
    model = fine_tune(negations(500, seed=0), group_column="style", epochs=6, learning_rate=1e-2, eval_data=test)
    settings = model.config.fit_settings
    assert (
        settings["evaluation"]["erm, frozen"]["accuracy"]
        < 0.7
        < 0.85
        < settings["evaluation"]["offsets, fine-tuned"]["accuracy"]
    )
    assert settings["fine_tuning"]["winner"] == "fine-tuned"
    assert settings["fine_tuning"]["worst_group"]["fine-tuned"] > settings["fine_tuning"]["worst_group"]["frozen"] + 0.1
    with torch.no_grad():
        scores = model(**model.tokenizer(test["text"], padding=True, return_tensors="pt")).logits.softmax(1)
    assert scores.amax(1).mean() == pytest.approx(settings["evaluation"]["offsets, fine-tuned"]["accuracy"], abs=0.05)


@pytest.mark.parametrize("learning_rate", [30, 1e30])
def test_a_training_that_does_harm_leaves_the_frozen_model(
    fine_tune, fit, reviews, deep_encoder, tmp_path, learning_rate
):
    model = fine_tune(learning_rate=learning_rate, layers="all", eval_data=reviews(40, 0.5, seed=1))
    torch.testing.assert_close(
        model.state_dict(), fit(reviews(96, 0.7), encoder=deep_encoder).state_dict(), rtol=0, atol=0
    )
    assert model.config.fit_settings["fine_tuning"]["winner"] == "frozen"
    model.save_pretrained(tmp_path)
    card = (tmp_path / "README.md").read_text()
    assert ("frozen in fitting" in card, "kept frozen" in card, "fine-tuned" in card) == (True, True, False)


def test_a_training_that_diverges_says_so_and_has_no_figures(fine_tune):
    with pytest.warns(hf_debias.DebiasWarning, match="diverged"):
        record = fine_tune(learning_rate=1e30).config.fit_settings["fine_tuning"]
    assert record["step"] < record["steps"]
    assert (record["held_out_loss"]["fine-tuned"], record["worst_group"]["fine-tuned"]) == (None, None)


def test_an_encoder_that_is_hardly_changed_loses(fine_tune):
    record = fine_tune(learning_rate=1e-6).config.fit_settings["fine_tuning"]
    assert (record["winner"], record["step"]) == ("frozen", record["steps"])


def test_a_held_out_rows_label_shapes_neither_the_encoder_nor_its_own_logits(fine_tune, monkeypatch):
    seen = {}
    monkeypatch.setattr(
        "hf_debias.fitting.outcome.fine_tune", lambda *run, progress: (seen.setdefault("run", run)[0], None)
    )
    fine_tune(group_column="style", objective="erm")
    frozen, tuning, _ = seen["run"]
    split, before = workflow.EncoderSplit.of(frozen), copy.deepcopy(frozen.train.encoder.transformer.state_dict())

    def outputs():
        tuned = training.train_encoder(frozen, tuning, split.kept, split.held, split.groups, progress=False)
        return workflow.held_out_outputs(tuned.fit, split)

    first = outputs()
    frozen.problem.labels[split.held[0]] ^= 1
    second = outputs()
    assert first[0].equal(second[0])
    assert not first.equal(second)
    torch.testing.assert_close(frozen.train.encoder.transformer.state_dict(), before, rtol=0, atol=0)


def test_overconfidence_is_scaled_away_as_by_a_logistic_regression():
    generator = torch.Generator().manual_seed(0)
    odds = torch.randn(2000, generator=generator) * 2 + 1
    labels = torch.bernoulli(odds.sigmoid(), generator=generator).long()
    peer = LogisticRegression(C=1e6, fit_intercept=False, class_weight="balanced").fit(
        5 * odds[:, None], labels.numpy()
    )
    outputs = torch.stack([0 * odds, 5 * odds], dim=1)[:, :, None]
    assert float(inverse_temperature(outputs, labels, 1 / labels.bincount()[labels])) == pytest.approx(
        peer.coef_.item(), rel=0.02
    )


@pytest.mark.usefixtures("tuned_wins")
@pytest.mark.parametrize(("layers", "trained"), [(None, "12"), (1, "2"), (9, "012"), ("All", "e012")])
def test_which_layers_are_trained(fine_tune, deep_encoder, layers, trained):
    changed = changed_weights(fine_tune(layers=layers), deep_encoder)
    assert {"e" if name.startswith("embeddings") else name.split(".")[2] for name in changed} == set(trained)
    assert "embeddings.word_embeddings.weight" not in changed


@pytest.mark.usefixtures("tuned_wins")
def test_bfloat16_trains_float32_weights_to_nearly_the_same_embeddings(fine_tune):
    exact, mixed = (fine_tune(precision=precision, group_column="style") for precision in ("float32", "bfloat16"))
    assert (mixed.config.fit_settings["fine_tuning"]["precision"], mixed.dtype) == ("bfloat16", torch.float32)
    first, second = (embed(model, ["good thou", "the place was awful"]) for model in (exact, mixed))
    assert not first.equal(second)
    assert (first * second).sum(1).min() > 0.98


@pytest.mark.parametrize("method", ["dfr", "offsets"])
def test_a_label_with_one_held_out_row_is_judged_too(fine_tune, reviews, method):
    rows = reviews(24, skew=0.5)
    rows["label"][:4], rows["style"][:4] = ["odd"] * 4, ["old"] * 4
    model = fine_tune(rows, prompts=None, group_column="style", method=method)
    assert min(model.config.fit_settings["fine_tuning"]["held_out_loss"].values()) > 0


@pytest.mark.usefixtures("tuned_wins")
def test_held_out_rows_are_not_trained_on(fine_tune, monkeypatch):
    group_losses, trained = Objective.group_losses, []
    monkeypatch.setattr(Objective, "group_losses", lambda *args: trained.append(args[2]) or group_losses(*args))
    held = fine_tune().config.fit_settings["fine_tuning"]["held_out_rows"]
    assert 18 <= held <= 21
    assert len(torch.cat(trained)) == len(torch.cat(trained).unique()) == 96 - held


@pytest.mark.usefixtures("tuned_wins")
def test_the_baselines_that_start_from_erm_share_its_encoder(fine_tune, reviews):
    rows = reviews(96, skew=0.7)
    rows["label"][:6] = rows["label"][1:7]  # so that JTT has mistakes to stress
    plain = fine_tune(rows, method="erm").encoder.state_dict()
    for method, is_same in {"dfr": True, "jtt": False, "group-dro": False}.items():
        own = fine_tune(rows, method=method, validation_data=reviews(40, 0.5, seed=3)).encoder.state_dict()
        assert all(map(torch.equal, own.values(), plain.values())) == is_same, method


@pytest.mark.usefixtures("tuned_wins")
@pytest.mark.parametrize("method", ["prift", "offsets"])
def test_prototypes_and_means_belong_to_the_saved_encoder(fine_tune, reviews, tmp_path, method):
    fine_tune(method=method, assignment="oracle").save_pretrained(tmp_path)
    model = AutoModel.from_pretrained(tmp_path)
    frozen = fine_tune(method=method, assignment="oracle", fine_tune=False, epochs=None, learning_rate=None)
    assert not torch.allclose(model.label_prototypes, frozen.label_prototypes, atol=1e-3)
    expected = embed(model, ["bad awful poor dull", "thou hath verily art"])
    torch.testing.assert_close(torch.stack([model.label_prototypes[0], model.confounder_prototypes[0]]), expected)

    columns = reviews(96, skew=0.7)
    stratum = [
        t for t, style in zip(columns["text"], columns["style"], strict=True) if style == "old" or method != "prift"
    ]
    torch.testing.assert_close(model.debias.anchors[0], (embed(model, stratum) @ model.debias.directions[0]).mean())
    assert all(parameter.requires_grad for parameter in model.parameters())


@pytest.mark.usefixtures("tuned_wins")
@pytest.mark.parametrize("objective", [None, "group_dro"])
def test_label_free_fine_tuning_ignores_the_confounder_column(fine_tune, reviews, objective):
    scrambled = reviews(96, skew=0.7)
    random.Random(1).shuffle(scrambled["style"])
    torch.testing.assert_close(
        fine_tune(scrambled, objective=objective).state_dict(),
        fine_tune(objective=objective).state_dict(),
        rtol=0,
        atol=0,
    )


@pytest.mark.usefixtures("tuned_wins")
def test_a_group_objective_trains_another_encoder(fine_tune):
    plain, robust = (embed(fine_tune(objective=objective), ["good thou"]) for objective in ("erm", None))
    assert not torch.allclose(plain, robust, atol=1e-3)


def test_several_gpus_leave_the_rows_per_step_alone(fine_tune, monkeypatch):
    expected = fine_tune().state_dict()
    monkeypatch.setattr("transformers.TrainingArguments.n_gpu", 2)
    torch.testing.assert_close(fine_tune().state_dict(), expected)


@pytest.mark.usefixtures("tuned_wins")
def test_the_baseline_is_the_frozen_encoder(fine_tune, reviews, capsys):
    options = {"method": "erm", "eval_data": reviews(100, skew=0.5, seed=1)}
    tuned = fine_tune(**options).config.fit_settings["evaluation"]
    frozen = fine_tune(fine_tune=False, epochs=None, learning_rate=None, **options).config.fit_settings["evaluation"]
    assert list(tuned) == ["erm, frozen", "erm, fine-tuned"]
    assert tuned["erm, frozen"] == frozen["erm"]
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fine_tune": False}, "Add --fine-tune"),
        ({"epochs": 0}, "above 0"),
        ({"layers": "top"}, "whole number"),
        ({"layers": 0}, "whole number"),
        ({"method": "xrm", "objective": "group_dro"}, "needs groups"),
    ],
)
def test_bad_options(fine_tune, options, message):
    with pytest.raises(InputError, match=message):
        fine_tune(**options)


@pytest.mark.usefixtures("tuned_wins")
def test_ctrl_c_after_training_keeps_the_encoder(reviews, review_prompts, tiny_encoder, tmp_path, monkeypatch):
    def interrupted(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr(training, "encode", interrupted)
    monkeypatch.setattr(training, "_embed", interrupted)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with pytest.raises(KeyboardInterrupt), pytest.warns(hf_debias.DebiasWarning):
        hf_debias.fit(reviews(), review_prompts, encoder=tiny_encoder, fine_tune=True, epochs=0.5)
    (kept,) = tmp_path.glob("hf_debias-model-*")
    trained, first = AutoModel.from_pretrained(kept).encoder, AutoModel.from_pretrained(tiny_encoder)
    assert not trained.encoder.layer[0].output.dense.weight.equal(first.encoder.layer[0].output.dense.weight)
