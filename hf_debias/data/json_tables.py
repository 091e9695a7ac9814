"""JSON and JSON Lines."""

import json
from pathlib import Path
from typing import Any

from hf_debias.data.decoding import read_text
from hf_debias.data.table import Table
from hf_debias.errors import InputError


def read_json(path: Path) -> Table:
    """Read one object per line, an array of objects, or an object of columns, whatever the file's ending."""
    text = read_text(path)
    try:
        document = json.loads(text)
    except json.JSONDecodeError as error:
        if text.strip() and error.msg != "Extra data":
            raise _syntax_error(path, error.lineno, error) from error
        return _read_lines(path, text)
    if isinstance(document, dict) and document:
        parts = list(document.values())
        if len(parts) == 1 and isinstance(parts[0], list) and all(isinstance(row, dict) for row in parts[0]):
            document = parts[0]  # {"data": [rows]}
        elif all(isinstance(part, list) for part in parts):
            return Table.from_columns(str(path), document)
        elif all(isinstance(part, dict) and part.keys() == parts[0].keys() for part in parts):  # pandas' default
            return Table.from_columns(str(path), {name: [c[row] for row in parts[0]] for name, c in document.items()})
    return records_to_table(str(path), dict(enumerate(document if isinstance(document, list) else [document], 1)))


def records_to_table(name: str, records: dict[int, Any]) -> Table:
    """A table from one object per numbered row."""
    for number, record in records.items():
        if not isinstance(record, dict):
            raise InputError(f'{name}, row {number} is not an object. Write rows as {{"text": ..., "label": ...}}.')
    titles = dict.fromkeys(title for record in records.values() for title in record)
    return Table(name, {str(t): [record.get(t) for record in records.values()] for t in titles}, list(records))


def write_json(path: Path, columns: dict[str, list[Any]]) -> None:
    """Write an array of objects to `.json`, and one object per line otherwise."""
    lines = [
        json.dumps(dict(zip(columns, row, strict=True)), ensure_ascii=False, default=str)
        for row in zip(*columns.values(), strict=True)
    ]
    text = "[\n" + ",\n".join(lines) + "\n]" if path.suffix.lower() == ".json" else "\n".join(lines)
    path.write_text(text + "\n", encoding="utf-8")


def _read_lines(path: Path, text: str) -> Table:
    records = {}
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip():
            try:
                records[number] = json.loads(line)
            except json.JSONDecodeError as error:
                raise _syntax_error(path, number, error) from error
    return records_to_table(str(path), records)


def _syntax_error(path: Path, line: int, error: json.JSONDecodeError) -> InputError:
    return InputError(f"{path}, line {line} is not valid JSON ({error.msg}). Mend that line.")
