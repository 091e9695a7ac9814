"""PRIFT's group head, trained as the paper describes it."""

from collections.abc import Iterator

import torch
from torch import Tensor, nn

from hf_debias.solvers.groups import group_means, update_log_weights
from hf_debias.solvers.rows import Rows

# Table 6. The paper gives no step size for Eq. 9; its authors use 0.05 to 0.1.
LEARNING_RATE = 5e-3
WEIGHT_DECAY = 1e-4
EPOCHS = 25
BATCH_SIZE = 64
DRO_STEP_SIZE = 0.05


def prototype_weights(label_prototypes: Tensor, confounder_prototypes: list[Tensor]) -> Tensor:
    """Eq. 8: norm(v_l + v_s) for every group, [groups, d]. The label varies slowest, the last confounder fastest."""
    weights = label_prototypes
    for prototypes in confounder_prototypes:
        weights = (weights[:, None] + prototypes[None]).flatten(0, 1)
    return nn.functional.normalize(weights, dim=-1)


def random_weights(num_groups: int, width: int, seed: int) -> Tensor:
    """The start of a stock linear layer, for the ablation of Eq. 8."""
    generator = torch.Generator().manual_seed(seed)
    return (torch.rand(num_groups, width, generator=generator) * 2 - 1) / width**0.5


@torch.enable_grad()
def train_group_head(features: Rows, groups: Tensor, start: Tensor, *, dro: bool, seed: int) -> Tensor:
    """Eq. 9-11: train weights [groups, d] from `start` to predict the groups [n] of features [n, d]."""
    num_groups = len(start)
    weights = nn.Parameter(start.clone())
    optimizer = torch.optim.AdamW([weights], lr=LEARNING_RATE, weight_decay=WEIGHT_DECAY)
    generator = torch.Generator().manual_seed(seed)
    log_q = torch.zeros(num_groups).log_softmax(0)
    for _ in range(EPOCHS):
        for batch, batch_features in _batches(features, generator):
            losses = nn.functional.cross_entropy(batch_features @ weights.T, groups[batch], reduction="none")
            if dro:
                group_losses = group_means(losses, groups[batch], num_groups)
                log_q = update_log_weights(log_q, group_losses, DRO_STEP_SIZE)
                loss = log_q.exp() @ group_losses
            else:
                loss = losses.mean()
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
    return weights.detach()


def _batches(features: Rows, generator: torch.Generator) -> Iterator[tuple[Tensor, Tensor]]:
    """An epoch's row indices and features. Fetching many batches at once spares the disk."""
    for rows in torch.randperm(len(features), generator=generator).split(64 * BATCH_SIZE):
        yield from zip(rows.split(BATCH_SIZE), features[rows].split(BATCH_SIZE), strict=True)
