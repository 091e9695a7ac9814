"""Learn a confounder's values from the rows where they are known, on top of what was guessed without them.

The model is p(value | embedding, label). Questions are chosen by those two alone, so their choice does not bias it.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from hf_debias.solvers.mixture import Mixture
from hf_debias.solvers.ridge import Spectrum
from hf_debias.solvers.rows import Rows, Subset, some_of, times
from hf_debias.solvers.softmax import minimise

UNKNOWN = -1
# Standard deviations of the Gaussian priors on the weights: of a guess, a label, a label's score and a coordinate.
GUESS_SPREAD, LABEL_SPREAD, SCORE_SPREAD, EMBEDDING_SPREAD = 0.5, 1.0, 0.5, 0.07
# No guess is surer than these log-odds, so a few known rows can overrule it.
SUREST = 8.0
# The prior on the factor that calibrates the fitted log-odds.
USUAL_CALIBRATION = 0.8
_MOST_ROWS = 10_000
_FOLDS = 4


@dataclass(frozen=True)
class KnownValues:
    """The known `values` [m] of some `rows` [m], of `size` possible ones, and those rows' `features` [m, k].

    `context` [n, 2 x labels] holds what the labels and their scores say of every row.
    """

    embeddings: Rows
    spectrum: Spectrum
    context: Tensor
    rows: Tensor
    values: Tensor
    features: Tensor
    size: int

    @classmethod
    def of(
        cls,
        embeddings: Rows,
        spectrum: Spectrum,
        mixture: Mixture,
        known: Tensor,
        asked: Tensor | None,
        size: int,
        seed: int,
    ) -> "KnownValues":
        """Collect the rows whose value in `known` [n] is not UNKNOWN. Unless `asked` [n], they are a column's."""
        rows = some_of((known != UNKNOWN).nonzero().flatten(), _MOST_ROWS, seed).sort().values
        values = known[rows]
        context = torch.cat(
            [LABEL_SPREAD * nn.functional.one_hot(mixture.labels), SCORE_SPREAD * mixture.label_scores], 1
        )
        coordinates = EMBEDDING_SPREAD * spectrum.coordinates(Subset(embeddings, rows))
        # A column that lacks a value was filled selectively. Its rows get a bias of their own, which no other row has.
        filled = torch.ones(len(rows), dtype=torch.bool) if asked is None else ~asked[rows]
        own_bias = 10.0 * filled[:, None] * (len(values[filled].unique()) < size)
        return cls(
            embeddings, spectrum, context, rows, values, torch.cat([context[rows], coordinates, own_bias], 1), size
        )

    def improve(self, guesses: Sequence[Tensor], credit: float = 1.0) -> Tensor:
        """Every row's logits [n, size], given guessed ones. A known row's come from a fit to the other folds.

        Until the known rows disagree, the first guess stands, with its log-odds times the `credit`.
        """
        stacked, own = self._stacked(guesses), self.features.clone()
        scales, weight = self._fit(stacked[self.rows], self.features, self.values, credit)
        of_context, of_axes, _ = weight.split([self.context.shape[1], len(self.spectrum.axes), 1])
        directions = EMBEDDING_SPREAD * of_axes.T @ self.spectrum.axes
        read = times(self.embeddings, directions) - directions @ self.spectrum.mean
        logits = stacked @ scales + self.context @ of_context + read
        own[:, -1] = 0  # the bias of a selective column is no part of a prediction
        for fold in range(min(_FOLDS, len(self.rows))):
            held = torch.arange(len(self.rows)) % _FOLDS == fold
            scales, weight = self._fit(stacked[self.rows[~held]], self.features[~held], self.values[~held], credit)
            logits[self.rows[held]] = stacked[self.rows[held]] @ scales + own[held] @ weight
        return logits

    def calibrated(self, logits: Tensor) -> Tensor:
        """Logits [n, size] from `improve`, as sure as the known rows show them to be."""
        stacked, width = self._stacked([logits]), self.context.shape[1]
        features = torch.cat([self.features[:, :width], self.features[:, -1:]], dim=1)
        scales, weight = self._fit(stacked[self.rows], features, self.values, USUAL_CALIBRATION)
        return stacked @ scales + self.context @ weight[:width]

    def _stacked(self, guesses: Sequence[Tensor]) -> Tensor:
        stacked = torch.zeros(len(self.context), self.size, len(guesses))
        for index, guess in enumerate(guesses):
            stacked[:, :, index] = guess.log_softmax(1).clamp(min=-SUREST)
        return stacked

    def _fit(self, guesses: Tensor, features: Tensor, values: Tensor, credit: float) -> tuple[Tensor, Tensor]:
        """The likeliest scales [g] of guesses [m, size, g], and weights [k, size] of features [m, k]."""
        first = credit * (torch.arange(guesses.shape[2]) == 0)
        sizes = [len(first), features.shape[1] * self.size]

        def loss(flat: Tensor) -> Tensor:
            changes, weight = flat.split(sizes)
            logits = guesses @ (first + GUESS_SPREAD * changes) + features @ weight.view(-1, self.size)
            return nn.functional.cross_entropy(logits, values, reduction="sum") + flat.square().sum() / 2

        changes, weight = minimise(loss, torch.zeros(sum(sizes))).split(sizes)
        return first + GUESS_SPREAD * changes, weight.view(-1, self.size)
