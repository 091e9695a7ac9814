"""Edits of a text that should not change its scores. Nothing here imports torch."""
