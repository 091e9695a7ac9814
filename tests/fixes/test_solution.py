import pytest
import torch

import hf_debias
from hf_debias.encoders.text import TextEncoder
from hf_debias.fixes.solution import Projection, Solution
from hf_debias.fixes.xrm import cross_mistakes
from hf_debias.solvers.linear import LinearHead


def test_a_folded_solution_is_the_same_affine_map():
    draw = torch.Generator().manual_seed(0)
    weight, directions, features = (torch.randn(rows, 5, generator=draw) for rows in (3, 2, 7))
    anchors, bias = torch.tensor([0.3, -1.0]), torch.arange(3.0)
    solution = Solution(LinearHead(weight, bias, 1.0), Projection([2], [0.5], directions, anchors))
    expected = (features - 0.5 * (features @ directions.T - anchors) @ directions) @ weight.T + bias
    torch.testing.assert_close(solution(features), expected)
    torch.testing.assert_close(solution.folded()(features), expected, atol=1e-4, rtol=1e-4)
    with pytest.raises(ValueError, match="no affine map"):
        Solution(solution.head, outputs_per_label=3).folded()


@pytest.mark.parametrize(
    ("strength", "projected", "head_is_blind"), [(None, True, False), (1, True, True), (0, False, False)]
)
def test_default_embeddings_are_debiased_and_a_strength_reaches_the_head(
    tiny_encoder, reviews, strength, projected, head_is_blind
):
    columns = reviews(skew=0.5)
    model = hf_debias.fit(columns, group_column="style", strength=strength, encoder=tiny_encoder, verbose=False)
    raw = TextEncoder.of(model).encode([(text,) for text in columns["text"]])
    old = torch.tensor([style == "old" for style in columns["style"]])
    before, after = ((each[old].mean(0) - each[~old].mean(0)).norm() for each in (raw, model.classify(raw).embeddings))
    assert (after < 0.3 * before) == projected
    if projected:
        moved = model.classify(raw + model.debias.directions[0]).logits
        assert torch.allclose(moved, model.classify(raw).logits, atol=1e-2) == head_is_blind


def test_xrm_finds_the_rows_that_break_the_pattern():
    draw = torch.Generator().manual_seed(0)
    labels, breaks = torch.arange(600) % 2, torch.arange(600) < 60
    features = torch.randn(600, 20, generator=draw)
    features[:, 0] += 1.5 * labels
    features[:, 1] += 8 * (labels ^ breaks)
    assert (cross_mistakes(features, labels, seed=0) == breaks).float().mean() > 0.97
