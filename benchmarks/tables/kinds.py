"""The methods of `zero_shot` with the kinds of each label, beside the confounder's phrases."""

from benchmarks.bench import Bench, Rows
from benchmarks.runs import ZeroShot
from benchmarks.tables.zero_shot import by_method

METHODS = ("perception", "doublecca+perception", "orth-cali", "doublecca+orth-cali", "plain", "doublecca")


def rows(bench: Bench) -> Rows:
    """A row per method."""
    return by_method(bench, {name: ZeroShot(name, kinds=True) for name in METHODS})
