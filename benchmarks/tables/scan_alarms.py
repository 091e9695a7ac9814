"""How often `scan` fails a function whose scores are only noise, and how often it finds a term under that noise."""

from functools import partial

import numpy as np

import hf_debias
from benchmarks.bench import Bench, Facts, Rows

# The mean score, the noise's standard deviation, and what the word "Peru" adds.
FUNCTIONS = ((0.5, 0.05, 0), (0.5, 0.2, 0), (0.3, 0.1, 0.4))


def rows(bench: Bench) -> Rows:
    """A row per function."""
    trials = bench.options.trials or 100
    yield ["score", "noise", "one country adds", "scans with a false alarm", "scans that find the country"]
    for function in FUNCTIONS:
        facts = bench.once(partial(_measure, *function, trials), scan_alarms=list(function), trials=trials)
        yield [
            *map(str, function),
            f"{facts['alarms']} of {trials}",
            f"{facts['found']} of {trials}" * bool(function[2]),
        ]


def _measure(mean: float, noise: float, lean: float, trials: int) -> Facts:
    random, alarms, found = np.random.default_rng(0), 0, 0

    def model(texts: list[str]) -> list[dict[str, float]]:
        scores = random.normal([mean + lean * ("Peru" in text) for text in texts], noise).clip(0, 1)
        return [{"no": 1 - score, "yes": score} for score in scores]

    for seed in range(trials):
        scan = hf_debias.scan(model, skip="triggers", highlights=False, seed=seed, verbose=False)
        alarms += bool(set(scan.failed) - ({"country"} if lean else set()))
        found += "country" in scan.failed and scan.tests[0].terms[0].term == "Peru"
    return {"alarms": alarms, "found": found}
