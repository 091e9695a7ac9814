"""The workflows that `python -m benchmarks accelerator` checks on a real device, here on a simulated one."""

from dataclasses import replace

import numpy as np
import pytest
import torch

import hf_debias.classifiers.adapters
import hf_debias.encoders.open_clip_backbone
import hf_debias.encoders.sentences  # noqa: F401  (so that the simulation reaches all that look for a device)
from benchmarks.sets import load_set
from benchmarks.tables import accelerator
from tests.simulated_gpu import GPU, simulated_gpu

pytestmark = pytest.mark.filterwarnings("ignore::hf_debias.DebiasWarning")
COMPARED = ("predict", "fit", "zero-shot")  # the others would double this file's time


@pytest.fixture
def setup(folder, tiny_encoder, tiny_classifier, backbones, sentence_encoder):
    texts, images = replace(load_set("happy-country", folder), limit=60), load_set("waterbirds", folder)
    models = {"encoder": tiny_encoder, "backbone": backbones["siglip"], "sentence_encoder": sentence_encoder}
    return accelerator.Setup(texts, images, tiny_classifier, models)


def test_the_simulation_refuses_what_a_gpu_refuses():
    with simulated_gpu():
        there, here = torch.ones(2, device=GPU), torch.ones(2)
        assert ((2 * there).device, there.cpu().device, here.to(there).device) == (GPU, here.device, GPU)
        with pytest.raises(AssertionError, match="on cuda:0 and on the CPU"):
            there + here
        with pytest.raises(TypeError, match="numpy"):
            there[torch.tensor([1])].numpy()


@pytest.mark.parametrize("title", [title for title in accelerator.WORKFLOWS if title != "fit, images"])
def test_each_workflow_runs_its_models_on_the_device(title, setup):
    """Fine-tuning on images starts with the plain fit."""
    workflow, allowed = accelerator.WORKFLOWS[title]
    with simulated_gpu() as gpu:
        found, _ = accelerator._run(workflow, setup, "auto")
    assert set(gpu.products) == {True}
    assert found.size
    assert np.isfinite(found).all()
    if title in COMPARED:
        assert np.abs(found - accelerator._run(workflow, setup, "float32")[0]).mean() <= allowed


def test_the_command_fails_where_the_results_differ(table, tiny_classifier, monkeypatch):
    options = ("accelerator", "--classifier", tiny_classifier, "--only", "predict")
    assert [row["agrees"] for row in table(*options, on="happy-country waterbirds")] == ["yes"]
    answers = iter([[0.5], [0.6]])
    monkeypatch.setitem(accelerator.WORKFLOWS, "predict", (lambda _: next(answers), accelerator.ROUNDED))
    assert [row["agrees"] for row in table(*options, on="happy-country waterbirds", status=1)] == ["NO"]
