"""Confounders that are a matter of words."""

import re
import unicodedata
from collections.abc import Sequence

from hf_debias.data.prompts import Confounder
from hf_debias.data.table import Table
from hf_debias.errors import InputError

# Scripts written without spaces have no word boundaries: Thai to Myanmar, Khmer, kana and Han.
_WORD_CHARACTER = r"[^\W\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]"


def keyword_values(confounder: Confounder, table: Table, rows: Sequence[tuple[str, ...]]) -> list[int]:
    """Each row's value: the first whose keywords it holds, else the one without keywords."""
    searches = []
    rest = None
    for index, keywords in enumerate(confounder.keywords.values()):
        if not keywords.words:
            rest = index
            continue
        if keywords.column is None:
            texts = ["\0".join(row) for row in rows]
        else:
            fix = f"Correct the column under [confounders.{confounder.name}]."
            texts = [str(cell or "") for cell in table.cells(keywords.column, fix)]
        searches.append((index, _pattern(keywords.words), texts))
    values = []
    for row in range(len(rows)):
        value = next((index for index, pattern, texts in searches if pattern.search(_fold(texts[row]))), rest)
        if value is None:
            raise InputError(
                f"{table.name}, row {table.row_numbers[row]} holds none of the keywords of {confounder.name!r}. "
                "Add a value for all other rows, such as other = { keywords = [] }."
            )
        values.append(value)
    return values


def _fold(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold().replace("\u2019", "'")


def _pattern(words: Sequence[str]) -> re.Pattern[str]:
    """Match whole words and phrases. "n't" is the one ending that also matches inside a word."""
    alternatives = []
    for word in map(_fold, words):
        before = f"(?<!{_WORD_CHARACTER})" if re.match(_WORD_CHARACTER, word) and word != "n't" else ""
        after = f"(?!{_WORD_CHARACTER})" if re.match(_WORD_CHARACTER, word[-1]) else ""
        alternatives.append(before + r"\s+".join(map(re.escape, word.split())) + after)
    return re.compile("|".join(alternatives))
