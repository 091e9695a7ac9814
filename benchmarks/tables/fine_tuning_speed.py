"""CPU seconds of `fit --fine-tune` from an empty cache, in this checkout and in any other that --against names.

Both run at once on a thread each, so that whatever else the machine does slows them alike.
"""

import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from benchmarks.bench import Bench, Rows
from benchmarks.sets import DataSet
from benchmarks.tables.second_fit import fit_command
from benchmarks.timing import Cost, python


def rows(bench: Bench) -> Rows:
    """A row per set and checkout."""
    checkouts = {"this": Path(__file__).parents[2]} | (
        {"other": bench.options.against} if bench.options.against else {}
    )
    yield ["set", "checkout", "CPU seconds", "times this one's", "peak GB"]
    for data in bench.sets("beer"):
        with ThreadPoolExecutor(len(checkouts)) as pool:
            costs = list(pool.map(partial(_cost, data, bench.options.encoder), checkouts.values()))
        for name, cost in zip(checkouts, costs, strict=True):
            yield [data.name, name, f"{cost.cpu:.0f}", f"{cost.cpu / costs[0].cpu:.2f}", f"{cost.peak_bytes / 1e9:.1f}"]


def _cost(data: DataSet, encoder: str | None, checkout: Path) -> Cost:
    with tempfile.TemporaryDirectory() as name:
        settings = {"PYTHONPATH": checkout.resolve(), "HF_DEBIAS_CACHE": Path(name, "cache"), "OMP_NUM_THREADS": 1}
        command = fit_command(data, data.prompts, Path(name, "model"), encoder)
        return python(*command, "--fine-tune", env=settings, cwd=checkout)
