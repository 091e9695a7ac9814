"""The groups of a training set."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import torch
from datasets import Dataset
from torch import Tensor

from hf_debias.data.values import looks_like_ids, natural_order
from hf_debias.errors import InputError, listing, warn
from hf_debias.limits import MAX_GROUPS
from hf_debias.solvers.groups import group_sums
from hf_debias.training.rows import group_names, is_streamed, read_column, read_from_rows, read_group_cells

_LABEL_COLUMNS = ("labels", "label", "label_ids")
BLANK = -1  # the group of a row that has no value


@dataclass(frozen=True)
class TrainingGroups:
    """The groups that have rows: their `names`, as "label/value", and each row's index into them, or `BLANK`.

    `pairs` [groups, 2] holds each group's label and the number of its value. `cells` is what was read from `column` of
    `dataset`.

    Where rows have several labels, each has a group for either answer, and a row counts in its rarest group. `log_odds`
    [rows, labels] are then those of each label among the rows of the same value.
    """

    names: list[str]
    ids: Tensor
    pairs: Tensor
    dataset: Any
    column: str
    cells: list[Any]
    log_odds: Tensor | None = None

    def describe(self, dataset: Any, column: str) -> bool:
        """Whether these are a data set's groups, as far as one can tell without reading it again."""
        return dataset is self.dataset and column == self.column and len(dataset) == len(self.cells)

    @property
    def sizes(self) -> Tensor:
        """Rows per group."""
        return torch.bincount(self.ids[self.ids != BLANK])

    @property
    def blank_share(self) -> float:
        """The share of the rows that have no value."""
        return int((self.ids == BLANK).sum()) / len(self.ids)

    @property
    def blank_weight(self) -> float:
        """What those rows weigh together in a robust objective.

        They carry the shortcut unchecked, so many must not outweigh one group. Nor may a few be blown up to one.
        """
        return min(self.blank_share, 1 / (len(self.names) + 1))


def label_names(model: Any) -> dict[int, str]:
    """The model's names for its classes, with the placeholder LABEL_0 shortened to 0."""
    id2label = getattr(getattr(model, "config", None), "id2label", None) or {}
    return {index: str(index) if name == f"LABEL_{index}" else name for index, name in id2label.items()}


def check_class_order(dataset: Any, id2label: Mapping[int, str]) -> None:
    """Refuse a data set that numbers the model's classes differently, which would swap them."""
    features = getattr(dataset, "features", None) or {}
    names: list[str] = next((features[c].names for c in _LABEL_COLUMNS if hasattr(features.get(c), "names")), [])
    ours = [id2label[index] for index in sorted(id2label)]
    if names != ours and sorted(names) == sorted(ours) and names:
        raise InputError(
            f"The data set's classes are {listing(names)}, but the model's are {listing(ours)}. "
            "Reorder them with dataset.align_labels_with_mapping."
        )


