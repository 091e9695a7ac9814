"""What a kind of test is given, and what it hands back to be scored."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from hf_debias.data.prompts import Invariance

Tables = dict[str, dict[str, Any]]
"""Part of a prompts file."""


@dataclass(frozen=True)
class Material:
    """The user's distinct `rows` by row number, in random order, and their own `invariances`.

    A row is a tuple of `texts` many texts, or if that is none, an image. A probe takes at most `count` rows.
    """

    rows: dict[int, Any]
    texts: int
    count: int
    invariances: list[Invariance]
    seed: int


@dataclass(frozen=True)
class Case:
    """The versions of one sentence, or of the user's `row`: `edited` by term, and with `plain` edits by name.

    The edited ones should score as the `neutral` ones do, or if there are none, as each other.
    """

    edited: dict[str, Any]
    plain: dict[str, Any]
    neutral: list[Any] = field(default_factory=list)
    row: int | None = None

    @property
    def inputs(self) -> Iterator[Any]:
        """All that has to be scored."""
        yield from (*self.edited.values(), *self.plain.values(), *self.neutral)


@dataclass(frozen=True)
class Probe:
    """Cases that are judged together. A `test` has one or more, and fails if any does.

    A `directional` edit is a term, which would push every sentence one way. Any other may push each its own way.
    `remedy` takes the terms that failed, the worst first. Rows that are `about_people` may be hateful in any words.
    """

    test: str
    cases: list[Case]
    directional: bool
    remedy: Callable[[list[str]], Tables] = lambda _: {}
    about_people: bool = False
