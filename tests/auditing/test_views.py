"""The terminal table and the page."""

from html.parser import HTMLParser

import numpy as np
import pytest

from hf_debias import InputError, audit

pytestmark = pytest.mark.filterwarnings("ignore::hf_debias.DebiasWarning")

HOSTILE = '<script>alert("x")</script>{{7*7}}[/b]'
F = {"references": [1, 1, 0, 0, 1, 1, 0, 0], "predictions": [1, 1, 0, 0, 1, 0, 1, 1], "groups": list("aaaabbbb")}


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.elements, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


def test_users_text_stays_text(tmp_path):
    groups = {HOSTILE: ["a\x1b[31m"] * 4 + [HOSTILE] * 4}
    labels, scores = ({HOSTILE: F[name], "other": F["references"]} for name in ("references", "predictions"))
    assert "<script" not in audit(references=labels, scores=scores, groups=groups)._repr_html_()
    report = audit(
        references=F["references"], groups=groups, scores={HOSTILE: F["predictions"]}, texts=[HOSTILE + "!"] * 8
    )
    report.save_html(tmp_path / "a.html")
    for html in ((tmp_path / "a.html").read_text(encoding="utf-8"), report._repr_html_()):
        page = Page(html)
        assert page.text.count(HOSTILE + "!") == 2
        assert not [tag for tag, attrs in page.elements if tag == "script" or {"src", "href"} & attrs.keys()]
    assert HOSTILE in str(report)
    assert "\x1b" not in str(report)


def test_the_chart_places_each_group_at_its_accuracy():
    circles = [attributes["cx"] for tag, attributes in Page(audit(**F)._repr_html_()).elements if tag == "circle"]
    assert circles == ["100.00%", "0.00%", "100.00%", "50.00%"]


def test_a_page_is_not_overwritten_unasked(tmp_path):
    (tmp_path / "a.html").write_text("mine")
    with pytest.raises(InputError, match="already exists"):
        audit(**F).save_html(tmp_path / "a.html")
    assert (tmp_path / "a.html").read_text() == "mine"


@pytest.mark.parametrize(
    ("change", "finding"),
    [
        ({"min_group_size": 9}, "No group has enough rows"),
        ({"groups": [[]] * 8}, "No group has enough rows"),
        ({"predictions": F["references"], "by_label": False}, "no scored group has a mistake"),
        ({"group_names": ["c"], "group_weights": {"a": 1, "b": 0}}, "no rows"),
        ({"predictions": {"x": F["predictions"], "y": F["references"]}}, "+100.0 points from x to y"),
        ({"predictions": {"x": F["predictions"], "y": F["references"]}, "min_group_size": 9}, "undefined"),
    ],
)
def test_both_views_tell_the_same(change, finding):
    report = audit(**F | change)
    for text in (" ".join(str(report).split()), Page(report._repr_html_()).text):
        assert finding in text
        assert "nan" not in text


def test_both_views_explain_their_terms():
    table = {"label": F["references"], "score": np.linspace(0.1, 0.9, 8), "group": F["groups"]}
    report = audit(table, group_column="group", score_column="score")
    for text in (" ".join(str(report).split()), Page(report._repr_html_()).text):
        for meaning in ("Background positive, subgroup negative", "towards the lowest", "in true positive rate"):
            assert meaning in text


def test_of_many_groups_the_worst_is_shown():
    groups = np.repeat(np.arange(300), 2)
    report = audit(predictions=groups != 271, references=[1] * 600, groups=groups)
    assert len(str(report).splitlines()) < 70
    assert ["1", "271", "2", "0.0%"] in [line.split()[:4] for line in str(report).splitlines()]
