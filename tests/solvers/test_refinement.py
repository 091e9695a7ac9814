import pytest
import torch

from hf_debias.solvers.refinement import refine


def noisy_prototypes(size, seed=1):
    """Right on the whole, but nearly parallel and mostly noise, as real prompts are."""
    noise = torch.randn(size, 48, generator=torch.Generator().manual_seed(seed))
    return 10 + torch.eye(48)[10 : 10 + size] + 0.4 * noise


@pytest.mark.parametrize(
    "counts",
    [
        [[300, 100], [100, 300]],
        [[380, 20], [20, 380]],
        [[600, 60], [50, 50]],
        [[200, 0], [130, 70], [70, 130], [0, 200]],
        [[200, 50, 100], [50, 200, 100]],
    ],
    ids=["skewed", "very skewed", "unbalanced", "empty groups", "three values"],
)
def test_recovers_the_values_in_every_group(planted, counts):
    embeddings, labels, values = planted(counts)
    prototypes = noisy_prototypes(len(counts[0]))
    assert ((embeddings @ prototypes.T).argmax(1) == values).float().mean() < 0.92
    refinement = refine(embeddings, labels, prototypes)
    groups = labels * 10 + values
    assert min((refinement.values == values)[groups == group].float().mean() for group in groups.unique()) >= 0.95
    assert refinement.clarity > 0.98


def test_sides_are_named_by_the_prompts(planted):
    embeddings, labels, values = planted([[300, 100], [100, 300]])
    assert (refine(embeddings, labels, noisy_prototypes(2).flip(0)).values != values).float().mean() > 0.98


def test_keeps_to_the_prompts_beside_a_larger_direction(planted):
    embeddings, labels, values = planted([[300, 100], [100, 300]])
    embeddings[:, 20] *= 5
    assert (refine(embeddings, labels, noisy_prototypes(2)).values == values).float().mean() > 0.98


def test_no_clusters_means_low_clarity(planted):
    embeddings, labels, _ = planted([[1000, 1000], [1000, 1000]], shift=0)
    assert refine(embeddings, labels, noisy_prototypes(2)).clarity < 0.9


def test_identical_prompts_agree_with_nothing(planted):
    embeddings, labels, _ = planted([[30, 10], [10, 30]])
    assert refine(embeddings, labels, torch.ones(2, 48)).agreement == 0
