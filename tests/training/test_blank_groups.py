"""A group column that is only partly filled."""

import copy
from collections import Counter

import numpy as np
import pytest
import torch
from datasets import ClassLabel, Dataset
from torch.nn.functional import cross_entropy

from hf_debias import DebiasWarning

pytestmark = pytest.mark.filterwarnings("ignore:.*rows have no")


def blanked(rows, known, blank=None):
    return Dataset.from_dict(
        rows.to_dict() | {"group": [g if i < known else blank for i, g in enumerate(rows["group"])]}
    )


@pytest.mark.parametrize("objective", ["group_dro", "reweight", "logit_adjusted", "erm"])
@pytest.mark.parametrize("known", [16, 30])
def test_a_step_over_all_rows_matches_the_formula(make_trainer, tokenized, tiny_tokenizer, objective, known):
    rows = blanked(tokenized(), known)
    steps = {"max_steps": 1, "per_device_train_batch_size": 8, "gradient_accumulation_steps": 4}
    with pytest.warns(DebiasWarning, match=f"{32 - known} of 32 training rows have no value in 'group'"):
        trainer = make_trainer({"train_dataset": rows}, objective=objective, balanced_sampling=False, **steps)
    model, labels = copy.deepcopy(trainer.model), torch.tensor(rows["label"])
    keys = list(zip(rows["label"], rows["group"], strict=True))[:known]
    sizes = Counter(keys)
    logits = model(**tiny_tokenizer.pad({"input_ids": list(rows["input_ids"])}, return_tensors="pt")).logits
    if objective == "logit_adjusted":
        prior = [sizes[y, "old"] + sizes[y, "new"] for y in (0, 1)]
        counts = torch.tensor([[sizes[y, value] + 1 for y in (0, 1)] if value else prior for value in rows["group"]])
        logits = logits + (counts / counts.sum(1, keepdim=True)).log()
    losses = cross_entropy(logits, labels, reduction="none")
    means = torch.stack([losses[:known][[key == group for key in keys]].mean() for group in sizes])
    grouped = losses[:known].mean() if objective == "logit_adjusted" else means.mean()
    share = min(1 - known / 32, 1 / (len(sizes) + 1))
    (losses.mean() if objective == "erm" else (1 - share) * grouped + share * losses[known:].mean()).backward()
    torch.optim.SGD(model.parameters(), lr=0.02).step()
    trainer.train()
    torch.testing.assert_close(trainer.model.state_dict(), model.state_dict(), atol=1e-5, rtol=0)
    assert len(trainer.group_weights) == len(sizes)


@pytest.mark.parametrize(("known", "blank_draws"), [(40, 20), (97, 3)])
def test_balanced_sampling_draws_blank_rows_no_more_than_one_group(make_trainer, tokenized, known, blank_draws):
    loader = make_trainer({"train_dataset": blanked(tokenized(100), known)}).get_train_dataloader()
    drawn = np.concatenate([batch["hf_debias_row"] for batch in loader])
    assert (len(drawn), len(set(drawn[drawn >= known])), (drawn >= known).sum()) == (100, blank_draws, blank_draws)
    assert abs((drawn[:50] >= known).sum() - blank_draws / 2) <= 1


def test_every_kind_of_blank_is_alike(make_trainer, tokenized):
    rows = tokenized()
    numbers = rows.cast_column("group", ClassLabel(names=["new", "old"]))
    kinds = [blanked(rows, 16, blank) for blank in (None, "", " ")]
    kinds += [blanked(numbers, 16, -1).cast(numbers.features), blanked(numbers, 16, float("nan"))]
    assert len({make_trainer({"train_dataset": kind}, max_steps=1).train().training_loss for kind in kinds}) == 1


def test_blank_rows_count_in_accuracy_and_in_no_group(make_trainer, tokenized):
    trainer, rows = make_trainer(), tokenized(40, seed=1)
    with pytest.warns(DebiasWarning, match="15 of 40 evaluation rows"):
        partly = trainer.evaluate(blanked(rows, 25))
    known, whole = trainer.evaluate(rows.select(range(25))), trainer.evaluate(rows)
    assert all(partly[key] == known[key] for key in {*known, *partly} if "/" in key or "worst" in key)
    assert partly["eval_accuracy"] == whole["eval_accuracy"] != known["eval_accuracy"]
    with pytest.warns(DebiasWarning, match="No group scores"):
        assert "eval_worst_group_accuracy" not in trainer.evaluate(blanked(rows, 0))
