"""Confounders whose values are computed: from words, a regular expression, or a range of numbers."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import regex

from hf_debias.data.examples import Examples
from hf_debias.data.measures import OF_IMAGES, OF_TEXTS, OVERLAP, word_overlap
from hf_debias.data.prompts import Confounder
from hf_debias.data.rules import Keywords, Pattern, Range, Rule, ranges_of, takes_rest
from hf_debias.data.values import is_missing, value_name
from hf_debias.errors import InputError, listing
from hf_debias.scoring.continuous import as_numbers

# Scripts written without spaces have no word boundaries: Thai to Myanmar, Khmer, kana and Han.
_WORD_CHARACTER = r"[^\W\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]"
_PATTERN_SECONDS = 5


def rule_values(confounder: Confounder, examples: Examples) -> list[int]:
    """Each row's value: the first whose rule it meets, else the one for all other rows."""
    rules = list(confounder.rules.values())
    values = np.full(len(examples), next((index for index, rule in enumerate(rules) if takes_rest(rule)), -1))
    for index, rule in reversed(list(enumerate(rules))):
        if not takes_rest(rule):
            values[meets(rule, examples, confounder.name)] = index
    if (values < 0).any():
        table, by_words = examples.table, all(isinstance(rule, Keywords) for rule in rules)
        lack = "holds none of the keywords" if by_words else "meets none of the rules"
        raise InputError(
            f"{table.name}, row {table.row_numbers[int(values.argmin())]} {lack} of {confounder.name!r}. "
            "Add a value for all other rows, such as other = {}."
        )
    return values.tolist()


def check_matches(confounder: Confounder, examples: Examples) -> None:
    """Refuse keywords or a pattern that match no row, and one keyword that matches none because it lists several."""
    name, table = confounder.name, examples.table.name

    def occur(rule: Keywords, words: Sequence[str]) -> bool:
        return any(map(_pattern(words).search, (_fold("\0".join(row)) for row in _texts(rule, examples, name))))

    for value, rule in confounder.rules.items():
        lack = f"[confounders.{name}] {value}: no row of {table}"
        if isinstance(rule, Pattern) and not meets(rule, examples, name).any():
            raise InputError(f"{lack} matches the pattern {rule.pattern!r}. Correct it, or remove that value.")
        if not isinstance(rule, Keywords) or takes_rest(rule):
            continue
        for word in rule.words:
            parts = [part.strip() for part in re.split("[,;|]", word) if part.strip()]
            if len(parts) > 1 and not occur(rule, [word]) and occur(rule, parts):
                raise InputError(
                    f"{lack} holds the keyword {word!r}. If that is several, give each its own quotes: "
                    f"keywords = [{listing(parts)}]."
                )
        if not occur(rule, rule.words):
            raise InputError(
                f"{lack} holds any of the keywords {listing(rule.words)}, which match whole words. Correct them, or "
                "remove that value."
            )


def with_ranges(confounder: Confounder, examples: Examples) -> Confounder:
    """The confounder as it is, or if it only names a measure, with ranges of that in these examples as its values."""
    if (whole := confounder.uncut) is None:
        return confounder
    if not (ranges := ranges_of(measured(whole, examples, confounder.name), whole.measure, whole.column)):
        raise InputError(
            f"All rows of {examples.table.name} have the same {whole.measure}. Remove [confounders.{confounder.name}]."
        )
    return replace(confounder, rules=dict(ranges), uncut=None)


def measured(rule: Range, examples: Examples, name: str) -> np.ndarray:
    """The numbers [n] that a rule of the confounder of this `name` is about. A blank cell is NaN."""
    if rule.measure is None:
        table, column = examples.table, str(rule.column)
        if (numbers := as_numbers(table.cells(column, _column_fix(name)))) is None or numbers.ndim != 1:
            raise InputError(f"Column {column!r} of {table.name} holds more than numbers. {_column_fix(name)}")
        return numbers
    if rule.measure in OF_TEXTS:
        return np.array([OF_TEXTS[rule.measure](" ".join(row)) for row in _texts(rule, examples, name)], dtype=float)
    if rule.column:
        raise InputError(f"{rule.measure} is measured on a row's input. Leave out the column in [confounders.{name}].")
    if rule.measure == OVERLAP:
        if not examples.layout.pairs:
            raise InputError(f"{name!r} measures the overlap of two texts. Give --text-column twice.")
        return np.array([word_overlap(*pair) for pair in examples.inputs])
    if not examples.layout.images:
        raise InputError(f"{name!r} measures an image's {rule.measure}, and these are texts. Choose another measure.")
    return examples.image_measures[:, OF_IMAGES.index(rule.measure)]


def meets(rule: Rule, examples: Examples, name: str) -> np.ndarray:
    """Which rows [n] meet a rule of the confounder of this `name`."""
    if isinstance(rule, Range):
        return rule.holds(measured(rule, examples, name))
    rows = _texts(rule, examples, name)
    if isinstance(rule, Keywords):
        search = _pattern(rule.words).search
        return np.array([bool(search(_fold("\0".join(row)))) for row in rows])
    return _matches(rule, rows, name)


def _matches(rule: Pattern, rows: Sequence[tuple[str, ...]], name: str) -> np.ndarray:
    search = regex.compile(rule.pattern).search
    try:
        return np.array([any(search(text, timeout=_PATTERN_SECONDS) for text in row) for row in rows])
    except TimeoutError as error:
        raise InputError(
            f"The pattern of {name!r} took over {_PATTERN_SECONDS} seconds on one row. Avoid nested repeats."
        ) from error


def _texts(rule: Rule, examples: Examples, name: str) -> Sequence[tuple[str, ...]]:
    if rule.column:
        return [(_as_text(cell),) for cell in examples.table.cells(rule.column, _column_fix(name))]
    if examples.layout.images:
        raise InputError(
            f"{name!r} has {'keywords' if isinstance(rule, Keywords) else 'a rule for texts'}, and images hold no "
            'words. Describe each value with a phrase such as "at night", or say which column to search, with '
            'column = "caption".'
        )
    return examples.inputs


def _column_fix(name: str) -> str:
    return f"Correct the column under [confounders.{name}]."


def _as_text(cell: object) -> str:
    return "" if is_missing(cell) else value_name(cell)


def _fold(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold().replace("\u2019", "'")


def _pattern(words: Sequence[str]) -> re.Pattern[str]:
    """Match whole words and phrases. "n't" is the one ending that also matches inside a word."""
    alternatives = []
    for word in map(_fold, words):
        # The look back comes after the first letter, so that the search can skip ahead to the possible first letters.
        before = f"(?<!{_WORD_CHARACTER}.)" if re.match(_WORD_CHARACTER, word) and word != "n't" else ""
        after = f"(?!{_WORD_CHARACTER})" if re.match(_WORD_CHARACTER, word[-1]) else ""
        phrase = " ".join(word.split())
        rest = r"\s+".join(map(re.escape, phrase[1:].split(" ")))
        alternatives.append(re.escape(phrase[0]) + before + rest + after)
    return re.compile("|".join(alternatives))
