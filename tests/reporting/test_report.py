"""A report's facts survive saving, and its views show users' words as text."""

import json

import pytest
from transformers import AutoModel

from hf_debias import InputError, Report


def test_a_saved_model_gives_its_report_and_a_page_without_rows(fit, reviews, tmp_path):
    def renamed(rows):
        return {**rows, "style": ["<b>[old]</b>" if each == "old" else each for each in rows["style"]]}

    train = renamed(reviews())
    model = fit(train, None, group_column="style", eval_data=renamed(reviews(80, 0.5, 1)))
    model.save_pretrained(tmp_path / "model")
    report = Report.of(AutoModel.from_pretrained(tmp_path / "model"))
    assert json.loads(json.dumps(report.to_dict(), allow_nan=False)) == model.config.fit_settings["report"]

    report.save_html(tmp_path / "page.html")
    page, card = (tmp_path / "page.html").read_text(), (tmp_path / "model" / "README.md").read_text()
    assert "&lt;b&gt;[old]" in page
    assert "<b>[old]</b>" in str(report)
    for view in (page, card, " ".join(str(report).split())):
        assert "with only its thresholds tuned" in view
        assert not any(text in view for text in train["text"])
    with pytest.raises(InputError, match="--overwrite"):
        report.save_html(tmp_path / "page.html")


def test_a_model_without_a_report_is_told(tiny_encoder):
    with pytest.raises(InputError, match="has no report"):
        Report.of(AutoModel.from_pretrained(tiny_encoder))
