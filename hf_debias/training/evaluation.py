"""Group scores for a Trainer's evaluation."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from hf_debias.auditing.trainer_metrics import make_compute_metrics, predicted_classes
from hf_debias.errors import warn
from hf_debias.training.rows import group_names

_NO_ROW = -1


class PredictionLog:
    """What was predicted for each row. Keeping them by row number makes batches, their order and repeats not matter."""

    def __init__(self) -> None:
        self._batches = [torch.full((1, 3), _NO_ROW)]  # so that every process has something to send

    def add(self, rows: Tensor, logits: Tensor, labels: Tensor) -> None:
        """Note one batch."""
        predicted = torch.from_numpy(predicted_classes(logits.detach().reshape(len(rows), -1).float().cpu().numpy()))
        self._batches.append(torch.stack([each.cpu().long().flatten() for each in (rows, predicted, labels)], dim=1))

    def gather(self, accelerator: Any, cells: list[Any]) -> "Evaluated":
        """The labelled rows of all processes, with their groups from `cells`. Every process has to call this."""
        own = torch.cat(self._batches).to(accelerator.device)
        table = accelerator.gather(accelerator.pad_across_processes(own, pad_index=_NO_ROW)).cpu().numpy()
        table = table[table[:, 2] >= 0]
        rows, predicted, labels = table[np.unique(table[:, 0], return_index=True)[1]].T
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
    """The rows that have a label and a group, and the `accuracy` of all that have a label."""

    predicted: np.ndarray
    labels: np.ndarray
    groups: list[str]
    accuracy: float

    def scores(self, id2label: dict[int, str]) -> dict[str, float]:
        """The figures of `make_compute_metrics`."""
        scores = make_compute_metrics(self.groups, id2label=id2label)((self.predicted, self.labels))
        return scores | {"accuracy": self.accuracy, "accuracy_gap": self.accuracy - scores["worst_group_accuracy"]}
