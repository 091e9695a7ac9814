import copy
import math
from collections import Counter

import numpy as np
import pytest
import torch
import transformers
from datasets import ClassLabel, Dataset
from peft import LoraConfig, PeftModel, get_peft_model
from torch.nn.functional import cross_entropy

import hf_debias
from hf_debias import DebiasWarning, GroupRobustTrainer, GroupRobustTrainingArguments, InputError


def trained(trainer, **options):
    trainer.train(**options)
    return trainer


def assert_same(first, second, tolerance=1e-5):
    torch.testing.assert_close(first.model.state_dict(), second.model.state_dict(), atol=tolerance, rtol=0)
    assert first.group_weights == pytest.approx(second.group_weights, abs=tolerance)


def record_inputs(model):
    seen = []
    model.register_forward_pre_hook(lambda _, args, kwargs: seen.append(kwargs), with_kwargs=True)
    return seen


@pytest.mark.parametrize("objective", ["group_dro", "reweight", "logit_adjusted", "erm"])
def test_steps_match_a_plain_loop(make_trainer, tokenized, tiny_tokenizer, objective):
    trainer = make_trainer(objective=objective, train_sampling_strategy="sequential", dro_size_adjustment=2)
    model, rows = copy.deepcopy(trainer.model), tokenized().to_list()
    keys = [f"{model.config.id2label[row['label']]}/{row['group']}" for row in rows]
    sizes = Counter(keys)
    q = dict.fromkeys(sizes, 1 / len(sizes))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.02)
    for start in (0, 8, 16):
        batch, batch_keys = rows[start : start + 8], keys[start : start + 8]
        logits = model(**tiny_tokenizer.pad([{"input_ids": r["input_ids"]} for r in batch], return_tensors="pt")).logits
        if objective == "logit_adjusted":
            counts = torch.tensor(
                [[sizes[f"{name}/{r['group']}"] + 1 for name in ("NEGATIVE", "POSITIVE")] for r in batch]
            )
            logits = logits + (counts / counts.sum(1, keepdim=True)).log()
        losses = cross_entropy(logits, torch.tensor([row["label"] for row in batch]), reduction="none")
        means = {key: losses[[k == key for k in batch_keys]].mean() for key in set(batch_keys)}
        loss = {
            "group_dro": sum(q[key] * mean for key, mean in means.items()),
            "reweight": (losses * torch.tensor([32 / len(sizes) / sizes[key] for key in batch_keys])).mean(),
        }.get(objective, losses.mean())
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        q = {g: q[g] * math.exp(0.3 * ((means[g].item() if g in means else 0) + 2 / sizes[g] ** 0.5)) for g in q}
        q = {g: weight / sum(q.values()) for g, weight in q.items()}
    torch.testing.assert_close(trained(trainer).model.state_dict(), model.state_dict(), atol=1e-4, rtol=0)
    if objective == "group_dro":
        assert trainer.group_weights == pytest.approx(q, abs=1e-4)


def test_erm_is_the_stock_trainer(make_trainer, training_options, tmp_path, tiny_tokenizer):
    ours = make_trainer(objective="erm", label_smoothing_factor=0.1)
    arguments = transformers.TrainingArguments(tmp_path, label_smoothing_factor=0.1, **training_options)
    stock = transformers.Trainer(
        copy.deepcopy(ours.model), arguments, train_dataset=ours.train_dataset, processing_class=tiny_tokenizer
    )
    torch.testing.assert_close(trained(ours).model.state_dict(), trained(stock).model.state_dict(), atol=1e-5, rtol=0)


@pytest.mark.parametrize("objective", ["group_dro", "reweight", "logit_adjusted", "erm"])
@pytest.mark.parametrize("balanced", [False, True])
def test_accumulation_changes_nothing(make_trainer, objective, balanced):
    options = {"objective": objective, "balanced_sampling": balanced}
    in_parts = make_trainer(per_device_train_batch_size=2, gradient_accumulation_steps=4, **options)
    assert_same(trained(make_trainer(**options)), trained(in_parts))


def test_accumulation_is_right_where_trainer_ignores_loss_is_scaled_for_ga(make_trainer):
    model = make_trainer().model
    model.accepts_loss_kwargs = False  # as our models say
    in_parts = make_trainer({"model": model}, per_device_train_batch_size=2, gradient_accumulation_steps=4)
    in_parts.loss_is_scaled_for_ga = None  # which leaves the older versions' rule
    assert_same(trained(make_trainer()), trained(in_parts))


