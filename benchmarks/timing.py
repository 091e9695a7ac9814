"""Timing calls and whole processes, and synthetic data to time them on."""

import csv
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

WORDS = [f"{consonant}{vowel}{end}" * 5 for consonant in "bcdfg" for vowel in "aeiou" for end in "lmnr"]
PROMPTS = {"confounders": {"style": {"formal": WORDS[0], "casual": WORDS[1]}}}
"""They describe the rows of `write_texts`."""

_GROUP_ROWS = (148_486, 90_337, 12_731, 17_784)  # those of CivilComments
_ENCODER = """
import sys, torch
from transformers import BertConfig, BertModel, BertTokenizer
folder, width, words = sys.argv[1], int(sys.argv[2]), ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *sys.argv[3:]]
sizes = dict(hidden_size=width, num_hidden_layers=1, num_attention_heads=1, intermediate_size=16)
torch.manual_seed(0)
BertModel(BertConfig(vocab_size=len(words), **sizes)).save_pretrained(folder)
BertTokenizer(vocab={word: index for index, word in enumerate(words)}).save_pretrained(folder)
"""


@dataclass(frozen=True)
class Cost:
    """A process's seconds on the clock and on the CPU, and its peak memory."""

    wall: float
    cpu: float
    peak_bytes: int


def timed(function: Callable[[], Any]) -> tuple[float, Any]:
    """The CPU seconds of a call, and its result."""
    start = time.process_time()
    result = function()
    return time.process_time() - start, result


def peak_bytes(usage: Any) -> int:
    """The peak memory of a `resource` record."""
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def python(*arguments: object, env: Mapping[str, object] | None = None, cwd: Path | None = None) -> Cost:
    """Run Python in a process of its own. Its peak includes ours, so a table that reports it must not import torch."""
    start, variables = time.perf_counter(), os.environ | {name: str(value) for name, value in (env or {}).items()}
    with tempfile.TemporaryFile("w+") as log:
        child = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=log, stderr=log, env=variables, cwd=cwd)
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
        if status:
            log.seek(0)
            sys.exit(log.read())
    return Cost(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, peak_bytes(usage))


def random_encoder(folder: Path, width: int) -> Path:
    """Save a BERT of one layer that knows the `WORDS`."""
    python("-c", _ENCODER, folder, width, *WORDS)
    return folder


def write_texts(path: Path, rows: int) -> Path:
    """A CSV file of different texts of 319 characters. Three words tell the style, and one mostly tells the label."""
    rng = random.Random(0)
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["text", "label", "style"])
        for _ in range(rows):
            label, style = divmod(rng.choices(range(4), _GROUP_ROWS)[0], 2)
            words = [WORDS[style]] * 3 + [WORDS[2 + (label ^ (rng.random() < 0.2))], *rng.choices(WORDS[4:], k=16)]
            writer.writerow([" ".join(words), label, ("formal", "casual")[style]])
    return path
