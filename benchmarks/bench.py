"""What every table is given: the command's options, and the runs that are already done."""

import argparse
import json
import math
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from fnmatch import fnmatchcase
from statistics import fmean, stdev
from typing import Any, Protocol, TypeVar

from benchmarks.sets import DataSet, load_set
from hf_debias import DebiasWarning, InputError

Rows = Iterator[Sequence[str]]
Facts = dict[str, Any]
PAPER_SEEDS = (5, 17, 20, 42, 66)

_T = TypeVar("_T")


class Run(Protocol):
    """A dataclass whose fields say all that shapes its model."""

    def measure(self, data: DataSet, seed: int, **models: str) -> Facts:
        """The `worst` group's and the `mean` accuracy on the test rows in percent, and any other facts."""


@dataclass(frozen=True)
class Score:
    """A run's facts, once per seed. There are none if it was refused."""

    seeds: list[Facts]

    def __getitem__(self, figure: str) -> float:
        return fmean(each[figure] for each in self.seeds) if self.seeds else math.nan

    def __str__(self) -> str:
        spread = stdev(each["worst"] for each in self.seeds) if len(self.seeds) > 1 else 0
        return cell(self["worst"], self["mean"], spread)

    @property
    def interval(self) -> str:
        """The worst group's 95% interval."""
        return f"{self['low']:.1f} to {self['high']:.1f}" if self.seeds else ""


def cell(worst: float, mean: float, spread: float = 0) -> str:
    """Worst-group accuracy ± its standard deviation over the seeds, with mean accuracy in brackets."""
    return "not run" if math.isnan(worst) else f"{worst:.1f}{f' ± {spread:.1f}' * (spread >= 0.05)} ({mean:.1f})"


def mean_cell(scores: Sequence[Score]) -> str:
    """The mean over several sets."""
    return cell(*(fmean(each[figure] for each in scores) for figure in ("worst", "mean")))


class Bench:
    """Runs are kept by what defines them, so tables share them. The code's version is no part of that."""

    def __init__(self, options: argparse.Namespace) -> None:
        self.options, self.refused = options, False
        self._done: dict[str, Facts] = {}
        if path := options.results:
            try:
                path.touch()
                lines = path.read_text(encoding="utf-8").splitlines()
                self._done = {_key(entry["run"]): entry["facts"] for entry in map(json.loads, lines)}
            except (OSError, ValueError, KeyError, TypeError) as error:
                raise InputError(f"Cannot keep results in {path} ({error}). Give another --results file.") from error

    @property
    def models(self) -> dict[str, str]:
        """The pretrained models that were named in place of the defaults."""
        return {
            name: model for name in ("encoder", "backbone", "sentence_encoder") if (model := vars(self.options)[name])
        }

    def sets(self, *default: str) -> list[DataSet]:
        """The sets of --sets, or else these."""
        return [load_set(name, self.options.folder) for name in dict.fromkeys(self.options.sets or default)]

    def seeds(self, *default: int) -> Sequence[int]:
        """The seeds of --seeds, or else these."""
        return self.options.seeds or default

    def chosen(self, runs: Mapping[str, _T]) -> dict[str, _T]:
        """Those of a table's runs that --only names."""
        patterns = self.options.only or ["*"]
        found = {title: run for title, run in runs.items() if any(fnmatchcase(title, each) for each in patterns)}
        if not found:
            raise InputError(f"--only names no run of this table. Choose from: {'; '.join(runs)}.")
        return found

    def once(self, measure: Callable[[], Facts], **run: Any) -> Facts:
        """The facts of the run that these keywords define, with its `warnings`. It is measured unless it was before."""
        if (key := _key(run)) not in self._done:
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always", DebiasWarning)
                facts = measure()
            ours = dict.fromkeys(str(each.message) for each in caught if issubclass(each.category, DebiasWarning))
            line = json.dumps({"run": run, "facts": facts | {"warnings": list(ours)}})
            if self.options.results:
                with self.options.results.open("a", encoding="utf-8") as file:
                    file.write(line + "\n")
            self._done[key] = json.loads(line)["facts"]
        return self._done[key]

    def score(self, data: DataSet, run: Run, seeds: Sequence[int]) -> Score:
        """A run on a set. One that hf_debias refuses does not cost the others their figures."""
        fields: Any = run
        about = {"set": data.name, "files": data.digest, type(run).__name__: asdict(fields), **self.models}

        def facts(seed: int) -> Facts:
            return self.once(lambda: run.measure(data, seed, **self.models), seed=seed, **about)

        try:
            return Score([facts(seed) for seed in self.seeds(*seeds)])
        except InputError as error:
            print(f"Not run on {data.name}: {error}", file=sys.stderr)
            self.refused = True
            return Score([])


def _key(run: Mapping[str, Any]) -> str:
    return json.dumps(run, sort_keys=True)
