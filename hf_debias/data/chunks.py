"""Every reader yields a table in chunks of rows. Here they are cut, held to the limits, and joined again."""

import warnings
from array import array
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from hf_debias.data.table import Table
from hf_debias.errors import InputError, first_line
from hf_debias.limits import MAX_CELL_LENGTH, MAX_CELLS, MAX_COLUMNS

CHUNK_ROWS = 8192
CHUNK_SIZE = 1 << 23
"""Characters or bytes, roughly. A chunk of long rows has fewer."""

_SAMPLE = 64


def in_chunks(rows: Iterable[tuple[int, Any, int]]) -> Iterator[tuple[list[int], list[Any]]]:
    """Gather (number, row, size) into each chunk's numbers and rows."""
    numbers, chunk, total = [], [], 0
    for number, row, size in rows:
        numbers.append(number)
        chunk.append(row)
        total += size
        if len(chunk) >= CHUNK_ROWS or total >= CHUNK_SIZE:
            yield numbers, chunk
            numbers, chunk, total = [], [], 0
    if chunk:
        yield numbers, chunk


def rows_per_chunk(row_size: float) -> int:
    """How many rows of this size make a chunk."""
    return max(1, min(CHUNK_ROWS, int(CHUNK_SIZE / max(row_size, 1))))


def join_chunks(chunks: Iterator[Table]) -> Table:
    """One table from at least one chunk. A column that some chunks lack is empty there."""
    columns: dict[str, list[Any]] = {}
    numbers = array("q")
    for chunk in chunks:
        for title in chunk.columns:
            columns.setdefault(title, [])
        check_width(chunk.name, len(columns))
        check_cell_count(chunk.name, (len(numbers) + len(chunk)) * len(columns))
        for title, cells in columns.items():
            cells += [None] * (len(numbers) - len(cells))
            cells += _sharing_repeats(chunk.columns[title]) if title in chunk.columns else [None] * len(chunk)
        numbers.extend(chunk.row_numbers)
    return replace(chunk, columns=columns, row_numbers=numbers)


def quietly(chunks: Iterator[Table]) -> Iterator[Table]:
    """A second reading, without the warnings that the first one gave."""
    while True:
        with warnings.catch_warnings(action="ignore"):
            chunk = next(chunks, None)
        if chunk is None:
            return
        yield chunk


def check_width(name: str, columns: int) -> None:
    """Refuse too many columns."""
    if columns > MAX_COLUMNS:
        raise InputError(f"{name} has more than {MAX_COLUMNS:,} columns. Keep only those that you need.")


def check_cell_count(name: str, cells: int) -> None:
    """Refuse too many cells."""
    if cells > MAX_CELLS:
        raise InputError(f"{name} has more than {MAX_CELLS:,} cells, counting empty ones. Remove columns or rows.")


def check_growth(name: str, size: int, unpacked: int, growth: tuple[int, int]) -> None:
    """Refuse a small file that unpacks to a huge one."""
    free, factor = growth
    if unpacked > max(free, factor * size):
        raise InputError(
            f"{name} unpacks to more than {free // 10**6} MB and {factor:,} times its size, unlike any real table. "
            "If its content is right, save it as plain CSV."
        )


def check_chunk(chunk: Table) -> None:
    """Refuse too many columns, or too long a text."""
    check_width(chunk.name, len(chunk.columns))
    for title, cells in chunk.columns.items():
        texts = list(filter(str.__instancecheck__, cells))
        if len(longest := max(texts, key=len, default="")) > MAX_CELL_LENGTH:
            raise long_cell_error(chunk.place(next(i for i, cell in enumerate(cells) if cell is longest), title))


def long_cell_error(place: str) -> InputError:
    """The error for a text past the limit."""
    return InputError(f"{place} is longer than {MAX_CELL_LENGTH:,} characters. Shorten or split it.")


@contextmanager
def refusing_damage(verdict: str, fix: str = "Write it again.") -> Iterator[None]:
    """Turn what a library raises on a file into an `InputError`. Each has many unrelated kinds."""
    try:
        yield
    except (InputError, MemoryError, Warning):
        raise
    except Exception as error:
        raise InputError(f"{verdict} ({first_line(error)}). {fix}") from error


def _sharing_repeats(cells: list[Any]) -> list[Any]:
    """Labels and group values repeat, and one object each takes a fraction of the memory."""
    sample = cells[:_SAMPLE]
    if set(map(type, cells)) not in ({str}, {float}) or len(set(sample)) > len(sample) / 2:
        return cells
    return list(map({}.setdefault, cells, cells))
