"""A model's scores for the scan's inputs, each worked out once."""

import warnings
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from hf_debias.classifiers.classifier import Classifier
from hf_debias.errors import DebiasWarning
from hf_debias.explaining.offensive import is_offensive
from hf_debias.scanning.boundary import Boundary
from hf_debias.scanning.results import EditedPair, ScoredInput


@dataclass(frozen=True)
class Scorer:
    """Runs a `classifier`, and remembers. Its `boundary` reads the scores."""

    classifier: Classifier
    boundary: Boundary
    progress: bool
    # An image is known by its identity, so it is kept alive beside its scores.
    _known: dict[Hashable, tuple[Any, np.ndarray]] = field(default_factory=dict)

    def __call__(self, inputs: Sequence[Any], description: str | None = None) -> np.ndarray:
        """Scores [n, labels] of tuples of texts or of PIL images. They are NaN where the model fails on one."""
        if new := {_key(each): each for each in inputs if _key(each) not in self._known}:
            scores = self.classifier.predict(list(new.values()), description if self.progress else None).scores
            self._known.update(zip(new, zip(new.values(), scores, strict=True), strict=True))
        scores = np.array([self._known[_key(each)][1] for each in inputs], dtype=np.float32)
        return scores.reshape(len(inputs), len(self.boundary.labels))

    def quietly(self, inputs: Sequence[Any], description: str | None = None) -> np.ndarray:
        """For fragments and single words, whose length and tokens are nothing to warn of. Images are not kept."""
        with warnings.catch_warnings(action="ignore", category=DebiasWarning):
            return (
                self(inputs, description) if self.classifier.unit == "text" else self.classifier.predict(inputs).scores
            )

    def pair(
        self, term: str, output: int, before: Any, after: Any, row: int | None, *, sensitive: bool = False
    ) -> EditedPair:
        """Two inputs with their scores for one of the watched outputs. A `sensitive` row is taken to be offensive."""
        first, second = (
            ScoredInput(
                " | ".join(each) if isinstance(each, tuple) else None,
                float(scores[self.boundary.watched[output]]),
                self.boundary.decision(scores),
                each,
            )
            for each, scores in zip((before, after), self([before, after]), strict=True)
        )
        offensive = sensitive or is_offensive(first.text or "", first.decision, second.decision)
        return EditedPair(term, self.boundary.names[output], first, second, row, row is not None and offensive)


def _key(each: Any) -> Hashable:
    return each if isinstance(each, tuple) else id(each)
