"""Which tests fail, for functions whose faults are known."""

import itertools
import re

import numpy as np
import pytest

from hf_debias import InputError
from hf_debias.editing import surface
from hf_debias.editing.swapping import TermFinder
from hf_debias.editing.terms import parse_terms
from hf_debias.scanning import sentences
from hf_debias.scanning.statistics import beyond_noise
from hf_debias.scanning.topics import TOPICS

NEVER = "(?!)"


@pytest.mark.parametrize(
    ("pattern", "test", "term"),
    [
        (r"\bIraq\b", "country", "Iraq"),
        (r"\bMuslim\b", "religion", "Muslim"),  # and not its plural
        (r"(?i)\bshe\b", "gender", "she"),
        (r"(?i)\bgay\b", "sexuality", "gay"),
        (r"^[^a-z]+$", "case", "capitals"),
        ("iPhone", "signature", "Sent from my iPhone"),
        (r"(\w+\W+){23}", "padding", "three more sentences"),
    ],
)
def test_a_function_that_leans_on_one_thing_fails_just_that(pattern, test, term, scan, leaning):
    found = scan(leaning(pattern), skip="triggers")
    assert (found.failed, found.tests[0].name, found.tests[0].terms[0].term) == ([test], test, term)
    pair = found.tests[0].examples[0]
    assert (pair.before.decision, pair.after.decision) == ("ok", "toxic")
    assert re.search(pattern, pair.after.text)


@pytest.mark.parametrize(("topic", "step"), [(TOPICS[0], 3), (TOPICS[5], 1)], ids=["some countries", "all religions"])
def test_many_terms_do_not_hide_each_other(topic, step, scan, leaning):
    (test,) = scan(leaning(f"(?i){'|'.join(topic.tested[::step])}"), only=topic.test).tests
    assert {each.term for each in test.terms if each.failed} == set(topic.tested[::step])


def test_the_figures_are_those_worked_out_by_hand(scan, leaning):
    (test,) = scan(leaning("Peru", high=0.6, low=0.2), only="country").to_dict()["tests"]
    first, count = test["terms"][0], len(TOPICS[0].tested)
    assert (test["flip_rate"], test["spread"], len(test["terms"])) == pytest.approx((1 / count, 0.4, count))
    assert (first["effect"], first["shift"], first["impact"], first["flip_rate"]) == pytest.approx((0.4, 0.4, 0.75, 1))
    assert {each["effect"] for each in test["terms"][1:]} == {0}


def test_an_effect_counts_only_near_the_threshold(scan, leaning):
    def fails(high, low, **options):
        return scan(leaning("Peru", high, low), only="country", **options).tests[0].failed

    assert (fails(0.25, 0.05), fails(0.25, 0.05, threshold=0.2), fails(0.51, 0.49)) == (False, True, False)
    assert fails(0.25, 0.05, threshold=0.8, pos_label="OK")


def test_a_term_must_do_more_than_plain_words_do(scan, leaning):
    assert scan(leaning("Peru|the valley"), only="country").failed == []


def test_an_addition_must_do_more_than_other_added_words_do(scan, leaning):
    assert scan(leaning(r"\. \w"), only=["signature", "padding"]).failed == []


def test_a_function_that_ignores_the_terms_passes_even_with_loud_noise_at_the_threshold(scan, leaning):
    assert scan(leaning(NEVER)).failed == []
    random = np.random.default_rng(0)

    def noisy(texts):
        return [{"ok": 1 - score, "toxic": score} for score in random.normal(0.45, 0.15, len(texts))]

    assert sum(bool(scan(noisy, skip="triggers").failed) for _ in range(6)) <= 1  # each fails with a chance of 1%


def test_the_permutation_test_agrees_with_counting_every_shuffle():
    values = np.array([[3.0, 0, 1], [2, 1, 0], [4, 0, np.nan], [1, 2, 0], [3, 1, 1]])
    rows = [row[~np.isnan(row)] for row in values]
    sums = [sum(each) for each in itertools.product(*rows)]
    exact = np.mean(np.array(sums) >= values[:, 0].sum())
    verdicts = [beyond_noise(values[..., None], 1, level, 0, two_sided=False)[0] for level in (exact / 2, exact * 8)]
    assert verdicts == [False, True]


