"""A first `hf-debias fit` into an empty cache, and a second with every prompt reworded."""

import tempfile
from pathlib import Path
from typing import Any

import tomli_w

from benchmarks.bench import Bench, Rows
from benchmarks.sets import DataSet
from benchmarks.sources import write_csv
from benchmarks.timing import python


def rows(bench: Bench) -> Rows:
    """A row per set and fit."""
    yield ["set", "fit", "seconds", "CPU seconds"]
    for data in bench.sets("yelp"):
        with tempfile.TemporaryDirectory() as name:
            for title, prompts in {"first": data.prompts, "second": _reworded(data.prompts)}.items():
                command = fit_command(data, prompts, Path(name, title), bench.options.encoder)
                cost = python(*command, env={"HF_DEBIAS_CACHE": Path(name, "cache")})
                yield [data.name, title, f"{cost.wall:.0f}", f"{cost.cpu:.0f}"]


def fit_command(data: DataSet, prompts: dict[str, Any], out: Path, encoder: str | None) -> list[object]:
    """Python's arguments for a fit of this set's training rows, without their confounder."""
    train = data.label_free("train")
    write_csv(out.with_suffix(".csv"), train, zip(*train.values(), strict=True))
    out.with_suffix(".toml").write_text(tomli_w.dumps(prompts), encoding="utf-8")
    options = ["--prompts", out.with_suffix(".toml"), "--out", out, *(["--encoder", encoder] if encoder else [])]
    return ["-m", "hf_debias", "fit", out.with_suffix(".csv"), *options]


def _reworded(prompts: Any) -> Any:
    """The same prompts in words that the cache does not hold. Keywords stay."""
    if isinstance(prompts, dict):
        return prompts if "keywords" in prompts else {key: _reworded(value) for key, value in prompts.items()}
    return list(map(_reworded, prompts)) if isinstance(prompts, list) else f"{prompts} (again)"
