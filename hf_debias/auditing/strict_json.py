"""JSON has no NaN."""

from hf_debias.scoring.scores import without_nan

__all__ = ["without_nan"]
