import socket
import subprocess
import sys

import tomli_w
import torch
from safetensors.torch import load_file

from hf_debias.processes import is_main_process, process_group

# The command, with a cache per process. The barrier stands for two machines of one speed.
WORKER = """
import os, sys
from hf_debias.cli import main
from hf_debias.encoders import text
from hf_debias.processes import process_group

group, run = process_group(), text.text_batches
folder = os.environ["HF_DEBIAS_CACHE"] = f"{sys.argv[1]}/machine{group.process_index}"

def run_in_step(tokenizer, rows, *arguments, **options):
    if len(rows) > 15:  # no prompts
        group.wait_for_everyone()
        with open(f"{folder}.txt", "a") as log:
            log.writelines(f"{each}\\n" for each, in rows)
    return run(tokenizer, rows, *arguments, **options)

text.text_batches = run_in_step
main(sys.argv[2:])
"""


def test_a_clusters_rank_alone_is_no_launch(monkeypatch):
    monkeypatch.setenv("RANK", "1")
    assert is_main_process()
    assert process_group() is None
    monkeypatch.setenv("LOCAL_RANK", "1")
    assert not is_main_process()


def test_two_processes_with_their_own_caches_each_encode_half_and_fit_the_model_of_one(
    tiny_encoder, reviews, review_prompts, write_csv, run_cli, tmp_path
):
    (tmp_path / "worker.py").write_text(WORKER)
    (tmp_path / "prompts.toml").write_text(tomli_w.dumps(review_prompts))
    fit = ["fit", write_csv("train.csv", reviews()), "--prompts", tmp_path / "prompts.toml", "--encoder", tiny_encoder]
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    launch = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={port}"]
    two = subprocess.run(
        [sys.executable, *launch, tmp_path / "worker.py", tmp_path, *fit, "--out", tmp_path / "two"],
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert two.returncode == 0, two.stderr[-4000:]
    assert two.stdout.count("Saved the model") == 1
    first, second = ((tmp_path / f"machine{rank}.txt").read_text().splitlines() for rank in (0, 1))
    assert sorted(first + second) == sorted(reviews()["text"])
    assert len(first) == len(second)
    assert run_cli(*fit, "--out", tmp_path / "one").status == 0
    weights = [load_file(tmp_path / name / "model.safetensors") for name in ("two", "one")]
    torch.testing.assert_close(*weights, atol=0.01, rtol=0.01)