@pytest.mark.parametrize(("balanced", "order"), [(False, "random"), (True, "random"), (False, "group_by_length")])
def test_resuming_across_an_epoch_end_is_exact(make_trainer, tokenized, tmp_path, balanced, order):
    options = {"max_steps": 12, "balanced_sampling": balanced, "optim": "adamw_torch", "gradient_accumulation_steps": 2}
    options |= {"train_sampling_strategy": order}
    options |= {"per_device_train_batch_size": 4, "trainer": {"train_dataset": tokenized(38)}}
    whole, resumed = make_trainer(save_strategy="steps", save_steps=7, **options), make_trainer(**options)
    batches = [record_inputs(trainer.model) for trainer in (whole, resumed)]
    assert_same(trained(whole), trained(resumed, resume_from_checkpoint=str(tmp_path / "checkpoint-7")), tolerance=0)
    order, resumed_order = ([batch["input_ids"].tolist() for batch in each] for each in batches)
    assert order[14:] == resumed_order
    assert order[:10] != order[10:20]


def test_resuming_passes_over_checkpoints_that_were_cut_short(make_trainer, tmp_path):
    with pytest.raises(InputError, match="no whole checkpoint"):
        make_trainer().train(resume_from_checkpoint=True)
    whole = trained(make_trainer(save_strategy="steps", save_steps=1))
    (tmp_path / "checkpoint-3" / "trainer_state.json").unlink()
    (tmp_path / "checkpoint-2" / "trainer_state.json").write_text("{")
    resumed = make_trainer()
    batches = record_inputs(resumed.model)
    with pytest.warns(DebiasWarning, match="not saved to its end"):
        assert_same(trained(resumed, resume_from_checkpoint=True), whole, tolerance=0)
    assert len(batches) == 2


def test_rows_are_read_for_their_groups_once_unless_they_may_have_changed(make_trainer, tokenized):
    fetched = []

    class Rows(list):
        def __getitem__(self, index):
            fetched.append(index)
            return super().__getitem__(index)

    trainer = make_trainer({"train_dataset": Rows(tokenized().to_list())}, max_steps=1)
    fetched.clear()
    trainer.train()
    assert 8 <= len(fetched) < 32
    for row in trainer.train_dataset:
        row["group"] = "all"
    assert set(trained(trainer).group_weights) == {"NEGATIVE/all", "POSITIVE/all"}
    trainer = make_trainer()
    trainer.train_dataset = trainer.train_dataset.map(lambda _: {"group": "other"})
    assert set(trained(trainer).group_weights) == {"NEGATIVE/other", "POSITIVE/other"}


def test_resuming_without_weights_warns_and_with_other_groups_fails(make_trainer, tokenized, tmp_path):
    make_trainer(save_strategy="steps", save_steps=2).train()
    renamed = tokenized().map(lambda row: {"group": row["group"] + "er"})
    with pytest.raises(InputError, match="was trained on the groups"):
        make_trainer({"train_dataset": renamed}).train(resume_from_checkpoint=str(tmp_path / "checkpoint-2"))
    (tmp_path / "checkpoint-2" / "group_weights.json").unlink()
    with pytest.warns(DebiasWarning, match="start out uniform"):
        make_trainer().train(resume_from_checkpoint=str(tmp_path / "checkpoint-2"))


@pytest.mark.parametrize("remove_unused_columns", [True, False])
def test_groups_reach_logs_and_metrics_but_never_forward(make_trainer, tokenized, remove_unused_columns):
    trainer = make_trainer(logging_steps=3, remove_unused_columns=remove_unused_columns)
    seen = record_inputs(trainer.model)
    log, metrics = trained(trainer).state.log_history[0], trainer.evaluate()
    assert log["group_weight/NEGATIVE/old"] == trainer.group_weights["NEGATIVE/old"] != 0.25
    assert log["group_loss/POSITIVE/new"] > 0
    assert {key for inputs in seen for key in inputs} == {"input_ids", "token_type_ids", "attention_mask", "labels"}

    rows = tokenized(11, seed=1)
    unlabelled = trainer.predict(rows.remove_columns(["label", "group"]))
    right = unlabelled.predictions.argmax(1) == np.array(rows["label"])
    keys = np.array([f"{row['label']}{row['group']}" for row in rows])
    assert metrics["eval_worst_group_accuracy"] == min(right[keys == key].mean() for key in set(keys))
    assert metrics["eval_accuracy/POSITIVE/new"] == right[keys == "1new"].mean()
    assert metrics["eval_count/POSITIVE/new"] == (keys == "1new").sum()
    assert trainer.predict(rows.remove_columns("label")).predictions.shape == (11, 2)


