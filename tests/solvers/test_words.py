import torch
from torch.nn.functional import one_hot

from hf_debias.solvers.logistic import fit_logistic
from hf_debias.solvers.membership import Belief
from hf_debias.solvers.words import Words

AXES = torch.eye(48)


def worst_group(head, features, labels, values):
    right, groups = (head(features).argmax(1) == labels).float(), labels * 10 + values
    return min(float(right[groups == group].mean()) for group in groups.unique())


def test_prompts_carry_the_labels_that_the_rows_confound(planted):
    """Labels 0 and 2 share a value, so the rows can tell them apart. Their prompts cannot, and echo the shortcut."""
    features, labels, values = planted([[200, 0], [0, 200], [200, 0]])
    prompts = torch.stack([AXES[0] + AXES[2] + AXES[10], 2 * AXES[1] + AXES[11], AXES[0] + AXES[2] + AXES[10]])
    sides = Belief(one_hot(values).float(), 1.0).unbroken_sides(labels)
    plain, new = fit_logistic(features, labels), planted([[500, 500]] * 3, seed=1)
    head, share = Words(prompts, (AXES[10] - AXES[11])[None], sides).joined(plain, features, labels, skill=1.0)
    assert (sides.tolist(), share) == ([0, 1, 0], 1)
    assert worst_group(plain, *new) < 0.2 < 0.7 < worst_group(head, *new)


def test_prompts_have_no_say_beside_sure_groups_or_if_they_tell_nothing(planted):
    features, labels, values = planted([[200, 20], [20, 200]])
    plain = fit_logistic(features, labels)
    assert Belief(one_hot(values).float(), 1.0).unbroken_sides(labels) is None
    shares = [
        Words(prompts, AXES[:0]).joined(plain, features, labels, skill)[1]
        for prompts, skill in ((AXES[:2], 0.9), (AXES[30:32], 0.1), (AXES[:2], 0.5), (AXES[:2], 0.1))
    ]
    assert 0 == shares[0] == shares[1] < shares[2] < shares[3] < 0.5
