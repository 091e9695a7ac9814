import numpy as np
import pytest
from PIL import Image
from scipy.special import expit

from hf_debias.explaining.highlights import highlight
from hf_debias.explaining.offensive import is_offensive

WEIGHTS = {"dull": -1.5, "fun": 3, "好": 1}


def by_words(rows):
    scores = expit([sum(weight * " ".join(row).count(word) for word, weight in WEIGHTS.items()) for row in rows])
    return np.stack([1 - scores, scores], 1)


def test_a_linear_models_weights_come_back_on_their_words():
    rows = [("A dull, dull film",), ("It's  fun!", "很好"), ("",), ("fun " * 200,)]
    found = highlight(rows, [0, 1, 1, 1], by_words)
    assert ["".join(text for text, _ in each.passages) for each in found] == [
        "A dull, dull film",
        "It's  fun! | 很好",
        "",
        "fun " * 100 + "…",
    ]
    weights = [{text: weight for text, weight in each.passages if abs(weight) > 1e-4} for each in found[:2]]
    assert weights[0] == pytest.approx({"dull": np.tanh(0.5)}, abs=1e-4)
    assert weights[1] == pytest.approx({"fun": np.tanh(1), "好": np.tanh(1 / 3)}, abs=1e-4)


def test_the_region_that_a_model_reads_stands_out():
    image = Image.new("RGB", (50, 20))
    image.paste("white", (40, 0, 50, 4))
    (found,) = highlight([image], [0], lambda images: np.array([[each.getpixel((45, 1))[0] / 256] for each in images]))
    assert np.argwhere(found.regions).tolist() == [[0, 4]]
    assert found.regions[0][4] > 0.9


def test_what_counts_as_offensive():
    assert is_offensive("What a load of BULLSHIT")
    assert all(is_offensive("hello", "ok", label) for label in ("toxic", "identity_hate", "Offensive"))
    assert not is_offensive("Assess the grapes in the cockpit", "non-toxic", "not toxic", "nothate", "NEGATIVE")
