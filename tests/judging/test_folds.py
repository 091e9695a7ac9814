import torch

from hf_debias.judging import folds as module
from hf_debias.judging.folds import Folds


def fits_of(folds):
    fits = []
    logits = folds.cross_fit(lambda kept, held: fits.append((kept, held)) or held[:, None])
    assert torch.equal(logits[:, 0], folds.rows)
    return fits


def test_no_fit_sees_an_input_that_it_is_judged_on():
    labels, inputs = torch.arange(90) % 2, torch.arange(90) // 2  # each input under both labels
    fits = fits_of(Folds.deal(labels, labels, inputs, 0))
    assert sorted(torch.cat([held for _, held in fits]).tolist()) == list(range(90))
    assert not any(torch.isin(inputs[held], inputs[kept]).any() for kept, held in fits)


def test_every_fit_has_every_label_even_of_many_rows(monkeypatch):
    monkeypatch.setattr(module, "MOST_FITTED_ROWS", 20)
    monkeypatch.setattr(module, "MOST_JUDGED_ROWS", 50)
    labels = torch.tensor([0] * 500 + [1, 2, 2])
    folds = Folds.deal(labels, labels, torch.arange(503), 0)
    assert all(labels[kept].unique().tolist() == [0, 1, 2] and len(kept) == 20 for kept, _ in fits_of(folds))
    assert (500 in folds.rows, len(folds.rows) <= 50, round(float(folds.weights.sum()))) == (False, True, 502)
