import pytest
import torch
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from torch.nn.functional import one_hot

from hf_debias.solvers.groups import group_ids
from hf_debias.solvers.many_classes import fit_discriminant, fit_without_shifts
from hf_debias.solvers.parity import SoftGroups, even_biases

CLASSES = 120


def rows(each, skew, seed):
    """Each class has its usual value in a share `skew` of its rows. The value moves a row further than the class."""
    means = torch.randn(CLASSES, 24, generator=torch.Generator().manual_seed(9))
    generator, labels = torch.Generator().manual_seed(seed), torch.arange(CLASSES).repeat(each)
    values = (labels % 2) ^ (torch.rand(len(labels), generator=generator) > skew)
    features = means[labels] + torch.randn(len(labels), 24, generator=generator)
    return features + 12 * values[:, None] * torch.eye(24)[0], labels, values


def accuracy(logits, labels):
    return float((logits.argmax(1) == labels).float().mean())


def test_the_plain_head_is_as_good_as_sklearns_and_calibrated():
    (features, labels, _), (new, truth, _) = rows(10, 0.9, seed=0), rows(20, 0.9, seed=1)
    logits = fit_discriminant(features, labels)(new)
    assert accuracy(logits, truth) > LinearDiscriminantAnalysis().fit(features, labels).score(new, truth) - 0.02
    assert float(logits.softmax(1).amax(1).mean()) == pytest.approx(accuracy(logits, truth), abs=0.05)


@pytest.mark.parametrize("anchored", [False, True])
def test_rows_against_the_pattern_do_as_well_as_the_others(anchored):
    features, labels, values = rows(10, 0.95, seed=0)
    plain = fit_discriminant(features, labels)
    head = fit_without_shifts(features, labels, [one_hot(values)], [1.0], anchor=plain(features) if anchored else None)
    usual, against = (accuracy(head(x) + anchored * plain(x), y) for x, y, _ in (rows(20, 1, 1), rows(20, 0, 1)))
    new, truth, _ = rows(20, 0, seed=1)
    assert against > accuracy(plain(new), truth) + 0.15
    assert against == pytest.approx(usual, abs=0.04)


def test_biases_lift_a_class_that_was_held_down():
    features, labels, _ = rows(20, 0.5, seed=0)
    logits = fit_discriminant(features, labels)(features) - 6 * torch.eye(CLASSES)[7]
    biases = even_biases(logits, SoftGroups.of(labels, [], torch.ones(len(labels))))
    assert int(biases.argmax()) == 7


def test_overlapping_groups_are_the_members_and_the_rest():
    values = torch.tensor([[1, 1, 0, 0], [1, 0, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1], *[[0, 0, 0, 0]] * 5])
    labels = torch.zeros(9, dtype=torch.long)
    groups = SoftGroups.of(labels, list(one_hot(values.T).float()), torch.ones(9))
    assert groups.shares.tolist() == torch.column_stack([values, values.sum(1) == 0]).tolist()
    assert group_ids(labels, values, [2] * 4)[:4].tolist() == [3, 1, 5, 7]
