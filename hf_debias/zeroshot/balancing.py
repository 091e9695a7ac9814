"""Beyond the papers: the words' head, joined by one that images taught to ignore the confounders."""

from dataclasses import replace

import torch
from torch import Tensor, nn

from hf_debias.groups.membership import Groups
from hf_debias.judging.candidates import NO_CHANGE, Candidate, Cost, Race
from hf_debias.judging.folds import Folds
from hf_debias.judging.judge import Judge
from hf_debias.solvers.groups import inverse_frequencies
from hf_debias.solvers.offsets import fit_offsets
from hf_debias.solvers.parity import SoftGroups, even_biases
from hf_debias.solvers.softmax import mean_loss
from hf_debias.zeroshot.heads import Head

BLEND = "blend"
# Words with an error rate e count for as much as this / e² images of the rarest group.
WORDS_WORTH = 0.5
_LOWEST_ERROR = 0.01
# Labels that the words guessed cannot judge the words, and are noisiest in the rare groups, where they matter most.
_ASSUMED_ERROR = 0.15
_GUESSED_SHARE = 0.5
_INVERSE_TEMPERATURES = torch.linspace(0, 1, 21)


def balanced_head(words: Head, embeddings: Tensor, groups: Groups, *, guessed: bool, seed: int, progress: bool) -> Head:
    """Blend the head of the `words` with `fit`'s head on embeddings [n, d], by how much each has to go on.

    The labels may be `guessed` by the words. They are not guessed again, since that drifts towards the shortcut.
    """
    labels = groups.labels
    memberships = groups.probabilities or [torch.ones(len(labels), 1)]
    description = "Fitting the head" if progress else None
    fitted = fit_offsets(embeddings, labels, groups.probabilities, groups.trusts, seed=seed, description=description)
    shift, scale, error = (torch.zeros(1), 1.0, _ASSUMED_ERROR) if guessed else _calibration(words(embeddings), labels)
    rarest = _rarest_group(labels, memberships)
    share = rarest / (rarest + WORDS_WORTH / max(error, _LOWEST_ERROR) ** 2) * (_GUESSED_SHARE if guessed else 1)
    kept = (1 - share) * scale
    return words.blended(kept, share * fitted.head.weight, share * fitted.head.bias + kept * shift)


def judged_head(words: Head, embeddings: Tensor, groups: Groups, *, seed: int, progress: bool) -> tuple[Head, Race]:
    """The `balanced_head` of labelled images, unless the words do clearly better alone or with their biases moved."""
    folds = Folds.deal(groups.labels, groups.ids, embeddings.unique(dim=0, return_inverse=True)[1], seed)

    def blend(rows: Tensor | slice, groups: Groups, *, progress: bool = False) -> Head:
        return balanced_head(words, embeddings[rows], groups, guessed=False, seed=seed, progress=progress)

    logits = folds.cross_fit(lambda kept, held: blend(kept, groups.subset(kept))(embeddings[held]))
    blended = Candidate(BLEND, logits, lambda: blend(slice(None), groups, progress=progress), Cost.NONE)
    # Labels help the words even where there is no shortcut.
    judge = replace(Judge.of(groups.subset(folds.rows), folds.weights, seed), needs_shortcut=False)
    ruling = judge.decide(Candidate(NO_CHANGE, words(embeddings[folds.rows]), lambda: words), [blended])
    unchanged = torch.zeros(len(ruling.biases), embeddings.shape[1])
    return ruling.winner.build().blended(1.0, unchanged, ruling.biases), ruling.race


def _rarest_group(labels: Tensor, memberships: list[Tensor]) -> float:
    """The size of a label's rarest group, averaged harmonically over the labels. An empty one counts as one image."""
    sizes = (nn.functional.one_hot(labels).float().T @ torch.cat(memberships, dim=1)).amin(1).clamp(min=1)
    return float(1 / (1 / sizes).mean())


def _calibration(logits: Tensor, labels: Tensor) -> tuple[Tensor, float, float]:
    """The biases [labels] that even out the errors of logits [n, labels], their inverse temperature, and their error.

    Words place a boundary's direction far better than its offset, and a few images per label mend that.
    """
    by_label = SoftGroups.of(labels, [], torch.ones(len(labels)))
    shift = even_biases(logits, by_label)
    logits, weights = logits + shift, inverse_frequencies(labels)
    losses = torch.stack([mean_loss(logits * scale, labels, weights) for scale in _INVERSE_TEMPERATURES])
    return shift, float(_INVERSE_TEMPERATURES[losses.argmin()]), float((weights * (logits.argmax(1) != labels)).mean())
