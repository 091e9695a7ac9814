"""The one reader and writer of tables: picks the format and hands over."""

import glob
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from functools import partial
from itertools import combinations
from pathlib import Path
from typing import Any, BinaryIO

from hf_debias.data.archives import PACKED, format_of, unpacked
from hf_debias.data.chunks import check_chunk, check_width, join_chunks, quietly
from hf_debias.data.decoding import as_text
from hf_debias.data.delimited import delimited_writer, read_delimited
from hf_debias.data.images import METADATA, is_image, list_images, split_folder
from hf_debias.data.json_tables import json_writer, numbered, read_json, record_chunks
from hf_debias.data.metadata import described_images, metadata_files
from hf_debias.data.outputs import staged
from hf_debias.data.paths import files_in, user_path
from hf_debias.data.shards import (
    ARROW_FORMATS,
    JSON_FORMATS,
    folder_shards,
    is_saved_dataset,
    matched_shards,
    read_shards,
    saved_shards,
)
from hf_debias.data.splits import rows_of_split
from hf_debias.data.table import Columns, Table
from hf_debias.data.workbooks import check_fits_xlsx, read_xlsx, sheet_titles, xlsx_writer
from hf_debias.errors import InputError, listing

_DELIMITED = (".csv", ".tsv", ".txt")
_SUFFIXES = (*_DELIMITED, *JSON_FORMATS, ".parquet", ".xlsx")
_READABLE = (*_DELIMITED, *JSON_FORMATS, *ARROW_FORMATS, ".xlsx")
_FORMATS = "CSV, TSV, JSON Lines, JSON, Parquet, Arrow or xlsx"
_NO_DATA = ("_", "README", "cache-")  # what Spark, the Hub and `datasets` leave among shards
_HUB_ID = re.compile(r"[\w.-]+/[\w.-]+")


def read_table(
    source: Any, *, expect: Sequence[str] = (), split: str | None = None, encoding: str | None = None
) -> Table:
    """Read a file, folder, glob, Hub dataset id, `Dataset`, `DataFrame`, dict of columns or list of rows.

    `expect` names the columns that the caller will ask for, which tells a header from a title above it. `split` is
    the one taken from a source that has several, unless its name ends in `:SPLIT`. Without it, that is "train", and a
    column that marks splits is one like any other.
    """
    if isinstance(source, Table) and len(source):
        return source
    try:
        return join_chunks(read_chunks(source, expect=expect, split=split, encoding=encoding))
    except MemoryError:
        pass  # leaving the handler frees what was read
    name = source if isinstance(source, str | os.PathLike) else "The table"
    raise InputError(f"{name} does not fit in memory. Remove the columns or rows that you do not need.")


def read_chunks(
    source: Any,
    *,
    expect: Sequence[str] = (),
    split: str | None = None,
    encoding: str | None = None,
    by_column: bool = True,
) -> Iterator[Table]:
    """What `read_table` reads, a few thousand rows at a time. A chunk may lack columns that are empty in it."""
    named = isinstance(source, str | os.PathLike)
    rows = 0
    if named:
        chunks = _read_named(os.fspath(source), expect, split, encoding, by_column)
    elif (
        split is None or not by_column or isinstance(source, Table) or _is_dataset(source)
    ):  # a Dataset is one split already
        chunks = _read_object(source, split or "train")
    else:
        chunks = rows_of_split(partial(_read_object, source, split), split, expect)
    for chunk in chunks:
        rows += len(chunk)
        if len(chunk):
            check_chunk(chunk)
            yield chunk
    if not rows:
        raise InputError(f"{source if named else 'The table'} has no rows. It needs a header and a row of data.")


