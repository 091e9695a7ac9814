import json
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

import hf_debias


@pytest.mark.usefixtures("tuned_wins")
def test_two_machines_resume_from_the_firsts_checkpoint_and_match_one(reviews, deep_encoder, tmp_path):
    options = {"train": reviews(96, 0.7), "group_column": "style", "encoder": deep_encoder, "verbose": False}
    options |= {"fine_tune": True, "epochs": 1, "learning_rate": 1e-3}
    (tmp_path / "options.json").write_text(json.dumps(options))
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    worker = [sys.executable, "-m", "tests.fitting.fine_tuning.process_worker", tmp_path, str(port)]
    result = subprocess.run(worker, cwd=Path(__file__).parents[3], capture_output=True, text=True, timeout=600)
    assert result.returncode == 0, result.stderr[-4000:]

    alone = hf_debias.fit(**options).encoder.state_dict()
    for home in (tmp_path / "0", tmp_path / "1"):
        weights = load_file(home / "model.safetensors")
        torch.testing.assert_close({name: weights[f"encoder.{name}"] for name in alone}, alone, atol=1e-4, rtol=0)
        outcome = json.loads((home / "outcome.json").read_text())
        assert outcome["steps"] == [0, 1, 2, 3, 3, 4]
        assert "The processes differ" in outcome["error"]
    assert not (tmp_path / "1" / "checkpoints").exists()
