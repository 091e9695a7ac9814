"""The search for slices, on planted mistakes."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.stats import fisher_exact

from hf_debias.data.examples import read_training
from hf_debias.data.layout import Layout
from hf_debias.data.prompts import read_prompts
from hf_debias.discovery.profiles import slice_and_rest, slice_name
from hf_debias.discovery.sample import SearchSample
from hf_debias.discovery.slices.errors import RowErrors
from hf_debias.discovery.slices.kinds import KINDS
from hf_debias.discovery.slices.kinds.words import WordSlices
from hf_debias.discovery.slices.search import find_slices
from hf_debias.discovery.swaps import _changes
from hf_debias.encoders.encoder import Encoded

ROWS = 900
RNG = np.random.default_rng(0)
LABELS, FIRMS = RNG.integers(3, size=(2, ROWS))
LOUD, CLUSTERED, NORTH = RNG.random((3, ROWS)) < 0.1
AGES = RNG.integers(18, 80, ROWS)


@pytest.fixture(scope="module")
def sample():
    rng = np.random.default_rng(1)
    first, second = ([" ".join(f"w{i}" for i in rng.integers(150, size=6)) for _ in LABELS] for _ in range(2))
    columns = {
        "first": [text.upper() if loud else text for text, loud in zip(first, LOUD, strict=True)],
        "second": [f"{text} {('acme', 'bolt', 'crux')[firm]}" for text, firm in zip(second, FIRMS, strict=True)],
        "label": LABELS.tolist(),
        "age": AGES.tolist(),
        "town": np.where(NORTH, "north", rng.choice(list("abcdefghijkl"), ROWS)).tolist(),
    }
    examples = read_training(columns, read_prompts({}), Layout.of(["first", "second"]))
    embeddings = rng.normal(size=(ROWS, 12)) + 9 * CLUSTERED[:, None] * np.eye(12)[0] + np.eye(12)[1 + LABELS]
    return SearchSample(examples, Encoded(examples, torch.tensor(embeddings).float(), None), 0)


@pytest.fixture(scope="module")
def search(sample):
    kinds = [kind(sample) for kind in KINDS]

    def run(rates, seed=0):
        wrong = np.random.default_rng(100 + seed).random(ROWS) < rates
        errors = RowErrors(np.arange(ROWS), LABELS, wrong, wrong.astype(float), 3)
        return {slice_name(each.shape, sample.examples): each for each in find_slices(kinds, LABELS, errors, seed)}

    return run


@pytest.mark.parametrize(
    ("failing", "name"),
    [
        (NORTH, "texts where town is north"),
        (AGES > 65, "texts where age is over 6"),
        (LOUD, "texts where the share of capitals in first is over"),
        (CLUSTERED, "cluster"),
        ((FIRMS == 1) & (LABELS == 2), "label 2 with “bolt” in second"),
        (FIRMS != LABELS, "; label 1 without “bolt” in second; label 2 with"),
    ],
    ids=["category", "number", "property", "cluster", "word within a label", "family of words"],
)
def test_each_kind_of_planted_slice_is_the_one_finding(failing, name, search):
    ((found_name, found),) = search(np.where(failing, 0.7, 0.05)).items()
    assert name in found_name
    assert np.mean(found.shape.members == failing) > 0.96


def test_a_word_that_every_text_holds_is_passed_over():
    columns = {"text": [f"the {'refund' if north else 'order'} {row}" for row, north in enumerate(NORTH)]}
    examples = read_training(columns | {"label": LABELS.tolist()}, read_prompts({}), Layout.of(["text"]))
    words = WordSlices(SearchSample(examples, Encoded(examples, torch.eye(3)[LABELS], None), 0))
    errors = RowErrors(np.arange(ROWS), LABELS, NORTH, NORTH.astype(float), 3)
    assert np.array_equal(find_slices([words], LABELS, errors, 0)[0].shape.members, NORTH)


def test_two_causes_are_two_slices(search):
    assert {each.kind.name for each in search(np.where(NORTH | LOUD, 0.7, 0.05)).values()} == {"column", "property"}


def test_of_many_values_the_prompts_keep_the_one_that_fails(search, sample):
    shape = search(np.where(NORTH, 0.7, 0.05))["texts where town is north"].shape
    name, partition = shape.trait.confounder(sample, shape.named)
    assert (name, list(partition.keywords), partition.values.tolist()) == (None, ["north", "other"], (~NORTH).tolist())


def test_random_mistakes_seldom_give_a_slice_even_if_one_label_is_hard(search):
    assert sum(bool(search(np.array([0.05, 0.2, 0.5])[LABELS], seed)) for seed in range(20)) <= 2


@pytest.mark.parametrize("rate", [0, 1])
def test_a_model_that_is_always_right_or_wrong_has_no_slice(rate, search):
    assert search(rate) == {}


def test_the_p_value_is_fishers_for_one_label_and_that_of_shuffles_for_several():
    rng = np.random.default_rng(2)
    wrong = rng.random(ROWS) < 0.1 + 0.1 * LABELS + 0.05 * NORTH
    errors = RowErrors(np.arange(ROWS), LABELS, wrong, wrong.astype(float), 3)
    table = [[(wrong & side).sum(), (~wrong & side).sum()] for side in (NORTH, ~NORTH)]
    assert replace(errors, labels=0 * LABELS).p_value(NORTH) == pytest.approx(fisher_exact(table, "greater").pvalue)
    own = [label == LABELS for label in range(3)]
    shuffled = sum(rng.permuted(np.tile(wrong[rows], (4000, 1)), axis=1)[:, NORTH[rows]].sum(1) for rows in own)
    assert errors.p_value(NORTH) == pytest.approx(np.mean(shuffled >= wrong[NORTH].sum()), abs=0.02)


def test_swaps_keep_case_and_whole_words():
    texts = [("The bolts of acmeville", "Acme or bolt"), ("in New  York now", "hers")]
    assert dict(_changes(texts, [["acme", "bolt"], ["new york"]])) == {
        "swap “acme”, “bolt”": {0: ("The acmes of acmeville", "Bolt or acme")},
        "remove “new york”": {1: ("in now", "hers")},
    }


def test_the_rest_has_the_slices_mix_of_labels():
    cells = [(0, True, 280, 400), (1, True, 5, 100), (0, False, 95, 100), (1, False, 140, 400)]
    labels, members, wrong = np.array([(y, m, row >= right) for y, m, right, n in cells for row in range(n)]).T
    own, rest = slice_and_rest(members == 1, RowErrors(np.arange(1000), labels, wrong == 1, 1.0 * wrong, 2))
    assert (own.accuracy, rest.accuracy, rest.count) == pytest.approx((0.57, 0.83, 500))
    draws = np.random.default_rng(0).binomial([100, 400], [0.95, 0.35], (4000, 2)) @ [0.8 / 100, 0.2 / 400]
    assert np.mean((rest.low < draws) & (draws < rest.high)) >= 0.95
