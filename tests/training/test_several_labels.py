import numpy as np
import pytest
import torch
from torch.nn.functional import binary_cross_entropy_with_logits
from transformers import AutoModelForSequenceClassification

from hf_debias import InputError


@pytest.fixture
def parts(tiny_classifier, tokenized):
    def flagged(rows):
        return rows.map(lambda row, i: {"labels": [float(row["label"]), float(i % 3 == 0)]}, with_indices=True)

    model = AutoModelForSequenceClassification.from_pretrained(
        tiny_classifier, problem_type="multi_label_classification"
    )
    train, held = (flagged(rows).remove_columns("label") for rows in (tokenized(), tokenized(19, seed=2)))
    return {"model": model, "train_dataset": train, "eval_dataset": held}


@torch.no_grad()
def logits_of(model, rows):
    return torch.cat([model(torch.tensor([ids])).logits for ids in rows["input_ids"]])


@pytest.mark.parametrize("objective", ["erm", "logit_adjusted"])
def test_the_loss_is_binary_for_each_label(make_trainer, parts, objective):
    rows = parts["train_dataset"]
    logits, flags, groups = logits_of(parts["model"], rows), torch.tensor(list(rows["labels"])), np.array(rows["group"])
    for value in ("old", "new") if objective == "logit_adjusted" else ():
        own = flags[groups == value]
        logits[groups == value] += ((own.sum(0) + 1) / ((1 - own).sum(0) + 1)).log()
    trainer = make_trainer(parts, objective=objective, max_steps=1, per_device_train_batch_size=len(rows))
    assert trainer.train().training_loss == pytest.approx(
        float(binary_cross_entropy_with_logits(logits, flags)), rel=1e-3
    )


def test_the_worst_group_is_that_of_any_label(make_trainer, parts):
    trainer, rows = make_trainer(parts), parts["eval_dataset"]
    trainer.train()
    assert "POSITIVE/old" in trainer.group_weights
    flags, groups = np.array(rows["labels"]), np.array(rows["group"])
    right, expected = (logits_of(trainer.model, rows) > 0).numpy() == flags, {}
    for index, name in enumerate(["NEGATIVE", "POSITIVE"]):
        for flag, value in set(zip(flags[:, index], groups, strict=True)):
            own = (flags[:, index] == flag) & (groups == value)
            expected[f"eval_accuracy/{'' if flag else 'not '}{name}/{value}"] = right[own, index].mean()
    metrics = trainer.evaluate()
    assert {key: value for key, value in metrics.items() if "accuracy/" in key} == pytest.approx(expected)
    assert metrics["eval_worst_group_accuracy"] == pytest.approx(min(expected.values()))
    assert metrics["eval_accuracy"] == pytest.approx(right.mean())


def test_lists_of_indices_are_refused(make_trainer, parts):
    ragged = parts["train_dataset"].map(lambda _, i: {"labels": [1.0] * (1 + i % 2)}, with_indices=True)
    with pytest.raises(InputError, match="row 1 has the labels"):
        make_trainer(parts | {"train_dataset": ragged})
