"""What the workflows ask of an encoder, whether of texts or of images, and what it makes of examples."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import torch
from torch import Tensor

from hf_debias.data.examples import Examples
from hf_debias.data.images import Unreadable
from hf_debias.errors import warn
from hf_debias.solvers.rows import Rows, Subset

Collator = Callable[[list[dict[str, Any]]], Any]


class Encoder(Protocol):
    """Embeds examples, and sentences where it can, and knows the model class that carries it."""

    @property
    def reads_sentences(self) -> bool:
        """Whether sentences land in the same space as the examples."""

    def embed(self, inputs: Sequence[Any], description: str | None = None) -> tuple[Rows, dict[int, str]]:
        """Unit embeddings [n, d] through the cache, and by row why an input could not be read.

        Such a row is NaN. Many embeddings stay on disk. A `description` turns the progress bar on.
        """

    def embed_sentences(self, sentences: Sequence[str]) -> Tensor:
        """Unit embeddings [n, d], if it `reads_sentences`."""

    def record(self) -> dict[str, str]:
        """How the embeddings are computed, for a model's `fit_settings`."""

    def carrier(self, **settings: Any) -> Any:
        """A model with these config settings and a blank head, which shares this encoder's weights and preprocessor."""

    def training_set(self, inputs: Sequence[Any]) -> tuple[dict[str, list[Any]], Collator]:
        """Columns that stand for the inputs, and a collator that makes the carrier's batches of them and "labels"."""


@dataclass(frozen=True)
class Encoded:
    """Examples and their `embeddings` [n, d] from `encoder`.

    Where that encoder reads no sentences, `reading` may hold the same examples as one that does embeds them.
    """

    examples: Examples
    embeddings: Rows
    encoder: Encoder
    reading: "Encoded | None" = None


def encode(examples: Examples, encoder: Encoder, description: str | None, reader: Encoder | None = None) -> Encoded:
    """Embed the examples, and leave out with a warning the images that cannot be read.

    A `description` turns the progress bar on. A `reader` embeds them a second time, for the prompts.
    """
    embeddings, problems = encoder.embed(examples.inputs, description)
    if problems:
        warn(str(Unreadable().add(examples.table, problems).report("left out")))
        kept = [row for row in range(len(examples)) if row not in problems]
        examples, embeddings = examples.subset(kept), Subset(embeddings, torch.tensor(kept))
    reading = None if reader is None else encode(examples, reader, description and f"{description} for the prompts")
    return Encoded(examples, embeddings, encoder, reading)
