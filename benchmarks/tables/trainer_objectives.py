"""Group DRO beside ERM in GroupRobustTrainer: one stock model, one start, one epoch, and groups from `add_groups`."""

import tempfile
from functools import partial

from datasets import ClassLabel, Dataset
from transformers import AutoModelForSequenceClassification, AutoTokenizer, PrinterCallback, set_seed

import hf_debias
from benchmarks.bench import Bench, Facts, Rows, cell
from benchmarks.sets import DataSet
from benchmarks.stock import TEXT_BASE


def rows(bench: Bench) -> Rows:
    """A row per set, with the interval of a paired bootstrap."""
    base = bench.options.encoder or TEXT_BASE
    yield ["set", "erm", "group_dro", "gain"]
    for data in bench.sets("multinli-sample"):
        said = {
            name: bench.once(partial(_train, data, base, name), objective=name, files=data.digest, base=base)["labels"]
            for name in ("erm", "group_dro")
        }
        test = data.split("test")
        report = hf_debias.audit(predictions=said, references=test["label"], groups=test[data.confounder])
        gain = report.comparison
        assert gain is not None
        cells = [cell(100 * each.worst_group_accuracy, 100 * each.accuracy) for each in (gain.baseline, report)]
        yield [data.name, *cells, f"{100 * gain.difference:.1f} ({100 * gain.low:.1f} to {100 * gain.high:.1f})"]


def _train(data: DataSet, base: str, objective: str) -> Facts:
    labels, tokenizer = ClassLabel(names=list(data.prompts["labels"])), AutoTokenizer.from_pretrained(base)
    train, test = (
        Dataset.from_dict(data.label_free(split))
        .cast_column("label", labels)
        .map(
            lambda rows: tokenizer(*(rows[name] for name in data.inputs), truncation=True, max_length=128), batched=True
        )
        for split in ("train", "test")
    )
    train = hf_debias.add_groups(train, data.prompts, encoder=base, **data.reading)
    set_seed(0)
    model = AutoModelForSequenceClassification.from_pretrained(base, num_labels=labels.num_classes)
    with tempfile.TemporaryDirectory() as folder:
        arguments = hf_debias.GroupRobustTrainingArguments(
            folder,
            num_train_epochs=1,
            learning_rate=1e-4,
            warmup_steps=0.1,
            per_device_train_batch_size=8,
            gradient_accumulation_steps=2,
            train_sampling_strategy="group_by_length",
            save_strategy="no",
            disable_tqdm=True,
            objective=objective,
        )
        trainer = hf_debias.GroupRobustTrainer(model, arguments, train_dataset=train, processing_class=tokenizer)
        trainer.remove_callback(PrinterCallback)
        trainer.train()
        arguments.train_sampling_strategy = "random"  # grouping by length would reorder the predictions
        return {"labels": labels.int2str(trainer.predict(test.remove_columns("label")).predictions.argmax(1).tolist())}
