"""Fine-tune on two processes that share no folder. They are forked after the slow imports."""

import json
import os
import sys
from pathlib import Path

import pytest
from safetensors.torch import save_file
from torch.multiprocessing import start_processes

from hf_debias import InputError, fit
from hf_debias.training.loop import TrainingLoop
from tests.fitting.fine_tuning.conftest import let_tuned_win


def work(rank, folder, port):
    home = Path(folder) / str(rank)
    place = {"RANK": rank, "LOCAL_RANK": 0, "WORLD_SIZE": 2, "LOCAL_WORLD_SIZE": 1, "HF_DEBIAS_CACHE": home / "cache"}
    os.environ |= {key: str(value) for key, value in place.items()} | {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port}
    options = json.loads((Path(folder) / "options.json").read_text()) | {"checkpoints": home / "checkpoints"}
    step, steps = TrainingLoop._step, []

    def counted(self, number, optimizer):
        steps.append(number)
        if len(steps) == 4:
            raise KeyboardInterrupt
        return step(self, number, optimizer)

    TrainingLoop._step = counted
    let_tuned_win(pytest.MonkeyPatch())
    try:
        fit(**options)
    except KeyboardInterrupt:
        save_file(fit(**options).state_dict(), home / "model.safetensors")
    try:
        fit(**options | {"seed": rank})
    except InputError as error:
        (home / "outcome.json").write_text(json.dumps({"steps": steps, "error": str(error)}))


start_processes(work, sys.argv[1:], nprocs=2, start_method="fork")
