"""What changed from a baseline to another classifier, as plain data that can be saved and read back."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal

import numpy as np

from hf_debias.scoring.bootstrap import difference_interval
from hf_debias.scoring.estimates import Estimator
from hf_debias.scoring.paired import BEFORE, MATCHED, Paired, PairedRows, paired_auc
from hf_debias.scoring.ranking import Ranking
from hf_debias.scoring.scores import lowest, without_nan
from hf_debias.scoring.thresholds import DEFAULT_THRESHOLD


@dataclass(frozen=True)
class GroupChange:
    """One group value's figures, or without a `group` those of all rows.

    In the `matched` rates, `before` is the baseline with only its threshold moved, to the other's overall recall.
    """

    group: str | None
    negatives: int
    positives: int
    false_positive_rate: Paired
    false_negative_rate: Paired
    matched_false_positive_rate: Paired
    matched_false_negative_rate: Paired
    auc: Paired


@dataclass(frozen=True)
class BeforeAfter:
    """Two classifiers on the same rows. It holds no row, and no name of a file or model.

    Attributes:
        count: The number of rows.
        attribute: What the group values are values of.
        inferred: The attributes that were not known for every row. If there are any, figures of groups are estimates.
        answers: The rows whose inferred attributes are known. With none, nothing holds for the true groups.
        worst_group_accuracy: At each classifier's own threshold.
        matched_worst_group_accuracy: Against the baseline at equal recall. It needs two classes and its scores.
        positive_label: The class that is flagged. Without one, the attributes below are empty.
        thresholds: The baseline's and the other's. None where the predictions did not come from one.
        matched_threshold: Where the baseline has the other's recall.
        tied_share: If that threshold falls among tied scores, the share of them that counts as flagged.
        overall: The figures of all rows.
        groups: The figures of each group value that has rows.
    """

    count: int
    attribute: str
    inferred: list[str]
    answers: int
    worst_group_accuracy: Paired
    matched_worst_group_accuracy: Paired = field(default_factory=Paired)
    positive_label: str | None = None
    thresholds: list[float | None] = field(default_factory=lambda: [None, None])
    matched_threshold: float | None = None
    tied_share: float | None = None
    overall: GroupChange | None = None
    groups: list[GroupChange] = field(default_factory=list)

    @classmethod
    def of(
        cls,
        rows: PairedRows,
        rankings: Sequence[Ranking | None],
        thresholds: Sequence[float | None],
        inferred: list[str],
        estimator: Estimator | None,
    ) -> "BeforeAfter":
        """Measure. `rankings` hold each classifier's scores, and an `estimator` is one of `rows.classifiers`."""
        answers = int(estimator.guesses.answered.sum()) if estimator else 0
        facts = cls(len(rows.first.correct), rows.first.grouping.title, inferred, answers, _worst(rows, estimator))
        if rows.positive_label is None:
            return facts
        *groups, overall = _changes(rows, rankings, estimator)
        return replace(
            facts,
            matched_worst_group_accuracy=rows.worst_group_at_equal_recall(estimator),
            positive_label=rows.positive_label,
            thresholds=list(map(_threshold, thresholds, rankings, rows.flagged)),
            matched_threshold=rows.sweep.threshold(rows.position) if rows.sweep else None,
            tied_share=(rows.position % 1 or None) if rows.sweep else None,
            overall=overall,
            groups=[each for each in groups if each.negatives + each.positives and (rows.binary or not estimator)],
        )

    @property
    def outcome(self) -> Literal["gain", "threshold", "loss", "noise", "unknown"]:
        """What the change in worst-group accuracy amounts to. "threshold" is a rise that moving one may explain."""
        own, matched, overall = self.worst_group_accuracy, self.matched_worst_group_accuracy, self.overall
        if np.isnan(own.difference) or (self.inferred and not self.answers):
            return "unknown"
        if not own.low > 0:
            return "loss" if own.high < 0 else "noise"
        if not np.isnan(matched.difference):
            return "gain" if matched.low > 0 else "threshold"
        rates = [overall.false_positive_rate, overall.false_negative_rate] if overall else []
        traded = any(each.low > 0 for each in rates) and any(each.high < 0 for each in rates)
        return "threshold" if traded else "gain"

    def to_dict(self) -> dict[str, Any]:
        """Strict JSON data: None stands for what is undefined."""
        return without_nan(asdict(self))

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> "BeforeAfter":
        """The facts that `to_dict` gave."""
        overall = data["overall"] and GroupChange(**_with_pairs(data["overall"]))
        groups = [GroupChange(**_with_pairs(each)) for each in data["groups"]]
        return cls(**_with_pairs({**data, "overall": overall, "groups": groups}))


def _with_pairs(data: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: Paired(**{k: v for k, v in value.items() if v is not None}) if isinstance(value, Mapping) else value
        for name, value in data.items()
    }


def _worst(rows: PairedRows, estimator: Estimator | None) -> Paired:
    rates = [estimator.accuracies(i)[0] if estimator else rows.classifiers[i].group_accuracies for i in (0, -1)]
    if lowest(rates[0]) is None:
        return Paired()
    bounds = estimator.difference_interval() if estimator else difference_interval(rows.first, rows.second, rows.seed)
    before, after = (float(each.values[lowest(each)]) for each in rates)
    return Paired.within(before, after, bounds)


def _changes(rows: PairedRows, rankings: Sequence[Ranking | None], estimator: Estimator | None) -> list[GroupChange]:
    """The figures of each group value, and last of all rows."""
    names: list[str | None] = [*rows.first.grouping.names, None]
    sampled = estimator if rows.binary else None
    own, matched, counts = rows.error_rates(BEFORE, sampled), rows.error_rates(MATCHED, sampled), rows.counts(sampled)
    changes = []
    for value, name in enumerate(names):
        negative, positive = value, len(names) + value
        first, second = rankings
        if first is None or second is None:
            auc = Paired()
        elif estimator and name is not None:
            auc = Paired(first.aucs["subgroup_auc"][value].value, second.aucs["subgroup_auc"][value].value)
        else:
            auc = paired_auc(first.scores, second.scores, rows.cells[negative], rows.cells[positive])
        rates = own[negative], own[positive], matched[negative], matched[positive]
        changes.append(GroupChange(name, counts[negative], counts[positive], *rates, auc))
    return changes


def _threshold(given: float | None, ranking: Ranking | None, flagged: np.ndarray) -> float | None:
    """A model that picks the likelier of two classes has a threshold too."""
    if given is not None or ranking is None:
        return given
    is_cut = (flagged == (ranking.scores > DEFAULT_THRESHOLD)) | (ranking.scores == DEFAULT_THRESHOLD)
    return DEFAULT_THRESHOLD if is_cut.all() else None
