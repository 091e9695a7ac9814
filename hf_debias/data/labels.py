"""A training table's labels: their names, their order, and what is no label at all."""

import re
from collections import Counter

from hf_debias.data.prompts import Prompts
from hf_debias.data.table import Table
from hf_debias.data.values import looks_like_ids, missing_code, natural_order, value_key
from hf_debias.errors import InputError, listing, warn

LABEL_FIX = "Name the label column with --label-column (label_column in Python)."
_ROWS_TO_TELL_A_STRAY = 50
_FRACTION = re.compile(r"[-+]?(\d*[.,]\d+(e[-+]?\d+)?|\d+e-\d+)")
_ROWS_OF_A_CLASS = 10


def read_labels(table: Table, column: str, prompts: Prompts) -> tuple[list[str], list[str]]:
    """Each row's label, and the labels in the order of a model's outputs. They take the spelling of the prompts."""
    labels = table.values(column, LABEL_FIX, known=prompts.labels)
    counts = Counter(labels)
    if len(counts) == 1:
        raise InputError(f"Every row of {table.name} has the label {labels[0]!r}. Add rows of at least one more class.")
    if not prompts.labels and not table.classes_of(column):
        _refuse_scores(table, column, labels, counts)
    if looks_like_ids(len(counts), len(labels)):
        raise InputError(
            f"Column {column!r} of {table.name} has {len(counts):,} different values in {len(labels):,} rows, "
            f"so it does not look like labels. {LABEL_FIX}"
        )
    if prompts.labels:
        _check_against(prompts, table, column, labels, counts)
    elif not table.classes_of(column):
        _check_strays(table, column, labels, counts)
    return labels, _in_index_order(list(prompts.labels) or natural_order(counts), table.classes_of(column))


def _refuse_scores(table: Table, column: str, labels: list[str], counts: Counter[str]) -> None:
    if not (fractions := [name for name in counts if _FRACTION.fullmatch(name.lower())]):
        return
    where = f"{table.place(labels.index(fractions[0]), column)} is {fractions[0]}"
    fix = "Turn them into classes with a threshold, or list them under [labels] if each is a class."
    if all(name.replace(",", ".").endswith(".5") for name in fractions):  # ratings in half steps
        warn(f"{where}. Each number is taken for a class of its own, though these may be scores. {fix}")
    else:
        raise InputError(f"{where}, so the column seems to hold scores, not labels. {fix}")


def _check_against(prompts: Prompts, table: Table, column: str, labels: list[str], counts: Counter[str]) -> None:
    if unknown := [name for name in counts if name not in prompts.labels]:
        is_gap = unknown[0] == missing_code(counts)
        raise InputError(
            f"{table.place(labels.index(unknown[0]), column)}: there is no prompt for {listing(unknown)}. "
            f"[labels] in {prompts.source} has {listing(prompts.labels)}. "
            + ("If that marks a missing label, remove those rows. " * is_gap)
            + "Give every label a prompt, or remove that table."
        )
    if unused := [name for name in prompts.labels if name not in counts]:
        raise InputError(
            f"No row of {table.name} has the label {listing(unused)}. Add rows, or remove it from [labels] in "
            f"{prompts.source}."
        )


def _check_strays(table: Table, column: str, labels: list[str], counts: Counter[str]) -> None:
    """Refuse what would become a class by mistake. In a long tail of rare classes, one with a single row is real."""
    keep = "If it is a class, list all labels under [labels] in the prompts file."
    if code := missing_code(counts):
        raise InputError(
            f"{table.place(labels.index(code), column)} is {code} ({counts[code]:,} such in all), which seems to mark "
            f"a missing label. Remove those rows. {keep}"
        )
    if len(labels) >= _ROWS_TO_TELL_A_STRAY and (lone := [name for name, count in counts.items() if count == 1]):
        fault = f"{table.place(labels.index(lone[0]), column)}: no other row has the label {listing(lone)}."
        others = [count for count in counts.values() if count > 1]
        if len(others) > 1 and min(others) >= _ROWS_OF_A_CLASS:
            raise InputError(f"{fault} If it is a typing error, a note or a total, correct or remove it. {keep}")
        warn(f"{fault} One row is too few to learn a class from.")


def _in_index_order(names: list[str], class_names: list[str]) -> list[str]:
    """Where the data already numbers its classes, the model's outputs must have the same numbers."""
    for numbered in (class_names, map(str, range(len(names)))):
        index_of = {value_key(name): index for index, name in enumerate(numbered)}
        if all(value_key(name) in index_of for name in names):
            return sorted(names, key=lambda name: index_of[value_key(name)])
    return names
