"""Fine-tune a stock text classifier for its worst group, with groups inferred from prompts.

    hf-debias demo --out demo
    python examples/train_text_model.py demo

The folder holds train.csv (text, label), test.csv (text, label, style) and prompts.toml.
"""

import argparse

from datasets import Dataset
from transformers import AutoModelForSequenceClassification, AutoTokenizer, set_seed

import hf_debias

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("folder")
parser.add_argument("--model", default="intfloat/e5-small-v2")
parser.add_argument("--out", default="robust-text-model")
parser.add_argument("--steps", type=int, default=40)
parser.add_argument("--cpu", action="store_true", help="needed for several processes without a GPU")
args = parser.parse_args()

arguments = hf_debias.GroupRobustTrainingArguments(
    args.out,
    max_steps=args.steps,
    learning_rate=1e-4,
    eval_strategy="steps",
    eval_steps=0.5,
    save_steps=0.5,
    logging_steps=0.25,
    use_cpu=args.cpu,
)

with arguments.main_process_first():  # the other processes then find the embeddings in the cache
    train = Dataset.from_csv(f"{args.folder}/train.csv").class_encode_column("label")
    train = hf_debias.add_groups(train, f"{args.folder}/prompts.toml", encoder=args.model, verbose=arguments.should_log)
    labels = train.features["label"]
    test = Dataset.from_csv(f"{args.folder}/test.csv").rename_column("style", "group")
    test = test.cast_column("label", labels)

set_seed(0)
tokenizer = AutoTokenizer.from_pretrained(args.model)
model = AutoModelForSequenceClassification.from_pretrained(args.model, id2label=dict(enumerate(labels.names)))
train, test = (rows.map(lambda row: tokenizer(row["text"], truncation=True)) for rows in (train, test))

trainer = hf_debias.GroupRobustTrainer(
    model, arguments, train_dataset=train, eval_dataset=test, processing_class=tokenizer
)
trainer.train()
trainer.save_model()
