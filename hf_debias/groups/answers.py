"""What a person said about single rows, and the file that keeps it."""

import os
import re
from decimal import Decimal
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from hf_debias.data.editing import editing, read_editable
from hf_debias.data.examples import Examples
from hf_debias.data.outputs import check_output_file, staged
from hf_debias.data.paths import user_path
from hf_debias.data.prompts import Confounder
from hf_debias.data.table import column_key
from hf_debias.data.tables import TableOutput
from hf_debias.data.values import is_missing, value_key
from hf_debias.errors import InputError, listing, warn
from hf_debias.terminal import one_line

SKIPPED, OPEN, UNASKED = -2, -3, -4
SKIP = "skip"
_SKIP_MARKS = {SKIP, "?", "-"}
_COLUMNS = ("row", "example", "confounder", "choices", "answer", "id")
_NEEDED = ("confounder", "answer", "id")
_LONGEST_EXAMPLE = 5000
_NUMBER = re.compile(r"[-+]?[0-9]*\.?[0-9]+")

Entry = dict[str, Any]
Key = tuple[str, str]
"""A row's id and a confounder."""


class Answers:
    """One entry per question, which finds its row by the `id` of that row's content.

    A run goes by the file as it was at the start, and by its own answers. Saving adds those to the file as it is by
    then, and never replaces what a person or another run has put there.
    """

    def __init__(self, path: str | os.PathLike[str] | None = None, encoding: str | None = None) -> None:
        self.path, self._encoding = None if path is None else user_path(path), encoding
        self._entries: dict[Key, Entry] = {}
        self._places: dict[Key, str] = {}
        self._own: dict[Key, str | None] = {}  # this run's questions, with the answer that was last saved
        if self.path is not None and self.path.is_file() and self.path.stat().st_size:
            self._read(self.path)

    def __len__(self) -> int:
        return len(self._entries)

    def check_writable(self) -> None:
        """Refuse a file that could not take the answers, before any is given."""
        if self.path is not None:
            check_output_file(self.path, overwrite=True)
            TableOutput(self.path)

    def replies(self, examples: Examples, confounder: Confounder) -> Tensor:
        """Each row's value [n], or `SKIPPED`, `OPEN` (asked, and still blank) or `UNASKED`."""
        name = value_key(confounder.name)
        by_id = {key[0]: self._reply(key, confounder) for key in self._entries if key[1] == name}
        if not by_id:
            return torch.full_like(examples.labels, UNASKED)
        self._refuse_mixed_rows(examples)
        return torch.tensor([by_id.get(each, UNASKED) for each in examples.ids])

    def check_fit(self, examples: Examples, confounders: list[Confounder], *, asking: bool) -> None:
        """Count the answers that are not about these rows and confounders. Unless `asking` for more, some must be."""
        if not self._entries:
            return
        if not asking and all((self.replies(examples, each) == UNASKED).all() for each in confounders):
            raise InputError(
                f"None of the {len(self):,} questions in {self.path} is about a row of {examples.table.name}, as it "
                f"now reads, and the confounder {listing(each.name for each in confounders)}. Check that it is the "
                "right file, add --ask N for new questions, or leave out --answers."
            )
        ids, names = set(examples.ids), {value_key(each.name) for each in confounders}
        given = [key for key, entry in self._entries.items() if not is_missing(entry["answer"])]
        if unused := sum(row not in ids or name not in names for row, name in given):
            warn(
                f"{unused:,} of the {len(given):,} answers in {self.path} no longer fit: their row was edited or is "
                f"not in {examples.table.name}, or they are about another confounder. They stay in the file, unused."
            )

    def note(self, examples: Examples, row: int, confounder: Confounder, answer: str | None) -> None:
        """Take down a value, `SKIP`, or None for an open question. `save` writes it."""
        key = examples.ids[row], value_key(confounder.name)
        if key not in self._entries:
            if copy := self._image_copy(examples, row):
                with staged(copy) as draft:
                    examples.example(row).save(draft, "PNG")
            example, choices = self._shown(examples, row), " / ".join(confounder.values)
            cells = examples.table.row_numbers[row], example, confounder.name, choices, None, key[0]
            self._entries[key] = dict(zip(_COLUMNS, cells, strict=True))
        self._entries[key]["answer"] = answer
        self._own.setdefault(key, None)

    def save(self) -> None:
        """Write all of this run's entries, since an editor that had the file open may have saved over some."""
        if self.path is None or not self._own:
            return
        self.check_writable()
        saved = {}
        with editing(self.path, _COLUMNS, _NEEDED, self._encoding) as table:
            rows = {_key(entry): row for row, entry in table.records.items()}
            for key, last in self._own.items():
                answer = self._entries[key]["answer"]
                found = table.records[rows[key]].get("answer") if key in rows else None
                if key not in rows:
                    table.append({title: self._entries[key].get(title) for title in _COLUMNS})
                elif _is_same(found, answer):
                    pass
                elif is_missing(found) or _is_same(found, last):
                    table.update(rows[key], {"answer": answer})
                else:
                    if answer is not None:
                        warn(f"{self.path}, row {rows[key] + 1} keeps its answer {found!r}. This run took {answer!r}.")
                    continue
                saved[key] = answer
        self._own = saved

    def _read(self, path: Path) -> None:
        table = read_editable(path, _NEEDED, self._encoding)
        for column in _NEEDED:
            table.cells(column, "Give --answers a new file, or one that --ask wrote, with its columns as they were.")
        for index in range(len(table)):
            entry = {column_key(title): cells[index] for title, cells in table.columns.items()}
            if is_missing(entry["id"]) and is_missing(entry["confounder"]):  # a row of the user's own, such as a sum
                continue
            if is_missing(entry["id"]) or _key(entry) in self._entries:
                fault = "has no id" if is_missing(entry["id"]) else "repeats an earlier question"
                raise InputError(f"{table.name}, row {table.row_numbers[index]} {fault}. Remove that row.")
            self._entries[_key(entry)], self._places[_key(entry)] = entry, table.place(index, "answer")

    def _reply(self, key: Key, confounder: Confounder) -> int:
        answer = self._entries[key]["answer"]
        if is_missing(answer):
            return OPEN
        if (index := value_index(confounder, answer)) is not None:
            return index
        if value_key(answer) in _SKIP_MARKS:
            return SKIPPED
        raise InputError(
            f"{self._places[key]} holds {answer!r}. Write one of {listing(confounder.values)}, or {SKIP!r}."
        )

    def _refuse_mixed_rows(self, examples: Examples) -> None:
        """An example that stands beside another's id was sorted without it. One that was merely edited does no harm."""
        asked = {row_id for row_id, _ in self._places}
        shown = {each: self._shown(examples, row) for row, each in enumerate(examples.ids) if each in asked}
        known = set(shown.values())
        for key, place in self._places.items():
            example = str(self._entries[key].get("example"))
            if example in known and example != shown.get(key[0], example):
                raise InputError(
                    f"{place} stands beside the example of one row and the id of another. Some columns were sorted "
                    "without the others. Undo that, or sort those columns back."
                )

    def _shown(self, examples: Examples, row: int) -> str:
        """A text, or an image's path."""
        return str(self._image_copy(examples, row) or one_line(examples.caption(row), _LONGEST_EXAMPLE))

    def _image_copy(self, examples: Examples, row: int) -> Path | None:
        """An image that has no file of its own gets one beside the answers."""
        if not examples.layout.images or self.path is None or isinstance(examples.inputs[row], Path):
            return None
        return self.path.with_name(f"{self.path.stem}-images") / f"{examples.ids[row]}.png"


def value_index(confounder: Confounder, answer: object) -> int | None:
    """Which of the confounder's values an answer names, in any spelling."""
    exact = [index for index, value in enumerate(confounder.values) if value_key(value) == value_key(answer)]
    alike = exact[:1] or [index for index, value in enumerate(confounder.values) if _is_same(value, answer)]
    return alike[0] if len(alike) == 1 else None


def _is_same(one: object, other: object) -> bool:
    """Whether two answers agree, though a spreadsheet may have made 1 of 01, or 0.5 of 0.50."""
    keys = ["" if is_missing(each) else value_key(each) for each in (one, other)]
    return len(set(map(Decimal, keys) if all(map(_NUMBER.fullmatch, keys)) else keys)) == 1


def _key(entry: Entry) -> Key:
    return value_key(entry.get("id")), value_key(entry.get("confounder"))
