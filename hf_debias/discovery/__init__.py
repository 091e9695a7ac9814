"""`discover`: candidate shortcuts from examples and labels alone, or the slices on which a model fails."""

from pathlib import Path

DEFAULT_CANDIDATES = 5
PREDICTED = "\0predicted"
"""The column of predictions, in the data's labels. As a column, it follows the rows into any subset."""


def sheet_beside(prompts_file: Path) -> Path:
    """Where the pictures of a prompts file go."""
    return prompts_file.with_name(f"{prompts_file.stem}-images.png")
