"""How often the audit's 95% intervals hold the true value, and how often it tells two classifiers apart."""

import numpy as np

from benchmarks.bench import Bench, Rows
from benchmarks.interval_coverage import BETTER_PAIRS, EQUAL_PAIRS, SCENARIOS, alarms, coverage


def rows(bench: Bench) -> Rows:
    """A row per simulation."""
    trials, rng = bench.options.trials or 2000, np.random.default_rng(0)
    yield ["simulation", "worst group", "accuracy gap", "opportunity gap", "odds gap", "called beyond noise"]
    for title, scenario in SCENARIOS.items():
        yield [title, *(f"{share:.1%}" for share in coverage(*np.broadcast_arrays(*scenario), trials, rng)), ""]
    for kind, pairs in {"equal": EQUAL_PAIRS, "different": BETTER_PAIRS}.items():
        for title, pair in pairs.items():
            yield [
                f"two {kind} classifiers: {title}",
                *[""] * 4,
                f"{alarms(*np.broadcast_arrays(*pair), trials, rng):.1%}",
            ]
