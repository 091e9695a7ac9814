"""The default method, from prompts, on the papers' sets: Yelp, Beer and Waterbirds."""

from benchmarks.bench import Bench, Rows
from benchmarks.tables.suite import RUNS, by_set


def rows(bench: Bench) -> Rows:
    """A row per set."""
    runs = {title: RUNS[title] for title in ("erm", "biases-only", "prompts")}
    return by_set(bench, runs, ["yelp", "beer", "waterbirds"])
