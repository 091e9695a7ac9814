"""Time `worst_group_accuracy.compute` against fairlearn's MetricFrame, and check that they agree.

    python benchmarks/metrics_speed.py

Times are CPU seconds, the best of three runs.
"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import evaluate
import numpy as np
from fairlearn.metrics import MetricFrame
from sklearn.metrics import accuracy_score

import hf_debias  # noqa: F401  (lets evaluate find the metric)


def fairlearn_worst_group(predictions: Any, references: Any, groups: Any) -> float:
    """Worst-group accuracy the way a fairlearn user gets it."""
    features = {"label": references, "group": groups}
    frame = MetricFrame(metrics=accuracy_score, y_true=references, y_pred=predictions, sensitive_features=features)
    return frame.group_min()


def best_time(function: Callable[[], Any]) -> tuple[float, Any]:
    """The quickest of three calls, and their result."""
    seconds = []
    for _ in range(3):
        start = time.process_time()
        result = function()
        seconds.append(time.process_time() - start)
    return min(seconds), result


def main() -> None:
    """Print a Markdown table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    rows = parser.parse_args().rows
    rng = np.random.default_rng(0)
    references, groups = rng.integers(2, size=rows), rng.integers(4, size=rows)
    predictions = references ^ (rng.random(rows) < 0.05 * (1 + groups))
    names = np.array(["north", "south", "east", "west"])[groups]
    inputs = {
        "integer arrays": (predictions, references, groups),
        "arrays, string groups": (predictions, references, names),
        "lists, string groups": (predictions.tolist(), references.tolist(), names.tolist()),
    }
    metric = evaluate.load("worst_group_accuracy")
    print(f"| {rows:,} rows | `compute` | MetricFrame | ratio |\n|---|--:|--:|--:|")
    for title, (p, y, g) in inputs.items():
        ours, result = best_time(partial(metric.compute, predictions=p, references=y, groups=g))
        theirs, expected = best_time(partial(fairlearn_worst_group, p, y, g))
        np.testing.assert_allclose(result["worst_group_accuracy"], expected)
        print(f"| {title} | {ours:.3f} s | {theirs:.2f} s | {theirs / ours:.0f} |", flush=True)


if __name__ == "__main__":
    main()
