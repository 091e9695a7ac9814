"""Running any image classifier over files."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from transformers import AutoImageProcessor, AutoModelForImageClassification

from hf_debias.encoders.image import ImageEncoder, read_pixels
from hf_debias.errors import InputError, first_line
from hf_debias.hub.loading import load_config, load_weights, loading
from hf_debias.models.modeling_doublecca import DoubleCCAForImageClassification
from hf_debias.terminal import progress_bar

_BATCH_SIZE = 16


class ImageClassifier:
    """An image classifier from a folder or the Hub. DoubleCCA models go through the embedding cache."""

    def __init__(self, name: str) -> None:
        try:
            config = load_config(name)
            self.model: Any = load_weights(AutoModelForImageClassification, name, "classifier")
            with loading(name):
                self.processor = AutoImageProcessor.from_pretrained(name, trust_remote_code=False)
        except ImportError as error:  # timm's models need timm
            raise InputError(f"The classifier {name!r} needs another package: {first_line(error)}") from error
        self.labels: list[str] = [str(config.id2label[index]) for index in range(config.num_labels)]

    def scores(self, sources: Sequence[Any]) -> tuple[NDArray[np.float32], dict[int, str]]:
        """Probabilities [n, labels] for what `open_image` reads, and by row why an image could not be read.

        Such a row's probabilities are NaN: one broken file does not cost the whole run.
        """
        logits: Any
        if isinstance(self.model, DoubleCCAForImageClassification):
            encoder = ImageEncoder(self.model.tower, self.processor, self.model.config)
            embeddings, problems = encoder.encode(sources, "Encoding images")
            with torch.no_grad():
                logits = self.model.classify(embeddings.to(self.model.device)).logits
        else:
            logits, problems = self._logits(sources)
        independent = len(self.labels) == 1 or self.model.config.problem_type == "multi_label_classification"
        return (logits.sigmoid() if independent else logits.softmax(-1)).cpu().numpy(), problems

    def _logits(self, sources: Sequence[Any]) -> tuple[torch.Tensor, dict[int, str]]:
        logits = torch.full((len(sources), len(self.labels)), torch.nan)
        problems: dict[int, str] = {}
        with torch.no_grad(), progress_bar("Predicting", len(sources), unit="image") as bar:
            for start in range(0, len(sources), _BATCH_SIZE):
                rows = range(start, min(start + _BATCH_SIZE, len(sources)))
                pixels = read_pixels(self.processor, sources, rows, problems)
                for shape in {tensor.shape for tensor in pixels.values()}:  # some processors keep the aspect ratio
                    alike = [row for row in pixels if pixels[row].shape == shape]
                    batch = torch.cat([pixels[row] for row in alike]).to(self.model.device, self.model.dtype)
                    logits[alike] = self.model(pixel_values=batch).logits.float().cpu()
                bar.update(len(rows))
        return logits, problems
