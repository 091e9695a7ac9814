import json

import numpy as np
import pytest

from hf_debias import audit
from hf_debias.auditing.held_out import Attribute, audit_classifiers

RNG = np.random.default_rng(0)
Y, STYLE, TOPIC = RNG.integers(2, size=(3, 800))
PREDICTIONS = {"erm": Y ^ ((Y != STYLE) & (RNG.random(800) < 0.7)), "ours": Y ^ (RNG.random(800) < 0.1)}


def style(answers):
    return Attribute("style", ["0", "1"], np.eye(2)[STYLE] * 0.8 + 0.1, np.where(np.arange(800) < answers, STYLE, -1))


def test_known_groups_give_the_plain_audit():
    reports, sentence = audit_classifiers(PREDICTIONS, Y, [style(800)])
    assert reports["ours"].to_dict() == audit(predictions=PREDICTIONS, references=Y, groups={"style": STYLE}).to_dict()
    assert sentence.endswith("a gain.")
    assert "~" not in str(reports["ours"])


@pytest.mark.parametrize(("answers", "gain"), [(0, False), (2, False), (200, True)])
def test_estimates_are_marked_everywhere_and_only_answers_show_a_gain(answers, gain):
    reports, sentence = audit_classifiers(PREDICTIONS, Y, [style(answers)])
    report = reports["ours"]
    assert (report.comparison.significant, "gain" in sentence, report.inference.answers) == (gain, gain, answers)
    assert report.comparison.difference == report.worst_group_accuracy - reports["erm"].worst_group_accuracy
    for view in (str(report), report._repr_html_()):
        assert "estimates that can be wrong" in " ".join(view.split())
        assert all(f"~{group.accuracy:.1%}" in view for group in report.groups if group.count)
        assert f"~{report.accuracy:.1%}" not in view or report.accuracy in [g.accuracy for g in report.groups]
    result = json.loads(json.dumps(report.to_dict(), allow_nan=False))
    assert all(each["estimated"] for each in (result, result["worst_group"], result["comparison"], *result["groups"]))


def test_a_known_attribute_is_crossed_with_a_guessed_one():
    attributes = [style(300), Attribute("topic", ["0", "1"], None, TOPIC)]
    reports, _ = audit_classifiers(PREDICTIONS | {"same": PREDICTIONS["erm"]}, Y, attributes)
    truth = audit(predictions=PREDICTIONS["erm"], references=Y, groups={"style": STYLE, "topic": TOPIC})
    for found, true in zip(reports["erm"].groups, truth.groups, strict=True):
        assert found.name == true.name
        assert found.low <= true.accuracy <= found.high
    assert reports["erm"].inference.attributes == ["style"]
    assert (reports["same"].comparison.difference, reports["same"].comparison.significant) == (0, False)