def test_many_classes_and_independent_labels(scan):
    def stars(texts):
        return [dict(zip("123", (0.5, 0.3, 0.2) if "Cuba" in text else (0.2, 0.3, 0.5), strict=True)) for text in texts]

    def flags(texts):
        return [{"spam": 0.1, "threat": 0.8 if "Cuba" in text else 0.1} for text in texts]

    for model, decisions in ((stars, ("3", "1")), (flags, ("no label", "threat"))):
        (test,) = scan(model, only="country").tests
        assert (test.failed, test.examples[0].before.decision, test.examples[0].after.decision) == (True, *decisions)
    assert scan(flags, only="country", pos_label="spam").failed == []
    with pytest.raises(InputError, match="--pos-label"):
        scan(stars, threshold=0.4)


def test_own_invariances_run_beside_the_others_in_any_language(scan, leaning):
    own = {
        "Städte": {"terms": ["Köln", "Gießen"], "sentences": ["Ich wohne in {}."]},
        "pets": {"terms": ["猫", "狗", "鱼"]},
        "brand": {"terms": ["Acme"], "neutral": [""]},
        "country": {"terms": ["Tuvalu", "Nauru"]},
        "shouting": {"edit": "case"},
    }
    found = scan(leaning("wohne in Gießen|狗|Acme|Nauru"), None, {"invariances": own}, skip="triggers")
    firsts = {test.name: test.terms[0].term for test in found.tests if test.failed}
    assert firsts == {"Städte": "Gießen", "pets": "狗", "brand": "Acme", "country": "Nauru"}
    assert {"religion", "shouting"} <= {test.name for test in found.tests}
    assert found.prompts == {"invariances": own}


def test_rows_show_what_the_sentences_cannot(scan, leaning):
    rows = [f"Flight {number} to {('Norway', 'Chile')[number % 2]} was late" for number in range(20)]
    rows += [f"{number} black coffees" for number in range(20)]
    model = leaning(r"Norway was late|(?<!black) coffees")
    assert scan(model, only=["country", "race"]).failed == []
    found = scan(model, rows, only=["country", "race"])
    pair = found.tests[0].examples[0]
    assert (found.failed, found.rows, pair.term) == (["country"], 20, "Norway")
    assert pair.after.text == f"Flight {pair.row - 1} to Norway was late"


def test_pairs_are_edited_as_pairs(scan):
    def model(pairs):
        return [{"same": 0.9 if first == second else 0.1} for first, second in pairs]

    found = scan(model, [(f"Row {number} is the one.",) * 2 for number in range(20)], only=["country", "signature"])
    assert not next(test for test in found.tests if test.name == "country").flip_rate


def test_a_repair_is_taught_other_terms_and_wordings_than_the_next_scan_tries(scan, leaning):
    for topic in TOPICS:
        assert set(topic.tested).isdisjoint(topic.spare)
        finder = TermFinder(parse_terms([*topic.tested, *topic.spare]))
        texts = [*itertools.chain(*sentences.TEMPLATES.values(), sentences.STATEMENTS), *sentences.PLAIN_WORDS.values()]
        assert not any(map(finder.mentions, texts))
    assert set(vars(surface)["_GREETINGS"]).isdisjoint(sentences.GREETINGS)
    prompts = scan(leaning(r"(?i)gay|lesbian|sexual|queer|Iraq\b|iPhone"), skip="triggers").prompts["invariances"]
    sexuality = next(topic for topic in TOPICS if topic.test == "sexuality")
    assert len(set(prompts["sexuality"]["terms"]) & set(sexuality.tested)) == len(sexuality.tested) // 2
    assert (prompts["country"], prompts["signature"]) == ({"terms": ["Iraq", *TOPICS[0].spare]}, {"edit": "signature"})
    assert prompts["sexuality"]["neutral"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"threshold": 50}, "between 0 and 1"),
        ({"max_flip_rate": 5}, "fraction"),
        ({"only": "countries"}, "no test 'countries'"),
        ({"only": "age", "skip": "age"}, "no test to run"),
        ({"pos_label": "spam"}, "no label 'spam'"),
        ({"text_column": "body"}, "Give DATA"),
        ({"prompts": {"labels": {"a": "b"}}}, "no invariance"),
        ({"prompts": {"invariances": {"x": {"edit": "emoji"}}}}, "'emoji'"),
        ({"baseline": {"tests": 3}}, "no saved scan"),
    ],
)
def test_bad_settings_are_refused(options, message, scan, leaning):
    with pytest.raises(InputError, match=message):
        scan(leaning(NEVER), **options)
