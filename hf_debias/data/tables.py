"""The one reader and writer of tables: picks the format and hands over."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from hf_debias.data.images import find_metadata, list_images, split_folder
from hf_debias.data.json_tables import read_json, records_to_table, write_json
from hf_debias.data.outputs import staged
from hf_debias.data.spreadsheets import check_fits_xlsx, read_delimited, read_xlsx, write_delimited, write_xlsx
from hf_debias.data.table import Table
from hf_debias.errors import InputError, first_line, listing

_DELIMITED = (".csv", ".tsv", ".txt")
_JSON = (".json", ".jsonl", ".ndjson")
_SUFFIXES = (*_DELIMITED, *_JSON, ".parquet", ".xlsx")
_FORMATS = "CSV, TSV, JSON Lines, JSON, Parquet or xlsx"
_HUB_ID = re.compile(r"[\w.-]+/[\w.-]+")


def read_table(source: Any, *, expect: Sequence[str] = (), split: str = "train") -> Table:
    """Read a file, folder, Hub dataset id, `Dataset`, `DataFrame`, dict of columns or list of rows.

    `expect` names the columns that the caller will ask for, which tells a header from a title above it. `split` is
    the one taken from a source that has several, unless its name ends in `:SPLIT`.
    """
    if isinstance(source, str | os.PathLike):
        table = _read_named(os.fspath(source), expect, split)
    else:
        table = _read_object(source, split)
    if not len(table):
        raise InputError(f"{table.name} has no rows. It needs a header and at least one row of data.")
    return table


def check_table_output(path: Path, columns: dict[str, list[Any]]) -> None:
    """Refuse a format that cannot be written, or cannot hold these columns."""
    if path.suffix.lower() not in _SUFFIXES:
        raise InputError(f"Cannot tell which format to write {path} in. End its name in one of {listing(_SUFFIXES)}.")
    if path.suffix.lower() == ".xlsx":
        check_fits_xlsx(columns)


def write_table(path: Path, columns: dict[str, list[Any]]) -> None:
    """Write columns in the format that the path's ending names."""
    check_table_output(path, columns)
    suffix = path.suffix.lower()
    with staged(path) as draft:
        if suffix in _DELIMITED:
            write_delimited(draft, columns)
        elif suffix in _JSON:
            write_json(draft, columns)
        elif suffix == ".xlsx":
            write_xlsx(draft, columns)
        else:
            _write_parquet(draft, columns)


def _read_named(name: str, expect: Sequence[str], split: str) -> Table:
    path = Path(name).expanduser()
    if path.is_file():
        return _read_file(path, expect)
    if not path.exists() and (named_split := re.fullmatch(r"(.+):(\w+)", name)):
        name, split = named_split.groups()
        path = Path(name).expanduser()
    if path.is_dir():
        return _read_folder(path, expect, split)
    if _HUB_ID.fullmatch(name) and path.suffix.lower() not in _SUFFIXES and not path.parent.is_dir():
        return _read_hub(name, split)
    raise InputError(f"{name} does not exist. Give a {_FORMATS} file, a folder, or a Hub dataset id (owner/name).")


def _read_file(path: Path, expect: Sequence[str]) -> Table:
    suffix = path.suffix.lower()
    if suffix in _DELIMITED:
        return read_delimited(path, expect)
    if suffix in _JSON:
        return read_json(path)
    if suffix == ".xlsx":
        return read_xlsx(path, expect)
    if suffix == ".parquet":
        return _read_parquet(path)
    raise InputError(f"Cannot read {path}: its ending is none of {listing(_SUFFIXES)}. Save it as {_FORMATS}.")


def _read_folder(path: Path, expect: Sequence[str], split: str) -> Table:
    if not ((path / "state.json").is_file() or (path / "dataset_dict.json").is_file()):
        path = split_folder(path, split)
        metadata = find_metadata(path)
        return _read_file(metadata, [*expect, "file_name"]) if metadata else list_images(path)
    from datasets import load_from_disk

    try:
        dataset = load_from_disk(str(path))
    except (KeyError, OSError, ValueError) as error:
        raise InputError(f"{path} is a damaged data set ({first_line(error)}). Write it again.") from error
    return _read_dataset(str(path), dataset, split)


def _read_hub(name: str, split: str) -> Table:
    from datasets import load_dataset

    try:
        dataset = load_dataset(name, split=split)
    except Exception as error:  # the library raises many unrelated kinds
        raise InputError(
            f"{name} is not a local path, and loading it from the Hub failed ({first_line(error)}). "
            "Check the name and your connection."
        ) from error
    return _read_dataset(name, dataset, split)


def _read_object(source: Any, split: str) -> Table:
    if isinstance(source, Table):
        return source
    if type(source).__module__.startswith("datasets."):
        return _read_dataset("the dataset", source, split)
    if hasattr(source, "columns") and hasattr(source, "to_dict"):
        if len(set(source.columns)) < len(source.columns):
            raise InputError(f"The data frame's columns are {listing(source.columns)}. Give each its own name.")
        return Table.from_columns("the data frame", {name: source[name].to_list() for name in source.columns})
    if isinstance(source, Mapping):
        return Table.from_columns("the data", {name: list(cells) for name, cells in source.items()})
    if isinstance(source, list):
        return records_to_table("the data", dict(enumerate(source, 1)))
    raise InputError(f"Cannot read a table from a {type(source).__name__}. Give a Dataset, a DataFrame or a path.")


def _read_dataset(name: str, dataset: Any, split: str) -> Table:
    from datasets import ClassLabel, Dataset

    if isinstance(dataset, dict):
        if split not in dataset and len(dataset) > 1:
            raise InputError(f"{name} has the splits {listing(dataset)} but no {split!r}. Choose one, as NAME:SPLIT.")
        dataset = dataset[split] if split in dataset else next(iter(dataset.values()))
    if not isinstance(dataset, Dataset):
        raise InputError(f"{name} is streamed. Load it without streaming=True.")
    columns = dataset.to_dict()
    class_names = {title: kind.names for title, kind in dataset.features.items() if isinstance(kind, ClassLabel)}
    for title, names in class_names.items():  # -1 marks an unlabelled row
        columns[title] = [None if index is None or index < 0 else names[index] for index in columns[title]]
    return replace(Table.from_columns(name, columns), class_names=class_names)


def _read_parquet(path: Path) -> Table:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        return Table.from_columns(str(path), pq.read_table(path).to_pydict())
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path} is not a sound Parquet file ({first_line(error)}). Write it again.") from error


def _write_parquet(path: Path, columns: dict[str, list[Any]]) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    def to_array(cells: list[Any]) -> Any:
        try:
            return pa.array(cells)
        except pa.ArrowException:  # a spreadsheet's column may mix numbers and text
            return pa.array([None if cell is None else str(cell) for cell in cells])

    pq.write_table(pa.table({name: to_array(cells) for name, cells in columns.items()}), path)
