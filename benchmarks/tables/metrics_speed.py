"""`worst_group_accuracy.compute` beside fairlearn's MetricFrame, which must agree. CPU seconds, best of three."""

from collections.abc import Callable
from functools import partial
from typing import Any

import evaluate
import numpy as np
from fairlearn.metrics import MetricFrame
from sklearn.metrics import accuracy_score

import hf_debias  # noqa: F401  (lets evaluate find the metric)
from benchmarks.bench import Bench, Rows
from benchmarks.timing import timed


def fairlearn_worst_group(predictions: Any, references: Any, groups: Any) -> float:
    """Worst-group accuracy the way a fairlearn user gets it."""
    features = {"label": references, "group": groups}
    frame = MetricFrame(metrics=accuracy_score, y_true=references, y_pred=predictions, sensitive_features=features)
    return frame.group_min()


def best_time(function: Callable[[], Any]) -> tuple[float, Any]:
    """The quickest of three calls, and their result."""
    return min((timed(function) for _ in range(3)), key=lambda each: each[0])


def rows(bench: Bench) -> Rows:
    """A row per kind of input."""
    count = (bench.options.rows or [1_000_000])[0]
    rng = np.random.default_rng(0)
    references, groups = rng.integers(2, size=count), rng.integers(4, size=count)
    predictions = references ^ (rng.random(count) < 0.05 * (1 + groups))
    names = np.array(["north", "south", "east", "west"])[groups]
    inputs = {
        "integer arrays": (predictions, references, groups),
        "arrays, string groups": (predictions, references, names),
        "lists, string groups": (predictions.tolist(), references.tolist(), names.tolist()),
    }
    metric = evaluate.load("worst_group_accuracy")
    yield [f"{count:,} rows", "`compute`", "MetricFrame", "ratio"]
    for title, (p, y, g) in inputs.items():
        ours, result = best_time(partial(metric.compute, predictions=p, references=y, groups=g))
        theirs, expected = best_time(partial(fairlearn_worst_group, p, y, g))
        np.testing.assert_allclose(result["worst_group_accuracy"], expected)
        yield [title, f"{ours:.3f}", f"{theirs:.2f}", f"{theirs / ours:.0f}"]
