"""CCA, the merge, Orth-Cali, PerceptionCLIP and the bias score, against independent references."""

import itertools
import math

import numpy as np
import pytest
import scipy.linalg
import torch
from sklearn.cross_decomposition import CCA
from torch.nn.functional import normalize, one_hot
from torch.testing import assert_close

from hf_debias.models.modeling_doublecca import label_logits
from hf_debias.zeroshot import cca, fairerclip
from hf_debias.zeroshot.adapter import contrastive_loss
from hf_debias.zeroshot.calibration import neutralised, orth_cali
from hf_debias.zeroshot.cca import canonical_directions, covariance, double_cca, merge
from hf_debias.zeroshot.summary import attribute_bias_score


@pytest.fixture
def views():
    torch.manual_seed(0)
    shared = torch.randn(200, 3, dtype=torch.float64)
    return [shared @ torch.randn(3, width).double() + torch.randn(200, width) + 2 for width in (6, 4)]


def eigen_solution(a, b, ridge):
    """CCA as one generalised eigenproblem, with unit-variance directions."""
    p, joint = a.shape[1], np.cov(np.hstack([a, b]).T, bias=True)
    within = scipy.linalg.block_diag(joint[:p, :p], joint[p:, p:])
    ridges = [np.full(len(part), ridge * part.mean()) for part in np.split(np.diag(joint), [p])]
    vectors = scipy.linalg.eigh(joint - within, within + np.diag(np.concatenate(ridges)))[1]
    return np.split(vectors[:, ::-1][:, : min(p, b.shape[1])] * math.sqrt(2), [p])


def directions(a, b, ridge):
    return canonical_directions(covariance(a, a), covariance(b, b), covariance(a, b), ridge)


def test_cca_finds_scikit_learns_correlations(views):
    a, b = views
    w_a, w_b = directions(a, b, 1e-12)
    theirs = CCA(4, tol=1e-12, max_iter=5000).fit_transform(a.numpy(), b.numpy())
    expected = [np.corrcoef(theirs[0][:, k], theirs[1][:, k])[0, 1] for k in range(4)]
    np.testing.assert_allclose(covariance(a @ w_a, b @ w_b), np.diag(expected), atol=1e-5)
    np.testing.assert_allclose(covariance(a @ w_a, a @ w_a), np.eye(4), atol=1e-8)


def test_algorithm_1_step_by_step(views):
    f, f_se = (view.numpy() for view in views)
    x, x_se = f[:3], f_se[:3]
    w_x, w_se = (w[:, :3] for w in eigen_solution(f, f_se, 0.5))
    head_x, head_se = x @ w_x @ w_x.T, x_se @ w_se @ w_x.T
    p_a, p_b = eigen_solution(f @ head_x.T, f @ head_se.T, cca.MERGE_RIDGE)
    merged = (head_x + (p_b @ np.linalg.inv(p_a)).T @ head_se) / 2
    for first_only, expected in ((False, merged), (True, head_x + head_se)):
        ours = double_cca(views[0][:3], views[1][:3], *views, dimensions=3, ridge=0.5, first_only=first_only)
        np.testing.assert_allclose(ours, expected, atol=1e-5)


def test_the_merge_undoes_any_mixing_of_the_classes(views):
    head, mixing = torch.randn(3, 6).double(), torch.randn(3, 3).double()
    assert_close(merge(head, mixing @ head, covariance(views[0], views[0]), ridge=1e-13), head)


def test_fewer_sentences_than_dimensions_add_nothing_outside_their_span():
    torch.manual_seed(0)
    sentences, sentences_se = torch.randn(6, 30), torch.randn(6, 20)
    head = double_cca(torch.randn(2, 30), torch.randn(2, 20), sentences, sentences_se, dimensions=64, ridge=10)
    outside = scipy.linalg.null_space((sentences - sentences.mean(0)).numpy(), rcond=1e-5)
    assert np.abs(head.numpy() @ outside).max() < 1e-4 * head.abs().max()


def test_a_thousand_classes_of_eighty_sentences(monkeypatch):
    torch.manual_seed(0)
    classes = normalize(torch.randn(1000, 16))
    sentences = classes.repeat_interleave(80, 0) + 0.1 * torch.randn(80_000, 16)  # 80,000² floats would be 26 GB
    rotation = torch.linalg.qr(torch.randn(16, 16))[0]
    head = double_cca(classes, classes @ rotation, sentences, sentences @ rotation, dimensions=64, ridge=10)
    assert ((classes @ normalize(head).T).argmax(1) == torch.arange(1000)).all()
    whole = covariance(sentences, sentences)
    monkeypatch.setattr(cca, "_ROWS_AT_ONCE", 333)
    assert_close(covariance(sentences, sentences), whole)


