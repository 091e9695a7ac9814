"""What an audit scores, once it is read and checked."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any

import numpy as np

from hf_debias.auditing.attributes import Attribute, crossed
from hf_debias.errors import InputError, listing
from hf_debias.scoring.columns import Column
from hf_debias.scoring.grouping import Grouping
from hf_debias.scoring.prediction_powered import Guesses


@dataclass(frozen=True)
class Source:
    """The audited rows: where they come from, their numbers there, and their columns of text and images if known."""

    name: str | None
    row_numbers: Sequence[int]
    texts: Sequence[Sequence[Any]] = ()
    images: Sequence[Any] | None = None

    def select(self, keep: np.ndarray) -> "Source":
        """The rows where `keep` is true."""
        texts = [list(compress(column, keep)) for column in self.texts]
        images = None if self.images is None else list(compress(self.images, keep))
        return Source(self.name, list(compress(self.row_numbers, keep)), texts, images)


@dataclass(frozen=True)
class Output:
    """One classifier's predictions. Its `scores` are of the positive class, and a `threshold` cut them if given."""

    name: str
    predictions: Column
    scores: np.ndarray | None = None
    threshold: float | None = None

    def select(self, keep: np.ndarray) -> "Output":
        """The rows where `keep` is true."""
        scores = None if self.scores is None else self.scores[keep]
        return replace(self, predictions=self.predictions.select(keep), scores=scores)


@dataclass
class Target:
    """One column of true labels, with each classifier's output for it.

    `pos_label` is the class of the rate gaps as the user named it, and `positive` the class that scores are of.
    `thresholds` are those that the user gave for each column of scores, and then for each model.
    """

    name: str
    references: Column
    outputs: list[Output]
    pos_label: Any = None
    positive: str | None = None
    thresholds: list[float | None] = field(default_factory=list)

    def sides(self) -> list[str]:
        """What a row is called if it is not flagged, and if it is."""
        if self.positive is None:
            raise InputError(
                f"The labels of {self.name} are {listing(self.references.names)}. Say which one a high score stands "
                "for, with --pos-label (pos_label in Python)."
            )
        others = [name for name in self.references.names if name != self.positive]
        usual = {} if others else {"1": "0", "True": "False"}
        return [others[0] if len(others) == 1 else usual.get(self.positive, f"not {self.positive}"), self.positive]

    def cut(self, name: str, scores: np.ndarray, threshold: float) -> Output:
        """The output that flags the rows whose score reaches the threshold."""
        names = self.sides()
        return Output(name, Column(names, (scores >= threshold).astype(np.intp)).renamed(names), scores, threshold)

    def merge_other_classes(self) -> None:
        """A threshold tells only one class from the rest, so where one was used, the rest become one."""
        if len(self.references.names) > 2 and any(output.threshold is not None for output in self.outputs):
            other = self.sides()[0]

            def merged(column: Column) -> Column:
                return column.renamed([name if name == self.positive else other for name in column.names])

            self.references = merged(self.references)
            self.outputs = [replace(output, predictions=merged(output.predictions)) for output in self.outputs]
            self.pos_label = self.positive


@dataclass
class Inputs:
    """The rows, their groups, and a target per label. If the groups come from `attributes`, some may be `guesses`."""

    source: Source
    grouping: Grouping
    targets: list[Target] = field(default_factory=list)
    attributes: Sequence[Attribute] = ()
    guesses: Guesses | None = None
    prompts_in_doubt: bool = False
    notes: list[str] = field(default_factory=list)
    caveats: list[str] = field(default_factory=list)

    @classmethod
    def ungrouped(cls, source: Source) -> "Inputs":
        """Rows that are all in one group."""
        size = len(source.row_numbers)
        return cls(source, Grouping("group", ["all"], np.zeros(size, np.intp), size))

    @property
    def inferred(self) -> list[str]:
        """The attributes whose value is not known for every row."""
        return [each.name for each in self.attributes if not each.complete]

    def group_by(self, attributes: Sequence[Attribute]) -> None:
        """Take the groups from these attributes, crossed."""
        self.attributes = attributes
        self.grouping, self.guesses = crossed(attributes)

    def keep(self, keep: np.ndarray) -> None:
        """Drop the rows where `keep` is false."""
        if keep.all():
            return
        self.source, self.grouping = self.source.select(keep), self.grouping.select(keep)
        if self.attributes:
            self.group_by([each.select(keep) for each in self.attributes])
        for target in self.targets:
            target.references = target.references.select(keep)
            target.outputs = [output.select(keep) for output in target.outputs]


def as_list(value: Any) -> list[Any]:
    """An argument that may be absent, one thing, or several."""
    if value is None:
        return []
    return list(value) if isinstance(value, Sequence) and not isinstance(value, str) else [value]
