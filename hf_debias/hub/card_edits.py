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
_USAGE_SOURCE = re.compile(r'(pipeline\("[\w-]+", )"[^"]*"(?=, trust_remote_code|\))')
_ADAPTER_TAG = re.compile(r"peft|lora|base_model:adapter:.*")
EVALUATION_DATASET = "Evaluation data"


def section(name: str, text: str) -> str:
    """Mark text as a generated section."""
    body = f"\n{text.strip()}\n\n" if text.strip() else ""
    return f"<!-- hf_debias:{name} {_checksum(body)} -->\n{body}<!-- /hf_debias:{name} -->"


def edits(card: ModelCard, fresh: ModelCard) -> set[str]:
    """The lines of a card, metadata included, that its owner added or removed."""
    kept = refreshed(card, fresh, quiet=True)
    kept.data["model_name"] = fresh.data.get("model_name") or kept.data.get("model_name")  # it follows the repository
    ours, theirs = ({line.strip() for line in each.content.splitlines()} for each in (fresh, kept))
    return {f"+{line}" for line in theirs - ours} | {f"-{line}" for line in ours - theirs}


def refreshed(card: ModelCard, fresh: ModelCard, *, quiet: bool = False) -> ModelCard:
    """The card, with its untouched sections taken from `fresh`. One without any sections gets them appended."""
    new = {match[1]: match for match in _SECTION.finditer(fresh.text)}
    old = {match[1]: match for match in _SECTION.finditer(card.text)}
    outdated = {name for name in old.keys() & new.keys() if old[name][2] != new[name][2]}
    edited = {name for name, match in old.items() if match[2] != _checksum(match[3])}
    for name in sorted(outdated & edited - {"usage"}) if not quiet else ():
        warn(f"The model card's {name} section keeps your edits, but the model has changed. Check that section.")

    def refresh(match: re.Match[str]) -> str:
        if match[1] == "usage" and (source := _USAGE_SOURCE.search(fresh.text)) and "usage" in edited:
            return _USAGE_SOURCE.sub(lambda _: source[0], match[0])  # even an edited snippet must load this model
        return new[match[1]][0] if match[1] in outdated - edited else match[0]

    result = ModelCard(card.content, ignore_metadata_errors=True)
    result.text = _SECTION.sub(refresh, card.text) if old else f"{card.text.rstrip()}\n{fresh.text}"
    _refresh_metadata(result, fresh, old["summary"][3] if "summary" in outdated else None, "results" in outdated)
    return result


def _refresh_metadata(card: ModelCard, fresh: ModelCard, old_summary: str | None, new_results: bool) -> None:
    """Replace only what we wrote for a model that has since changed, and fill in what is missing."""
    data = card.data
    if old_summary is not None:
        data["pipeline_tag"] = None
        if f"from {data.get('base_model')}" in old_summary.replace("\\", ""):
            data["base_model"] = None
    if new_results:
        own = [result for result in data.get("eval_results") or () if result.dataset_name != EVALUATION_DATASET]
        taken = {result.unique_identifier for result in own}  # results that share one would be merged under its name
        ours = [result for result in fresh.data.get("eval_results") or () if result.unique_identifier not in taken]
        data["eval_results"] = [*own, *ours] or None
        data["model_name"] = data.get("model_name") if own else None
    for key, value in vars(fresh.data).items():
        if data.get(key) is None:
            data[key] = value
    add_tags(card, fresh.data.get("tags"))


def add_tags(card: ModelCard, tags: Iterable[str]) -> None:
    """Add tags to those that a card has."""
    card.data["tags"] = list(dict.fromkeys([*(card.data.get("tags") or ()), *tags]))


def correct_lineage(card: ModelCard, repo_id: str, *, is_adapter: bool) -> None:
    """Drop what is untrue of a model in this repository: that it is its own base, or still an adapter."""
    data = card.data
    bases = data.get("base_model") or []
    others = [base for base in ([bases] if isinstance(bases, str) else bases) if str(base).lower() != repo_id.lower()]
    data["base_model"] = (others[0] if isinstance(bases, str) else others) if others else None
    if not is_adapter and (data.get("library_name") == "peft" or data.get("base_model_relation") == "adapter"):
        data["library_name"], data["base_model_relation"] = "transformers", None
        data["tags"] = [tag for tag in data.get("tags") or () if not _ADAPTER_TAG.fullmatch(str(tag))] or None


def _checksum(text: str) -> str:
    return xxhash.xxh32_hexdigest(" ".join(text.split()).encode())
