"""The split that prompts alone give, and the signs that they describe something else than a confounder."""

from dataclasses import dataclass

import numpy as np
from torch import Tensor, nn

from hf_debias.solvers.contrasts import soft_contrasts
from hf_debias.solvers.groups import group_means, own_group_means
from hf_debias.solvers.mixture import Mixture, standardised
from hf_debias.solvers.refinement import PROMPT_PULL
from hf_debias.solvers.ridge import Spectrum
from hf_debias.solvers.rows import Rows, times

# Prompts are relevant as far as the rows vary along their difference (any two sentences reach twice the mean variance),
# or as they agree with the split that they lead to. Each pair runs from not at all to fully.
VARIANCE, AGREEMENT = (2.0, 4.0), (0.6, 0.8)
# Where they lead to distinct clusters, a little of both is enough: a style is such a cluster, but faint in a prompt.
SOME_VARIANCE, SOME_AGREEMENT = (1.5, 2.5), (0.3, 0.45)
# Under both this relevance and this variance, they describe nothing. Faint prompts still help.
UNRELATED, UNRELATED_VARIANCE = 0.75, 2.3
# From this distinctness on, the values are clusters in their own right.
DISTINCT = 0.75
# Scores go with the label from this correlation on.
LINKED = 0.25
# The label moves the scores of prompts that describe it, by at least this share of what the value does.
DIRECT_EFFECT = 0.55
# The correlation within labels from which prompts resemble the labels' prompts, without and with distinct clusters.
RESEMBLANCE, RESEMBLANCE_IF_DISTINCT = 0.33, 0.6
# They must also be worded alike, from this cosine on. Otherwise the rows merely have both, as a natural shortcut's do.
LIKENESS = 0.25
# Scores that go with the label this closely, and split its rows this faintly, show no row against the pattern.
CLOSELY_LINKED, FAINT = 0.6, 0.4
# The most skill that is granted to prompts that describe the label.
LABEL_SKILL = 0.15
# A split that starts with a rare value is taken if it is more faithful to the prompts by this much.
MORE_FAITHFUL = 0.4
_MOST_RESTARTS = 4


@dataclass(frozen=True)
class Prompted:
    """The prompts' standardised `scores` [n, values] and the `log_probabilities` [n, values] that they lead to.

    `skill` runs from 0, a guess, to 1, every row in its right group.
    """

    scores: Tensor
    log_probabilities: Tensor
    skill: float
    doubts: tuple[str, ...]


def follow_prompts(
    embeddings: Rows,
    mixture: Mixture,
    spectrum: Spectrum,
    prototypes: Tensor,
    label_prototypes: Tensor | None,
    seed: int,
) -> Prompted:
    """Split embeddings [n, d] by the values' prototypes [values, d], and judge the split."""
    directions = prototypes - prototypes.mean(0)
    scores = standardised(times(embeddings, directions))
    if scores.std() < 0.5:  # the prompts are all alike, or the rows are
        return Prompted(scores * 0, (scores * 0).log_softmax(1), 0.0, ("unrelated",))
    log_probabilities, distinctness = _best_split(mixture, scores, seed)
    probabilities = log_probabilities.exp()
    labels, distinct = mixture.labels, distinctness >= DISTINCT
    along = (directions @ spectrum.axes.T).square().sum(0)
    variance = float(along @ spectrum.variances / along.sum())
    relevance = _relevance(variance, agreement(scores.argmax(1), probabilities.argmax(1), len(directions)), distinct)
    skill, doubts = distinctness * relevance, ["unrelated"] * (relevance < UNRELATED and variance < UNRELATED_VARIANCE)

    named = None if label_prototypes is None else standardised(times(embeddings, label_prototypes))
    link, worded = float(own_group_means(scores, labels).square().mean().sqrt()), _tells_labels(named, labels)
    alike = label_prototypes is not None and _likeness(directions, label_prototypes) > LIKENESS
    least = RESEMBLANCE_IF_DISTINCT if distinct else RESEMBLANCE
    like_labels = alike and named is not None and _resemblance(scores, named, labels) > least
    moved_by_label = link > LINKED and _direct_effect(scores, probabilities, labels) > DIRECT_EFFECT
    if worded and not alike and link > CLOSELY_LINKED and (moved_by_label or distinctness < FAINT):
        skill, doubts = min(skill, LABEL_SKILL), ["unbroken", *doubts]
    elif like_labels or moved_by_label:
        skill, doubts = min(skill, LABEL_SKILL), ["label", *doubts]
    elif link > LINKED and not distinct and not worded:
        doubts = ["label", *doubts]  # the rows alone cannot tell a faint confounder from the label
    if distinct:  # such clusters need no help from the labels' scores, which would add rows that are merely hard
        log_probabilities = mixture.without_label_scores().sharpen(probabilities, PROMPT_PULL * scores)
    return Prompted(scores, log_probabilities, skill, tuple(doubts))


