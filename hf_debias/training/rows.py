"""Getting each row's group from a data set to the loss.

Collators and transforms drop or choke on a column that they do not know. So the groups are read once, up front, and
only a row's number travels with it, around the collator.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import datasets
import torch
from torch.utils.data import Dataset, IterableDataset

from hf_debias.data.tables import read_table
from hf_debias.scoring.columns import read_with_gaps

ROW_NUMBER = "hf_debias_row"


def is_streamed(dataset: Any) -> bool:
    """Whether rows can only be had in sequence."""
    return isinstance(dataset, IterableDataset | datasets.IterableDataset) or not hasattr(dataset, "__len__")


def read_column(dataset: Any, names: Sequence[str], *, class_names: bool = False) -> list[Any] | None:
    """The first of the named columns that a data set has. A `datasets.Dataset` is read without its transform."""
    if isinstance(dataset, datasets.Dataset):
        for name in names:
            if name in dataset.column_names:
                column = dataset.with_format(None).select_columns(name)
                return (read_table(column).columns if class_names else column.to_dict())[name]
    return read_from_rows(dataset, names)


def read_from_rows(dataset: Any, names: Sequence[str]) -> list[Any] | None:
    """The first of the named fields that a data set's rows have, by fetching them all."""
    first = dataset[0]
    for name in names:
        if isinstance(first, Mapping) and name in first:
            cells = (dataset[index][name] for index in range(len(dataset)))
            return [cell.tolist() if hasattr(cell, "tolist") else cell for cell in cells]
    return None


def read_group_cells(dataset: Any, column: str) -> list[Any] | None:
    """Each row's group value, or None if the data set does not have them."""
    if dataset is None or is_streamed(dataset) or not len(dataset):
        return None
    return read_column(dataset, [column], class_names=True)


def group_names(cells: list[Any]) -> list[str | None]:
    """Group values as text, each under one spelling. A blank cell gives None."""
    column = read_with_gaps(cells)
    return [column.names[code] if code >= 0 else None for code in column.codes.tolist()]


@dataclass
class NumberedRows(Dataset):
    """A data set whose rows carry their number, which indexes `group_cells`."""

    rows: Any
    group_cells: list[Any]

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int) -> dict[str, Any]:
        return self.__getitems__([index])[0]

    def __getitems__(self, indices: list[int]) -> list[dict[str, Any]]:
        fetch = getattr(self.rows, "__getitems__", None)
        rows = fetch(indices) if fetch else [self.rows[index] for index in indices]
        return [{**row, ROW_NUMBER: int(index)} for index, row in zip(indices, rows, strict=True)]


@dataclass
class NumberingCollator:
    """Collate rows with the user's collator, which sees neither their numbers nor their groups."""

    collate: Callable[[list[Any]], Any]
    group_column: str

    def __call__(self, rows: list[Any]) -> Any:
        """The batch, with the row numbers if the rows have them."""
        if not isinstance(rows[0], Mapping):
            return self.collate(rows)
        batch = self.collate([without_groups(row, self.group_column) for row in rows])
        return (
            {**batch, ROW_NUMBER: torch.tensor([row[ROW_NUMBER] for row in rows])} if ROW_NUMBER in rows[0] else batch
        )


def without_groups(fields: Mapping[str, Any], group_column: str) -> dict[str, Any]:
    """A row or batch with only what collators and models know."""
    return {key: value for key, value in fields.items() if key not in (ROW_NUMBER, group_column)}