class TableStream:
    """A table that is read twice and never held: once to check it, and once to use it.

    Making one reads every chunk and shows it to `inspect`. `outline` then has all the columns, and no rows.
    """

    def __init__(
        self,
        source: Any,
        inspect: Callable[[Table], object],
        *,
        expect: Sequence[str],
        split: str,
        encoding: str | None = None,
    ) -> None:
        # What is streamed is written out again, so a column that marks splits must not cost any rows.
        self._chunks = lambda: read_chunks(source, expect=expect, split=split, encoding=encoding, by_column=False)
        self._length = 0
        columns: Columns = {}
        for chunk in self._chunks():
            columns |= {title: [] for title in chunk.columns}
            check_width(chunk.name, len(columns))
            self._length += len(chunk)
            inspect(chunk)
        self.outline = replace(chunk, columns=columns, row_numbers=())

    def __len__(self) -> int:
        return self._length

    def parts(self, rows: int) -> Iterator[Table]:
        """The table again, in parts of at most `rows` rows that each have every column."""
        for chunk in quietly(self._chunks()):
            columns = {title: chunk.columns.get(title) or [None] * len(chunk) for title in self.outline.columns}
            for start in range(0, len(chunk), rows):
                yield replace(chunk, columns=columns).part(start, start + rows)


def write_table(path: Path, columns: Columns) -> None:
    """Write columns in the format that the path's ending names."""
    output = TableOutput(path)
    output.admit(columns, max(map(len, columns.values()), default=0))
    with output.writing(list(columns)) as write:
        write(columns)


class TableOutput:
    """A file to be written in chunks, in the format that its ending names. It must first `admit` them all."""

    def __init__(self, path: Path) -> None:
        self.path, self.suffix = path, path.suffix.lower()
        self._types: dict[str, Any] = {}
        if self.suffix not in _SUFFIXES:
            raise InputError(
                f"Cannot tell which format to write {path} in. End its name in one of {listing(_SUFFIXES)}."
            )

    def admit(self, columns: Columns, rows: int) -> None:
        """Take note of cells that will be written among `rows` rows, or refuse them if the format cannot hold them."""
        if self.suffix == ".xlsx":
            check_fits_xlsx(columns, rows)
        elif self.suffix == ".parquet":
            from hf_debias.data.arrow_tables import common_types

            self._types = common_types(self._types, columns)

    def rename(self, titles: Mapping[str, str]) -> None:
        """Give columns that were admitted the names that they will be written under."""
        self._types = {titles.get(title, title): kind for title, kind in self._types.items()}

    @contextmanager
    def writing(self, titles: Sequence[str]) -> Iterator[Callable[[Columns], None]]:
        """Yield a function that writes a chunk with these columns. The file appears only if the block succeeds."""
        with staged(self.path) as draft, self._writer(draft, titles) as write:
            yield write

    def _writer(self, draft: Path, titles: Sequence[str]) -> AbstractContextManager[Callable[[Columns], None]]:
        if self.suffix in _DELIMITED:
            return delimited_writer(draft, titles)
        if self.suffix in JSON_FORMATS:
            return json_writer(draft)
        if self.suffix == ".xlsx":
            return xlsx_writer(draft, titles)
        from hf_debias.data.arrow_tables import parquet_writer

        return parquet_writer(draft, {title: self._types[title] for title in titles})


def _read_named(
    name: str, expect: Sequence[str], split: str | None, encoding: str | None, by_column: bool
) -> Iterator[Table]:
    path, part, read = user_path(name), None, partial(_read_file, expect=expect, encoding=encoding)
    matches = [] if path.exists() else [Path(file) for file in glob.glob(str(path), recursive=True)]  # noqa: PTH207
    if not (matches or path.exists()) and (named_part := re.fullmatch(r"(.+):([^:/\\]+)", name)):
        name, part = named_part.groups()
        path, split = user_path(name), part
    chunks: Callable[[], Iterator[Table]]
    if matches:
        folder = Path(os.path.commonpath([file.parent for file in matches]))
        files = [file.relative_to(folder) for file in matches if file.is_file() and not file.name.startswith(_NO_DATA)]
        chunks = partial(read_shards, name, folder, matched_shards(name, folder, files), read)
    elif path.is_file():
        if part and path.suffix.lower() == ".xlsx" and part in sheet_titles(path):
            return read(path, sheet=part)
        chunks = partial(read, path)
    elif path.is_dir():
        chunks = partial(_read_folder, path, expect, split or "train", encoding)
    elif _HUB_ID.fullmatch(name) and path.suffix.lower() not in (*_READABLE, *PACKED) and not path.parent.is_dir():
        from hf_debias.data.arrow_tables import read_hub

        return read_hub(name, split or "train")
    else:
        raise InputError(f"{name} does not exist. Give a {_FORMATS} file, a folder, or a Hub dataset id (owner/name).")
    if split is None or not (by_column or part):
        return chunks()
    return rows_of_split(chunks, split, expect, is_named=bool(part) and path.is_file())


