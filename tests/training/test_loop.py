import copy

import pytest
import torch
from transformers import BertForSequenceClassification

from hf_debias.training.batches import Batches
from hf_debias.training.checkpoints import Checkpoint
from hf_debias.training.layers import TrainedLayers, _ActivationCache
from hf_debias.training.loop import TrainingLoop

ROWS = torch.arange(8)
TOKENS = torch.randint(5, 20, (8, 6), generator=torch.Generator().manual_seed(0))
TARGETS = torch.randn(8, 2, generator=torch.Generator().manual_seed(0))


class SquaredError:
    def __call__(self, logits, rows):
        return (logits - TARGETS[rows]).square().sum() / len(ROWS)

    def end_step(self):
        pass

    def state(self):
        return {}


@pytest.fixture
def model(tiny_bert_config):
    torch.manual_seed(0)
    return BertForSequenceClassification(tiny_bert_config()).eval()


def train(model, steps, learning_rate, *, on_cpu=True, **options):
    def collate(rows):
        return {"input_ids": TOKENS[rows]}

    layers = TrainedLayers(model, 1, body=model, output="logits", collate=collate, probe=ROWS[:2])
    batches = Batches(ROWS, torch.zeros(8), 8, seed=0, on_cpu=on_cpu)
    loop = TrainingLoop(layers, batches, SquaredError(), steps, learning_rate, **options)
    return loop.run(Checkpoint(None), progress=False)


@pytest.mark.parametrize("on_cpu", [True, False])
def test_a_stock_classifier_learns_any_loss_as_under_plain_adam(model, on_cpu):
    reference = copy.deepcopy(model)
    top = list(reference.bert.encoder.layer[-1].parameters())
    optimizer = torch.optim.Adam(top)
    for share in (1, 3 / 4, 2 / 4, 1 / 4):
        optimizer.zero_grad()
        SquaredError()(reference(TOKENS).logits, ROWS).backward()
        torch.nn.utils.clip_grad_norm_(top, 1.0)
        optimizer.param_groups[0]["lr"] = 1e-2 * share
        optimizer.step()
    model.bert.embeddings.requires_grad_(False)
    flags = [parameter.requires_grad for parameter in model.parameters()]
    assert train(model, 4, 1e-2, on_cpu=on_cpu) == 4
    torch.testing.assert_close(model.state_dict(), reference.state_dict(), atol=2e-4, rtol=0)
    assert [parameter.requires_grad for parameter in model.parameters()] == flags


@pytest.mark.parametrize(("steps", "taken"), [(5, 1), (1, 0)])
def test_a_run_that_diverges_stops_short_even_in_its_last_step(model, steps, taken):
    assert train(model, steps, 1e30) == taken


def test_a_step_has_the_same_rows_on_any_device():
    rows, lengths = torch.arange(50), torch.randint(9, (50,), generator=torch.Generator().manual_seed(0))
    cpu, accelerator = (Batches(rows, lengths, 16, seed=3, on_cpu=each) for each in (True, False))
    for number in range(2 * cpu.steps_per_epoch):
        (joined,), parts = accelerator.step(number), list(cpu.step(number))
        assert len(parts) == 4
        assert torch.equal(joined, torch.cat(parts))
    assert torch.equal(torch.cat(list(accelerator)).sort().values, rows)


@pytest.mark.parametrize(("epochs", "again", "written"), [(1, False, 0), (1, True, 2), (3, False, 2)])
def test_only_activations_that_will_be_read_are_written(tiny_bert_config, monkeypatch, epochs, again, written):
    keys, put = [], _ActivationCache.put
    monkeypatch.setattr(_ActivationCache, "put", lambda cache, key, states: keys.append(key) or put(cache, key, states))
    config = tiny_bert_config()
    config.num_hidden_layers = 2
    train(BertForSequenceClassification(config).eval(), epochs, 1e-3, runs_rows_again=again)
    assert len(keys) == 1 + written  # and the probe's
