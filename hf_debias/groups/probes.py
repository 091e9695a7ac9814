"""Carrying confounder values from some rows over to others."""

import torch
from torch import Tensor

from hf_debias.encoders.encoder import Encoded
from hf_debias.groups.properties import by_clue
from hf_debias.solvers.groups import balancing_weights
from hf_debias.solvers.linear import LinearHead
from hf_debias.solvers.logistic import fit_logistic
from hf_debias.solvers.membership import Belief
from hf_debias.solvers.rows import Rows, per_row


def fit_probe(embeddings: Rows, values: Tensor, size: int, seed: int) -> LinearHead:
    """A linear classifier of `size` values. It never picks one that has no rows."""
    present, compact = values.unique(return_inverse=True)
    weight, bias = torch.zeros(size, embeddings.shape[1]), torch.full((size,), -1e4)
    if len(present) == 1:
        bias[present] = 0
        return LinearHead(weight, bias, penalty=0.0)
    probe = fit_logistic(embeddings, compact, weights=balancing_weights(compact, compact), seed=seed)
    weight[present], bias[present] = probe.weight, probe.bias
    return LinearHead(weight, bias, probe.penalty)


def carry_over(belief: Belief, train: Encoded, others: Encoded, size: int, seed: int) -> Tensor:
    """The probabilities [m, size] of other rows' values, given those that are believed of the training rows."""
    found = by_clue(belief.clue, train.examples, belief.values, size, others.examples) if belief.clue else None
    if found is not None:
        return found
    return per_row(others.embeddings, fit_probe(train.embeddings, belief.values, size, seed)).softmax(1)
