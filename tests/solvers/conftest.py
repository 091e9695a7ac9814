import pytest
import torch


@pytest.fixture(scope="session")
def planted():
    """Make embeddings in which label l shifts axis l and value v shifts axis 10 + v, with counts[l][v] rows each."""

    def make(counts, shift=5.0, seed=0):
        generator = torch.Generator().manual_seed(seed)
        pairs = [(label, v) for label, row in enumerate(counts) for v, count in enumerate(row) for _ in range(count)]
        labels, values = torch.tensor(pairs).T
        axes = torch.eye(48)
        embeddings = torch.randn(len(pairs), 48, generator=generator) + 3 * axes[labels] + shift * axes[10 + values]
        return embeddings, labels, values

    return make
