"""An audit of scores, with every interval, beside fairlearn's MetricFrame, which must agree.

Times are CPU seconds of one run. Memory is the peak of the whole process, data included, before fairlearn is imported,
so measure no other table in the same command.
"""

import resource
from functools import partial
from typing import Any

import numpy as np

from benchmarks.bench import Bench, Rows
from benchmarks.timing import peak_bytes, timed
from hf_debias import audit

GROUPS = 24


def fairlearn_figures(references: np.ndarray, scores: np.ndarray, groups: Any, **bootstrap: Any) -> Any:
    """Four of the audit's figures per group. MetricFrame takes no overlapping groups, and has no BPSN or BNSP."""
    from fairlearn.metrics import MetricFrame, false_negative_rate, false_positive_rate, selection_rate
    from sklearn.metrics import roc_auc_score

    metrics = {each.__name__: each for each in (false_positive_rate, false_negative_rate, selection_rate)}
    return MetricFrame(
        metrics=metrics | {"subgroup_auc": lambda truth, _, scores: roc_auc_score(truth, scores)},
        y_true=references,
        y_pred=(scores >= 0.5).astype(int),
        sensitive_features=groups,
        sample_params={"subgroup_auc": {"scores": scores}},
        **bootstrap,
    ).by_group


def rows(bench: Bench) -> Rows:
    """A row per call. Real intervals would need hundreds of fairlearn's resamples."""
    count, resamples, rng = (bench.options.rows or [1_000_000])[0], bench.options.trials or 2, np.random.default_rng(0)
    references, values = (rng.random(count) < 0.1).astype(int), rng.integers(GROUPS, size=count)
    scores = 1 / (1 + np.exp(2 - 3 * references - values / GROUPS - rng.normal(size=count)))
    identities = {f"identity {i}": rng.random(count) ** 7 for i in range(GROUPS)}  # a tenth reach 0.5

    def audited(groups: Any) -> dict[str, Any]:
        return audit(scores=scores, references=references, groups=groups, overlapping=groups is identities).to_dict()

    yield ["", "CPU seconds", "peak MB"]
    reports = []
    for title, groups in (("24 group values", values), ("24 overlapping columns of fractions", identities)):
        seconds, report = timed(partial(audited, groups))
        reports.append(report)
        yield [
            f"audit, {title}",
            f"{seconds:.2f}",
            f"{peak_bytes(resource.getrusage(resource.RUSAGE_SELF)) / 2**20:.0f}",
        ]
    fairlearn_figures(references[:2000], scores[:2000], values[:2000] % 2)  # its imports are not timed
    bootstrap = {"n_boot": resamples, "ci_quantiles": [0.025, 0.975], "random_state": 0}
    ours = [ranking | rates for ranking, rates in zip(reports[0]["ranking"], reports[0]["rates"], strict=True)]
    for title, options in {"no intervals": {}, f"{resamples} resamples": bootstrap}.items():
        seconds, theirs = timed(partial(fairlearn_figures, references, scores, values, **options))
        for name, expected in theirs.items():
            np.testing.assert_allclose([group[name] for group in ours], expected)
        yield [f"fairlearn, {title}", f"{seconds:.2f}", ""]
