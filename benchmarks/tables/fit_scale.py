"""Time and peak memory of a `fit` whose synthetic texts are all in the cache, with embeddings of 768 dimensions.

A first process fills the cache with a random encoder, and a second is timed. Each row takes about 8 KB of disk.
"""

import json
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.bench import Bench, Facts, Rows
from benchmarks.timing import PROMPTS, python, random_encoder, write_texts

SIZES = {"offsets": 270_000, "prift-refined": 2_700_000}
_FIT = """
import json, pathlib, sys, time
from hf_debias import fit
start = time.perf_counter()
fit("train.csv", json.loads(sys.argv[1]), method=sys.argv[2], encoder="encoder", verbose=False)
pathlib.Path("seconds").write_text(str(time.perf_counter() - start))
"""


def rows(bench: Bench) -> Rows:
    """A row per method and size."""
    yield ["method", "rows", "seconds", "peak GB"]
    for method, size in bench.chosen(SIZES).items():
        for count in bench.options.rows or [size]:
            facts = bench.once(partial(_measure, method, count), fit_scale=method, rows=count)
            yield [method, f"{count:,}", f"{facts['seconds']:.0f}", f"{facts['peak'] / 1e9:.1f}"]


def _measure(method: str, count: int) -> Facts:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        random_encoder(folder / "encoder", 768)
        write_texts(folder / "train.csv", count)
        for each in ("erm", method):
            cost = python("-c", _FIT, json.dumps(PROMPTS), each, env={"HF_DEBIAS_CACHE": folder / "cache"}, cwd=folder)
        return {"seconds": float((folder / "seconds").read_text()), "peak": cost.peak_bytes}
