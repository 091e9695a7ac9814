"""Measure the tables that the docs publish, through hf_debias's public interface, and print them as Markdown."""

import argparse
import ast
import sys
from collections.abc import Iterable, Sequence
from importlib import import_module
from pathlib import Path

from benchmarks.bench import Bench
from benchmarks.sets import SETS
from hf_debias import InputError

TABLES = {path.stem.replace("_", "-"): path for path in sorted(Path(__file__).parent.glob("tables/[a-z]*.py"))}


def parser() -> argparse.ArgumentParser:
    """The options. Each table has its own defaults, which are those of the published figures."""
    titles = {name: ast.get_docstring(ast.parse(path.read_bytes())) or "" for name, path in TABLES.items()}
    listing = "\n".join(f"  {name:22}{text.splitlines()[0]}" for name, text in titles.items())
    parser = argparse.ArgumentParser(
        "python -m benchmarks",
        description=__doc__,
        epilog=f"tables:\n{listing}\n\nsets:\n  {', '.join(SETS)}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("tables", nargs="+", choices=TABLES, metavar="TABLE")
    add("--folder", type=Path, help="holds a folder per set; without it, the sets are built from their sources")
    add("--sets", nargs="+", choices=SETS, metavar="SET")
    add("--only", nargs="+", metavar="RUN", help="the runs to measure, by title; * stands for any text")
    add("--seeds", nargs="+", type=int, metavar="SEED", help="each run is done once per seed")
    add("--results", type=Path, metavar="FILE", help="keeps each finished run; one that it holds is not done again")
    add("--charts", type=Path, metavar="FOLDER", help="draw the tables' pictures there")
    add("--models", type=Path, metavar="FOLDER", help="keeps the stock models that some tables train")
    add("--encoder", help="the encoder of texts or images")
    add("--backbone", help="the CLIP-like model")
    add("--sentence-encoder", help="DoubleCCA's second encoder")
    add("--classifier", help="a stock classifier with the labels NEGATIVE and POSITIVE")
    add("--trials", type=int, help="repeats of a simulation or a timing")
    add("--rows", nargs="+", type=int, help="sizes of the data in a timing; else the most training rows")
    add("--peer-python", type=Path, metavar="PYTHON", help="one that has sentence-transformers[openvino], as a peer")
    add("--against", type=Path, metavar="CHECKOUT", help="another version of this project, to time beside it")
    return parser


def print_table(rows: Iterable[Sequence[str]]) -> None:
    """Print each row as soon as it is measured. The first holds the headings."""
    for number, row in enumerate(rows):
        print(f"| {' | '.join(row)} |" + ("" if number else "\n" + "|---" * len(row) + "|"), flush=True)


def main(arguments: Sequence[str] | None = None) -> int:
    """The exit status is 2 for bad input, and 1 if a run was refused and the others went on."""
    options = parser().parse_args(arguments)
    try:
        bench = Bench(options)
        for name in options.tables:
            table = import_module(f"benchmarks.tables.{TABLES[name].stem}")
            print(f"\n{name}\n")
            print_table(table.rows(bench))
            if options.charts and hasattr(table, "draw") and not bench.refused:
                options.charts.mkdir(parents=True, exist_ok=True)
                table.draw(bench, options.charts)
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        return 2
    return int(bench.refused)


if __name__ == "__main__":
    sys.exit(main())
