"""The prompts file: labels and confounders, described in words."""

import os
import re
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Any

from hf_debias.data.decoding import open_text
from hf_debias.data.paths import user_path
from hf_debias.data.rules import REST, Keywords, Range, Rule, read_pattern, read_range, takes_rest
from hf_debias.data.values import value_key, value_name
from hf_debias.errors import InputError, listing
from hf_debias.limits import MAX_PROMPTS_BYTES

_TABLES = ("labels", "confounders", "invariances", "kinds", "descriptions", "groups")
_INVARIANCE_KEYS = ("terms", "neutral", "sentences", "kind", "edit")
_PLACES = "Put it under [labels], [confounders.NAME] or [invariances.NAME]."
_TOML_FIXES = {
    "\u201c\u201d\u201e\u2018": "Use straight quotation marks, not curly ones.",
    "\xa0\u202f\u200b": "That line holds a no-break or zero-width space. Type its spaces again.",
    "`": "Remove the lines of backticks.",
}
# Each quote carries its own mark, which so survives a dict, JSON, a new name or a move to another list.
QUOTE_MARK = "[quoted] "
# Version 0.1.0 marked nothing. These are the names and comments that its `discover` wrote.
_DISCOVERED_NAME = re.compile(r"shortcut_\d+")
_UNMARKED_FILE = re.compile(r"^#.*(You may rename tables|Cram.{1,2}r's V \d|Slice \d+: )", re.MULTILINE)


class Quote(str):
    """A prompt that is a user's row. It serves as any other, but is never saved with a model."""

    __slots__ = ()


@dataclass(frozen=True)
class Confounder:
    """A confounder whose values are described either all by `prompts` or all by `rules`.

    One that only names a measure is `uncut`, and has no values until the data gives them. Where the true values are
    numbers in a column, `ranges` says which of them each value stands for.
    """

    name: str
    prompts: dict[str, list[str]]
    rules: dict[str, Rule]
    uncut: Range | None = None
    ranges: dict[str, Range] = field(default_factory=dict)

    @property
    def values(self) -> list[str]:
        """The values' names, in the file's order."""
        return list(self.prompts or self.rules)

    @property
    def is_measured(self) -> bool:
        """Whether its rules cut numbers into ranges."""
        return self.uncut is not None or any(isinstance(rule, Range) for rule in self.rules.values())

    def to_dict(self) -> dict[str, Any]:
        """The table of a prompts file."""
        if self.uncut:
            return self.uncut.to_dict()
        return self.prompts or {value: rule.to_dict() for value, rule in self.rules.items()}


@dataclass(frozen=True)
class Invariance:
    """What must not change the scores: a swap of `terms`, or else the surface `edit` of that name.

    With `neutral` words, nor may it matter that a term is there at all. An empty one stands for no word.
    `sentences` are the user's own harmless ones, with {} for a term. `kind` says what the terms name.
    """

    name: str
    terms: tuple[str, ...] = ()
    neutral: tuple[str, ...] = ()
    sentences: tuple[str, ...] = ()
    kind: str | None = None
    edit: str | None = None

    def to_dict(self) -> dict[str, Any]:
        """The table of a prompts file."""
        given = {key: value for key in _INVARIANCE_KEYS if (value := getattr(self, key))}
        return {key: list(value) if isinstance(value, tuple) else value for key, value in given.items()}


@dataclass(frozen=True)
class Prompts:
    """A checked prompts file. `source` names it in messages.

    `kinds`, `descriptions` and `groups` are for images and are keyed by label; `groups` then by confounder value.
    `discovered` names the confounders that seem to come from `discover`, and so may hold quotes without a mark.
    """

    source: str
    labels: dict[str, list[str]]
    confounders: list[Confounder]
    kinds: dict[str, list[str]] = field(default_factory=dict)
    descriptions: dict[str, list[str]] = field(default_factory=dict)
    groups: dict[str, dict[str, list[str]]] = field(default_factory=dict)
    discovered: frozenset[str] = field(default=frozenset(), repr=False, compare=False)
    invariances: list[Invariance] = field(default_factory=list)

    def to_dict(self) -> dict[str, Any]:
        """The structure that `read_prompts` takes, quotes included. A model gets `hub.quotations.shareable_prompts`."""
        confounders = {confounder.name: confounder.to_dict() for confounder in self.confounders}
        optional: dict[str, Any] = {"kinds": self.kinds, "descriptions": self.descriptions, "groups": self.groups}
        optional["invariances"] = {each.name: each.to_dict() for each in self.invariances}
        return marked({"labels": self.labels, "confounders": confounders} | {k: v for k, v in optional.items() if v})


def marked(entry: Any) -> Any:
    """Any part of a prompts file in plain types, with the mark before each `Quote`."""
    if isinstance(entry, dict):
        return {name: marked(each) for name, each in entry.items()}
    if isinstance(entry, list):
        return [marked(each) for each in entry]
    return QUOTE_MARK + entry if isinstance(entry, Quote) else entry


