"""One table in several files: a folder or a glob of shards, or what `save_to_disk` wrote."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from urllib.parse import unquote

from hf_debias.data.archives import format_of
from hf_debias.data.chunks import refusing_damage
from hf_debias.data.splits import choose_split, split_in
from hf_debias.data.table import Table
from hf_debias.errors import InputError, listing

ARROW_FORMATS = (".parquet", ".arrow", ".feather")
JSON_FORMATS = (".json", ".jsonl", ".ndjson")
_HUB_SHARD = re.compile(r"(\w+)-\d{5}-of-\d{5}")
_ONE_OF = re.compile(r"(.*?)(\d+)[-_]of[-_](\d+)")
_VERSION = re.compile(  # what tells apart two takes of one table, as against two parts
    r"(?<![a-z])(?:v|ver|version|rev|run|seed|epoch|step|model|fold|exp|try|pred[a-z]*)[-_. ]?\d+(?![\da-f]|-of-)"
    r"|\(\d+\)|(?<![a-z])(?:copy|old|backup)(?![a-z])",
    re.IGNORECASE,
)
_PARTITION = re.compile(r"(\w+)=(.*)")  # a folder such as label=1, which stands for a column
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


def is_saved_dataset(folder: Path) -> bool:
    """Whether `save_to_disk` wrote this folder."""
    return (folder / "state.json").is_file() or (folder / "dataset_dict.json").is_file()


def saved_shards(folder: Path, split: str) -> list[Path]:
    """The files of a split that `save_to_disk` wrote, relative to the folder."""
    from datasets import load_from_disk

    with refusing_damage(f"{folder} is a damaged data set"):
        saved = load_from_disk(str(folder.resolve()), keep_in_memory=False)
        if isinstance(saved, dict):
            saved = saved[choose_split(str(folder), list(saved), split)]
        # Read through the library's memory map, every page would stay in memory.
        return [Path(file["filename"]).relative_to(folder.resolve()) for file in saved.cache_files]


def folder_shards(folder: Path, tables: Sequence[Path], split: str) -> list[Path]:
    """Those of a folder's tables that make up a split. Names of text files may differ only in digits."""
    if any(format_of(table) in ARROW_FORMATS for table in tables):  # such as dataset_info.json
        tables = [each for each in tables if format_of(each) not in (".json", ".txt") or re.search(r"\d", each.name)]
    splits = _splits(tables)
    chosen = choose_split(str(folder), splits, split) if splits else None
    shards = [table for table in tables if _split_of(table) == chosen]
    kinds = {format_of(s) if format_of(s) in ARROW_FORMATS else re.sub(r"\d+", "", s.as_posix()) for s in shards}
    versions = {tuple(mark for part in s.parts if "=" not in part for mark in _VERSION.findall(part)) for s in shards}
    # Beside a lone test.csv, the other tables may well be the training rows.
    is_lone = len(splits) == 1 and len(shards) < len(tables) and chosen != (split_in(split) or split)
    if len(kinds) > 1 or len(versions) > 1 or is_lone:
        raise InputError(f"{folder} holds the tables {listing(tables)}. Name one, or several by a pattern with *.")
    return _complete(folder, shards)


def matched_shards(pattern: str, folder: Path, files: Sequence[Path]) -> list[Path]:
    """The files that a glob matched in a folder. The user chose them, so all are read if they are of one split."""
    if len(splits := _splits(files)) > 1:
        raise InputError(f"{pattern} matches the splits {listing(splits)}, in {listing(files)}. Narrow it to one.")
    return _complete(folder, files)


def read_shards(
    name: str, folder: Path, files: Sequence[Path], read: Callable[[Path], Iterator[Table]]
) -> Iterator[Table]:
    """The files' rows, counted from 1 through all of them."""
    rows, first = 0, None
    for file in files:
        partitions = [match.groups() for match in map(_PARTITION.fullmatch, file.parent.parts) if match]
        for index, chunk in enumerate(filter(len, read(folder / file))):
            added = {title: [None if cell == _NO_VALUE else unquote(cell)] * len(chunk) for title, cell in partitions}
            first = first or chunk.part(0, 1)
            differs = chunk.columns.keys() != first.columns.keys() or chunk.class_names != first.class_names
            if differs and not index and format_of(file) not in JSON_FORMATS:  # whose rows may leave out keys
                raise InputError(f"{chunk.name} has other columns or classes than {first.name}. Read them one by one.")
            numbers = range(rows + 1, rows + 1 + len(chunk))
            columns = chunk.columns | {title: cells for title, cells in added.items() if title not in chunk.columns}
            yield Table(name, columns, numbers, chunk.class_names, folder)
            rows += len(chunk)


def _complete(folder: Path, files: Sequence[Path]) -> list[Path]:
    """The files in order. Those that call themselves one of N must agree on N, and all N must be in their folder."""
    series: dict[Path, list[tuple[int, int]]] = defaultdict(list)
    for file in files:
        if match := _ONE_OF.match(file.name):
            series[file.parent / f"{match[1]}*"].append((int(match[2]), int(match[3])))
    for pattern, places in series.items():
        start, total = pattern.name[:-1], places[0][1]
        beside = [match for file in (folder / pattern.parent).iterdir() if (match := _ONE_OF.match(file.name))]
        names = listing(sorted(match.string for match in beside if match[1] == start))
        if any(other != total for _, other in places) or len(set(places)) < len(places):
            raise InputError(f"{folder / pattern.parent} holds shards of two saves: {names}. Remove the stale ones.")
        if (count := len({int(match[2]) for match in beside if (match[1], int(match[3])) == (start, total)})) < total:
            raise InputError(f"{folder / pattern.parent} has only {count} of {total} shards: {names}. Add the others.")
    return sorted(files, key=_by_number)


def _splits(files: Sequence[Path]) -> list[str]:
    return sorted(set(filter(None, map(_split_of, files))))


def _split_of(file: Path) -> str | None:
    if (shard := _HUB_SHARD.match(file.name)) and shard[1] not in ("data", "part", "shard"):
        return shard[1]
    names = (part.removeprefix("split=") for part in reversed(file.parts))
    return next(filter(None, (split_in(name) for name in names if "=" not in name)), None)


def _by_number(file: Path) -> list[str | int]:
    """Part 2 before part 10."""
    return [int(piece) if index % 2 else piece for index, piece in enumerate(re.split(r"(\d+)", file.as_posix()))]
