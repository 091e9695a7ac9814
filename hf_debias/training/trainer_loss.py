"""An objective as the Trainer needs it: with blank rows, logs, and its weights in a checkpoint."""

import json
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor, nn

from hf_debias.data.outputs import write_whole
from hf_debias.errors import InputError, listing, warn
from hf_debias.solvers.groups import group_sums
from hf_debias.training.arguments import GroupRobustTrainingArguments
from hf_debias.training.groups import BLANK, TrainingGroups
from hf_debias.training.objective import Objective, logit_offsets

WEIGHTS_FILE = "group_weights.json"
_FORMAT_VERSION = 1
_LOGGED_GROUPS = 32


class TrainerLoss:
    """The loss of one optimizer step, given out in parts that add up over its batches and processes.

    A step is `begin_step`, `loss` for each batch, then `end_step`. Group DRO's weights move at the end, since a step's
    group losses are not known before its last batch. `add_up` sums a tensor over the processes.

    Rows without a group add their mean loss, at the fixed weight `blank_weight`. The `objective` has the rest.
    """

    def __init__(
        self, groups: TrainingGroups, args: GroupRobustTrainingArguments, add_up: Callable[[Tensor], Tensor]
    ) -> None:
        self.args, self.add_up, self.groups, self.names = args, add_up, groups, groups.names
        ids = groups.ids.to(args.device)
        self.ids = ids.where(ids != BLANK, len(self.names))  # blank rows count last
        self.sizes = groups.sizes.float().to(args.device)
        self.draws = self.sizes.mean().expand_as(self.sizes) if args.balanced_sampling else self.sizes  # per epoch
        ids, known = ids.clamp(min=0), (ids != BLANK).float()
        row_draws = (self.draws / self.sizes)[ids] * known
        self.objective = Objective.of(args.objective, ids, row_draws, known, args.dro_step_size)
        self.drawn_blank = groups.blank_weight if args.balanced_sampling else groups.blank_share
        self.blank_weight = self.drawn_blank if args.objective == "erm" else groups.blank_weight
        self._offsets: Tensor | None = None
        self._step_counts: Tensor | None = None
        self._step_losses = torch.zeros_like(self.sizes)
        self._unlogged_counts = torch.zeros_like(self.sizes)
        self._unlogged_losses = torch.zeros_like(self.sizes)

    @property
    def weights(self) -> dict[str, float]:
        """Each group's share of the objective."""
        return dict(zip(self.names, self.objective.log_weights.exp().tolist(), strict=True))

    def begin_step(self, rows: Tensor) -> None:
        """Count the groups of the step, given the numbers of all its rows in this process."""
        self._step_counts = self.add_up(self._count(rows))
        self._step_losses.zero_()

    def offsets(self, rows: Tensor, classes: int) -> Tensor | float:
        """What to add to the rows' logits [n, classes]. Only the logits tell for sure how many classes there are."""
        if self.args.objective != "logit_adjusted":
            return 0.0
        if self.groups.log_odds is not None:
            return self.groups.log_odds[rows.cpu()].to(self.ids.device)
        if self._offsets is None:  # from one row per group, and one for the blanks that is never drawn
            labels, values = nn.functional.pad(self.groups.pairs, (0, 0, 0, 1)).T
            draws = nn.functional.pad(self.draws.cpu(), (0, 1))
            offsets = logit_offsets(labels, [nn.functional.one_hot(values)], draws.sign()[:, None], classes, draws)
            self._offsets = offsets.to(self.ids.device)
        return self._offsets[self.ids[rows]]

    def loss(self, row_losses: Tensor, rows: Tensor) -> Tensor:
        """One batch's part of the step's loss. Outside a step, the batch stands alone."""
        counts = self._count(rows) if self._step_counts is None else self._step_counts
        sums = group_sums(row_losses, self.ids[rows], len(counts))
        self._step_losses += sums[:-1].detach()
        grouped = counts.sum() * (1 - self.drawn_blank)
        if self.args.objective == "group_dro":  # L_g is the mean of the rows that the step has, however many
            grouped = counts[:-1].clamp(min=1) * self.draws.sum() / self.draws
        loss = self.objective(self.objective.group_losses(row_losses, rows, grouped))
        if not self.drawn_blank:
            return loss
        return (1 - self.blank_weight) * loss + self.blank_weight * sums[-1] / (counts.sum() * self.drawn_blank)

    def end_step(self) -> None:
        """Update the weights from the step's mean loss per group. An absent group's loss is zero."""
        if self._step_counts is None:
            return
        # A step that overflows in half precision is skipped, and must not ruin the weights either.
        counts, sums = self._step_counts[:-1], self.add_up(self._step_losses).nan_to_num(0.0, 0.0)
        self.objective.update(sums / counts.clamp(min=1) + self.args.dro_size_adjustment / self.sizes.sqrt())
        self._unlogged_counts += counts
        self._unlogged_losses += sums
        self._step_counts = None

    def take_logs(self) -> dict[str, float]:
        """The weights, and the mean losses since the last call. Of many groups, only those that weigh most."""
        log_weights = self.objective.log_weights
        shown = log_weights.argsort(descending=True, stable=True)[:_LOGGED_GROUPS].sort().values.tolist()
        weights, counts, sums = (t.tolist() for t in (log_weights.exp(), self._unlogged_counts, self._unlogged_losses))
        self._unlogged_counts.zero_()
        self._unlogged_losses.zero_()
        losses = {f"group_loss/{self.names[g]}": sums[g] / counts[g] for g in shown if counts[g]}
        return losses | {f"group_weight/{self.names[g]}": weights[g] for g in shown}

    def save(self, checkpoint: Path) -> None:
        """Write Group DRO's weights into a checkpoint. The other objectives have no state."""
        if self.args.objective == "group_dro":
            log_weights = self.objective.log_weights.tolist()
            state = {"format_version": _FORMAT_VERSION, "groups": self.names, "log_weights": log_weights}
            write_whole(checkpoint / WEIGHTS_FILE, json.dumps(state, indent=2))

    def restore(self, checkpoint: Path) -> None:
        """Read Group DRO's weights from a checkpoint."""
        path = checkpoint / WEIGHTS_FILE
        if self.args.objective != "group_dro":
            return
        if not path.is_file():
            warn(f"{checkpoint} has no {WEIGHTS_FILE}, so the group weights start out uniform.")
            return
        try:
            state = json.loads(path.read_text(encoding="utf-8"))
            if state["format_version"] > _FORMAT_VERSION:
                raise InputError(f"{path} was written by a newer hf_debias. Upgrade hf_debias.")
            names, log_weights = state["groups"], state["log_weights"]
        except (json.JSONDecodeError, KeyError, TypeError) as error:
            raise InputError(f"{path} is damaged. Resume from another checkpoint, or delete the file.") from error
        if names != self.names:
            raise InputError(
                f"{checkpoint} was trained on the groups {listing(names)}, and this data has {listing(self.names)}. "
                f"Resume with the same data, or delete its {WEIGHTS_FILE}."
            )
        self.objective.log_weights.copy_(torch.tensor(log_weights))

    def _count(self, rows: Tensor) -> Tensor:
        groups = self.ids[rows.to(self.ids.device)]
        return group_sums(torch.ones_like(groups, dtype=torch.float32), groups, len(self.names) + 1)
