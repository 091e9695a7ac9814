import pytest
import torch

import hf_debias
from hf_debias import InputError, Report
from hf_debias.fitting.fine_tuning import encoder
from hf_debias.solvers.linear import LinearHead
from hf_debias.solvers.pairing import PENALTY, STRENGTH, paired_head
from tests.conftest import NEW, OLD

STYLE = {"invariances": {"style": {"terms": OLD + NEW, "kind": "word"}}}


def accuracy(model, rows):
    predicted = hf_debias.predict(model, {"text": rows["text"]})["prediction"]
    return sum(map(str.__eq__, predicted, rows["label"])) / len(rows["label"])


def test_words_mend_a_fit_in_which_no_row_breaks_the_pattern(fit, reviews):
    train, against = reviews(skew=1), reviews(skew=0, seed=1)
    plain, paired = fit(train, None, method="erm"), fit(train, STYLE)
    assert accuracy(paired, against) > accuracy(plain, against) + 0.3
    [figures] = Report.of(paired).invariances.figures
    assert figures.spread.after < figures.spread.before / 2
    assert "Invariances" in str(Report.of(paired))


def test_fine_tuning_brings_the_texts_of_a_pair_together(fit, reviews, monkeypatch):
    distances, call = [], encoder.PairingLoss.__call__

    def recording(self, outputs, rows):
        paired = self.of_rows.head(outputs[int((rows < len(self.of_rows.labels)).sum()) :]).detach().diff(dim=1)
        distances.extend((paired[::2] - paired[1::2]).abs().flatten().tolist())
        return call(self, outputs, rows)

    monkeypatch.setattr(encoder.PairingLoss, "__call__", recording)
    fit(reviews(skew=1), STYLE, fine_tune=True, epochs=2, learning_rate=3e-3)
    assert sum(distances[-100:]) < sum(distances[:100]) / 2


def test_words_of_judgement_are_refused(fit):
    with pytest.raises(InputError, match="carry the label"):
        fit(prompts={"invariances": {"x": {"terms": ["good", "great", "bad", "awful"]}}})


def test_the_paired_head_minimises_its_loss():
    torch.manual_seed(0)
    rows, differences, head = (
        torch.randn(50, 4) + 1,
        torch.randn(9, 4),
        LinearHead(torch.randn(2, 4), torch.zeros(2), 1),
    )
    found = paired_head(head, rows, differences)
    weight = found.weight.clone().requires_grad_()
    drift = (rows - rows.mean(0)) @ (weight - head.weight).T
    ridge = PENALTY * rows.var(0, correction=0).mean() * (weight - head.weight).square().sum()
    (drift.square().mean(0).sum() + ridge + STRENGTH * (differences @ weight.T).square().mean(0).sum()).backward()
    assert weight.grad.abs().max() < 1e-3
    torch.testing.assert_close(found(rows).mean(0), head(rows).mean(0))