def discovered_confounders(confounders: Mapping[str, Mapping[str, Any]], file_text: str = "") -> frozenset[str]:
    """Those of a [confounders] table that hold lists as `discover` writes them, and have its name or its comments."""
    commented = _UNMARKED_FILE.search(file_text) and QUOTE_MARK.strip() not in file_text
    return frozenset(
        value_name(name)
        for name, values in confounders.items()
        if (commented or _DISCOVERED_NAME.fullmatch(value_name(name)))
        and any(isinstance(entry, list | tuple) for entry in values.values())
    )


def read_prompts(prompts: str | os.PathLike[str] | Mapping[str, Any]) -> Prompts:
    """Read and check a TOML file, or the same structure as a dict."""
    source, text, document = ("the prompts", "", prompts) if isinstance(prompts, Mapping) else _read_toml(prompts)
    for table in document:
        if table not in _TABLES:
            guess = get_close_matches(str(table).lower(), _TABLES, n=1)
            fix = f"Did you mean {guess[0]!r}?" if guess else _PLACES
            raise InputError(f"{source}: {table!r} is not a known table. {fix}")
    labels = _phrase_table(document.get("labels", {}), f"{source}: [labels]")
    confounders = [
        _confounder(name, table, f"{source}: [confounders.{name}]")
        for name, table in _named(document.get("confounders", {}), f"{source}: [confounders]").items()
    ]
    kinds, descriptions = (
        _keyed_by(labels, "[labels]", _phrase_table(document.get(name, {}), where), where)
        for name, where in (("kinds", f"{source}: [kinds]"), ("descriptions", f"{source}: [descriptions]"))
    )
    groups = _groups(document.get("groups", {}), source, labels, confounders)
    discovered = discovered_confounders(document.get("confounders", {}), text)
    invariances = [
        _invariance(name, table, f"{source}: [invariances.{name}]")
        for name, table in _named(document.get("invariances", {}), f"{source}: [invariances]").items()
    ]
    return Prompts(source, labels, confounders, kinds, descriptions, groups, discovered, invariances)


def _read_toml(name: str | os.PathLike[str]) -> tuple[str, str, dict[str, Any]]:
    if not isinstance(name, str | os.PathLike):
        raise InputError(f"The prompts must be a TOML file's path or a dict, not a {type(name).__name__}.")
    path = user_path(name)
    if path.is_file() and path.stat().st_size > MAX_PROMPTS_BYTES:
        raise InputError(f"{path} is larger than {MAX_PROMPTS_BYTES // 10**6} MB. Give a TOML file of prompts.")
    with open_text(path) as file:
        text = file.read()
    try:
        return str(path), text, tomllib.loads(text)
    except RecursionError as error:
        raise InputError(f'{path} is nested too deeply. Write each entry as name = "prompt".') from error
    except ValueError as error:
        raise InputError(f"{path} is not valid TOML: {error}. {_toml_fix(text, str(error))}") from error


def _toml_fix(text: str, error: str) -> str:
    """Advice for the line that an error names. What is pasted from a chat or a page brings faults that hardly show."""
    number = re.search(r"at line (\d+)", error)
    line = text.split("\n")[int(number[1]) - 1] if number else text
    for marks, fix in _TOML_FIXES.items():
        if any(mark in line.partition('"')[0] for mark in marks):
            return fix
    if "\\" in line:
        return "Write each backslash twice."
    return 'Write each entry as name = "prompt", and put a name that holds spaces, dots or accents in quotes.'


def _named(table: Any, where: str) -> dict[str, Any]:
    """A table's entries under their tidied names."""
    if not isinstance(table, Mapping):
        raise InputError(f'{where} must be a table: that heading on a line of its own, then lines of name = "prompt".')
    names: dict[str, str] = {}
    for name in table:
        if value_key(name) in names:
            raise InputError(f"{where} has both {names[value_key(name)]!r} and {name!r}, which are one name. Keep one.")
        names[value_key(name)] = name
    return {value_name(name): entry for name, entry in table.items()}


def _phrases(entry: Any, where: str, *, may_be_empty: bool = False) -> list[str]:
    phrases = [entry] if isinstance(entry, str) else entry
    sound = isinstance(phrases, list | tuple) and all(isinstance(p, str) and p.strip() for p in phrases)
    if not sound or not (phrases or may_be_empty):
        dotted = " Put a name that holds a dot in quotes." if isinstance(entry, Mapping) else ""
        raise InputError(f"{where} must be a text in quotes or a list of them, none empty.{dotted}")
    stripped = (phrase.strip() for phrase in phrases)
    return [Quote(each.removeprefix(QUOTE_MARK)) if each.startswith(QUOTE_MARK) else each for each in stripped]


def _phrase_table(table: Any, where: str) -> dict[str, list[str]]:
    return {name: _phrases(entry, f"{where} {name}") for name, entry in _named(table, where).items()}


def _keyed_by(names: Iterable[str], home: str, table: dict[str, Any], where: str) -> dict[str, Any]:
    """A table whose keys must be among `names`, which come from the table `home`, under their spelling there."""
    spelling = {value_key(name): name for name in names}
    for name in table:
        if value_key(name) not in spelling:
            known = listing(spelling.values()) or "no entries"
            raise InputError(f"{where} has {name!r}, but {home} has {known}. Use the same names in both.")
    return {spelling[value_key(name)]: entry for name, entry in table.items()}


