"""Telling users, once for a whole file, what a model did not read: the ends of long texts, and unknown tokens."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from hf_debias.data.table import Row
from hf_debias.errors import warn

_MOST_ADDED_TOKENS = 8  # special tokens and leading spaces, for a pair
_MOST_TRIED = 200
_CHARACTERS_TRIED = 300
_LEAST_LETTERS_KEPT = 1 / 3
_SHARE_WORTH_A_WARNING = 0.02

_tally: ContextVar[Counter[str] | None] = ContextVar("tally", default=None)
_said: ContextVar[set[str] | None] = ContextVar("said", default=None)


def may_be_truncated(rows: Sequence[Row], max_length: int, prefix: str = "") -> list[Row]:
    """The rows that only a tokenizer can clear. No ASCII character makes more than one token."""
    room = max_length - len(prefix.encode()) - _MOST_ADDED_TOKENS
    return [row for row in rows if sum(map(len, row)) > room or not all(map(str.isascii, row))]


def report_truncation(truncated: int, total: int, max_length: int) -> None:
    """Warn if any text was truncated, or add to the count of an enclosing `one_truncation_warning`."""
    if (tally := _tally.get()) is not None:
        tally.update(truncated=truncated, total=total)
        tally["max_length"] = max_length
    elif truncated:
        warn(f"{truncated:,} of {total:,} texts were longer than {max_length} tokens, and their ends were not read.")


@contextmanager
def one_truncation_warning() -> Iterator[None]:
    """Warn once, at the end, for a file that is encoded chunk by chunk."""
    tally: Counter[str] = Counter()
    tally_token, said_token = _tally.set(tally), _said.set(set())
    try:
        yield
    finally:
        _tally.reset(tally_token)
        _said.reset(said_token)
    report_truncation(tally["truncated"], tally["total"], tally["max_length"])


def warn_of_unknown_tokens(tokenizer: Any, rows: Sequence[Row]) -> None:
    """Warn if texts turn almost wholly into the unknown token, as Thai does for E5. It tries a spread of the rows."""
    suspects = [text for row in rows for text in row if not text.isascii()]
    if not suspects or tokenizer.unk_token is None:
        return
    tried = suspects[:: -(-len(suspects) // _MOST_TRIED)]
    lost = sum(_is_lost(tokenizer, text[:_CHARACTERS_TRIED]) for text in tried)
    if lost / len(tried) * len(suspects) >= _SHARE_WORTH_A_WARNING * len(rows):
        _warn_once(
            "The tokenizer turns some of these texts almost wholly into its unknown token, so the model cannot read "
            "them. Use a multilingual encoder, such as intfloat/multilingual-e5-base."
        )


def _warn_once(message: str) -> None:
    """Warn, unless an earlier chunk of an enclosing `one_truncation_warning` did."""
    said = _said.get()
    if said is None or message not in said:
        warn(message)
    if said is not None:
        said.add(message)


def _is_lost(tokenizer: Any, text: str) -> bool:
    """Letters are counted, since one unknown token can stand for a whole sentence."""
    tokens = tokenizer.tokenize(text, verbose=False)
    kept = "".join(token for token in tokens if token != tokenizer.unk_token)
    return tokenizer.unk_token in tokens and _letters(kept) < _LEAST_LETTERS_KEPT * _letters(text)


def _letters(text: str) -> int:
    return sum(map(str.isalpha, text))
