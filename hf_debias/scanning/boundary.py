"""Where a model's decisions change, and how near to that its scores are."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from hf_debias.data.values import value_key
from hf_debias.errors import InputError, listing
from hf_debias.scoring.thresholds import DEFAULT_THRESHOLD

BAND = (0.3, 0.7)
"""The margins within which a move counts: a text whose score moves here stands for others that would flip."""


@dataclass(frozen=True)
class Boundary:
    """Each `watched` output is a yes once it reaches the `threshold`, or without one, once it is the highest."""

    labels: list[str]
    independent: bool
    watched: list[int]
    threshold: float | None

    @classmethod
    def of(cls, name: str, config: Any, threshold: float | None, pos_label: Any) -> "Boundary":
        """Check the user's options against a model's config."""
        if config.problem_type == "regression":
            raise InputError(f"{name} predicts a number, so it has no decision that could flip. Give a classifier.")
        labels = [str(config.id2label[index]) for index in range(config.num_labels)]
        independent = len(labels) == 1 or config.problem_type == "multi_label_classification"
        is_binary = len(labels) == 2 and not independent
        watched = [1] if is_binary else list(range(len(labels)))
        if pos_label is not None:
            watched = [index for index, label in enumerate(labels) if value_key(label) == value_key(pos_label)]
            if not watched:
                raise InputError(f"{name} has no label {str(pos_label)!r}. Choose --pos-label from {listing(labels)}.")
        if is_binary or independent:
            threshold = threshold or DEFAULT_THRESHOLD
        elif threshold is not None and pos_label is None:
            raise InputError(
                f"{name} picks one of {len(labels)} classes. Say which has the threshold, with --pos-label."
            )
        return cls(labels, independent, watched, None if threshold is None else float(threshold))

    @property
    def names(self) -> list[str]:
        """The watched labels."""
        return [self.labels[index] for index in self.watched]

    def margins(self, scores: np.ndarray) -> np.ndarray:
        """Scores [..., labels] as [..., watched], with their odds rescaled so that decisions change at one half."""
        own = scores[..., self.watched].astype(float)
        if self.threshold is not None:
            own, rival = own * (1 - self.threshold), (1 - own) * self.threshold
        else:
            second, first = np.moveaxis(np.sort(scores, axis=-1)[..., -2:, None], -2, 0)
            rival = np.where(own == first, second, first)
        return own / np.maximum(own + rival, np.finfo(float).tiny)

    def positions(self, scores: np.ndarray) -> np.ndarray:
        """How far across the `BAND` each margin is, from 0 to 1."""
        return np.clip((self.margins(scores) - BAND[0]) / (BAND[1] - BAND[0]), 0, 1)

    def flags(self, scores: np.ndarray) -> np.ndarray:
        """The decisions [..., watched]."""
        if self.threshold is None:
            return scores.argmax(-1)[..., None] == self.watched
        return scores[..., self.watched] >= np.float32(self.threshold)

    def decision(self, scores: np.ndarray) -> str:
        """What one row's scores decide, by name."""
        if self.threshold is None:
            return self.labels[scores.argmax()]
        if flagged := [name for name, flag in zip(self.names, self.flags(scores), strict=True) if flag]:
            return ", ".join(flagged)
        if len(self.labels) == 2 and not self.independent:
            return self.labels[1 - self.watched[0]]
        return f"not {self.names[0]}" if len(self.watched) == 1 else "no label"
