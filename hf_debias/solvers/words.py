"""A head from the labels' prompts, for where the rows cannot tell the label from the shortcut.

Prompts have never seen the shortcut. They know less than the rows do, but about as much in every group.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from hf_debias.solvers.contrasts import orthonormal_frame
from hf_debias.solvers.groups import group_centres, group_means, inverse_frequencies, own_group_means
from hf_debias.solvers.linear import LinearHead
from hf_debias.solvers.logistic import thinned
from hf_debias.solvers.membership import WEAK_SKILL
from hf_debias.solvers.parity import SoftGroups, even_biases
from hf_debias.solvers.ridge import Spectrum
from hf_debias.solvers.rows import Mapped, Rows, gather
from hf_debias.solvers.softmax import inverse_temperature

# What the labels' mean rows weigh beside the prompts, where no row breaks the pattern.
ROWS_WEIGHT = 0.15
# What the prompts' logits weigh beside those of a head whose groups are a mere guess.
MOST_WEIGHT = 0.6
# From 0 for a guess to 1, how well prompts must tell the labels to be of use.
LEAST_SKILL = 0.15
_MOST_ROWS = 10_000


@dataclass(frozen=True)
class Words:
    """The prototypes of the `labels` [labels, d], and the directions [k, d] in which prompts describe the `shortcuts`.

    If no row is known to break the pattern, `sides` [labels] numbers the value that each label comes with.
    """

    labels: Tensor
    shortcuts: Tensor
    sides: Tensor | None = None

    def joined(
        self, head: LinearHead, features: Rows, labels: Tensor, skill: float, seed: int = 0
    ) -> tuple[LinearHead, float]:
        """A `head` for rows [n, d] with labels [n], helped by the prompts, and the share from 0 to 1 that those have.

        They weigh the more, the lower the `skill` of its groups. With `sides`, it only tells the labels of one side.
        """
        weight = MOST_WEIGHT * max(0.0, 1 - skill / WEAK_SKILL)
        if self.sides is None and not weight:
            return head, 0.0
        rows, _ = thinned(labels, torch.ones(len(labels)), _MOST_ROWS, seed)
        features, labels = gather(features, rows), labels[rows]
        if (own := self._head(features, labels)) is None:
            return head, 0.0
        parts = [(head.weight, own.weight), (head.bias, own.bias)]
        if self.sides is None:
            share = weight / (1 + weight)
            matrix, bias = (rows.lerp(words, share) * (1 + share) for rows, words in parts)
            return LinearHead(matrix, bias, head.penalty), share
        matrix, bias = (words + rows - own_group_means(rows, self.sides) for rows, words in parts)
        return _evened(LinearHead(matrix, bias, head.penalty), features, labels), 1.0

    def _head(self, features: Tensor, labels: Tensor) -> LinearHead | None:
        """The rows [n, d] only set its biases and temperature. None if the prompts hardly tell their labels [n]."""
        means = group_centres(features, labels, len(self.labels))
        within = Spectrum.of(Mapped(features, lambda block, index: block - means[labels[index]]))
        axes, frame = nn.functional.normalize(within.axes, dim=1), orthonormal_frame(self.shortcuts)

        def blind(vectors: Tensor) -> Tensor:
            return vectors - vectors @ frame.T @ frame

        def varying(vectors: Tensor, variance: float) -> Tensor:
            """The real signal also varies within a label. A shortcut that no row breaks does not."""
            return (vectors @ axes.T * within.variances / (within.variances + variance)) @ axes

        def standard(vectors: Tensor) -> Tensor:
            return vectors / ((features - means[labels]) @ vectors.T).std().nan_to_num().clamp(min=1e-6)

        prompts = self.labels - self.labels.mean(0)
        weight = standard(blind(prompts + varying(prompts, 1) / 2))
        guesses = ((features - means.mean(0)) @ weight.T).argmax(1)
        accuracy, chance = float(group_means((guesses == labels).float(), labels, len(means)).mean()), 1 / len(means)
        if accuracy < chance + LEAST_SKILL * (1 - chance):
            return None
        if self.sides is not None:
            weight = weight + ROWS_WEIGHT * standard(blind(varying(blind(means - means.mean(0)), 4)))
        return _evened(LinearHead(weight, -weight @ means.mean(0), penalty=0.0), features, labels)


def _evened(head: LinearHead, features: Tensor, labels: Tensor) -> LinearHead:
    """With the biases that serve the worst label, and calibrated for equally common ones."""
    biases = even_biases(head(features), SoftGroups.of(labels, [], torch.ones(len(labels))))
    scale = inverse_temperature(head(features) + biases, labels, inverse_frequencies(labels))
    return LinearHead(scale * head.weight, scale * (head.bias + biases), head.penalty)
