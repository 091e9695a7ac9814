"""The sizes past which input is refused. Each lies well above real use, and docs/limits.md lists them."""

import math
from collections.abc import Sequence

MAX_CELL_LENGTH = 10_000_000
"""Characters in a cell, or in a line of a CSV or TSV file."""

MAX_COLUMNS = 5_000
MAX_CELLS = 200_000_000
"""Rows times columns of a table that is read whole, or of a worksheet."""

MAX_JSON_LENGTH = 250_000_000
"""Characters in a JSON value that has to be parsed in one piece, such as an object of columns."""

MAX_XLSX_BYTES = 500_000_000
"""A workbook's size once unpacked."""

XLSX_GROWTH = 50_000_000, 100
ARCHIVE_GROWTH = 250_000_000, 100
PARQUET_GROWTH = 500_000_000, 1000
"""A file may unpack to this many bytes, or to this many times its own size if that is more."""

MAX_PROMPTS_BYTES = 50_000_000

MAX_MISTAKES = 200
"""Reported mistakes, each of which is run once for each of its words."""

MAX_PIXELS = 80_000_000
MAX_ASPECT = 200
"""An image's long side over its short one. A processor scales the short side up, so a strip would become enormous."""

MAX_CLASSES = 25_000
MAX_GROUPS = 10_000
"""The values of a group column. Also labels times values, where a model is fitted or two are compared."""

MAX_SCORED_GROUPS = 100_000
"""Labels times group values, where one classifier is scored."""

MAX_COMBINATIONS = 8
"""Of the values of more than two confounders. Past this, their groups overlap in place of being crossed."""


def are_crossed(sizes: Sequence[int]) -> bool:
    """Whether confounders with so many values each are crossed. Otherwise their groups overlap, as identities do."""
    return len(sizes) <= 2 or math.prod(sizes) <= MAX_COMBINATIONS
