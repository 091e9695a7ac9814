import pytest
from datasets import Dataset
from transformers import AutoModelForSequenceClassification

from hf_debias import GroupRobustTrainer, GroupRobustTrainingArguments


@pytest.fixture(scope="session")
def tokenized(tiny_tokenizer, reviews):
    """Make a tokenized data set with a string column `group`."""

    def make(count=32, seed=0):
        columns = reviews(count, skew=0.7, seed=seed)
        labels = [int(label == "ok") for label in columns["label"]]
        return Dataset.from_dict({**tiny_tokenizer(columns["text"]), "label": labels, "group": columns["style"]})

    return make


@pytest.fixture(scope="session")
def training_options():
    """Plain SGD, so that a wrongly scaled loss shows in the weights."""
    quiet = {"report_to": "none", "disable_tqdm": True, "use_cpu": True, "save_strategy": "no"}
    steps = {"optim": "sgd", "learning_rate": 0.02, "lr_scheduler_type": "constant", "max_grad_norm": 0, "max_steps": 3}
    return quiet | steps | {"per_device_train_batch_size": 8}


@pytest.fixture
def make_trainer(tmp_path, tiny_classifier, tiny_tokenizer, tokenized, training_options):
    def make(trainer=(), **options):
        arguments = GroupRobustTrainingArguments(
            **{"output_dir": tmp_path, "dro_step_size": 0.3, **training_options, **options}
        )
        defaults = {
            "model": AutoModelForSequenceClassification.from_pretrained(tiny_classifier),
            "train_dataset": tokenized(),
            "eval_dataset": tokenized(11, seed=1),
            "processing_class": tiny_tokenizer,
        }
        return GroupRobustTrainer(args=arguments, **{**defaults, **dict(trainer)})

    return make
