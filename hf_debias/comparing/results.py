"""One method's figures over the seeds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any

import numpy as np

from hf_debias.auditing.held_out import audit_classifiers
from hf_debias.auditing.results import FIGURES
from hf_debias.comparing.trials import Trial, Trials
from hf_debias.scoring.scores import score_groups


@dataclass(frozen=True)
class MethodResult:
    """One method's figures as fractions, each the mean over the seeds, and NaN where undefined.

    `spread` is the standard deviation of worst-group accuracy over the seeds. `group_labels` says which true
    confounder values the method read.
    """

    method: str
    group_labels: str
    accuracy: float
    worst_group_accuracy: float
    spread: float
    accuracy_gap: float
    equal_opportunity_gap: float
    equalized_odds_gap: float

    @classmethod
    def of(cls, trial: Trial, references: Sequence[str], groups: Any, *, overlapping: bool = False) -> "MethodResult":
        """Score a trial."""
        runs = [score_groups(run, references, groups, overlapping=overlapping).headline() for run in trial.predictions]
        return cls._averaged(trial, runs)

    @classmethod
    def among(cls, trial: Trial, trials: Trials) -> "MethodResult":
        """Score a trial on the rows of `trials`. Where their groups are not all known, the figures are estimates."""
        if not trials.attributes:
            return cls.of(trial, trials.references, trials.grouping)
        audits = (
            audit_classifiers({"": run}, trials.references, trials.attributes)[0][""] for run in trial.predictions
        )
        return cls._averaged(trial, [{name: getattr(report, name) for name in FIGURES} for report in audits])

    @classmethod
    def of_labels(cls, results: Sequence["MethodResult"]) -> "MethodResult":
        """One method's results for several labels as one: their mean accuracy, their worst group, their widest gaps."""
        worst, accuracy = min(results, key=lambda each: each.worst_group_accuracy), fmean(r.accuracy for r in results)
        gaps: dict[str, Any] = {
            name: float(np.fmax.reduce([getattr(each, name) for each in results]))
            for name in ("equal_opportunity_gap", "equalized_odds_gap")
        }
        return replace(worst, accuracy=accuracy, accuracy_gap=accuracy - worst.worst_group_accuracy, **gaps)

    @classmethod
    def _averaged(cls, trial: Trial, runs: Sequence[Mapping[str, float]]) -> "MethodResult":
        worst = [run["worst_group_accuracy"] for run in runs]
        spread = float(np.std(worst, ddof=1)) if len(runs) > 1 else np.nan
        means = {name: float(np.mean([run[name] for run in runs])) for name in runs[0]}
        return cls(trial.method, trial.group_labels, spread=spread, **means)
