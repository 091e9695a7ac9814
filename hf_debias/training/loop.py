"""The loop that trains a model's top layers on any loss.

It does not hand the work to `Trainer`, whose checkpoints are pickles of the whole model's optimizer, and whose freshly
drawn batches would need the frozen layers run again in every epoch.
"""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

import torch
from accelerate.utils import broadcast, reduce
from torch import Tensor

from hf_debias.errors import InputError
from hf_debias.processes import process_group
from hf_debias.terminal import console, progress_bar
from hf_debias.training.batches import Batches
from hf_debias.training.checkpoints import Checkpoint
from hf_debias.training.layers import TrainedLayers

_WARMUP_SHARE = 0.1
_MAX_GRAD_NORM = 1.0
_FEWEST_CHECKPOINTS = 4
_CHECKPOINT_SECONDS = 120


class Loss(Protocol):
    """A step's loss, in parts that add up over its micro-batches and processes."""

    def __call__(self, outputs: Tensor, rows: Tensor) -> Tensor:
        """The part of these rows, given the model's outputs for them."""

    def end_step(self) -> None:
        """Learn from the step that was just taken."""

    def state(self) -> dict[str, Tensor]:
        """What was so learned. A resumed run fills these tensors in place."""


@dataclass
class TrainingLoop:
    """Adam on `layers`, in place, with a learning rate that rises and then falls to zero over `steps`.

    No held-out row picks a step, so the result can be judged on any of them. Launched processes share each step.
    With `runs_rows_again`, the caller will put the same micro-batches through the trained layers afterwards.
    """

    layers: TrainedLayers
    batches: Batches
    loss: Loss
    steps: int
    learning_rate: float
    title: str = "Fine-tuning"
    runs_rows_again: bool = False

    def run(self, checkpoint: Checkpoint, *, progress: bool) -> int:
        """Train, from the checkpoint if it was saved before. Return the steps taken: fewer if training diverged."""
        optimizer, done = torch.optim.Adam(self.layers.parameters, fused=True), torch.zeros((), dtype=torch.long)
        state = {"done": done, **self.loss.state(), **_allocate_state(optimizer)}
        checkpoint.restore(state)
        broadcast_from_main(*state.values())
        first = int(done)
        if first and progress:
            console(stderr=True).print(f"Resuming after step {first:,}, from {checkpoint.path}", soft_wrap=True)
        milestones = {math.ceil(self.steps * (index + 1) / _FEWEST_CHECKPOINTS) for index in range(_FEWEST_CHECKPOINTS)}
        saved_at, bar = time.monotonic(), progress_bar(self.title, self.steps - first, unit="step", show=progress)
        with self.layers.requiring_grad(), bar as advance:
            for number in range(first, self.steps):
                if not self._step(number, optimizer):
                    return number
                done += 1
                advance.update()
                if number + 1 in milestones or time.monotonic() > saved_at + _CHECKPOINT_SECONDS:
                    checkpoint.save(state)
                    saved_at = time.monotonic()
        with torch.no_grad():  # no later gradient tells whether the last step went wrong
            overflows = (~self.layers(self.layers.probe).isfinite()).sum()
        sum_over_processes(overflows)
        return self.steps - bool(overflows)

    def _step(self, number: int, optimizer: torch.optim.Optimizer) -> bool:
        """Take a step, unless its gradient is not finite."""
        per_epoch = self.batches.steps_per_epoch
        keep = self.runs_rows_again or number // per_epoch < (self.steps - 1) // per_epoch
        for rows in self.batches.step(number):
            self.loss(self.layers(rows, keep=keep), rows).backward()
        sum_over_processes(*(parameter.grad for parameter in self.layers.parameters))
        if not torch.nn.utils.clip_grad_norm_(self.layers.parameters, _MAX_GRAD_NORM).isfinite():
            return False
        warmup = math.ceil(_WARMUP_SHARE * self.steps)
        share = min((number + 1) / warmup, (self.steps - number) / (self.steps - warmup + 1))
        optimizer.param_groups[0]["lr"] = self.learning_rate * share
        optimizer.step()
        optimizer.zero_grad(set_to_none=False)
        self.loss.end_step()
        return True


def _allocate_state(optimizer: torch.optim.Optimizer) -> dict[str, Tensor]:
    """The weights and Adam's moments by name. Those are made now, so that a checkpoint can be copied into them."""
    state: dict[str, Tensor] = {}
    for index, parameter in enumerate(optimizer.param_groups[0]["params"]):
        moments = {name: torch.zeros_like(parameter) for name in ("exp_avg", "exp_avg_sq")}
        optimizer.state[parameter] = {"step": parameter.new_zeros(()), **moments}
        own = {"weight": parameter.detach(), **optimizer.state[parameter]}
        state |= {f"{index}.{name}": tensor for name, tensor in own.items()}
    return state


def sum_over_processes(*tensors: Any) -> None:
    """Replace each tensor by its sum over the launched processes, which must all make this call."""
    _exchange(partial(reduce, reduction="sum"), tensors)


def broadcast_from_main(*tensors: Tensor) -> None:
    """Replace each tensor by the main process's."""
    _exchange(broadcast, tensors)


def as_main_decides(wins: bool) -> bool:
    """The main process's decision, so that all choose alike however their processors round."""
    decision = torch.tensor(int(wins))
    broadcast_from_main(decision)
    return bool(decision)


def check_same_run(fingerprint: str) -> None:
    """Refuse to go on, in all processes, unless they have the same hexadecimal fingerprint."""
    own = torch.tensor(list(bytes.fromhex(fingerprint)))
    main = own.clone()
    broadcast_from_main(main)
    differences = (own != main).sum()
    sum_over_processes(differences)
    if differences:
        raise InputError("The processes differ in their rows, encoder or options. Give every machine the same.")


@torch.no_grad()
def _exchange(collective: Callable[[Tensor], Tensor], tensors: Sequence[Tensor]) -> None:
    if processes := process_group():
        for tensor in tensors:
            tensor.copy_(collective(tensor.to(processes.device).contiguous()))
