"""Subgroup, BPSN and BNSP AUC, as an `evaluate` module."""

from typing import Any

import numpy as np

from hf_debias.auditing.evaluate_metric import GroupMetric
from hf_debias.errors import InputError, listing
from hf_debias.scoring.columns import as_sequence, read_column
from hf_debias.scoring.continuous import as_fractions, from_half, read_scores
from hf_debias.scoring.grouping import check_not_ids, read_groups, split_attributes
from hf_debias.scoring.outcomes import scored_label
from hf_debias.scoring.ranking import AUCS, Ranking, power_mean


class SubgroupAuc(GroupMetric):
    """How well scores rank positives above negatives, within each group and between it and the rest."""

    predictions_are = "Each row's score for the positive class, on any scale. It may also be called prediction_scores."
    reads_scores = True
    usage = """\
    pos_label: The class that a high score stands for. By default 1 or True for such binary labels.
Returns:
    subgroup_auc, bpsn_auc, bnsp_auc: Power means (p = -5) over the groups. NaN if no group has the figure.
    overall_auc: Of all rows.
    ranking: Each group's count and three AUCs.
"""

    def _text_rows(self, predictions: Any, references: Any, groups: Any) -> dict[str, list[str]]:
        references, groups = _whole(references, groups)
        scores = list(map(repr, read_scores(predictions, "predictions").tolist()))
        return super()._text_rows(["0"] * len(scores), references, groups) | {"predictions": scores}

    def _score(self, predictions: Any, references: Any, groups: Any, **options: Any) -> dict[str, Any]:
        references, groups = _whole(references, groups)
        labels = read_column(references, "references", classes=True, known=())
        scores = read_scores(predictions, "predictions")
        if not len(labels):
            raise InputError("There are no rows to score. Pass at least one score with its reference and group.")
        if (positive := scored_label(labels.names, options.get("pos_label"))) is None:
            raise InputError(f"The labels are {listing(labels.names)}. Name the one of a high score with pos_label.")
        grouping = read_groups(
            groups, overlapping=options.get("overlapping", False), group_names=options.get("group_names"), marks=True
        )
        check_not_ids(grouping)
        ranking = Ranking(np.equal(labels.names, positive)[labels.codes], scores, grouping)
        if np.isin(scores, (0, 1)).all():
            self._warn(["Every score is 0 or 1, so these look like classes. Give the scores as prediction_scores."])
        return self._summarise(ranking, **options)

    def _summarise(self, ranking: Ranking, min_group_size: int = 1, **options: Any) -> dict[str, Any]:
        result: dict[str, Any] = {}
        groups = [{"group": n, "count": len(r)} for n, r in zip(ranking.grouping.names, ranking.members, strict=True)]
        for name in AUCS:
            aucs = ranking.aucs[name]
            result[name] = power_mean(np.array([a.value for a in aucs if not a.undefined and a.rows >= min_group_size]))
            for group, auc in zip(groups, aucs, strict=True):
                group[name] = auc.value
            for reason in sorted({auc.undefined for auc in aucs if auc.undefined}):
                lacking = listing(g["group"] for g, auc in zip(groups, aucs, strict=True) if auc.undefined == reason)
                self._warn([f"{name} is undefined for {lacking}, and its mean leaves that out: {reason}."])
        return result | {"overall_auc": ranking.overall_auc().value, "ranking": groups}


def _whole(references: Any, groups: Any) -> tuple[Any, dict[str, Any]]:
    """Labels and identities that are fractions of raters count from 0.5."""

    def whole(values: Any) -> Any:
        if (fractions := as_fractions(values, lists=True)) is None:
            return values
        return from_half(fractions) if fractions.ndim == 1 else list(from_half(fractions))

    return whole(as_sequence(references, "references")), {n: whole(v) for n, v in split_attributes(groups).items()}
