"""Moved to `encoders.runner`."""

from hf_debias.encoders.runner import can_copy

__all__ = ["can_copy"]