def test_integer_class_label_and_list_groups_are_alike(make_trainer, tokenized):
    as_classes = tokenized().cast_column("group", ClassLabel(names=["new", "old"]))
    as_integers = Dataset.from_dict(as_classes.to_dict()).rename_column("group", "style")
    reference = trained(make_trainer())
    for dataset in (as_classes, tokenized().to_list(), tokenized().with_format("torch")):
        assert_same(trained(make_trainer({"train_dataset": dataset})), reference)
    by_integer = trained(make_trainer({"train_dataset": as_integers}, group_column="style"))
    assert by_integer.group_weights["POSITIVE/1"] == reference.group_weights["POSITIVE/old"]


def test_own_metrics_get_plain_labels_and_keep_their_keys(make_trainer, tokenized):
    def own(evaluation):
        return {"accuracy": -1, "labels": evaluation.label_ids.shape, "logits": evaluation.predictions.shape}

    sets = {"a": tokenized(11, seed=1), "b": tokenized(6, seed=2)}
    metrics = make_trainer({"compute_metrics": own, "eval_dataset": sets}).evaluate()
    assert (metrics["eval_a_accuracy"], metrics["eval_a_labels"], metrics["eval_b_logits"]) == (-1, (11,), (6, 2))
    assert sum(value for key, value in metrics.items() if key.startswith("eval_b_count/")) == 6


def test_best_model_is_chosen_by_worst_group_accuracy(make_trainer, tokenized):
    every_step = {
        "eval_strategy": "steps",
        "save_strategy": "steps",
        "eval_steps": 2,
        "save_steps": 2,
        "logging_steps": 2,
    }
    trainer = make_trainer(
        {"eval_dataset": tokenized(80, seed=1)},
        max_steps=12,
        metric_for_best_model="worst_group_accuracy",
        load_best_model_at_end=True,
        **every_step,
    )
    history = trained(trainer).state.log_history
    scores = {log["step"]: log["eval_worst_group_accuracy"] for log in history if "eval_loss" in log}
    best = max(scores, key=scores.get)
    assert len(set(scores.values())) > 1
    assert trainer.evaluate()["eval_worst_group_accuracy"] == scores[best]
    logged = next(log for log in history if log["step"] == best)
    assert trainer.group_weights["NEGATIVE/old"] == logged["group_weight/NEGATIVE/old"]


def test_gaps_are_better_when_smaller(tmp_path):
    assert GroupRobustTrainingArguments(tmp_path, metric_for_best_model="accuracy_gap").greater_is_better is False


@pytest.mark.parametrize("arguments_class", [transformers.TrainingArguments, GroupRobustTrainingArguments])
def test_image_model_with_a_transform_and_collator_that_drop_the_group(tmp_path, training_options, arguments_class):
    torch.manual_seed(0)
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 8}
    model = transformers.ViTForImageClassification(transformers.ViTConfig(image_size=4, patch_size=2, **sizes))
    dataset = Dataset.from_dict({"shade": [0.0, 1.0] * 8, "label": [0, 1] * 8, "group": ["a"] * 10 + ["b"] * 6})
    dataset.set_transform(lambda rows: {"x": [torch.full((3, 4, 4), s) for s in rows["shade"]], "y": rows["label"]})

    def collate(rows):
        return {"pixel_values": torch.stack([r["x"] for r in rows]), "labels": torch.tensor([r["y"] for r in rows])}

    options = training_options | {"max_steps": 30, "optim": "adamw_torch", "remove_unused_columns": False}
    trainer = GroupRobustTrainer(model, arguments_class(tmp_path, **options), collate, dataset, dataset)
    metrics = trained(trainer).evaluate()
    assert (metrics["eval_worst_group_accuracy"], metrics["eval_count/1/b"]) == (1, 3)


@pytest.fixture
def prift_model(tiny_encoder, reviews, review_prompts):
    return hf_debias.fit(reviews(), review_prompts, encoder=tiny_encoder, verbose=False)


def test_lora_trains_and_reloads(make_trainer, prift_model, tiny_classifier, tmp_path):
    for base in (transformers.AutoModelForSequenceClassification.from_pretrained(tiny_classifier), prift_model):
        untouched, tokens = copy.deepcopy(base), torch.tensor([[2, 5, 9, 3]])
        model = get_peft_model(base, LoraConfig(task_type="SEQ_CLS", target_modules=["query", "value"]))
        trainer = trained(make_trainer({"model": model}))
        trainer.save_model(tmp_path / "adapter")
        assert "eval_worst_group_accuracy" in trainer.evaluate()
        logits = model(input_ids=tokens).logits
        assert not torch.allclose(logits, untouched(input_ids=tokens).logits)
        torch.testing.assert_close(
            PeftModel.from_pretrained(untouched, tmp_path / "adapter")(input_ids=tokens).logits, logits
        )


