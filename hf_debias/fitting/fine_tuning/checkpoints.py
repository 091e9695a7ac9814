"""For the command line, which clears up after a run."""

from hf_debias.training.checkpoints import discard_checkpoints

__all__ = ["discard_checkpoints"]
