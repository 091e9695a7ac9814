"""Small stock classifiers that have learned a set's shortcut, for `repair` and `discover` to work on."""

import tempfile
from pathlib import Path

import transformers as tf
from PIL import Image

from benchmarks.bench import Bench
from benchmarks.sets import DataSet
from benchmarks.sources import downloads

TEXT_BASE, IMAGE_BASE = "sentence-transformers/all-MiniLM-L6-v2", "timm/resnet18.a1_in1k"
PIXELS = 128


def trained_on(data: DataSet, bench: Bench) -> Path:
    """The folder of a model that the stock Trainer tuned on `train` for three epochs. It is trained only once."""
    out = (bench.options.models or downloads() / "models") / f"{data.name}-{data.digest}"
    if (out / "config.json").exists():
        return out
    tf.set_seed(0)
    rows = data.label_free("train")
    ids = {name: index for index, name in enumerate(sorted(set(rows["label"])))}
    head = {"num_labels": len(ids), "id2label": dict(enumerate(ids)), "label2id": ids, "ignore_mismatched_sizes": True}
    if data.images:
        model = tf.AutoModelForImageClassification.from_pretrained(IMAGE_BASE, **head)
        model.config.pretrained_cfg |= dict.fromkeys(["input_size", "test_input_size"], (3, PIXELS, PIXELS))
        reader, rate = tf.TimmWrapperImageProcessor(model.config.pretrained_cfg), 5e-4
        inputs = [{"pixel_values": reader(Image.open(path).convert("RGB")).pixel_values[0]} for path in rows["image"]]
    else:
        model = tf.AutoModelForSequenceClassification.from_pretrained(TEXT_BASE, **head)
        reader, rate = tf.AutoTokenizer.from_pretrained(TEXT_BASE), 1e-4
        inputs = [reader(*texts, truncation=True) for texts in zip(*map(rows.__getitem__, data.inputs), strict=True)]
    examples = [{**each, "labels": ids[label]} for each, label in zip(inputs, rows["label"], strict=True)]
    settings = {"num_train_epochs": 3, "learning_rate": rate, "per_device_train_batch_size": 16}
    with tempfile.TemporaryDirectory() as scratch:
        arguments = tf.TrainingArguments(scratch, save_strategy="no", **settings)
        trainer = tf.Trainer(model, arguments, train_dataset=examples, processing_class=reader)
        for callback in (tf.ProgressCallback, tf.PrinterCallback):  # they would print into the table
            trainer.remove_callback(callback)
        trainer.train()
        trainer.save_model(str(out))
    return out
