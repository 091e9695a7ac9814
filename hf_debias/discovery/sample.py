"""The rows that a search reads, and the words or phrases that mark some of them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from hf_debias.data.examples import Examples
from hf_debias.data.prompts import Confounder, read_prompts
from hf_debias.discovery.words import Vocabulary, telling_words
from hf_debias.encoders.encoder import Encoded
from hf_debias.errors import InputError
from hf_debias.fitting.encoders import EncoderChoice
from hf_debias.groups import COMBINED
from hf_debias.groups.answers import Answers
from hf_debias.groups.evidence import Evidence
from hf_debias.groups.inference import infer_membership
from hf_debias.solvers.contrasts import within_label_contrasts
from hf_debias.solvers.groups import own_group_means
from hf_debias.solvers.rows import times
from hf_debias.solvers.selection import hold_out
from hf_debias.zeroshot.bank import CONTEXTS

SAMPLE_ROWS = 20_000
FEWEST_ROWS = 50
# General phrases for what may surround or style any subject in a picture.
_STYLES = (
    "in black and white", "in vivid colours", "in faded colours", "in the dark", "brightly lit", "in sharp focus",
    "grainy", "as a drawing", "as a painting", "as a cartoon", "as a screenshot", "as a scan", "as an old print",
    "upside down", "with a border", "with a logo", "with handwriting", "with a ruler", "with a coloured mark",
    "mostly red", "mostly yellow", "mostly green", "mostly blue", "mostly brown", "mostly grey",
)  # fmt: skip
_PEOPLE = (
    "showing a man", "showing a woman", "showing a child", "showing an old person", "with dark skin", "with light skin",
    "with glasses", "with a hat", "with a beard", "with make-up", "smiling", "held in a hand",
)  # fmt: skip
PHRASES = tuple(dict.fromkeys((*CONTEXTS, *_STYLES, *_PEOPLE)))
_NEAREST = 8


@dataclass(frozen=True)
class SearchSample:
    """Distinct rows of the `whole` data, with their embeddings."""

    whole: Examples
    encoded: Encoded
    seed: int

    @classmethod
    def of(
        cls, whole: Examples, chosen: Examples, encoders: EncoderChoice, seed: int, *, progress: bool
    ) -> "SearchSample":
        """Embed the chosen rows as `fit` would for a confounder that is described in words."""
        return cls(whole, encoders.encode(chosen, [_described(chosen, [PHRASES, PHRASES])], progress=progress), seed)

    @property
    def examples(self) -> Examples:
        """The rows that could be read."""
        return self.encoded.examples

    @cached_property
    def embeddings(self) -> Tensor:
        """[n, d], in memory."""
        return self.encoded.embeddings[:]

    @cached_property
    def texts(self) -> list[str]:
        """Each row's text, a pair joined into one, or where its image is."""
        examples = self.examples
        if examples.layout.images:
            return [examples.caption(row) for row in range(len(examples))]
        return [" ".join(row).strip() for row in examples.inputs]

    @cached_property
    def vocabulary(self) -> Vocabulary:
        """The common words of the texts."""
        return Vocabulary.of(self.texts)

    @cached_property
    def phrase_scores(self) -> Tensor:
        """How much better each of `PHRASES` fits each image than the average phrase does, [n, phrases]."""
        view = self.encoded.reading or self.encoded
        sentences = view.encoder.embed_sentences([f"a photo, {phrase}" for phrase in PHRASES])
        return times(view.embeddings, sentences - sentences.mean(0))

    @property
    def hints(self) -> Tensor | None:
        """Scores [n, k] from which to start splits. A setting seldom lies along the images' own main directions."""
        return self.phrase_scores if self.examples.layout.images else None

    @cached_property
    def places(self) -> list[int | None]:
        """For each row of the whole data, where it or its copy is in the sample."""
        place_of = {key: place for place, key in enumerate(self.examples.copy_keys)}
        return [place_of.get(key) for key in self.whole.copy_keys]

    @cached_property
    def rows(self) -> list[int]:
        """For each row of the sample, where it is in the whole data."""
        row_of = _originals(self.whole)
        return [row_of[key] for key in self.examples.copy_keys]

    @property
    def copies(self) -> int:
        """How many rows of the whole data repeat another."""
        return len(self.whole) - len(set(self.whole.copy_keys))

    def marks(self, values: Tensor) -> list[list[str]]:
        """For each side in values [n], its tell-tale words, or for images its nearest phrases."""
        labels = self.examples.labels
        if self.examples.layout.images:
            return nearest_phrases(self.phrase_scores, labels, values)
        return [telling_words(self.vocabulary, values == side, labels) for side in range(int(values.max()) + 1)]

    def split_by(self, prompts: Sequence[Sequence[str]]) -> Tensor:
        """The side [n] that `fit` infers for each row from each side's prompts."""
        return infer_membership(_described(self.examples, prompts), self.encoded, read_prompts({}), self.seed).values


def distinct_rows(examples: Examples, seed: int) -> Examples:
    """Each input once, since copies would count as evidence, and at most `SAMPLE_ROWS` of them."""
    rows = torch.tensor(sorted(_originals(examples).values()))
    if len(rows) < FEWEST_ROWS:
        raise InputError(
            f"{examples.table.name} has {len(rows)} different rows. Give at least {FEWEST_ROWS}, and hundreds at best."
        )
    if len(rows) > SAMPLE_ROWS:
        rows = rows[hold_out(examples.labels[rows], 1 - SAMPLE_ROWS / len(rows), seed)[0]]
    return examples.subset(rows.tolist())


def nearest_phrases(scores: Tensor, labels: Tensor, values: Tensor) -> list[list[str]]:
    """For each side in values [n], the phrases that mark it among images of one label, the most telling first."""
    spread = (scores - own_group_means(scores, labels)).std(0).clamp(min=1e-6)
    shifts = within_label_contrasts(scores, labels, values[:, None], [int(values.max()) + 1]) / spread
    owners = shifts.argmax(0)
    return [
        [PHRASES[index] for index in shift.argsort(descending=True, stable=True) if owners[index] == side][:_NEAREST]
        for side, shift in enumerate(shifts)
    ]


def _originals(examples: Examples) -> dict[str, int]:
    """By copy key, the row that stands for all copies: the first that has their commonest label."""
    labelled = list(zip(examples.copy_keys, examples.labels.tolist(), strict=True))
    votes = Counter(labelled)
    originals: dict[str, int] = {}
    for row, (key, label) in enumerate(labelled):
        if key not in originals or votes[key, label] > votes[labelled[originals[key]]]:
            originals[key] = row
    return originals


def _described(examples: Examples, prompts: Sequence[Sequence[str]]) -> Evidence:
    confounder = Confounder("shortcut", {str(side): list(each) for side, each in enumerate(prompts)}, {})
    return Evidence.read(confounder, None, COMBINED, examples, Answers())
