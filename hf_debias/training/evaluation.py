"""Group scores for a Trainer's evaluation."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from hf_debias.auditing.trainer_metrics import make_compute_metrics, predicted_classes
from hf_debias.errors import warn
from hf_debias.training.arguments import GAPS
from hf_debias.training.groups import answer_names
from hf_debias.training.rows import group_names

_NO_ROW = -1


class PredictionLog:
    """What was predicted for each row. Keeping them by row number makes batches, their order and repeats not matter."""

    def __init__(self) -> None:
        self._batches: list[Tensor] = []

    def add(self, rows: Tensor, logits: Tensor, labels: Tensor) -> None:
        """Note one batch."""
        logits = logits.detach().reshape(len(rows), -1).float().cpu()
        if labels.ndim == 2 and labels.shape[1] > 1:
            predicted, labels = logits > 0, labels >= 0.5
        else:
            predicted = torch.from_numpy(predicted_classes(logits.numpy()))
        self._batches.append(torch.column_stack([each.cpu().long() for each in (rows, predicted, labels)]))

    def gather(self, accelerator: Any, cells: list[Any]) -> "Evaluated":
        """The labelled rows of all processes, with their groups from `cells`. Every process has to call this."""
        own = torch.cat(self._batches or [torch.full((1, 3), _NO_ROW)])  # every process has to send something
        for side in (0, 1):
            own = accelerator.pad_across_processes(own.to(accelerator.device), dim=side, pad_index=_NO_ROW)
        table = accelerator.gather(own).cpu().numpy()
        table = table[table[:, -1] >= 0]
        table = table[np.unique(table[:, 0], return_index=True)[1]]
        rows, predicted, labels = table.T if table.shape[1] == 3 else (table[:, 0], *np.hsplit(table[:, 1:], 2))
        names = group_names([cells[row] for row in rows])
        known = np.array([name is not None for name in names], dtype=bool)
        if known.any() and not known.all():
            warn(
                f"{(~known).sum():,} of {len(rows):,} evaluation rows have no group. They count in "
                "accuracy, and in no group's score."
            )
        accuracy = float(np.mean(predicted == labels)) if len(rows) else np.nan
        return Evaluated(predicted[known], labels[known], [name for name in names if name is not None], accuracy)


@dataclass(frozen=True)
class Evaluated:
    """The rows that have a label and a group, and the `accuracy` of all that have a label.

    `predicted` and `labels` hold a class per row [n], or a 0 or 1 for each of several labels [n, labels].
    """

    predicted: np.ndarray
    labels: np.ndarray
    groups: list[str]
    accuracy: float

    def scores(self, id2label: dict[int, str]) -> dict[str, float]:
        """The figures of `make_compute_metrics`. Of several labels, the worst group and the widest gaps of any."""
        if self.labels.ndim == 1:
            scores = make_compute_metrics(self.groups, id2label=id2label)((self.predicted, self.labels))
        else:
            names = answer_names(id2label, self.labels.shape[1])
            parts = [
                make_compute_metrics(self.groups, id2label=dict(enumerate(names[2 * index : 2 * index + 2])))(own)
                for index, own in enumerate(zip(self.predicted.T, self.labels.T, strict=True))
            ]
            scores = {key: figure for part in parts for key, figure in part.items()}
            scores |= {gap: float(np.fmax.reduce([part[gap] for part in parts])) for gap in GAPS}
            scores["worst_group_accuracy"] = min(part["worst_group_accuracy"] for part in parts)
        return scores | {"accuracy": self.accuracy, "accuracy_gap": self.accuracy - scores["worst_group_accuracy"]}
