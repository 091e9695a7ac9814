"""Peak memory of `hf-debias predict` by format and size, with a tiny encoder, so that the table's share shows.

Only the first format's runs encode; the others use the cache.
"""

import tempfile
from functools import partial
from pathlib import Path

from benchmarks.bench import Bench, Rows
from benchmarks.timing import python, random_encoder, write_texts

# By a file's ending, the method of `Dataset` that writes it.
FORMATS = {"csv": "", "jsonl": "to_json", "parquet": "to_parquet", "saved": "save_to_disk"}
_CONVERT = """
import sys, datasets
getattr(datasets.Dataset.from_csv(sys.argv[1], cache_dir="arrow"), sys.argv[2])(sys.argv[3])
"""


def rows(bench: Bench) -> Rows:
    """A row per size, in MiB."""
    formats = bench.chosen(FORMATS)
    yield ["rows", *formats]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        run = partial(python, env={"HF_DEBIAS_CACHE": folder / "cache"}, cwd=folder)
        train, encoder = write_texts(folder / "train.csv", 200), random_encoder(folder / "encoder", 16)
        run("-m", "hf_debias", "fit", train, "--method", "erm", "--encoder", encoder, "--out", "model")
        for count in bench.options.rows or [20_000, 200_000]:
            texts, cells = write_texts(folder / f"{count}.csv", count), []
            for kind, writer in formats.items():
                data = texts.with_suffix("" if kind == "saved" else f".{kind}")
                if writer:
                    run("-c", _CONVERT, texts, writer, data)
                out = f"{kind}-{count}{data.suffix or '.parquet'}"
                cells.append(
                    f"{run('-m', 'hf_debias', 'predict', 'model', data, '--out', out).peak_bytes / 2**20:,.0f}"
                )
            yield [f"{count:,}", *cells]