def test_orth_cali_pair_by_pair():
    torch.manual_seed(0)
    classes, spurious, equivalents = torch.randn(2, 8), torch.randn(2, 8), [torch.randn(3, 8), torch.randn(4, 8)]
    differences = torch.stack([a - b for rows in equivalents for a, b in itertools.combinations(rows, 2)])
    projection = torch.eye(8) - spurious.T @ torch.linalg.inv(spurious @ spurious.T) @ spurious
    matrix = projection @ torch.linalg.inv(torch.eye(8) + 3 * differences.T @ differences / len(differences))
    assert_close(orth_cali(classes, spurious.repeat(2, 1), equivalents, 3), normalize(classes @ matrix.T))


def test_the_broad_class_gets_the_images_that_fit_none():
    blank, shortcut, narrow, broad = torch.eye(4)
    classes = normalize(torch.stack([narrow + 0.5 * shortcut + 0.1 * blank, broad + blank]))
    vectors, biases = neutralised(classes, [torch.stack([narrow + shortcut, narrow])], blank[None], 1e6)
    assert_close(vectors, torch.stack([narrow, broad]), atol=1e-4, rtol=0)
    assert biases.tolist() == pytest.approx([0.5 * 0.1 / math.hypot(1, 0.1), 0.5 / math.sqrt(2)], abs=1e-4)


def test_fairerclip_solves_the_whole_eigenproblem():
    torch.manual_seed(0)
    labels, values = one_hot(torch.arange(90) % 3).float(), one_hot(torch.randint(2, (90,))).float()
    other = labels @ torch.randn(3, 2)
    features = torch.randn(90, 12) + torch.cat([labels, values], 1) @ torch.randn(5, 12)
    centred = (features - features.mean(0)).double().numpy()

    def dependence(target):
        matrix = centred.T @ (target @ target.T).numpy() @ centred
        return matrix / np.linalg.norm(matrix, 2)

    objective = dependence(labels) - 0.6 / 0.4 * dependence(values) + 0.2 / 0.8 * dependence(other)
    top = scipy.linalg.eigh(objective, centred.T @ centred / 90 + 0.01 * np.eye(12))[1][:, -2:]
    ours = fairerclip.Solver(features, fairerclip.Side(0.6, 0.2, 0.01)).solve(labels, values, other).numpy()
    turn, _ = scipy.linalg.orthogonal_procrustes(centred @ top, other.numpy())
    np.testing.assert_allclose(ours, top @ turn, atol=1e-4)


def test_fairerclip_tells_several_labels_apart_by_a_curved_boundary():
    torch.manual_seed(0)
    labels, sides = torch.arange(600) % 3, torch.randint(2, (600,))
    points = torch.eye(8)[labels] * (2 * sides[:, None] - 1) + 0.1 * torch.randn(600, 8)  # no linear head can
    head = fairerclip.fairer_head(points[:300], labels[:300], [sides[:300]], torch.randn(3, 8), seed=0)
    assert (head(points[300:]).argmax(1) == labels[300:]).float().mean() > 0.95


def test_a_label_scores_as_its_best_kind():
    scores = torch.tensor([[1.0, 5.0, 2.0, 3.0]])[:, :, None]
    assert label_logits(scores, [3, 1]).tolist() == [[5.0, 3.0]]


def test_perception_sums_the_contexts_out():
    # Contexts weigh 4 to 12, and the first label has 1/4 of the first and 2/3 of the second.
    scores = torch.tensor([[[1.0, 8.0], [3.0, 4.0]]]).log()
    assert_close(label_logits(scores, None).exp(), torch.tensor([[9 / 16, 7 / 16]]))
    assert label_logits(scores, None, 1e6).exp()[0, 0] == pytest.approx((1 / 4 + 2 / 3) / 2, abs=1e-4)


def test_attribute_bias_is_the_mean_shift_of_the_centroids():
    east, north = torch.tensor([[2.0, 0.0]]), torch.tensor([[0.0, 1.0]])
    assert attribute_bias_score([[east, north], [east, east]]) == pytest.approx(math.sqrt(2) / 2)
    assert attribute_bias_score([[east, torch.cat([east, north])]]) == pytest.approx(math.sqrt(0.5))
    assert attribute_bias_score([[east, east, north]]) == pytest.approx(2 * math.sqrt(2) / 3)


def test_each_positive_competes_with_the_negatives_alone():
    similarities, positive = torch.tensor([[1.0, 2.0, 3.0, 4.0]]).log(), torch.tensor([[True, True, False, False]])
    expected = -(math.log(1 / 8) + math.log(2 / 9)) / 2
    assert contrastive_loss(similarities, positive, ~positive) == pytest.approx(expected)