def test_gradient_checkpointing_and_mixed_precision(make_trainer, prift_model, tmp_path):
    def run(**options):
        return trained(
            make_trainer(
                {"model": copy.deepcopy(prift_model), "processing_class": prift_model.tokenizer},
                learning_rate=1e-5,
                **options,
            )
        )

    plain = run(save_strategy="steps", save_steps=3)
    assert_same(run(gradient_checkpointing=True), plain)
    assert run(bf16=True).group_weights == pytest.approx(plain.group_weights, abs=0.05)
    reloaded = transformers.AutoModel.from_pretrained(tmp_path / "checkpoint-3")
    torch.testing.assert_close(reloaded.state_dict(), plain.model.state_dict())
    assert reloaded.tokenizer.prefix == "query: "


def test_own_loss_must_be_per_row(make_trainer):
    def loss(reduction):
        return lambda outputs, labels, **_: cross_entropy(outputs.logits, labels, reduction=reduction)

    assert_same(trained(make_trainer({"compute_loss_func": loss("none")})), trained(make_trainer()))
    with pytest.raises(InputError, match="one loss per row"):
        make_trainer({"compute_loss_func": loss("mean")}).train()


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda rows: rows.remove_columns("group"), "column 'group'.*add_groups"),
        (lambda rows: rows.map(lambda _, i: {"group": None if i % 2 else "a"}, with_indices=True), "label 'POSITIVE'"),
        (lambda rows: rows.map(lambda _: {"group": " "}), "is empty"),
        (lambda rows: rows.map(lambda _, i: {"group": f"id{i}"}, with_indices=True), "looks like an id"),
        (lambda rows: rows.remove_columns("label").add_column("label", ["x"] * 32), "class_encode_column"),
        (lambda rows: rows.to_iterable_dataset(), "without streaming"),
    ],
)
def test_bad_training_data_is_refused_at_once(make_trainer, tokenized, spoil, message):
    with pytest.raises(InputError, match=message):
        make_trainer({"train_dataset": spoil(tokenized())})


def test_evaluation_without_groups(make_trainer, tokenized):
    data = {"eval_dataset": tokenized().remove_columns("group")}
    with pytest.warns(DebiasWarning, match="No group scores"):
        assert make_trainer(data).evaluate()["eval_loss"] > 0
    with pytest.raises(InputError, match="needs an eval_dataset with a column 'group'"):
        make_trainer(data, metric_for_best_model="worst_group_accuracy").train()


def test_sampling_is_balanced_by_default_for_group_dro_alone(make_trainer, tokenized):
    skewed = tokenized(64).map(lambda _, i: {"label": int(i < 8), "group": "a"}, with_indices=True)
    for objective, ones in (("group_dro", 32), ("reweight", 8), ("erm", 8)):
        batches = make_trainer({"train_dataset": skewed}, objective=objective).get_train_dataloader()
        assert sum(batch["labels"].sum() for batch in batches) == ones


def test_any_slice_can_be_predicted(make_trainer, tokenized):
    trainer, rows = make_trainer(label_names=["labels", "group"]), tokenized(4)
    for row in range(4):
        assert trainer.predict(rows.select([row])).metrics["test_worst_group_accuracy"] in (0, 1)
    assert "test_accuracy" not in trainer.predict(rows.map(lambda _: {"label": -100})).metrics
    assert len(trainer.predict(rows.remove_columns("label").map(lambda _: {"group": None})).predictions) == 4


def test_classes_in_another_order_than_the_models_are_refused(make_trainer, tokenized):
    swapped = tokenized().cast_column("label", ClassLabel(names=["POSITIVE", "NEGATIVE"]))
    with pytest.raises(InputError, match="align_labels_with_mapping"):
        make_trainer().evaluate(swapped)


def test_a_transform_may_encode_the_labels(make_trainer, tokenized):
    named = tokenized().remove_columns("label").add_column("label", ["no", "yes"] * 16)
    named.set_transform(lambda rows: {**rows, "label": [int(label == "yes") for label in rows["label"]]})
    assert_same(trained(make_trainer({"train_dataset": named})), trained(make_trainer()))
