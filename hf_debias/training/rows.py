"""Getting each row's group from a data set to the loss.

Collators and transforms drop or choke on a column that they do not know. So the groups are read once, up front, and
only a row's number travels with it, around the collator.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import datasets
import torch
from torch import Tensor
from torch.utils.data import Dataset, IterableDataset

from hf_debias.data.table import Table
from hf_debias.data.tables import read_table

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
    first = dataset[0]
    for name in names:
        if isinstance(first, Mapping) and name in first:
            cells = (dataset[index][name] for index in range(len(dataset)))
            return [cell.tolist() if hasattr(cell, "tolist") else cell for cell in cells]
    return None


def read_group_values(dataset: Any, column: str, name: str) -> list[str] | None:
    """Each row's group value as text, or None if the data set does not have them."""
    cells = None if is_streamed(dataset) or not len(dataset) else read_column(dataset, [column], class_names=True)
    return None if cells is None else Table(name, {column: cells}, range(len(cells))).values(column, "")


@dataclass
class NumberedRows(Dataset):
    """A data set whose rows carry their number in place of their group."""

    rows: Any
    group_column: str
    group_values: list[str]

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int) -> dict[str, Any]:
        return self.__getitems__([index])[0]

    def __getitems__(self, indices: list[int]) -> list[dict[str, Any]]:
        fetch = getattr(self.rows, "__getitems__", None)
        rows = fetch(indices) if fetch else [self.rows[index] for index in indices]
        return [
            {key: cell for key, cell in row.items() if key != self.group_column} | {ROW_NUMBER: int(index)}
            for index, row in zip(indices, rows, strict=True)
        ]


@dataclass
class NumberingCollator:
    """Collate rows with the user's collator, which never sees their numbers."""

    collate: Callable[[list[Any]], Any]

    def __call__(self, rows: list[Any]) -> Any:
        """The batch, with the row numbers if the rows have them."""
        if not isinstance(rows[0], dict) or ROW_NUMBER not in rows[0]:
            return self.collate(rows)
        numbers: Tensor = torch.tensor([row.pop(ROW_NUMBER) for row in rows])
        return {**self.collate(rows), ROW_NUMBER: numbers}
