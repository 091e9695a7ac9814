"""Keeping users' rows out of the prompts that travel with a model, in its config and on its card.

A prompt is withheld if it has the mark of a quote, if it is a training row, or if it looks like one of the unmarked
quotes that version 0.1.0 wrote. A doubt is settled by withholding, since no model needs its prompts to predict.
"""

import re
from collections.abc import Callable, Collection, Iterator
from functools import cache
from typing import Any

from transformers import PreTrainedConfig

from hf_debias.data.examples import Examples
from hf_debias.data.prompts import QUOTE_MARK, Prompts, discovered_confounders

_MANY_PROMPTS = 6  # `discover` gives each value at least so many rows
_LONG_PROMPT = 150  # characters
_LONGEST_PHRASE = 6  # words, of the general phrases that `discover` gives for images
_SHORTEST_EXCERPT = 30  # characters. Less may stand in a row by coincidence.
_KEYWORDS_DEPTH = 3  # a table under [confounders], a name and a value
_DESCRIPTION = re.compile(r"an? (\S+ ){0,3}(text|review|comment|message|post|tweet|sentence|photo|picture|image)\b")


def shareable_prompts(
    prompts: Prompts, examples: Examples | None = None, *, images: bool = False
) -> tuple[dict[str, Any], int]:
    """The prompts as a document without users' rows, and how many were withheld.

    Without `examples`, `images` says that the model is one for images.
    """
    document, images = prompts.to_dict(), images if examples is None else examples.layout.images
    unmarked = _unmarked_quotes(document["confounders"], prompts.discovered, images=images)
    is_row = _row_test([] if examples is None or images else examples.inputs)
    # A sentence for an invariance is easily a row with one word taken out.
    withheld = {text for table in document.get("invariances", {}).values() for text in table.pop("sentences", ())}
    shared = _without(document, lambda text: text.startswith(QUOTE_MARK) or text in unmarked or is_row(text), withheld)
    return shared, len(withheld)


def record_prompts(model: Any, prompts: Prompts, examples: Examples | None = None, *, images: bool = False) -> None:
    """Add the shareable prompts to those in a model's config. Call this once its `fit_settings` are set."""
    withhold_quotes(model)
    shared, count = shareable_prompts(prompts, examples, images=images)
    config, earlier = model.config, getattr(model.config, "prompts", {})
    _record(config, earlier | {table: earlier.get(table, {}) | entries for table, entries in shared.items()}, count)


def withhold_quotes(model: Any) -> set[str]:
    """Take the rows out of the config of a model that version 0.1.0 saved, and out of its encoder's.

    Returns all that were ever taken from this object, since the card that it came with still holds them.
    """
    withheld: set[str] = vars(model).setdefault("_withheld_quotes", set())
    for config in _configs(model.config):
        settings, document = getattr(config, "fit_settings", None), getattr(config, "prompts", None)
        if settings is None or not document or settings.get("quotes_checked"):
            continue
        confounders = document.get("confounders", {})
        # Where some prompts were training rows, the others came from the rest of the same data.
        discovered = set(confounders) if settings.get("quoted_prompts") else discovered_confounders(confounders)
        images = config.model_type in ("prift_image", "doublecca") or "image" in settings.get("repair", {}).get(
            "task", ""
        )
        if quotes := _unmarked_quotes(confounders, discovered, images=images):
            _record(config, _without(document, quotes.__contains__, withheld), len(quotes))
    return withheld


def card_without(card: str, quotes: Collection[str]) -> str:
    """A card without these quotes, as it spells them. A table of prompts that its owner edited is never rewritten."""
    for quote in sorted(quotes, key=len, reverse=True):
        card = re.sub(rf"(?<=[|;] ){re.escape(quote)}(?=;| \| *\r?$| \(and )", "(withheld)", card, flags=re.MULTILINE)
        if len(quote) >= _SHORTEST_EXCERPT:
            card = card.replace(quote, "(withheld)")
    return card


def _record(config: Any, document: dict[str, Any], count: int) -> None:
    settings = getattr(config, "fit_settings", {})
    config.prompts = document
    config.fit_settings = settings | {
        "quoted_prompts": settings.get("quoted_prompts", 0) + count,
        "quotes_checked": True,
    }


def _configs(config: Any) -> Iterator[Any]:
    yield config
    for value in vars(config).values():
        if isinstance(value, PreTrainedConfig):
            yield from _configs(value)


def _without(entry: Any, is_private: Callable[[str], bool], withheld: set[str], depth: int = 0) -> Any:
    """Any part of a document without its private prompts, which are added to `withheld`. Keywords are no prompts."""
    if isinstance(entry, list):
        private = set(filter(is_private, entry))
        withheld |= private
        return [text for text in entry if text not in private]
    if not isinstance(entry, dict) or depth == _KEYWORDS_DEPTH:
        return entry
    return {name: _without(each, is_private, withheld, depth + 1) for name, each in entry.items()}


def _unmarked_quotes(confounders: dict[str, Any], discovered: Collection[str], *, images: bool) -> set[str]:
    """The prompts that may be rows though they have no mark. In a list with marks, the others are the user's own."""
    quotes: set[str] = set()
    for name, values in confounders.items():
        lists = [
            [entry] if isinstance(entry, str) else entry for entry in values.values() if not isinstance(entry, dict)
        ]
        if any(text.startswith(QUOTE_MARK) for texts in lists for text in texts):
            continue
        row_like = any(
            len(texts) >= _MANY_PROMPTS or any(len(text) > _LONG_PROMPT for text in texts) for texts in lists
        )
        if name in discovered or (row_like and not images):
            quotes.update(*(texts for texts in lists if not all(_describes(text, images=images) for text in texts)))
    return quotes


def _describes(text: str, *, images: bool) -> bool:
    return bool(_DESCRIPTION.match(text)) or (images and len(text.split()) <= _LONGEST_PHRASE)


def _row_test(inputs: list[tuple[str, ...]]) -> Callable[[str], bool]:
    """Whether a prompt is one of these rows, one text of a pair or an excerpt, in any case or spacing."""

    def folded(text: str) -> str:
        return " ".join(text.casefold().split())

    @cache
    def rows() -> str:
        texts = (text for row in inputs for text in {" ".join(row), *row})
        return "\n" + "\n".join(map(folded, texts)) + "\n"

    def is_row(prompt: str) -> bool:
        excerpt = folded(prompt).strip(". \u2026")
        return (excerpt if len(excerpt) >= _SHORTEST_EXCERPT else f"\n{folded(prompt)}\n") in rows()

    return is_row
