"""PRIFT's group head, trained as the paper describes it."""

import torch
from torch import Tensor, nn

from hf_debias.solvers.group_dro import update_log_weights
from hf_debias.solvers.groups import group_means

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
def train_group_head(features: Tensor, groups: Tensor, start: Tensor, *, dro: bool, seed: int) -> Tensor:
    """Eq. 9-11: train weights [groups, d] from `start` to predict the groups [n] of features [n, d]."""
    num_groups = len(start)
    weights = nn.Parameter(start.clone())
    optimizer = torch.optim.AdamW([weights], lr=LEARNING_RATE, weight_decay=WEIGHT_DECAY)
    generator = torch.Generator().manual_seed(seed)
    log_q = torch.zeros(num_groups).log_softmax(0)
    for _ in range(EPOCHS):
        for batch in torch.randperm(len(features), generator=generator).split(BATCH_SIZE):
            losses = nn.functional.cross_entropy(features[batch] @ weights.T, groups[batch], reduction="none")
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
