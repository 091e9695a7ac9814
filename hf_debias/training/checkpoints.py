"""What a training run resumes from: one file for the loop, and the last whole folder for the Trainer."""

import json
import re
from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from hf_debias.data.outputs import recover, staged
from hf_debias.errors import InputError, first_line, warn
from hf_debias.processes import is_main_process

FORMAT_VERSION = 2  # 1 has the same tensors, and further ones that are not read
_OUR_FILE = re.compile(r"fine-tuning-[0-9a-f]{32}\.safetensors")


@dataclass
class Checkpoint:
    """A file, or None. It is named after all that shapes its run, so that no other run reads or replaces it."""

    path: Path | None
    alone: bool = True

    @classmethod
    def of(cls, folder: Path | None, fingerprint: str, *, alone: bool = True) -> "Checkpoint":
        """The checkpoint of the run with this fingerprint. The main process keeps it.

        Unless it is `alone`, the same command has kept others in the folder.
        """
        return cls(folder / f"fine-tuning-{fingerprint}.safetensors" if folder and is_main_process() else None, alone)

    @torch.no_grad()
    def restore(self, state: dict[str, Tensor]) -> None:
        """Fill in the state, wholly or not at all."""
        if self.path is None:
            return
        recover(self.path)
        if not self.path.exists():
            if self.alone and any(_OUR_FILE.fullmatch(file.name) for file in self.path.parent.glob("*")):
                warn(f"The checkpoints in {self.path.parent} are of other data or options, so fine-tuning starts anew.")
            return
        try:
            with safe_open(self.path, "pt") as file:
                saved = {name: file.get_tensor(name).view_as(tensor) for name, tensor in state.items()}
        except (OSError, RuntimeError, SafetensorError) as error:
            warn(f"{self.path} is damaged ({first_line(error)}), so fine-tuning starts anew.")
            return
        for name, tensor in state.items():
            tensor.copy_(saved[name])

    def save(self, state: dict[str, Tensor]) -> None:
        """Replace the file in one step. If that fails, training goes on without checkpoints."""
        if self.path is None:
            return
        try:
            with staged(self.path) as draft:
                tensors = {name: tensor.detach().contiguous() for name, tensor in state.items()}
                save_file(tensors, draft, {"format_version": str(FORMAT_VERSION)})
        except (OSError, SafetensorError) as error:
            warn(f"Going on without checkpoints, since {self.path} cannot be written ({first_line(error)}).")
            self.path = None


def discard_checkpoints(folder: Path) -> None:
    """Delete our files in a folder, and the folder if that leaves it empty."""
    for file in folder.glob("*"):
        if _OUR_FILE.fullmatch(file.name):
            file.unlink()
    if folder.is_dir() and not any(folder.iterdir()):
        folder.rmdir()


def last_whole_checkpoint(folder: Path) -> str:
    """The newest checkpoint that was written to its end. `Trainer` takes the newest, even if it was cut short."""
    from transformers.trainer import TRAINER_STATE_NAME  # slow to import, and the loop does without it
    from transformers.trainer_utils import sort_checkpoints

    for checkpoint in reversed(sort_checkpoints(str(folder))):
        try:
            json.loads(Path(checkpoint, TRAINER_STATE_NAME).read_bytes())  # the last file to be written
        except (FileNotFoundError, ValueError):
            warn(f"{checkpoint} was not saved to its end, so training does not resume from it.")
        else:
            return checkpoint
    raise InputError(f"{folder} holds no whole checkpoint. Train without resume_from_checkpoint, or name one.")