def _best_split(mixture: Mixture, scores: Tensor, seed: int) -> tuple[Tensor, float]:
    """The log-probabilities [n, values], and their distinctness.

    Started with half of the rows, a rare value gets mostly others, and the split drifts to whatever tells the labels.
    """
    usual = mixture.split(scores)
    distinctness = mixture.distinctness(scores, usual.exp(), seed)
    if distinctness >= DISTINCT or not mixture.label_scores.shape[1] or scores.shape[1] > _MOST_RESTARTS:
        return usual, distinctness

    def faithfulness(split: Tensor) -> float:
        to_prompts, to_labels = (
            _resemblance(split.exp(), each, mixture.labels) for each in (scores, mixture.label_scores)
        )
        return to_prompts - to_labels

    restarts = [mixture.split(scores, value) for value in range(scores.shape[1])]
    rare = max(range(len(restarts)), key=lambda value: faithfulness(restarts[value]))
    if faithfulness(restarts[rare]) < faithfulness(usual) + MORE_FAITHFUL:
        return usual, distinctness
    return restarts[rare], mixture.distinctness(scores, restarts[rare].exp(), seed, rare)


def agreement(guesses: Tensor, values: Tensor, size: int) -> float:
    """How well guesses [n] reproduce values [n], each value counting alike: 0 by chance, 1 always."""
    recall = group_means((guesses == values).float(), values, size)[values.unique()].mean()
    return float(recall * size - 1) / (size - 1)


def _relevance(variance: float, agreeing: float, distinct: bool) -> float:
    faintly = min(_ramp(variance, SOME_VARIANCE), _ramp(agreeing, SOME_AGREEMENT))
    return max(_ramp(variance, VARIANCE), _ramp(agreeing, AGREEMENT), faintly * distinct)


def _ramp(figure: float, ends: tuple[float, float]) -> float:
    return float(np.interp(figure, ends, (0, 1)))


def _likeness(first: Tensor, second: Tensor) -> float:
    """The largest cosine between the ways in which two sets of prototypes [k, d] differ from their means."""
    first, second = (nn.functional.normalize(part - part.mean(0), dim=1) for part in (first, second))
    return float((first @ second.T).abs().max())


def _resemblance(first: Tensor, second: Tensor, labels: Tensor) -> float:
    """The largest correlation within labels between one column of each of two sets of scores."""
    first, second = (nn.functional.normalize(part - own_group_means(part, labels), dim=0) for part in (first, second))
    return float((first.T @ second).abs().max())


def _direct_effect(scores: Tensor, probabilities: Tensor, labels: Tensor) -> float:
    """How far the label moves the scores, over how far the value does, each with the other held fixed."""
    of_value = probabilities @ soft_contrasts(scores, labels, probabilities)
    of_label = own_group_means(scores - of_value, labels)
    chance = (scores - of_value - of_label).var(0).sum() * int(labels.max()) / len(labels)  # much, with many labels
    return float(((of_label.var(0).sum() - chance).clamp(min=0) / of_value.var(0).sum().clamp(min=1e-12)).sqrt())


def _tells_labels(label_scores: Tensor | None, labels: Tensor) -> bool:
    """Whether the labels' prompts mean something: names such as 0 and 1 do not."""
    if label_scores is None:
        return False
    truth = standardised(nn.functional.one_hot(labels, label_scores.shape[1]).float())
    return float((label_scores * truth).mean()) > LINKED
