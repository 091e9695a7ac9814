"""Refreshing a model card without losing what its owner wrote.

Each generated section stands between two comments, the first with a checksum of its text. A section that still matches
its checksum is ours to rewrite. Everything else is the owner's.
"""

import re
from collections.abc import Iterable

import xxhash
from huggingface_hub import ModelCard

from hf_debias.errors import warn

_SECTION = re.compile(r"<!-- hf_debias:(\w+) (\w+) -->\n(.*?)<!-- /hf_debias:\1 -->", re.DOTALL)
# Metadata that repeats what a section says, and so changes with it.
_METADATA_OF = {"summary": ("base_model", "pipeline_tag"), "results": ("model_name", "eval_results")}


def section(name: str, text: str) -> str:
    """Mark text as a generated section."""
    body = f"\n{text.strip()}\n\n" if text.strip() else ""
    return f"<!-- hf_debias:{name} {_checksum(body)} -->\n{body}<!-- /hf_debias:{name} -->"


def own_lines(card: ModelCard, fresh: ModelCard) -> set[str]:
    """The lines of a card, metadata included, that its owner wrote."""
    kept = refreshed(card, fresh, quiet=True)
    kept.data["model_name"] = fresh.data.get("model_name") or kept.data.get("model_name")  # it follows the repository
    return {line.strip() for line in kept.content.splitlines()} - {line.strip() for line in fresh.content.splitlines()}


def refreshed(card: ModelCard, fresh: ModelCard, *, quiet: bool = False) -> ModelCard:
    """The card, with its untouched sections taken from `fresh`. One without any sections gets them appended."""
    new = {match[1]: match for match in _SECTION.finditer(fresh.text)}
    old = {match[1]: match for match in _SECTION.finditer(card.text)}
    outdated = {name for name in old.keys() & new.keys() if old[name][2] != new[name][2]}
    edited = {name for name, match in old.items() if match[2] != _checksum(match[3])}
    for name in sorted(outdated & edited) if not quiet else ():
        warn(f"The model card's {name} section keeps your edits, but the model has changed. Check that section.")

    result = ModelCard(card.content, ignore_metadata_errors=True)
    if old:
        result.text = _SECTION.sub(lambda m: new[m[1]][0] if m[1] in outdated - edited else m[0], card.text)
    else:
        result.text = f"{card.text.rstrip()}\n{fresh.text}"
    replaced = {key for name in outdated for key in _METADATA_OF.get(name, ())}
    for key, value in vars(fresh.data).items():
        if key == "tags":
            add_tags(result, value)
        elif key in replaced or result.data.get(key) is None:
            result.data[key] = value
    return result


def add_tags(card: ModelCard, tags: Iterable[str]) -> None:
    """Add tags to those that a card has."""
    card.data["tags"] = list(dict.fromkeys([*(card.data.get("tags") or ()), *tags]))


def _checksum(text: str) -> str:
    return xxhash.xxh32_hexdigest(" ".join(text.split()).encode())
