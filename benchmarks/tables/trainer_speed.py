"""The cost of a GroupRobustTrainer step beside a stock Trainer step, on the same model and batches.

The two take turns, so that a machine whose speed drifts treats both alike. A step's time includes fetching its batch.
"""

import tempfile
import time
from itertools import pairwise
from statistics import median
from typing import Any

import numpy as np
from datasets import Dataset
from transformers import AutoModelForSequenceClassification, PrinterCallback, Trainer, TrainerCallback

from benchmarks.bench import Bench, Rows
from benchmarks.stock import TEXT_BASE
from hf_debias import GroupRobustTrainer, GroupRobustTrainingArguments

ROWS, TOKENS, STEPS, ROUNDS = 8, 32, 8, 6


class StepClock(TrainerCallback):
    """Notes the CPU time at the end of each step."""

    def __init__(self) -> None:
        self.times: list[float] = []

    def on_step_end(self, *args: Any, **kwargs: Any) -> None:
        """Note the time."""
        self.times.append(time.process_time())


def rows(bench: Bench) -> Rows:
    """The median CPU seconds of a step."""
    model = AutoModelForSequenceClassification.from_pretrained(bench.options.encoder or TEXT_BASE)
    rng, count = np.random.default_rng(0), ROWS * STEPS
    columns = {"label": rng.integers(2, size=count), "group": rng.choice(["a", "b"], count)}
    dataset = Dataset.from_dict({"input_ids": rng.integers(model.config.vocab_size, size=(count, TOKENS)), **columns})

    seconds: dict[type, list[float]] = {Trainer: [], GroupRobustTrainer: []}
    with tempfile.TemporaryDirectory() as folder:
        arguments = GroupRobustTrainingArguments(
            folder, max_steps=STEPS, per_device_train_batch_size=ROWS, save_strategy="no", disable_tqdm=True
        )
        for turn in range(bench.options.trials or ROUNDS):
            for kind in list(seconds)[:: (-1) ** turn]:
                clock = StepClock()
                trainer = kind(model, arguments, train_dataset=dataset, callbacks=[clock])
                trainer.remove_callback(PrinterCallback)
                trainer.train()
                seconds[kind] += [end - start for start, end in pairwise(clock.times)]
    stock, ours = (median(times) for times in seconds.values())
    yield ["Trainer", "GroupRobustTrainer", "ratio"]
    yield [f"{stock:.3f}", f"{ours:.3f}", f"{ours / stock:.3f}"]
