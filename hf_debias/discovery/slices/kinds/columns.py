"""The table's other columns."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch

from hf_debias.data.examples import Examples
from hf_debias.data.rules import Keywords, Range
from hf_debias.data.values import value_key
from hf_debias.discovery import PREDICTED
from hf_debias.discovery.partitions import Partition
from hf_debias.discovery.sample import SearchSample
from hf_debias.discovery.slices.traits import MOST_VALUES, FixedKind, Trait, thresholds
from hf_debias.errors import listing
from hf_debias.groups.columns import values_in
from hf_debias.scoring.continuous import as_numbers
from hf_debias.terminal import one_line

_ID = re.compile(r"(.* )?(ids?|uu?id|guid|idx)( \d+)?|id .*|index|row( number)?|unnamed.*|index level \d+|")
_OUTPUT = re.compile(
    r"(.* )?(pred(s|icted|ictions?)?|prob(s|as?|abilit(y|ies))?|logits?|confidence|loss|(in)?correct|wrong)( .*)?"
    r"|scores?( .*)?|(model )?outputs?|y ?hat|(is )?error"
)
_YES_OR_NO = {"yes", "no", "true", "false"}
_FEWEST_ROWS = 8
_MOST_CATEGORIES = 100
_MOST_NUMBERS = 12
_LONGEST_KEYWORD = 40  # a longer cell is somebody's text, and keywords are saved with a model


@dataclass(frozen=True, eq=False)
class Category(Trait):
    """Each row's cell in a `column`, as an index into `names`. None is an empty cell, and rare values come last."""

    column: str
    names: list[str | None]

    def condition(self, value: int, holds: bool) -> str:
        """Such as "where background is land"."""
        if value == len(self.names) == 1:
            return self.condition(0, not holds)
        name = (self.names[value] or "empty") if value < len(self.names) else "a rare value"
        return f"where {one_line(self.column, 40)} is {'' if holds else 'not '}{one_line(name, 40)}"

    def confounder(self, sample: SearchSample, named: Sequence[int]) -> tuple[str | None, Partition | None]:
        """Keywords in the column. With all of its values they take its name, so that `--eval` reads it too."""
        few = self.size <= MOST_VALUES
        names = [name for value, name in enumerate(self.names) if name and (few or value in named)]
        whole = len(names) == self.size
        # The first match wins, so "non-binary" comes before "binary". The last takes all other rows, 0 and False too.
        names.sort(key=lambda name: (value_key(name) in ("0", "false"), -len(name)))
        rest = names.pop() if whole else "other" if "other" not in map(value_key, names) else "all the others"
        keywords = {name: Keywords((name,), self.column) for name in names or filter(None, self.names)}
        if not keywords or any(len(name) > _LONGEST_KEYWORD for name in [*keywords, rest]):
            return super().confounder(sample, named)
        side_of = {self.names.index(name): side for side, name in enumerate(keywords)}
        meant = torch.tensor([side_of.get(value, len(keywords)) for value in self.values.tolist()])
        partition = Partition.of_keywords(sample, keywords | {rest: Keywords(())}).in_place_of(meant)
        return self.column if whole else None, partition


class ColumnSlices(FixedKind):
    """Categories as they are, and numbers by a few cuts. Never ids, the label or a model's outputs."""

    name = "column"
    recorded = True

    def propose(self, sample: SearchSample) -> Iterator[Trait]:
        """The traits of each column. Those that are passed over on a guess are named in a note."""
        table, layout = sample.examples.table, sample.examples.layout
        inputs = [layout.image_column] if layout.image_column else layout.text_columns
        taken, passed = {*map(table.find, [*inputs, layout.label_column]), PREDICTED}, []
        for column, cells in table.columns.items():
            if column in taken or any(isinstance(cell, list | dict | bytes) for cell in cells):
                continue
            names = values_in(table, column)
            if _is_id_or_output(column, names, sample.examples):
                passed.append(column)
            else:
                yield from _traits_of(column, names)
        if passed:
            self.notes = [f"Not searched, as they look like ids, labels or predictions: {listing(passed)}."]


def _is_id_or_output(column: str, names: list[str | None], examples: Examples) -> bool:
    words = " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", column).casefold()))
    keys, labels = set(map(value_key, filter(None, names))), set(map(value_key, examples.label_names))
    # Numbers, or yes and no, can be the values of anything.
    holds_labels = len(keys) > 1 and keys <= labels and not all(key.isdigit() or key in _YES_OR_NO for key in keys)
    counts_rows = len(keys) == len(names) and all(map(str.isdigit, keys))
    return bool(_ID.fullmatch(words) or _OUTPUT.fullmatch(words)) or holds_labels or counts_rows


def _traits_of(column: str, names: list[str | None]) -> Iterator[Trait]:
    counts = Counter(names)
    if (numbers := as_numbers(names)) is not None and len(counts) > 2:
        yield from thresholds(numbers, Range(column=column), one_line(column, 40))
        if len(counts) > _MOST_NUMBERS:
            yield Category(np.isfinite(numbers).astype(int), column, [None])
            return
    common = [name for name, count in counts.most_common(_MOST_CATEGORIES) if count >= _FEWEST_ROWS]
    index_of = {name: index for index, name in enumerate(common)}
    yield Category(np.array([index_of.get(name, len(common)) for name in names]), column, common)
