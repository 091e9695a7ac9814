"""Group DRO beside ERM on MultiNLI: one stock model, one start, and negation told by keywords.

    python benchmarks/trainer_objectives.py FOLDER

FOLDER holds train.csv and test.csv with the columns premise, hypothesis and label. The test file also has negation.
"""

import argparse
import tempfile
from pathlib import Path

from datasets import ClassLabel, Dataset
from transformers import AutoModelForSequenceClassification, AutoTokenizer, set_seed

import hf_debias
from hf_debias.data.tables import read_table

PAIR = ["premise", "hypothesis"]
LABELS = ClassLabel(names=["entailment", "neutral", "contradiction"])
RUNS = {"erm": {"objective": "erm"}, "group_dro": {"objective": "group_dro"}}


def main() -> None:
    """Train both, and print their audit."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", default="sentence-transformers/all-MiniLM-L6-v2")
    parser.add_argument("--epochs", type=float, default=1)
    args = parser.parse_args()

    tokenizer = AutoTokenizer.from_pretrained(args.model)
    train, test = (
        Dataset.from_dict(read_table(args.folder / name).columns)
        .cast_column("label", LABELS)
        .map(lambda rows: tokenizer(*(rows[column] for column in PAIR), truncation=True, max_length=128), batched=True)
        for name in ("train.csv", "test.csv")
    )
    train = hf_debias.add_groups(train, Path(__file__).parent / "prompts/multinli.toml", text_column=PAIR)
    test = test.map(lambda row: {"tokens": len(row["input_ids"])}).sort("tokens")

    predictions = {}
    for name, options in RUNS.items():
        set_seed(0)
        model = AutoModelForSequenceClassification.from_pretrained(args.model, num_labels=LABELS.num_classes)
        with tempfile.TemporaryDirectory() as folder:
            arguments = hf_debias.GroupRobustTrainingArguments(
                folder,
                num_train_epochs=args.epochs,
                learning_rate=1e-4,
                warmup_steps=0.1,
                per_device_train_batch_size=8,
                gradient_accumulation_steps=2,
                train_sampling_strategy="group_by_length",
                save_strategy="no",
                **options,
            )
            trainer = hf_debias.GroupRobustTrainer(model, arguments, train_dataset=train, processing_class=tokenizer)
            trainer.train()
            arguments.train_sampling_strategy = "random"  # grouping by length would reorder the predictions
            predictions[name] = LABELS.int2str(trainer.predict(test).predictions.argmax(1).tolist())
    references = LABELS.int2str(list(test["label"]))
    print(hf_debias.audit(predictions=predictions, references=references, groups={"negation": list(test["negation"])}))


if __name__ == "__main__":
    main()
