"""The narrowest fix for a swap: the terms, and the words most like them, get one and the same word embedding.

A text without such a word keeps its scores exactly. A term of several tokens is only partly reached.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from hf_debias.classifiers.classifier import Classifier
from hf_debias.editing.terms import Kind, Term

# A token's likeness is 1 if it is as like the terms as they are like each other. Between these, it is merged in part.
_UNLIKE, _ALIKE = 0.45, 0.65
# Other tokens only follow so many terms, which stand so many standard deviations out from the vocabulary.
_FEWEST_TERMS, _COHERENCE = 6, 4.0
_SHRINKAGE = 0.3


def token_classes(tokenizer: Any, terms: Sequence[Term]) -> list[list[int]]:
    """For each way in which the terms are written, the ids of those that are a single token."""
    classes = dict[frozenset[int], None]()
    for index, words in enumerate(_spellings(terms)):
        tokens = [own[0] for word in words if len(own := tokenizer.tokenize(word)) == 1]
        ids = frozenset(tokenizer.convert_tokens_to_ids(tokens)) - {tokenizer.unk_token_id}
        # A few that are tokens in another spelling are other words, as "turkey" and "china" are.
        if len(ids) >= max(2, len(words) / 2 * bool(index)):
            classes[ids] = None
    return list(map(sorted, classes))


@torch.no_grad()
def merge_embeddings(classifier: Classifier, classes: Sequence[tuple[list[int], bool]]) -> None:
    """Give each class's tokens their mean embedding, in place. Its flag says whether like tokens follow them."""
    table = classifier.model.get_input_embeddings().weight
    vectors = table.float().cpu()
    points = nn.functional.normalize(vectors - vectors.mean(0), dim=1)
    points -= points.mean(0)
    covariance = points.T @ points / len(points)
    covariance += (_SHRINKAGE * covariance.diagonal().mean() + 1e-12) * torch.eye(len(covariance))
    likeness = torch.zeros(len(classes), len(vectors))
    for own, (ids, spreads) in zip(likeness, classes, strict=True):
        if spreads and len(ids) >= _FEWEST_TERMS:
            own += _likeness(points, covariance, ids)
        own[ids] = torch.inf
    likeness[:, [each for each in classifier.preprocessor.all_special_ids if each < len(vectors)]] = 0
    best, nearest = likeness.max(0)
    shares = ((best - _UNLIKE) / (_ALIKE - _UNLIKE)).clamp(0, 1)
    moved, centres = shares.nonzero().flatten(), torch.stack([vectors[ids].mean(0) for ids, _ in classes])
    table[moved] = vectors[moved].lerp(centres[nearest[moved]], shares[moved, None]).to(table)


def _likeness(points: Tensor, covariance: Tensor, ids: list[int]) -> Tensor:
    """A linear discriminant of the terms against the vocabulary, [tokens], scaled by what a left-out term scores."""
    products = points @ torch.linalg.solve(covariance, points[ids].T)
    scores = products.mean(1)
    usual = ((products[ids].sum(1) - products[ids].diagonal()) / (len(ids) - 1)).median()
    return scores / usual if usual > _COHERENCE * scores.std() else torch.zeros_like(scores)


def _spellings(terms: Sequence[Term]) -> Iterator[list[str]]:
    """Inside a sentence, at its start, in lower case, and in the plural."""
    yield [f" {term.text}" for term in terms]
    yield [term.text[:1].upper() + term.text[1:] for term in terms]
    yield [f" {term.text.lower()}" for term in terms]
    yield [f" {term.many()}" for term in terms if term.kind is Kind.PERSON and term.noun]
