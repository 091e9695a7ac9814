"""The cost of reading a large CSV file whole, as `fit` does. No public function does only that."""

import tempfile
from pathlib import Path

from benchmarks.bench import Bench, Rows
from benchmarks.timing import python, write_texts

_READ = """
import sys
from hf_debias.data.tables import read_table
table = read_table(sys.argv[1], expect=["text", "label"])
table.texts("text"), table.values("label", ""), table.values("style", "")
"""


def rows(bench: Bench) -> Rows:
    """A row per size."""
    yield ["rows", "CPU seconds", "peak MiB"]
    for count in bench.options.rows or [270_000, 2_700_000]:
        with tempfile.TemporaryDirectory() as folder:
            cost = python("-c", _READ, write_texts(Path(folder, "train.csv"), count))
        yield [f"{count:,}", f"{cost.cpu:.1f}", f"{cost.peak_bytes / 2**20:,.0f}"]
