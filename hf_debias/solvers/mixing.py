"""From left-out scores of the labels and the values to logits: the few numbers that decide how a head corrects."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn

from hf_debias.limits import are_crossed
from hf_debias.solvers.contrasts import soft_contrasts
from hf_debias.solvers.groups import groups_per_label
from hf_debias.solvers.parity import MOST_CELLS, SoftGroups, even_biases, even_out, even_out_at_recall
from hf_debias.solvers.softmax import inverse_temperature, mean_loss, minimise

# In rows' worth of loss. It keeps the logits finite where the rows can be told apart without error.
_PENALTY = 0.5
# Every group gets so many rows' worth of pseudo-rows. They speak for an empty group, and steady a tiny one.
PSEUDO_COUNT = 3


@dataclass(frozen=True)
class Mix:
    """Logits are `scale` x the labels' scores, plus the values' scores @ `weight` [values, classes], plus `bias`."""

    scale: Tensor
    weight: Tensor
    bias: Tensor

    def __call__(self, scores: Tensor) -> Tensor:
        """Logits [n, classes] of scores [n, classes + values]."""
        return self.linear(scores) + self.bias

    def linear(self, scores: Tensor) -> Tensor:
        """The logits without the bias."""
        classes = len(self.bias)
        return self.scale * scores[:, :classes] + scores[:, classes:] @ self.weight


@dataclass(frozen=True)
class Scores:
    """Scores [n, classes + values] of rows with `labels` [n], `weights` [n] and `memberships` [n, values] each.

    They have been divided by their `spread`.
    """

    values: Tensor
    spread: Tensor
    labels: Tensor
    weights: Tensor
    memberships: Sequence[Tensor]

    @classmethod
    def of(cls, raw: Tensor, labels: Tensor, weights: Tensor, memberships: Sequence[Tensor]) -> "Scores":
        """Standardise raw scores. Those of the labels share one spread, since they are compared with each other."""
        spread, classes = raw.square().mean(0).sqrt().clamp(min=1e-4), int(labels.max()) + 1
        spread[:classes] = spread[:classes].mean()
        return cls(raw / spread, spread, labels, weights, memberships)

    @property
    def classes(self) -> int:
        """The number of labels."""
        return int(self.labels.max()) + 1

    def with_pseudo_rows(self, seed: int) -> "Scores":
        """These rows, and a light copy of each that is moved to random values, by the shift that values cause."""
        generator, shares = torch.Generator().manual_seed(seed), torch.cat(list(self.memberships), dim=1)
        sizes = [part.shape[1] for part in self.memberships]
        drawn = [
            nn.functional.one_hot(torch.randint(size, self.labels.shape, generator=generator), size) for size in sizes
        ]
        if not are_crossed(sizes):  # a row with half of all identities would be like no real one
            turn = torch.randint(len(sizes), (len(shares), 1), generator=generator)
            drawn = [torch.where(turn == index, drawn[index], own) for index, own in enumerate(self.memberships)]
        moved = self.values + (torch.cat(drawn, dim=1) - shares) @ soft_contrasts(self.values, self.labels, shares)
        weights = PSEUDO_COUNT * min(groups_per_label(sizes), MOST_CELLS) / torch.bincount(self.labels)[self.labels]
        memberships = [torch.cat(pair) for pair in zip(self.memberships, drawn, strict=True)]
        values, weights = torch.cat([self.values, moved]), torch.cat([self.weights, weights])
        return Scores(values, self.spread, self.labels.repeat(2), weights, memberships)

    def groups(self) -> SoftGroups:
        """The rows' groups."""
        return SoftGroups.of(self.labels, self.memberships, self.weights)

    def fit(self, offsets: Tensor) -> tuple[Mix, float]:
        """The mix whose logits plus offsets [n, classes] best predict the labels, and its loss."""
        classes, width = self.classes, self.values.shape[1]

        def unpack(flat: Tensor) -> Mix:
            return Mix(flat[0].exp(), flat[1 + classes :].view(-1, classes), flat[1 : 1 + classes])

        def loss(flat: Tensor) -> Tensor:
            mix = unpack(flat)
            size = flat[0].square() + mix.weight.square().sum()
            return (
                mean_loss(mix(self.values) + offsets, self.labels, self.weights) + _PENALTY * size / self.weights.sum()
            )

        best = minimise(loss, torch.zeros(1 + classes * (1 + width - classes)))
        return unpack(best), float(loss(best))

    def evened_out(self, mix: Mix, tables: Sequence[Tensor], recall: tuple[int, float] | None = None) -> Mix:
        """Serve the worst group: move the biases, and each confounder's weights along its table of offsets.

        If a yes or no will be made at a given `recall` (the class, and the share to find), the weights serve that.
        """
        leans = [table - table.mean(0) - table.mean(1, keepdim=True) + table.mean() for table in tables]
        parts = self.values[:, self.classes :].split([len(table) for table in tables], dim=1)
        tilts = torch.stack([part @ lean for part, lean in zip(parts, leans, strict=True)], dim=2)
        lengths = tilts.square().mean((0, 1)).sqrt().clamp(min=0.1)
        logits, tilts, groups = mix(self.values), tilts / lengths, self.groups()
        steps, biases = even_out(logits, tilts, groups)
        if recall is not None:
            steps = steps + even_out_at_recall(logits + tilts @ steps, tilts, groups, *recall)
            biases = even_biases(logits + tilts @ steps, groups)
        change = torch.cat([step * lean for step, lean in zip(steps / lengths, leans, strict=True)])
        return Mix(mix.scale, mix.weight + change, mix.bias + biases)

    def held_back(self, mix: Mix, corrections: Sequence[float]) -> Mix:
        """Go only a share of the way from ERM's mix to this one, for each confounder, and even out the biases anew."""
        if min(corrections) == 1:
            return mix
        erm, _ = self.fit(torch.zeros(self.classes))
        pairs = list(zip(self.memberships, corrections, strict=True))
        shares = torch.cat([torch.full((part.shape[1], 1), share) for part, share in pairs])
        mix = replace(mix, weight=(erm.weight * mix.scale / erm.scale).lerp(mix.weight, shares))
        blurred = replace(self, memberships=[part.mean(0).lerp(part, share) for part, share in pairs])
        return replace(mix, bias=mix.bias + even_biases(mix(self.values), blurred.groups()))

    def calibrated(self, mix: Mix) -> Mix:
        """The same predictions, with probabilities that hold where all groups are equally common."""
        scale = inverse_temperature(mix(self.values), self.labels, self.groups().balancing_weights())
        return Mix(mix.scale * scale, mix.weight * scale, mix.bias * scale)
