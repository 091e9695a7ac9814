"""Rows that lie together among the embeddings, or near a general phrase: a style, a topic or a setting."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

from hf_debias.discovery.sample import PHRASES, SearchSample
from hf_debias.discovery.slices.traits import FixedKind, Trait
from hf_debias.discovery.splits import find_splits, main_components, two_way_splits
from hf_debias.discovery.words import quoted
from hf_debias.solvers.softmax import one_blas_thread

_CLUSTER_COUNTS = (2, 3, 4, 6, 12, 24)
_ROWS_PER_CLUSTER = 25
_PHRASE_SHARES = (0.1, 0.3)


@dataclass(frozen=True, eq=False)
class Clustering(Trait):
    """Each row's cluster in a `sample`."""

    sample: SearchSample

    def condition(self, value: int, holds: bool) -> str:
        """A cluster is named by its tell-tale words, or its nearest phrases."""
        if self.size == 2 and not self._marks[value] and self._marks[1 - value]:
            return self.condition(1 - value, not holds)
        name = f"the cluster of {quoted(self._marks[value])}" if self._marks[value] else f"cluster {value + 1}"
        return f"{'in' if holds else 'outside'} {name}"

    @property
    def mixed(self) -> bool:
        """Four clusters may be two styles, each with and without a signature."""
        return self.size > 2

    @cached_property
    def _marks(self) -> list[list[str]]:
        return self.sample.marks(torch.from_numpy(self.values))


class ClusterSlices(FixedKind):
    """The splits within labels that `discover` tries without a model, and k-means from coarse to fine."""

    name = "cluster"

    def propose(self, sample: SearchSample) -> Iterator[Trait]:
        """Every clustering."""
        embeddings, labels = sample.embeddings, sample.examples.labels
        splits = [
            *find_splits(embeddings, labels, sample.seed)[:1],
            *two_way_splits(embeddings, labels, sample.seed, sample.hints),
        ]
        clusterings = [split.values.numpy() for split in splits]
        points = main_components(embeddings, labels).numpy()
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning), one_blas_thread():
            for count in _CLUSTER_COUNTS:
                if count * _ROWS_PER_CLUSTER <= len(points):
                    clusterings.append(KMeans(count, n_init=3, random_state=sample.seed).fit_predict(points))
        return (Clustering(np.unique(values, return_inverse=True)[1], sample) for values in clusterings)


@dataclass(frozen=True, eq=False)
class PhraseMatch(Trait):
    """Whether an image is among those that a `phrase` fits best."""

    phrase: str

    def condition(self, value: int, holds: bool) -> str:
        """Such as "that look “at night”"."""
        return f"that {'look' if value == holds else 'do not look'} {quoted([self.phrase])}"


class PhraseSlices(FixedKind):
    """The few images that fit a phrase such as "with a watermark" best, and the best third. They need not cluster."""

    name = "phrase"

    def propose(self, sample: SearchSample) -> Iterator[Trait]:
        """None for texts."""
        if sample.examples.layout.images:
            for phrase, scores in zip(PHRASES, sample.phrase_scores.numpy().T, strict=True):
                yield from (
                    PhraseMatch((scores > np.quantile(scores, 1 - share)).astype(int), phrase)
                    for share in _PHRASE_SHARES
                )