def read_training_groups(dataset: Any, column: str, id2label: Mapping[int, str]) -> TrainingGroups:
    """Cross each row's label with its value in `column`."""
    if is_streamed(dataset):
        raise InputError("GroupRobustTrainer has to count the groups first. Load train_dataset without streaming.")
    cells = read_group_cells(dataset, column)
    if cells is None:
        raise InputError(
            f"train_dataset has no rows with a column {column!r}. Set group_column, keep the column when you call "
            "map, or infer it with hf_debias.add_groups."
        )
    values = group_names(cells)
    known = [value for value in values if value is not None]
    if not known:
        raise InputError(f"Column {column!r} of train_dataset is empty. Fill some of it, or use hf_debias.add_groups.")
    distinct = natural_order(known)
    if looks_like_ids(len(distinct), len(known)):
        raise InputError(
            f"Column {column!r} has {len(distinct):,} different values in {len(known):,} rows, so it looks like an "
            "id. Set group_column to a column whose values many rows share."
        )
    if len(distinct) > MAX_GROUPS:
        raise InputError(f"Column {column!r} has {len(distinct):,} values; the limit is {MAX_GROUPS:,}. Merge some.")
    labels, log_odds = _read_labels(dataset), None
    rank = {value: position for position, value in enumerate(distinct)}
    if isinstance(labels[0], list):
        flags, codes = _flags(labels), torch.tensor([BLANK if value is None else rank[value] for value in values])
        id2label = dict(enumerate(answer_names(id2label, flags.shape[1])))
        labels, log_odds = _rarest_answers(flags, codes), _log_odds(flags, codes)
    found = {(label, value) for label, value in zip(labels, values, strict=True) if value is not None}
    pairs = sorted(found, key=lambda pair: (pair[0], rank[pair[1]]))
    if log_odds is None and (ungrouped := sorted(set(labels) - {label for label, _ in pairs})):
        raise InputError(
            f"No row with the label {listing(id2label.get(label, label) for label in ungrouped)} has a value in "
            f"{column!r}. Fill in some rows of every label, or infer the gaps with hf_debias.add_groups."
        )
    if blank := len(values) - len(known):
        warn(
            f"{blank:,} of {len(values):,} training rows have no value in {column!r}. They are trained on, but nothing "
            "keeps them from teaching the shortcut. To infer their values, use hf_debias.add_groups with known_column."
        )
    ids: dict[tuple[int, str | None], int] = {pair: position for position, pair in enumerate(pairs)}
    names = [f"{id2label.get(label, label)}/{value}" for label, value in pairs]
    row_ids = torch.tensor([ids.get(pair, BLANK) for pair in zip(labels, values, strict=True)])
    numbers = torch.tensor([(label, rank[value]) for label, value in pairs])
    return TrainingGroups(names, row_ids, numbers, dataset, column, cells, log_odds)


def answer_names(id2label: Mapping[int, str], count: int) -> list[str]:
    """For so many labels that a row may each have or lack, the no and the yes of each in turn."""
    return [f"{answer}{id2label.get(index, index)}" for index in range(count) for answer in ("not ", "")]


def _flags(labels: list[Any]) -> Tensor:
    """[rows, labels], from a list of numbers per row. A soft label counts from one half."""
    for row, cell in enumerate(labels):
        is_alike = isinstance(cell, list) and len(cell) == len(labels[0]) > 0
        if not is_alike or not all(isinstance(each, int | float) and 0 <= each <= 1 for each in cell):
            raise InputError(
                f"train_dataset, row {row} has the labels {cell!r}. For several labels, give every row a list with 0.0 "
                "or 1.0 for each of the model's outputs."
            )
    return (torch.tensor(labels).float() >= 0.5).long()


def _rarest_answers(flags: Tensor, values: Tensor) -> list[int]:
    """For each row, which of its answers is rarest among the rows of its value, as an index into `answer_names`."""
    answers = 2 * torch.arange(flags.shape[1]) + flags
    groups = (values[:, None] - BLANK) * 2 * flags.shape[1] + answers
    return answers.gather(1, torch.bincount(groups.flatten())[groups].argmin(1, keepdim=True))[:, 0].tolist()


def _log_odds(flags: Tensor, values: Tensor) -> Tensor:
    """A row without a value gets those of all rows."""
    codes = values - BLANK
    yes, no = (group_sums(each.float(), codes, int(codes.max()) + 1) for each in (flags, 1 - flags))
    yes[0], no[0] = yes.sum(0), no.sum(0)
    return ((yes + 1) / (no + 1)).log()[codes]


def _read_labels(dataset: Any) -> list[Any]:
    """Each row's class index, or its list of flags."""
    labels = read_column(dataset, _LABEL_COLUMNS)
    has_transform = isinstance(dataset, Dataset) and dataset.format["type"] == "custom"
    if labels and has_transform and not isinstance(labels[0], int):  # which may encode them
        labels = read_from_rows(dataset, _LABEL_COLUMNS)
    if labels is None:
        raise InputError("train_dataset has no column 'label' or 'labels'. Rename its label column.")
    if isinstance(labels[0], list):
        return labels
    for row, label in enumerate(labels):
        if not isinstance(label, int) or label < 0:
            raise InputError(
                f"train_dataset, row {row} has the label {label!r}. GroupRobustTrainer needs one class index per row: "
                "for names, use dataset.class_encode_column('label')."
            )
    return [int(label) for label in labels]