def _read_file(path: Path, expect: Sequence[str], encoding: str | None, sheet: str | None = None) -> Iterator[Table]:
    with unpacked(path, _READABLE) as (file, suffix):
        for chunk in _parse(str(path), file, suffix, expect, encoding, sheet):
            yield replace(chunk, folder=path.parent)


def _parse(
    name: str, file: BinaryIO, suffix: str, expect: Sequence[str], encoding: str | None, sheet: str | None
) -> Iterator[Table]:
    if suffix in _DELIMITED or suffix in JSON_FORMATS:
        with as_text(name, file, encoding) as text:
            usual = "\t" if suffix == ".tsv" else ","
            yield from (
                read_json(name, text, expect) if suffix in JSON_FORMATS else read_delimited(name, text, expect, usual)
            )
    elif suffix == ".xlsx":
        yield from read_xlsx(name, file, expect, sheet)
    elif suffix in ARROW_FORMATS:
        from hf_debias.data.arrow_tables import read_arrow, read_parquet

        yield from (read_parquet if suffix == ".parquet" else read_arrow)(name, file)
    else:
        raise InputError(
            f"Cannot read {name}: its ending is none of {listing(_READABLE)}. Save it as {_FORMATS}. "
            "For images, give their folder."
        )


def _read_folder(path: Path, expect: Sequence[str], split: str, encoding: str | None) -> Iterator[Table]:
    read = partial(_read_file, expect=expect, encoding=encoding)
    if is_saved_dataset(path):
        return read_shards(str(path), path, saved_shards(path, split), read)
    files = files_in(path)
    tables = [file for file in files if format_of(file) in _READABLE and not file.name.startswith(_NO_DATA)]
    shards = [table for table in tables if format_of(table) in ARROW_FORMATS]
    pictured = sum(map(is_image, files)) > len(shards)  # a README's figure may lie among shards
    if tables and not pictured and not any(table.name in METADATA for table in tables):
        return read_shards(str(path), path, folder_shards(path, tables, split), read)
    folder = split_folder(path, split)
    files = files if folder == path else [Path(*file.parts[1:]) for file in files if file.parts[0] == folder.name]
    if metadata := metadata_files(folder, files):
        return described_images(folder, files, metadata, partial(read, expect=[*expect, "file_name"]))
    return iter([list_images(folder, files)])


def _read_object(source: Any, split: str) -> Iterator[Table]:
    if isinstance(source, Table):
        return iter([source])
    if _is_dataset(source):
        from hf_debias.data.arrow_tables import read_dataset

        return read_dataset("the dataset", source, split)
    if hasattr(source, "columns") and hasattr(source, "to_dict"):
        if len(set(source.columns)) < len(source.columns):
            raise InputError(f"The data frame's columns are {listing(source.columns)}. Give each its own name.")
        return iter([Table.from_columns("the data frame", {name: source[name].to_list() for name in source.columns})])
    if isinstance(source, Mapping):
        return iter([Table.from_columns("the data", _paired_columns(source))])
    if isinstance(source, list):
        return record_chunks("the data", numbered(source))
    raise InputError(f"Cannot read a table from a {type(source).__name__}. Give a Dataset, a DataFrame or a path.")


def _is_dataset(source: Any) -> bool:
    return type(source).__module__.startswith("datasets.")


def _paired_columns(columns: Mapping[Any, Any]) -> Columns:
    """Columns as lists, paired by position. Series or dicts whose keys say otherwise are refused."""
    keyed = {name: list(cells.keys()) for name, cells in columns.items() if hasattr(cells, "keys")}
    for (one, keys), (other, others) in combinations(keyed.items(), 2):
        if keys != others and set(keys) == set(others):
            raise InputError(
                f"The indexes of {one!r} and {other!r} hold the same keys in different orders. Pair the rows by key "
                "with pandas.DataFrame(columns), or by position with .tolist()."
            )
    return {name: list(cells.values() if isinstance(cells, Mapping) else cells) for name, cells in columns.items()}
