"""Group DRO: weight each group by how badly the model does on it."""

from torch import Tensor


def update_log_weights(log_weights: Tensor, group_losses: Tensor, step_size: float) -> Tensor:
    """Eq. 9: q_g ← q_g exp(η L_g), then normalise. Kept as logarithms [g], so that no weight rounds to zero."""
    return (log_weights + step_size * group_losses.detach()).log_softmax(0)
