"""Tables whose rows have several labels: a column for each, or a list per row."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from hf_debias.auditing.label_sets import split_labels
from hf_debias.data.examples import LABEL_SETS, Examples
from hf_debias.data.labels import LABEL_FIX
from hf_debias.data.table import Table
from hf_debias.data.values import value_key
from hf_debias.errors import InputError

_NO_LABEL = "no label"
_YES_OR_NO = {"0": 0, "false": 0, "no": 0, "1": 1, "true": 1, "yes": 1}


@dataclass(frozen=True)
class LabelSets:
    """The labels in `columns`. Of `all_names`, the `names` are those that some training rows have and some lack."""

    columns: list[str]
    all_names: list[str]
    names: list[str]

    @classmethod
    def find(cls, table: Table, columns: list[str]) -> "LabelSets | None":
        """The sets of a training table, or None if it has one label per row."""
        if (flags := _read(table, columns, ())) is None:
            return None
        if not (varied := [name for name, cells in flags.items() if len(set(cells)) > 1]):
            raise InputError(f"Every row of {table.name} has the same labels. Add rows that have others.")
        return cls(columns, list(flags), varied)

    def as_one_label(self, table: Table) -> Table:
        """The table with each row's first label in the first of the `columns`, which is what its groups go by."""
        flags = _read(table, self.columns, self.all_names)
        if flags is None or not flags.keys() >= set(self.names):
            raise InputError(f"{table.name} does not list its labels as the training data does. Write both alike.")
        rows = list(zip(*(flags[name] for name in self.names), strict=True))
        first = [self.names[row.index(1)] if 1 in row else _NO_LABEL for row in rows]
        title = str(table.find(self.columns[0]))
        class_names = table.class_names | {title: [_NO_LABEL, *self.names]}  # so that a rare one is no stray
        return replace(table, columns=table.columns | {title: first, LABEL_SETS: rows}, class_names=class_names)

    def flags(self, table: Table) -> Tensor:
        """Whether each row of a table from `as_one_label` has each of the `names`, [n, names]."""
        return torch.tensor(table.columns[LABEL_SETS])

    def yes_or_no(self, index: int, examples: Examples) -> Examples:
        """Examples from such a table, labelled by whether they have one of the `names`."""
        flags, name = [row[index] for row in examples.table.columns[LABEL_SETS]], self.names[index]
        return examples.relabelled(torch.tensor(flags), [f"not {name}", name])


def label_column_names(label_column: str | Sequence[str]) -> list[str]:
    """One column's name, or one for each of several labels."""
    if not (names := [label_column] if isinstance(label_column, str) else list(dict.fromkeys(label_column))):
        raise InputError(f"No label column was named. {LABEL_FIX}")
    return names


def _read(table: Table, columns: list[str], names: Sequence[str]) -> dict[str, list[int]] | None:
    if len(columns) == 1:
        split = split_labels(table.cells(columns[0], LABEL_FIX), columns[0], table.place, names=names)
        return split and {name: [int(flag) for flag in flags] for name, flags in split.items()}
    return {column: _yes_or_no(table, column) for column in columns}


def _yes_or_no(table: Table, column: str) -> list[int]:
    keys = list(map(value_key, table.values(column, LABEL_FIX, known=("0", "1"))))
    for row, key in enumerate(keys):
        if key not in _YES_OR_NO:
            raise InputError(f"{table.place(row, column)} holds {key!r}. With several label columns, write 0 or 1.")
    return [_YES_OR_NO[key] for key in keys]
