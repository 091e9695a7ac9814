"""Training, validation and test splits, as folders, files or a column mark them.

The names are those that `datasets` knows, but its own search misses `Test/`, and takes a class "train" for a split.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import chain

from hf_debias.data.chunks import quietly
from hf_debias.data.table import Table, column_key
from hf_debias.data.values import is_missing, value_key
from hf_debias.errors import InputError, listing, warn

_SPLIT = re.compile(
    r"(?<![^-._ /0-9])"
    r"(?:(?P<train>train(?:ing)?)|(?P<validation>val(?:id(?:ation)?)?|dev)|(?P<test>test(?:ing)?|eval(?:uation)?))"
    r"(?![^-._ /0-9])",
    re.IGNORECASE,
)
_SPLIT_COLUMN = re.compile(r"(.*[ _-])?split|(sub|data ?)?set|partition|fold")


def split_in(name: str) -> str | None:
    """The split that a name such as `Test`, `dev` or `seg_train` speaks of, if any."""
    return match.lastgroup if (match := _SPLIT.search(name)) else None


def are_splits(folders: Sequence[str]) -> bool:
    """Whether sub-folders divide a data set. Among classes, one may be called "train", or even "test tube"."""
    plain = list(filter(_SPLIT.fullmatch, folders))
    likely = list(filter(split_in, folders))  # such as seg_train
    if len(set(map(split_in, likely))) > 1:
        return len(likely) > len(folders) / 2 or len(plain) > 1
    return 0 < len(plain) == len(folders)


def choose_split(name: str, splits: Sequence[str], split: str) -> str:
    """Which of a source's `splits` is meant: the only one, the one called `split`, or the one that means the same."""
    alike = [each for each in splits if split_in(each) and split_in(each) == split_in(split)]
    for matches in (splits, [each for each in splits if each == split], alike if _SPLIT.fullmatch(split) else []):
        if len(matches) == 1:
            return matches[0]
    raise InputError(f"{name} has the splits {listing(splits)} but no {split!r}. Choose one, as NAME:SPLIT.")


def rows_of_split(
    read: Callable[[], Iterator[Table]], split: str, expect: Sequence[str], *, is_named: bool = False
) -> Iterator[Table]:
    """What `read` yields, less the rows that a column such as `split` gives to other splits.

    A column that the caller will `expect` is data. If the split `is_named` by the user, there has to be such a column.
    """
    chunks = read()
    if (first := next(chunks, None)) is None:
        return
    wanted = set(map(column_key, expect))
    titles = [
        title for title in first.columns if _SPLIT_COLUMN.fullmatch(key := column_key(title)) and key not in wanted
    ]
    if not titles and not is_named:
        yield from chain([first], chunks)
        return
    counts = {title: Counter[str]() for title in titles}
    for chunk in chain([first], chunks):
        for title in titles:
            counts[title].update(_marks(chunk, title))
    column = next((title for title in titles if any(map(_SPLIT.fullmatch, counts[title]))), None)
    splits = sorted(filter(None, counts[column])) if column else []
    if is_named and (not splits or (len(splits) == 1 and splits != [value_key(split)])):
        raise InputError(f"{first.name} has no split {split!r}, as a column or as a sheet. Leave out :{split}.")
    if column is None or len(splits) < 2:
        yield from quietly(read())
        return
    chosen = choose_split(f"Column {column!r} of {first.name}", splits, value_key(split))
    if not is_named:
        warn(
            f"Only {counts[column][chosen]:,} of the {counts[column].total():,} rows of {first.name} were read: those "
            f"marked {chosen!r} in column {column!r}. For others, write FILE:SPLIT or remove that column."
        )
    for chunk in quietly(read()):
        yield chunk.take([row for row, mark in enumerate(_marks(chunk, column)) if mark == chosen])


def _marks(chunk: Table, title: str) -> list[str]:
    return ["" if is_missing(cell) else value_key(cell) for cell in chunk.columns.get(title, [None] * len(chunk))]
