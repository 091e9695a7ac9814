"""A language model's words for a candidate's sides (PRIFT Appendix F)."""

from dataclasses import replace

from hf_debias.data.prompts import Quote
from hf_debias.discovery.partitions import Partition
from hf_debias.discovery.results import Shortcut, ShortcutSide
from hf_debias.discovery.sample import SearchSample
from hf_debias.encoders.language_model import Answerer, first_sentence
from hf_debias.errors import first_line, warn
from hf_debias.terminal import one_line

# Descriptions replace the example texts only if they lead `fit` to this share of each side.
LEAST_AGREEMENT = 0.95
_LONGEST_DESCRIPTION = 250
_QUOTED_WORDS = 5


def describe(candidate: Shortcut, partition: Partition, sample: SearchSample, answer: Answerer) -> Partition | None:
    """The partition with a description of each side as its prompts. None, with a warning, if the replies are no use.

    Keywords stay the prompts of their partition, since they are exact; only the side that holds them is described.
    """
    sides = candidate.sides[:1] if partition.keywords else candidate.sides
    try:
        replies = [one_line(first_sentence(reply), 1000) for reply in answer([_question(side) for side in sides])]
    except (
        IndexError,
        RuntimeError,
        ValueError,
    ) as error:  # an endpoint's failure, or a model too short for the question
        _warn_of_fallback(candidate, first_line(error))
        return None
    if not all(any(map(str.isalpha, reply)) and len(reply) <= _LONGEST_DESCRIPTION for reply in replies):
        _warn_of_fallback(candidate, "A reply was empty, or not a short description.")
        return None
    if partition.keywords:
        return replace(partition, descriptions=replies)
    described = Partition.of_prompts(
        sample, [[_as_prompt(reply, side)] for reply, side in zip(replies, sides, strict=True)], partition.values
    )
    if described.agreement < LEAST_AGREEMENT:
        _warn_of_fallback(candidate, f"Its replies do not tell the sides apart: {' / '.join(map(repr, replies))}.")
        return None
    return replace(described, descriptions=replies)


def _as_prompt(reply: str, side: ShortcutSide) -> str:
    """A reply that repeats words from the rows that the model was shown is a quote."""
    words, shown = reply.casefold().split(), " ".join(" ".join(side.examples).casefold().split())
    runs = (" ".join(words[start : start + _QUOTED_WORDS]) for start in range(max(len(words) - _QUOTED_WORDS, 0) + 1))
    return Quote(reply) if any(run.strip(".\"'") in shown for run in runs) else reply


def _question(side: ShortcutSide) -> str:
    examples = "\n".join(f"Text {number}: {one_line(text, 300)}" for number, text in enumerate(side.examples, 1))
    words = f"\nFrequent words: {', '.join(side.words)}" if side.words else ""
    return (
        f"{examples}{words}\n\nWhat style or topic do these texts share? Answer with one short phrase that starts "
        'with "a text". Say what they contain, not what they lack, and leave out their sentiment or verdict.'
    )


def _warn_of_fallback(candidate: Shortcut, reason: str) -> None:
    fallback = "keywords" if candidate.kind == "keywords" else "example texts"
    warn(f"The language model did not describe {candidate.name}, so {fallback} stand for it. {reason}")
