"""Run by torchrun: train and evaluate as the folder's options.json says, and write down the outcome."""

import json
import sys
from pathlib import Path

from datasets import load_from_disk
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from hf_debias import GroupRobustTrainer, GroupRobustTrainingArguments

folder, name = Path(sys.argv[1]), sys.argv[2]
for run, options in json.loads((folder / "options.json").read_text()).items():
    trainer = GroupRobustTrainer(
        AutoModelForSequenceClassification.from_pretrained(name),
        GroupRobustTrainingArguments(folder, **options),
        train_dataset=load_from_disk(folder / "train"),
        eval_dataset=load_from_disk(folder / "eval"),
        processing_class=AutoTokenizer.from_pretrained(name),
    )
    trainer.train()
    trainer.save_model(folder / run)
    outcome = {"processes": trainer.args.world_size, "weights": trainer.group_weights, "metrics": trainer.evaluate()}
    (folder / f"{run}.{trainer.args.process_index}.json").write_text(json.dumps(outcome))
