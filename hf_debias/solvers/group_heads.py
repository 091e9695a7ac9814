"""Baselines that fit their head on group labels: Group DRO and DFR."""

import warnings
from collections.abc import Iterator

import numpy as np
import torch
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from torch import Tensor, nn

from hf_debias.solvers.descent import descend, drawn_epochs, zero_head
from hf_debias.solvers.groups import group_means, inverse_frequencies, update_log_weights
from hf_debias.solvers.linear import LinearHead, Scaling
from hf_debias.solvers.selection import Sample, best_head, hold_out, shuffled_strata

DRO_STEP_SIZE = 0.01
DRO_EPOCHS = 25
DRO_PENALTIES = (1.0, 0.1, 0.01)
DFR_INVERSE_PENALTIES = (1.0, 0.7, 0.3, 0.1, 0.07, 0.03, 0.01)
DFR_SUBSAMPLES = 20
# scikit-learn 1.8 deprecates `penalty`, and before that `l1_ratio` alone leaves the penalty L2.
_L1 = {"penalty": "l1"} if LogisticRegression().get_params().get("penalty") == "l2" else {"l1_ratio": 1}


def fit_group_dro(train: Sample, validation: Sample, seed: int) -> LinearHead:
    """Sagawa et al. 2020: balanced batches and a loss that leans to the worst group. Validation picks the epoch."""
    scaling = Scaling.of(train.features)
    train = train.mapped(scaling)
    heads = (head for penalty in DRO_PENALTIES for head in _dro_epochs(train, penalty, seed))
    return scaling.for_raw_features(best_head(heads, validation.mapped(scaling)))


def _dro_epochs(train: Sample, penalty: float, seed: int) -> Iterator[LinearHead]:
    present, groups = train.groups.unique(return_inverse=True)
    log_q = torch.zeros(len(present)).log_softmax(0)

    def loss(head: LinearHead, batch: Tensor) -> Tensor:
        nonlocal log_q
        losses = nn.functional.cross_entropy(head(train.features[batch]), train.labels[batch], reduction="none")
        group_losses = group_means(losses, groups[batch], len(present))
        log_q = update_log_weights(log_q, group_losses, DRO_STEP_SIZE)
        return log_q.exp() @ group_losses

    start = zero_head(int(train.labels.max()) + 1, train.features.shape[1], penalty)
    return descend(start, loss, drawn_epochs(inverse_frequencies(groups), DRO_EPOCHS, seed))


def fit_dfr(train: Sample, validation: Sample, seed: int) -> LinearHead:
    """Kirichenko et al. 2023: the mean of L1 heads on balanced subsamples of the validation rows.

    The training rows only set the scaling. The validation rows must hold every label.
    """
    scaling = Scaling.of(train.features, each=True)
    validation = validation.mapped(scaling)
    generator = torch.Generator().manual_seed(seed)
    fitting, scoring = hold_out(validation.groups, 0.5, seed)
    half = _balanced_subsample(validation[fitting], generator)
    trials = (_l1_head(half, 1 / inverse, seed) for inverse in DFR_INVERSE_PENALTIES)
    penalty = best_head(trials, validation[scoring] if len(scoring) else validation).penalty
    heads = [_l1_head(_balanced_subsample(validation, generator), penalty, seed) for _ in range(DFR_SUBSAMPLES)]
    weight, bias = torch.stack([head.weight for head in heads]), torch.stack([head.bias for head in heads])
    return scaling.for_raw_features(LinearHead(weight.mean(0), bias.mean(0), penalty))


def _balanced_subsample(sample: Sample, generator: torch.Generator) -> Sample:
    groups = shuffled_strata(sample.groups, generator)
    smallest = min(map(len, groups))
    return sample[torch.cat([rows[:smallest] for rows in groups])]


def _l1_head(sample: Sample, penalty: float, seed: int) -> LinearHead:
    """One class against the rest, which is how liblinear treats more than two."""
    classes = int(sample.labels.max()) + 1
    models = []
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # separable subsamples; their mean is still sound
        for label in [1] if classes == 2 else range(classes):
            model = LogisticRegression(C=1 / penalty, solver="liblinear", random_state=seed, **_L1)
            models.append(model.fit(sample.features.numpy(), (sample.labels == label).numpy()))
    weight, bias = np.concatenate([m.coef_ for m in models]), np.concatenate([m.intercept_ for m in models])
    return LinearHead.from_sklearn(weight, bias, penalty)
