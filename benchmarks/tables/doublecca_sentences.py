"""DoubleCCA's Table 3: other sentences in place of the built-in ones. Also the built-in ones' mean, with no CCA.

`zero_shot` has no option for either, so a step of it is swapped while the model is built.
"""

from dataclasses import dataclass
from functools import cache
from typing import Any
from unittest.mock import patch

from benchmarks.bench import PAPER_SEEDS, Bench, Rows
from benchmarks.runs import ZeroShot
from benchmarks.sets import DataSet
from benchmarks.tables.zero_shot import by_method
from hf_debias.zeroshot import augmentation, heads

LANGUAGE_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
_RANDOM_SENTENCES = 50  # per class: as many as `--sentences 500` holds


@dataclass(frozen=True)
class OtherSentences(ZeroShot):
    """Each class has its prompt, any phrases of the confounder, and perhaps `random` and `written` sentences."""

    random: bool = False
    written: bool = False

    def model(self, data: DataSet, seed: int, **models: str) -> Any:
        """Build it from these sentences."""
        written = _written(LANGUAGE_MODEL, data, **models) if self.written else {}

        def sentences(image_class: Any, prompts: Any, *_: Any) -> list[str]:
            noise = augmentation.random_sentences(image_class, _RANDOM_SENTENCES * self.random, seed)
            phrases = augmentation.attribute_sentences(image_class, prompts)
            return [*image_class.prompts, *noise, *phrases, *written.get(image_class.label, [])]

        with patch.object(heads, "augmented_sentences", sentences):
            return super().model(data, seed, **models)


@dataclass(frozen=True)
class NoCCA(ZeroShot):
    """Each class is the mean of its sentences under the backbone."""

    def model(self, data: DataSet, seed: int, **models: str) -> Any:
        """Build it without the sentence encoder's say."""
        with patch.object(heads, "merged_vectors", lambda words, lists, _: heads.prototypes(words.embed(lists))):
            return super().model(data, seed, **models)


RUNS = {
    "no CCA": NoCCA("doublecca", confounder=False),
    "nothing": OtherSentences("doublecca", confounder=False),
    "random": OtherSentences("doublecca", confounder=False, random=True),
    "language model": OtherSentences("doublecca", confounder=False, written=True),
    "both": OtherSentences("doublecca", confounder=False, random=True, written=True),
    "phrases": OtherSentences("doublecca"),
}


def rows(bench: Bench) -> Rows:
    """A row per set of sentences."""
    return by_method(bench, RUNS)


@cache
def _written(language_model: str, data: DataSet, **models: str) -> dict[str, list[str]]:
    """By label, what the language model writes: once, for all seeds."""
    run = ZeroShot("doublecca", confounder=False, options={"language_model": language_model})
    written = run.model(data, PAPER_SEEDS[0], **models).config.fit_settings["written_sentences"]
    return dict(zip(data.prompts["labels"], written, strict=True))
