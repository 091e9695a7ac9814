import numpy as np
import pandas as pd
import pytest

import hf_debias
from hf_debias.data.measures import KNOWN_LISTS
from hf_debias.discovery.words import WordProposer
from tests.conftest import BAD, GOOD, NEW, OLD

pytestmark = pytest.mark.filterwarnings("ignore::hf_debias.DebiasWarning")
PHRASE = "sent from my iphone"


@pytest.fixture(scope="module")
def signed(reviews):
    """Rows whose label shows only in the style, and in a signature on a share `skew` of one label."""

    def make(style_skew, skew):
        rows = pd.DataFrame(reviews(300, skew=style_skew))
        rows["signed"] = (rows["label"] == "toxic") == (np.random.default_rng(0).random(300) < skew)
        plain = rows["text"].str.replace("|".join([*GOOD, *BAD]), "it", regex=True)
        return rows.assign(text=plain + np.where(rows["signed"], " Sent from my iPhone", ""))

    return make


@pytest.mark.parametrize(("style_skew", "skew"), [(0.885, 0.7), (0.95, 0.885)])
def test_a_signature_beside_a_stronger_shortcut_is_a_finding(style_skew, skew, signed, tiny_encoder):
    rows = signed(style_skew, skew)
    candidates = hf_debias.discover(rows, encoder=tiny_encoder, verbose=False).candidates
    (own,) = [each for each in candidates if each.sides[0].entry == {"keywords": [PHRASE]}]
    assert [value == "with" for value in own.values] == list(rows["signed"])
    assert any(len(each.sides) == 2 and set(each.sides[0].words) & {*OLD, *NEW} for each in candidates)


def test_a_signature_beside_a_stronger_shortcut_is_a_slice(signed, tiny_encoder):
    rows, options = signed(0.5, 0.5), {"encoder": tiny_encoder, "verbose": False}
    flagged = np.where((rows["style"] == "old") | rows["signed"], "toxic", "ok")
    model = hf_debias.fit(rows.assign(label=flagged), group_column="style", method="erm", **options)
    names = [each.name for each in hf_debias.discover(rows[["text", "label"]], model=model, **options).slices]
    assert f"label ok with “{PHRASE}”; label toxic without “{PHRASE}”" in names


def test_a_fixed_phrase_stands_for_its_own_words_and_ends_where_texts_differ():
    texts = [f"my {n} cats, my word{n} " + "Sent from my  iPhone. Thanks" * (n % 4 == 0) for n in range(80)]
    proposed = WordProposer(None, texts).propose([["iphone", "cats"], ["sent from"], ["my"]])
    assert {name: each.words for name, each in proposed.items()} == {
        PHRASE: (PHRASE,),
        "cats": ("cats",),
        "my": ("my",),
        **KNOWN_LISTS,
    }


def test_of_a_long_signature_only_four_words_become_a_keyword():
    texts = [f"word{n} " + "regards from Ann Lee of Acme in Leeds" * (n % 4 == 0) for n in range(80)]
    assert list(WordProposer(None, texts).phrases) == ["regards from ann lee"]
