import pytest
import torch

from hf_debias.solvers.membership import UNKNOWN, Belief, infer_values, next_questions

AXES = torch.eye(48)
SKEWED = [[450, 50], [50, 450]]


def prompts_for(*axes, noise=0.12):
    """Right on the whole, but nearly parallel and noisy, as real prompts are."""
    return 10 + AXES[list(axes)] + noise * torch.randn(len(axes), 48, generator=torch.Generator().manual_seed(axes[0]))


def rightly_grouped(belief, labels, values):
    groups = labels * 10 + values
    return float(torch.stack([(belief.values == values)[groups == g].float().mean() for g in groups.unique()]).mean())


def some_of(values, count):
    hidden = torch.randperm(len(values), generator=torch.Generator().manual_seed(0))[count:]
    return values.index_fill(0, hidden, UNKNOWN)


def interview(embeddings, labels, values, prototypes, rounds):
    known = torch.full_like(values, UNKNOWN)
    belief = infer_values(embeddings, labels, 2, prototypes=prototypes)
    for _ in range(rounds):
        rows = next_questions(belief, labels, known != UNKNOWN, 8, 0)
        known[rows] = values[rows]
        belief = infer_values(embeddings, labels, 2, prototypes=prototypes, known=known, asked=known != UNKNOWN)
    return belief


@pytest.mark.parametrize(
    "counts",
    [SKEWED, [[250, 250], [250, 250]], [[200, 0], [130, 70], [70, 130], [0, 200]], [[200, 30, 30], [30, 200, 100]]],
    ids=["skewed", "no shortcut", "empty groups", "three values"],
)
def test_good_prompts_find_the_values_without_a_doubt(planted, counts):
    embeddings, labels, values = planted(counts)
    size = len(counts[0])
    belief = infer_values(embeddings, labels, size, prototypes=prompts_for(*range(10, 10 + size)))
    assert rightly_grouped(belief, labels, values) > 0.97
    assert belief.trust > 0.95
    assert belief.doubts == ()


@pytest.mark.parametrize("shift", [0.0, 5.0], ids=["no other cluster", "beside a shortcut"])
@pytest.mark.parametrize(
    "label_prototypes", [None, prompts_for(0, 1), prompts_for(30, 31)], ids=["none", "good", "idle"]
)
def test_prompts_about_the_label_are_doubted(planted, shift, label_prototypes):
    embeddings, labels, _ = planted(SKEWED, shift=shift)
    paraphrase = prompts_for(0, 1) + 0.3 * AXES[[40, 41]]
    belief = infer_values(embeddings, labels, 2, prototypes=paraphrase, label_prototypes=label_prototypes)
    assert "label" in belief.doubts
    assert belief.trust < 0.65


@pytest.mark.parametrize("prototypes", [prompts_for(30, 31, noise=0.02), torch.ones(2, 48)], ids=["idle", "identical"])
def test_prompts_about_nothing_are_doubted(planted, prototypes):
    embeddings, labels, _ = planted(SKEWED)
    belief = infer_values(embeddings, labels, 2, prototypes=prototypes, label_prototypes=prompts_for(0, 1))
    assert {"unrelated", "weak"} <= set(belief.doubts)
    assert belief.trust < 0.6


@pytest.mark.parametrize("seed", range(3))
def test_a_rare_value_does_not_drift_to_the_label(planted, seed):
    embeddings, labels, values = planted([[80, 420], [15, 485]], shift=3.0, seed=seed)
    prototypes = prompts_for(10, 11) + 0.6 * AXES[:2]  # as "a horror film" sounds a little like blame
    belief = infer_values(embeddings, labels, 2, prototypes=prototypes, label_prototypes=prompts_for(0, 1))
    assert (belief.values == values).float().mean() > 0.95


def test_overlapping_values_are_weak(planted):
    embeddings, labels, _ = planted([[300, 200], [200, 300]], shift=1.2)
    assert "weak" in infer_values(embeddings, labels, 2, prototypes=prompts_for(10, 11)).doubts


def test_a_full_column_is_certain_and_nothing_is_a_guess(planted):
    embeddings, labels, values = planted(SKEWED)
    belief = infer_values(embeddings, labels, 2, known=values)
    assert (belief.probabilities[range(1000), values] == 1).all()
    assert (belief.trust, belief.doubts) == (1, ())
    guess = infer_values(embeddings, labels, 4)
    assert (guess.probabilities == 0.25).all()
    assert (guess.trust, guess.doubts) == (0.25, ("weak",))


@pytest.mark.parametrize(("shift", "least"), [(5.0, 0.97), (2.0, 0.75)])
def test_a_partly_filled_column_is_completed_and_its_trust_is_honest(planted, shift, least):
    embeddings, labels, values = planted(SKEWED, shift=shift)
    known = some_of(values, 100)
    belief = infer_values(embeddings, labels, 2, known=known)
    assert (belief.probabilities[known != UNKNOWN, known[known != UNKNOWN]] == 1).all()
    assert rightly_grouped(belief, labels, values) > least
    assert belief.trust == pytest.approx(rightly_grouped(belief, labels, values), abs=0.08)


def test_a_column_that_marks_one_value_only_does_not_drown_the_prompts(planted):
    embeddings, labels, values = planted(SKEWED)
    known = some_of(values, 600).where(values == 1, UNKNOWN)
    belief = infer_values(embeddings, labels, 2, prototypes=prompts_for(10, 11), known=known)
    assert rightly_grouped(belief, labels, values) > 0.97


@pytest.mark.parametrize(
    ("prototypes", "contradicted"),
    [(prompts_for(10, 11), False), (prompts_for(10, 11).flip(0), True), (None, False)],
    ids=["right", "swapped", "no prompts"],
)
def test_answers_settle_the_values_whatever_the_prompts_say(planted, prototypes, contradicted):
    embeddings, labels, values = planted(SKEWED)
    belief = interview(embeddings, labels, values, prototypes, rounds=3)
    assert rightly_grouped(belief, labels, values) > 0.95
    assert ("contradicted" in belief.doubts) == contradicted


@pytest.mark.parametrize("count", [2, 3, 7])
def test_a_handful_of_rows_gives_probabilities(count):
    embeddings, labels = torch.randn(count, 48, generator=torch.Generator().manual_seed(0)), torch.arange(count) % 2
    for known in (None, some_of(labels, 1)):
        belief = infer_values(embeddings, labels, 3, prototypes=prompts_for(10, 11, 12), known=known)
        torch.testing.assert_close(belief.probabilities.sum(1), torch.ones(count))
        assert 0 <= belief.trust <= 1


def test_questions_go_to_doubtful_rows_of_every_label():
    labels, rows = (torch.arange(400) >= 300).long(), torch.arange(400)
    second = torch.where(rows % 10 == 0, 0.5, 1e-6)
    belief, excluded = Belief(torch.stack([1 - second, second], dim=1), 0.9), rows % 20 == 0
    questions = next_questions(belief, labels, excluded, 8, 0)
    assert [row % 20 for row in questions] == [10] * 8
    assert labels[questions].tolist().count(1) == 4
    assert questions == next_questions(belief, labels, excluded, 8, 0)
    assert sorted(next_questions(belief, labels, excluded, 1000, 0)) == rows[~excluded].tolist()
    assert next_questions(belief, labels, rows >= 0, 8, 0) == []
