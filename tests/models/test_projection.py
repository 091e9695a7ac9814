import numpy as np
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn.functional import normalize

from hf_debias.models.projection import CenteredProjection, centered_projection

seeded = settings(derandomize=True, deadline=None, max_examples=30, database=None)
cases = given(seed=st.integers(0, 10_000), width=st.integers(5, 40), size=st.integers(2, 4))


def routed_projection(seed, width, sizes, strengths):
    torch.manual_seed(seed)
    projection = CenteredProjection(sizes, strengths, width, routed=True)
    projection.directions = normalize(torch.randn(sum(sizes), width), dim=1)
    projection.anchors = torch.randn(sum(sizes))
    projection.router_weight = projection.directions
    return projection, normalize(torch.randn(50, width), dim=1)


@seeded
@cases
def test_eq5_every_row_lands_on_its_stratum_mean(seed, width, size):
    projection, embeddings = routed_projection(seed, width, [size], [1.0])
    strata = (embeddings @ projection.directions.T).argmax(1)
    intensity = (projection(embeddings) * projection.directions[strata]).sum(1)
    torch.testing.assert_close(intensity, projection.anchors[strata])


@seeded
@cases
def test_eq6_orthogonal_directions_are_untouched(seed, width, size):
    projection, embeddings = routed_projection(seed, width, [size], [0.7])
    orthogonal = torch.linalg.svd(projection.directions).Vh[size:]
    debiased = projection(embeddings)
    assert not torch.allclose(debiased, embeddings)
    torch.testing.assert_close(debiased @ orthogonal.T, embeddings @ orthogonal.T)


def test_several_confounders_follow_eq4_row_by_row():
    projection, embeddings = routed_projection(0, 8, [2, 3], [1.0, 0.25])
    values = torch.stack([torch.randint(2, (50,)), torch.randint(3, (50,))], dim=1)
    directions, anchors = projection.directions.numpy(), projection.anchors.numpy()
    expected = [
        h - sum(strength * (h @ directions[k] - anchors[k]) * directions[k] for strength, k in [(1, a), (0.25, 2 + b)])
        for h, (a, b) in zip(embeddings.numpy(), values.tolist(), strict=True)
    ]
    np.testing.assert_allclose(projection(embeddings, values), expected, atol=1e-6)


def test_a_worked_example():
    result = centered_projection(
        torch.tensor([[3.0, 4.0]]), torch.tensor([[1.0, 0.0]]), torch.tensor([1.0]), torch.tensor([0.5])
    )
    assert result.tolist() == [[2.0, 4.0]]
