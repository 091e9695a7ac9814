"""The options of fine-tuning. Nothing here imports torch."""

import math
import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from hf_debias.data.outputs import check_writable_folder
from hf_debias.data.paths import user_path
from hf_debias.errors import InputError, listing
from hf_debias.fixes import fix_named
from hf_debias.training import ALL_LAYERS, OBJECTIVES

TOP_LEARNING_RATE, FULL_LEARNING_RATE = 1e-4, 5e-5
EPOCHS = 1
# A small set gets more epochs, or the encoder would hardly move.
_FEWEST_STEPS, _MOST_EPOCHS = 60, 3


@dataclass(frozen=True)
class FineTuning:
    """Which layers are trained, how long and how fast. `batch_size` is the rows per step. None follows the data."""

    objective: str
    layers: int | str | None = None
    epochs: float | None = None
    learning_rate: float = TOP_LEARNING_RATE
    batch_size: int = 16
    checkpoints: Path | None = None

    def steps(self, per_epoch: int) -> int:
        """The most steps of a run."""
        if self.epochs is not None:
            return math.ceil(self.epochs * per_epoch)
        return min(max(EPOCHS * per_epoch, _FEWEST_STEPS), _MOST_EPOCHS * per_epoch)


def check_fine_tuning(
    fine_tune: bool, method: str, checkpoints: str | os.PathLike[str] | None = None, **options: Any
) -> FineTuning | None:
    """The settings for fine-tuning, or None for a frozen encoder. Options that are None keep their defaults."""
    given = {name: value for name, value in options.items() if value is not None}
    if not fine_tune:
        for name in [*given, *["checkpoints"] * (checkpoints is not None)]:
            raise InputError(f"{_flag(name)} only applies to fine-tuning. Add --fine-tune, or leave it out.")
        return None
    if method == "zero-shot":
        raise InputError("zero-shot learns nothing from labels. With --fine-tune, choose another method.")
    for name in ("epochs", "learning_rate", "batch_size"):
        if not 0 < given.get(name, 1) < math.inf:
            raise InputError(f"{_flag(name)} is {given[name]}. Choose a number above 0.")
    given["objective"] = _objective(given.get("objective"), method)
    if "layers" in given:
        given["layers"] = _layers(given["layers"])
    if given.get("layers") == ALL_LAYERS:
        given.setdefault("learning_rate", FULL_LEARNING_RATE)
    if checkpoints is None:
        return FineTuning(**given)
    check_writable_folder(user_path(checkpoints))
    return replace(FineTuning(**given), checkpoints=user_path(checkpoints))


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _objective(asked: str | None, method: str) -> str:
    if asked is None:
        return fix_named(method).objective
    if asked not in OBJECTIVES:
        raise InputError(f"There is no objective {asked!r}. Choose one of {listing(OBJECTIVES)}.")
    if asked != "erm" and not fix_named(method).training_groups:
        raise InputError(f"--objective {asked} needs groups, and --method {method} has none. Choose another method.")
    return asked


def _layers(asked: int | str) -> int | str:
    word = str(asked).strip().lower()
    if word != ALL_LAYERS and not (word.isdecimal() and int(word) > 0):
        raise InputError(f"--layers is {asked!r}. Give a whole number above 0, or {ALL_LAYERS}.")
    return word if word == ALL_LAYERS else int(word)
