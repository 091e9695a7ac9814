"""What the methods predicted, before any scoring. Text and image comparisons both end in this."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from hf_debias.auditing.attributes import Attribute, memberships
from hf_debias.terminal import progress_bar

PAPER_SEEDS = (5, 17, 20, 42, 66)


@dataclass(frozen=True)
class Trial:
    """One method's predicted label for each evaluation row, once per seed.

    `group_labels` says in a few words which true confounder values it read: "none" if it read none.
    """

    method: str
    group_labels: str
    predictions: list[list[str]]


def run_trials(
    runs: Mapping[str, Callable[[int], tuple[Tensor, str]]],
    seeds: Sequence[int],
    labels: Sequence[str],
    *,
    progress: bool,
) -> list[Trial]:
    """Call each run with each seed, for the evaluation rows' logits [n, labels] and the true group labels it read."""
    trials = []
    with progress_bar("Comparing", len(runs) * len(seeds), unit="fit", show=progress) as bar:
        for name, run in runs.items():
            predictions = []
            for seed in seeds:
                logits, group_labels = run(int(seed))
                predictions.append([labels[index] for index in logits.argmax(1).tolist()])
                bar.update()
            trials.append(Trial(name, group_labels, predictions))
    return trials


@dataclass(frozen=True)
class Trials:
    """All methods' trials on the same rows, with those rows' true labels and, by confounder, true values.

    `embeddings` are those rows' [n, d] before and after debiasing, each under the title for its map. If some
    values are not known, `groups` holds the likeliest, and `attributes` what is known and guessed.
    """

    trials: list[Trial]
    references: Sequence[str]
    groups: Mapping[str, Sequence[str]]
    embeddings: dict[str, NDArray[np.float32]]
    attributes: Sequence[Attribute] = ()

    @classmethod
    def of(
        cls,
        trials: list[Trial],
        references: Sequence[str],
        attributes: Sequence[Attribute],
        embeddings: dict[str, NDArray[np.float32]],
    ) -> "Trials":
        """The trials on rows with these attributes."""

        def likeliest(attribute: Attribute) -> list[str]:
            known = np.asarray(attribute.known)
            guessed = known if attribute.complete else np.asarray(attribute.probabilities).argmax(1)
            return [attribute.values[index] for index in np.where(known >= 0, known, guessed)]

        groups = {each.name: likeliest(each) for each in attributes}
        return cls(trials, references, groups, embeddings, () if all(a.complete for a in attributes) else attributes)

    @property
    def grouping(self) -> Any:
        """The rows' groups, as `score_groups` takes them."""
        return memberships(self.known_attributes) or self.groups

    @property
    def known_attributes(self) -> Sequence[Attribute]:
        """What an audit of these rows may rely on."""
        coded = {name: np.unique(values, return_inverse=True) for name, values in self.groups.items()}
        return self.attributes or [Attribute(name, names.tolist(), None, ids) for name, (names, ids) in coded.items()]