def _groups(
    table: Any, source: str, labels: Iterable[str], confounders: list[Confounder]
) -> dict[str, dict[str, list[str]]]:
    values = [value for confounder in confounders for value in confounder.values]
    keys = [value_key(value) for value in values]
    groups = {}
    heading = f"{source}: [groups]"
    for label, entries in _keyed_by(labels, "[labels]", _named(table, heading), heading).items():
        where = f"{source}: [groups.{label}]"
        groups[label] = _keyed_by(values, "[confounders]", _phrase_table(entries, where), where)
        if shared := [value for value in groups[label] if keys.count(value_key(value)) > 1]:
            raise InputError(
                f"{where} has {listing(shared)}, a value of several confounders. Rename it in one of them."
            )
    return groups


def _confounder(name: str, table: Any, where: str) -> Confounder:
    entries = _named(table, where)
    if isinstance(entries.get("measure"), str) and not any(isinstance(entry, Mapping) for entry in entries.values()):
        if set(entries) <= {"measure", "column"}:
            return Confounder(name, {}, {}, read_range(entries, where))
        if any(isinstance(entry, int | float) for entry in entries.values()):
            raise InputError(f'{where}: a bound belongs to a value, as in long = {{ measure = "length", over = 200 }}.')
    if len(entries) < 2:
        raise InputError(f"{where} needs at least two values, one for each side of the shortcut. Add the other side.")
    by_rule = [isinstance(entry, Mapping) for entry in entries.values()]
    if not any(by_rule):
        return Confounder(name, _phrase_table(entries, where), {})
    if not all(by_rule):
        raise InputError(
            f"{where} mixes prompts and keywords or other rules. Use one kind; the value for all other rows is {{}}."
        )
    rules = {value: _rule(entry, f"{where} {value}") for value, entry in entries.items()}
    if len(rest := [value for value, rule in rules.items() if takes_rest(rule)]) > 1:
        raise InputError(f"{where}: {listing(rest)} all have no keywords. Only one value can take all other rows.")
    return Confounder(name, {}, rules)


def _invariance(name: str, table: Any, where: str) -> Invariance:
    if not isinstance(table, Mapping):
        raise InputError(f'{where} must be a table: that heading on a line of its own, then terms = ["one", "other"].')
    entries = {key.lower(): entry for key, entry in _named(table, where).items()}
    if unknown := [key for key in entries if key not in _INVARIANCE_KEYS]:
        raise InputError(f"{where} has {listing(unknown)}. Use only {listing(_INVARIANCE_KEYS)}.")
    if ("edit" in entries) == ("terms" in entries) or ("edit" in entries and len(entries) > 1):
        raise InputError(f'{where} needs either terms = ["one", "other"], or an edit alone, such as edit = "case".')
    single = {key: _phrases(entries[key], f"{where} {key}") for key in ("kind", "edit") if key in entries}
    if any(len(words) > 1 for words in single.values()):
        raise InputError(f"{where} takes one {listing(single)}. Give each its own table.")
    if "edit" in single:
        return Invariance(name, edit=single["edit"][0].lower())
    given = entries.get("neutral", [])
    given = list(given) if isinstance(given, list | tuple) else [given]
    neutral = _phrases([each for each in given if each != ""], f"{where} neutral", may_be_empty=True)
    terms = _phrases(entries["terms"], f"{where} terms")
    sentences = _phrases(entries.get("sentences", []), f"{where} sentences", may_be_empty=True)
    if len(terms) == 1 and "," in terms[0]:
        raise InputError(f'{where} terms is one text with commas. Put each term in its own quotes: ["one", "other"].')
    if both := [word for word in neutral if word.casefold() in map(str.casefold, terms)]:
        raise InputError(f"{where} has {listing(both)} among both terms and neutral. Keep each in one list.")
    if lacking := [each for each in sentences if "{}" not in each]:
        raise InputError(f"{where} sentences: {lacking[0]!r} has no {{}}. Write that where the term goes.")
    kind = single["kind"][0].lower() if "kind" in single else None
    return Invariance(name, tuple(terms), (*neutral, *[""] * ("" in given)), tuple(sentences), kind)


def _rule(entry: Mapping[str, Any], where: str) -> Rule:
    if not entry:
        return REST
    if "pattern" in entry:
        return read_pattern(entry, where)
    if "keywords" not in entry and set(entry) != {"column"}:
        rule = read_range(entry, where)
        if rule == Range(rule.measure, rule.column):
            raise InputError(f"{where} has no bound. Add one, such as over = 200 or at_most = 200.")
        return rule
    column = entry.get("column")
    if "keywords" not in entry or not set(entry) <= {"keywords", "column"} or not isinstance(column, str | None):
        raise InputError(f'{where} must look like {{ keywords = ["word"] }}, with column = "name" if you need it.')
    return Keywords(tuple(_phrases(entry["keywords"], f"{where} keywords", may_be_empty=True)), column)
