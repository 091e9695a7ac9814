"""A model's logits for texts that are asked for again and again."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor

from hf_debias.editing.swapping import Texts
from hf_debias.encoders.precision import BFLOAT16, precision_of
from hf_debias.encoders.settings import using_precision
from hf_debias.errors import DebiasWarning, InputError
from hf_debias.repairing.last_layer import LastLayer

_WORTH_A_BAR = 700


@dataclass(frozen=True)
class Scores:
    """Runs each text once through all below the last `layer`, so that layer alone may change between calls.

    It uses the precision of training. Rounding is far below any effect that counts here.
    """

    layer: LastLayer
    progress: bool = False
    _known: dict[Texts, Tensor] = field(default_factory=dict)

    def __call__(self, inputs: Sequence[Texts]) -> Tensor:
        """Logits [n, outputs]."""
        return self.layer.logits(self.features(inputs)) if inputs else torch.zeros(0, len(self.layer.sizes))

    def features(self, inputs: Sequence[Texts]) -> Tensor:
        """The last layer's inputs [n, d]."""
        if new := [texts for texts in dict.fromkeys(inputs) if texts not in self._known]:
            classifier = self.layer.classifier
            is_rounded = classifier.encoder is None and precision_of(classifier.model) == BFLOAT16
            shows = self.progress and len(new) >= _WORTH_A_BAR
            quiet = warnings.catch_warnings(action="ignore", category=DebiasWarning)  # they would count edits as rows
            with using_precision("bfloat16" if is_rounded else None), quiet:
                features, problems = self.layer.features(new, "Scoring edited texts" if shows else None)
            if problems:
                raise InputError(f"{classifier.name} cannot score an edited text. {next(iter(problems.values()))}")
            self._known.update(zip(new, features[:], strict=True))
        return torch.stack([self._known[texts] for texts in inputs])
