"""How long the quick commands take, beside importing `transformers.Trainer`. They take turns, and the median counts."""

import random
import tempfile
from pathlib import Path
from statistics import median

from benchmarks.bench import Bench, Rows
from benchmarks.sources import write_csv
from benchmarks.timing import python

AUDIT_ROWS = 10_000


def rows(bench: Bench) -> Rows:
    """A row per command."""
    yield ["command", "seconds", "CPU seconds"]
    with tempfile.TemporaryDirectory() as folder:
        rng, file = random.Random(0), Path(folder, "predictions.csv")
        cells = ([rng.choice("ab"), rng.choice("ab"), rng.choice("xyz")] for _ in range(AUDIT_ROWS))
        write_csv(file, ["label", "prediction", "group"], cells)
        commands = {
            "import Trainer": ["-c", "from transformers import Trainer"],
            "help": ["-m", "hf_debias", "--help"],
            f"audit of {AUDIT_ROWS:,} rows": ["-m", "hf_debias", "audit", str(file), "--group-column", "group"],
        }
        commands = bench.chosen(commands)
        rounds = [[python(*each) for each in commands.values()] for _ in range(bench.options.trials or 5)]
    for title, costs in zip(commands, zip(*rounds, strict=True), strict=True):
        yield [title, f"{median(each.wall for each in costs):.2f}", f"{median(each.cpu for each in costs):.2f}"]
