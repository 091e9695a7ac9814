"""Images to unit embeddings."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from transformers import default_data_collator

from hf_debias.encoders.batching import Tensors, image_batches
from hf_debias.encoders.cache import effective, fill_outputs, fingerprint
from hf_debias.encoders.calibration import image_samples
from hf_debias.encoders.disk_rows import DiskRows, rows_for
from hf_debias.encoders.encoder import Collator
from hf_debias.encoders.pixels import read_pixels
from hf_debias.encoders.precision import INT8, cache_marks, precision_of
from hf_debias.encoders.runner import Outputs, Runner, kept_runner
from hf_debias.encoders.settings import DEFAULT_BACKEND, announce
from hf_debias.errors import InputError
from hf_debias.models.configuration_prift_image import PriftImageConfig
from hf_debias.models.image_tower import ImageTower
from hf_debias.models.modeling_prift_image import PriftForImageClassification

_TOWER_SETTINGS = ("vision_config", "open_clip_config", "embedding_size", "projected")
_ROW = "image_row"


@dataclass(frozen=True)
class ImageEncoder:
    """An image tower with its processor. `config` holds the tower's part of a model's config.

    `sentences` embeds sentences into the same space, if the tower is half of a CLIP-like model.
    """

    tower: ImageTower
    processor: Any
    config: Any
    sentences: Callable[[Sequence[str]], Tensor] | None = None
    backend: str = DEFAULT_BACKEND

    def encode(self, sources: Sequence[Any], description: str | None = None) -> tuple[Tensor, dict[int, str]]:
        """Unit embeddings [n, d] of what `open_image` reads, through the cache, and by row why one could not be read.

        Such a row is NaN: one broken file does not cost the whole run. A `description` turns the progress bar on.
        """
        embeddings = torch.empty(len(sources), self.config.embedding_size, dtype=torch.float32)
        return embeddings, self._fill(embeddings, sources, description)

    def embed(self, inputs: Sequence[Any], description: str | None = None) -> tuple[Tensor | DiskRows, dict[int, str]]:
        """Like `encode`, but many embeddings stay on disk."""
        embeddings = rows_for(len(inputs), self.config.embedding_size)
        return embeddings, self._fill(embeddings, inputs, description)

    @property
    def reads_sentences(self) -> bool:
        """Whether sentences land in the same space as the images."""
        return self.sentences is not None

    def embed_sentences(self, sentences: Sequence[str]) -> Tensor:
        """Unit embeddings [n, d], if it `reads_sentences`."""
        if self.sentences is None:
            raise InputError("This image encoder cannot read sentences. Choose a CLIP or SigLIP model as --encoder.")
        return self.sentences(sentences)

    def record(self) -> dict[str, str]:
        """How the embeddings are computed, for a model's `fit_settings`."""
        return {"backend": self.backend, "precision": self._precision()}

    def carrier(self, **settings: Any) -> PriftForImageClassification:
        """A model with these config settings and a blank head, which shares this encoder's weights and processor."""
        own = {key: copy.deepcopy(getattr(self.config, key)) for key in _TOWER_SETTINGS}
        name = getattr(self.config, "encoder_name", None) or getattr(self.config, "backbone_name", None)
        config = PriftImageConfig(**own, encoder_name=name, pooling=self.tower.pooling, **settings)
        with torch.random.fork_rng(devices=[]):  # the caller's random numbers are not ours to use up
            model = PriftForImageClassification(config, self.tower)
        model.image_processor = self.processor
        return model.to(self._device).eval()

    def training_set(self, inputs: Sequence[Any]) -> tuple[dict[str, list[Any]], Collator]:
        """Row numbers, and a collator that opens and processes their images."""
        return {_ROW: list(range(len(inputs)))}, _ImageCollator(self.processor, inputs, self._device)

    @property
    def _device(self) -> torch.device:
        return next(self.tower.parameters()).device

    def _precision(self) -> str:
        return precision_of(self.tower) if self.backend == DEFAULT_BACKEND else INT8

    def _runner(self) -> Runner:
        runner = Runner(self.tower, _embed, self._precision())
        if runner.precision == INT8:
            body = self.tower.encoder
            kind = getattr(getattr(body, "config", None), "model_type", type(body).__name__)
            runner.quantise(kind, image_samples(self.processor))
        return runner

    def _fill(self, embeddings: Tensor | DiskRows, sources: Sequence[Any], description: str | None) -> dict[int, str]:
        encoder_id, int8 = self._id(), self._precision() == INT8

        def run(new: Sequence[Any], problems: dict[int, str]) -> Outputs:
            runner = kept_runner(self.tower, encoder_id, self._precision(), self._runner)
            # A batch changes the last bit of a sum, which rounding to int8 would blow up.
            return runner.run(image_batches(self.processor, new, runner.device, problems, alone=int8))

        announce(self._precision())
        return fill_outputs(embeddings, encoder_id, sources, run, "image", description)

    def _id(self) -> str:
        parts = [self.config.open_clip_config or self.config.vision_config.to_dict(), self.processor.to_dict()]
        settings: list[Any] = [effective(part) for part in parts]
        settings += cache_marks(self._precision())
        if self.tower.pooling != "pooler":
            settings.append(self.tower.pooling)
        return fingerprint([self.tower], settings)


@dataclass(frozen=True)
class _ImageCollator:
    processor: Any
    sources: Sequence[Any]
    device: torch.device

    def __call__(self, rows: list[dict[str, Any]]) -> dict[str, Tensor]:
        batch = default_data_collator(rows)
        sources = [self.sources[row] for row in batch.pop(_ROW).tolist()]
        return {**batch, "pixel_values": cropped_alike(self.processor, sources, self.device)}


def cropped_alike(processor: Any, sources: Sequence[Any], device: torch.device) -> Tensor:
    """The pixels of a training batch. Where a processor keeps the aspect ratio, it has the middle that all share."""
    pixels = []
    for image in read_pixels(processor, sources, device):
        if isinstance(image, InputError):
            raise image
        pixels.append(image["pixel_values"])
    for axis in (2, 3):
        size = min(each.shape[axis] for each in pixels)
        pixels = [each.narrow(axis, (each.shape[axis] - size) // 2, size) for each in pixels]
    return torch.cat(pixels)


def _embed(tower: ImageTower, pixels: Tensors) -> Tensor:
    return tower(pixels["pixel_values"])
