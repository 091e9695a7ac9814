"""Fine-tune a stock image classifier for its worst group, on synthetic pictures whose colour gives the label away.

python examples/train_image_model.py
"""

import argparse
import random
from typing import Any

from datasets import Dataset
from PIL import Image, ImageDraw
from transformers import AutoImageProcessor, AutoModelForImageClassification, set_seed

import hf_debias

SHAPES = ["circle", "square"]

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("--model", default="timm/resnet18.a1_in1k")
parser.add_argument("--out", default="robust-image-model")
parser.add_argument("--steps", type=int, default=30)
args = parser.parse_args()


def pictures(count: int, skew: float) -> Dataset:
    """White shapes. In a share `skew` of them, circles are on blue and squares on green."""
    rows = []
    for index in range(count):
        label = index % 2
        background = ["blue", "green"][label if index < skew * count else 1 - label]
        image = Image.new("RGB", (64, 64), background)
        pen = ImageDraw.Draw(image)
        x, y = random.randint(8, 30), random.randint(8, 30)
        (pen.rectangle if label else pen.ellipse)((x, y, x + 24, y + 24), fill="white")
        rows.append({"image": image, "label": label, "background": background})
    return Dataset.from_dict({column: [row[column] for row in rows] for column in rows[0]}).with_transform(prepare)


def prepare(rows: dict[str, Any]) -> dict[str, Any]:
    """The model's inputs. The trainer reads the groups from the data set, so they need not come along."""
    return {"pixel_values": processor(rows["image"], return_tensors="pt")["pixel_values"], "labels": rows["label"]}


set_seed(0)
processor = AutoImageProcessor.from_pretrained(args.model)
model = AutoModelForImageClassification.from_pretrained(
    args.model, id2label=dict(enumerate(SHAPES)), ignore_mismatched_sizes=True
)
arguments = hf_debias.GroupRobustTrainingArguments(
    args.out,
    group_column="background",
    max_steps=args.steps,
    learning_rate=1e-3,
    remove_unused_columns=False,  # the transform needs "image"
    save_strategy="no",
)
trainer = hf_debias.GroupRobustTrainer(
    model, arguments, train_dataset=pictures(200, 0.95), eval_dataset=pictures(40, 0.5), processing_class=processor
)
trainer.train()
print(f"Worst-group accuracy: {trainer.evaluate()['eval_worst_group_accuracy']:.0%}")
trainer.save_model()
