import numpy as np
import torch

from hf_debias.solvers.contrasts import orthonormal_frame, within_label_contrasts


def test_contrasts_are_the_least_squares_shifts(planted):
    embeddings, labels, values = planted([[50, 0, 5], [30, 20, 9], [0, 40, 0]])
    other = torch.arange(len(labels)) % 2
    design = np.hstack([np.eye(3)[labels], np.eye(3)[values][:, 1:], np.eye(2)[other][:, 1:]])
    expected = np.linalg.lstsq(design, embeddings.numpy())[0][3:]
    shifts = within_label_contrasts(embeddings, labels, torch.stack([values, other], dim=1), [3, 2])
    np.testing.assert_allclose(shifts[[1, 2, 4]] - shifts[[0, 0, 3]], expected, atol=1e-4)


def test_a_confounder_that_equals_the_label_has_no_contrast(planted):
    embeddings, labels, values = planted([[20, 0], [0, 20]])
    assert not orthonormal_frame(within_label_contrasts(embeddings, labels, values[:, None], [2])).any()


def test_frame_projects_once_onto_the_span_of_dependent_rows():
    torch.manual_seed(0)
    a, b = torch.randn(2, 6)
    frame = orthonormal_frame(torch.stack([a, -a, a + b, torch.zeros(6)]))
    basis = torch.linalg.qr(torch.stack([a, b]).T).Q
    torch.testing.assert_close(frame.T @ frame, basis @ basis.T)
