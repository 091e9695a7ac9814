"""JSON and JSON Lines, parsed by `json`.

Arrow's parser, which `datasets` uses, turns texts into dates, and refuses NaN and a column of numbers and texts. Of
the streaming parsers, ijson refuses NaN and json-stream half an emoji, though `json.dump` writes both.
"""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import Any, TextIO

from hf_debias.data.chunks import check_width, in_chunks
from hf_debias.data.table import Columns, Table, column_key
from hf_debias.data.values import is_missing
from hf_debias.errors import InputError
from hf_debias.limits import MAX_JSON_LENGTH

_BLOCK = 1 << 20
_LONGEST_ESCAPE = 12  # a surrogate pair
_GAP = re.compile(r"[\s,\[\]\ufeff\x1a]*")  # what stands between rows, in lines or in an array
_ODD_ESCAPE = re.compile(r"\\u(0000|[dD][89a-fA-F])")
_DECODER = json.JSONDecoder()


def read_json(name: str, file: TextIO, expect: Sequence[str]) -> Iterator[Table]:
    """Read one object per line, an array of objects, or one object that holds the table."""
    is_array = file.read(_BLOCK).lstrip().startswith("[")
    file.seek(0)
    values = _values(name, file)
    if is_array:
        return record_chunks(name, ((number, value, size) for number, (_, value, size) in enumerate(values, 1)))
    first = list(islice(values, 2))
    if len(first) == 1 and isinstance(first[0][1], dict):
        return _document_chunks(name, first[0][1], expect)
    return record_chunks(name, chain(first, values))


def record_chunks(name: str, records: Iterable[tuple[int, Any, int]]) -> Iterator[Table]:
    """A table from (number, object, size) per row."""
    for numbers, chunk in in_chunks(records):
        for number, record in zip(numbers, chunk, strict=True):
            if not isinstance(record, dict):
                raise InputError(f'{name}, row {number} is not an object. Write rows as {{"text": ..., "label": ...}}.')
        titles = dict.fromkeys(chain.from_iterable(chunk))
        check_width(name, len(titles))
        yield Table(name, {str(title): [record.get(title) for record in chunk] for title in titles}, numbers)


def numbered(records: Iterable[Any]) -> Iterator[tuple[int, Any, int]]:
    """Rows that are in memory already, for `record_chunks`."""
    return ((number, record, 0) for number, record in enumerate(records, 1))


@contextmanager
def json_writer(path: Path) -> Iterator[Callable[[Columns], None]]:
    """Write an array of objects to `.json`, and one object per line otherwise."""
    before, between, after = ("[\n", ",\n", "\n]\n") if path.suffix.lower() == ".json" else ("", "\n", "\n")
    encode = json.JSONEncoder(ensure_ascii=False, default=str).encode
    separator = ""

    def write(columns: Columns) -> None:
        nonlocal separator
        for row in zip(*columns.values(), strict=True):
            cells = (None if isinstance(cell, float) and is_missing(cell) else cell for cell in row)  # JSON has no NaN
            file.write(separator + encode(dict(zip(columns, cells, strict=True))))
            separator = between

    with path.open("w", encoding="utf-8", errors="replace") as file:
        file.write(before)
        yield write
        file.write(after)


def _document_chunks(name: str, document: dict[str, Any], expect: Sequence[str]) -> Iterator[Table]:
    """The layouts in which one object holds a whole table. Most are those of pandas' `to_json`."""

    def has_expected(names: Iterable[str]) -> bool:
        return not {column_key(title) for title in expect}.isdisjoint(map(column_key, names))

    parts = list(document.values())
    tables = [part for part in parts if isinstance(part, list) and part and all(isinstance(r, dict) for r in part)]
    titles, rows = document.get("columns"), document.get("data")
    if len(tables) == 1 and (len(parts) == 1 or not has_expected(document)):
        return record_chunks(name, numbered(tables[0]))
    if isinstance(titles, list) and isinstance(rows, list) and all(isinstance(row, list) for row in rows):
        if len(set(map(str, titles))) < len(titles) or any(len(row) != len(titles) for row in rows):
            raise InputError(f'The "columns" of {name} do not match its "data". Give each column one name.')
        return record_chunks(name, numbered(dict(zip(map(str, titles), row, strict=True)) for row in rows))
    if parts and all(isinstance(part, dict) for part in parts):
        if has_expected(parts[0]) and not has_expected(document):
            return record_chunks(name, numbered(parts))
        if all(part.keys() == parts[0].keys() for part in parts):
            document = {title: [cells[row] for row in parts[0]] for title, cells in document.items()}
    if parts and all(isinstance(cells, list) for cells in document.values()):
        return iter([Table.from_columns(name, document)])
    return record_chunks(name, numbered([document]))


def _values(name: str, file: TextIO) -> Iterator[tuple[int, Any, int]]:
    """Each outermost value that is no array, with its line and its length, from a window on the text."""
    text, end, line, open_arrays = "", 0, 1, 0
    while True:
        gap = _GAP.match(text, end)[0]  # type: ignore[index]
        start, line = end + len(gap), line + gap.count("\n")
        open_arrays += gap.count("[") - gap.count("]")
        try:
            value, end = _DECODER.raw_decode(text, start)
        except json.JSONDecodeError as error:
            held = len(text) - start
            if held > MAX_JSON_LENGTH:
                raise InputError(
                    f"{name}, line {line} starts one value of more than {MAX_JSON_LENGTH:,} characters. "
                    "Write JSON Lines, with one object per row."
                ) from error
            may_go_on = len(text) - error.pos <= _LONGEST_ESCAPE or error.msg.startswith("Unterminated")
            if may_go_on and (more := file.read(max(_BLOCK, min(held, MAX_JSON_LENGTH + 1 - held)))):
                text, end = text[start:] + more, 0
                continue
            if held:
                line += text[start : error.pos].rstrip().count("\n")
                cause = f"{error.msg.removesuffix(' at')} at {text[error.pos : error.pos + 20] or 'the end'!r}"
                raise InputError(f"{name}, line {line} is not valid JSON ({cause}). Mend it or the next.") from error
            if open_arrays:
                raise InputError(f"{name} was cut short or is nested too deeply: its [ and ] do not pair up.") from None
            return
        except (RecursionError, ValueError) as error:
            cause = "is nested too deeply" if isinstance(error, RecursionError) else "holds too long a number"
            raise InputError(f"{name}, line {line} {cause}. Mend or remove that line.") from error
        yield line, _mended(value) if _ODD_ESCAPE.search(text, start, end) else value, end - start
        line += text.count("\n", start, end)


def _mended(value: Any, depth: int = 3) -> Any:
    """Texts without NUL padding, and without the half emoji that cutting a text leaves and no tokenizer takes."""
    if isinstance(value, str):
        return value.replace("\0", "").encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    if isinstance(value, dict) and depth:
        return {_mended(key): _mended(item, depth - 1) for key, item in value.items()}
    return [_mended(item, depth - 1) for item in value] if isinstance(value, list) and depth else value
