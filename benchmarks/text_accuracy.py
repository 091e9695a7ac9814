"""Mean and worst-group accuracy of text methods on a folder that holds train.csv and test.csv.

    python benchmarks/text_accuracy.py FOLDER PROMPTS [RUN ...] [--fine-tune] [--encoder NAME]

A run is METHOD or METHOD:ASSIGNMENT. The confounder's column is removed from the training rows unless the assignment
is `oracle`. The paper's method depends on its seed, so it is averaged over the paper's five.
"""

import argparse
import time
from pathlib import Path
from statistics import mean
from typing import Any

import hf_debias
from hf_debias.data.prompts import read_prompts
from hf_debias.data.tables import read_table
from hf_debias.text.settings import DEFAULT_ENCODER

PAPER_SEEDS = (5, 17, 20, 42, 66)
RUNS = ["erm", "prift", "prift-refined", "prift-refined:oracle"]


def read_split(path: Path) -> dict[str, list[Any]]:
    """A file's columns. Beer-Concept-Occur has its confounder only as the parity of a group number."""
    columns = read_table(path).columns
    if "rationale" in columns:
        columns["concept"] = [("appearance", "aroma")[int(group) % 2] for group in columns["group_ids"]]
    columns.pop("group_ids", None)
    return columns


def main() -> None:
    """Print one line per run."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("prompts", type=Path)
    parser.add_argument("runs", nargs="*", default=RUNS)
    parser.add_argument("--encoder", default=DEFAULT_ENCODER)
    parser.add_argument("--text-column", action="append")
    parser.add_argument("--fine-tune", action="store_true")
    parser.add_argument("--epochs", type=float)
    parser.add_argument("--objective")
    args = parser.parse_args()

    train, test = read_split(args.folder / "train.csv"), read_split(args.folder / "test.csv")
    confounders = {confounder.name for confounder in read_prompts(args.prompts).confounders}
    options = {"encoder": args.encoder, "text_column": args.text_column or "text", "verbose": False}
    options |= {"fine_tune": args.fine_tune, "epochs": args.epochs, "objective": args.objective, "eval_data": test}
    for run in args.runs:
        method, _, assignment = run.partition(":")
        rows = {name: cells for name, cells in train.items() if assignment == "oracle" or name not in confounders}
        start, results = time.process_time(), []
        for seed in PAPER_SEEDS if method == "prift" and not args.fine_tune else [0]:
            model = hf_debias.fit(
                rows, args.prompts, method=method, assignment=assignment or None, seed=seed, **options
            )
            results.append(list(model.config.fit_settings["evaluation"].values())[-1])
        worst, accuracy = (100 * mean(each[key] for each in results) for key in ("worst_group_accuracy", "accuracy"))
        low, high = (
            100 * mean(r["intervals"]["worst_group_accuracy"][end] for r in results) for end in ("low", "high")
        )
        seconds = (time.process_time() - start) / len(results)
        print(f"{run:22} worst group {worst:.1f} ({low:.1f} to {high:.1f})  mean {accuracy:.1f}  {seconds:.0f} CPU s")


if __name__ == "__main__":
    main()
