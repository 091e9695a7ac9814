from dataclasses import replace

import pytest
import torch
from transformers import BertModel

from hf_debias.fitting.fine_tuning import workflow
from hf_debias.judging.judge import Judge


@pytest.fixture(scope="session")
def deep_encoder(tmp_path_factory, tiny_tokenizer, tiny_bert_config):
    """Folder of a random BERT of three layers, with dropout."""
    folder, config = tmp_path_factory.mktemp("deep"), tiny_bert_config()
    config.update({"num_hidden_layers": 3, "hidden_dropout_prob": 0.1})
    torch.manual_seed(0)
    BertModel(config).save_pretrained(folder)
    tiny_tokenizer.save_pretrained(folder)
    return str(folder)


@pytest.fixture
def fine_tune(fit, reviews, deep_encoder):
    def run(train=None, **options):
        settings = {"fine_tune": True, "epochs": 1, "learning_rate": 3e-3, "encoder": deep_encoder, **options}
        return fit(train or reviews(96, skew=0.7), **settings)

    return run


class PartialJudge(Judge):
    def lead(self, *race):
        return replace(super().lead(*race), wins=True)


def let_tuned_win(patch):
    """The reviews are so easy that a frozen encoder is hard to beat. With that decided, cross-fitting is wasted."""
    patch.setattr(workflow, "Judge", PartialJudge)
    patch.setattr(
        workflow, "held_out_outputs", lambda fit, split: fit.solution.outputs(fit.problem.features[split.held])
    )


@pytest.fixture
def tuned_wins(monkeypatch):
    let_tuned_win(monkeypatch)
