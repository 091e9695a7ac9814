"""What a model from `zero_shot` costs to build, and to run beside its backbone's bare image tower.

The two take turns on the same synthetic pixels. Times are CPU seconds, so set OMP_NUM_THREADS=1.
"""

import os
from functools import partial
from statistics import median, quantiles
from unittest.mock import patch

import torch
from transformers import AutoModel

from benchmarks.bench import Bench, Rows
from benchmarks.runs import ZeroShot
from benchmarks.timing import timed


def rows(bench: Bench) -> Rows:
    """A row per set, whose prompts the model is built from."""
    yield ["set", "building", "an image", "in the bare tower", "ratio (quartiles)", "the head alone, ms"]
    for data in bench.sets("waterbirds"):
        with patch.dict(os.environ, HF_DEBIAS_CACHE="off"):
            building, model = timed(partial(ZeroShot().model, data, 0, **bench.models))
        backbone = AutoModel.from_pretrained(bench.options.backbone or model.cpu().config.backbone_name)
        size = model.config.vision_config.image_size
        pixels = torch.randn(1, 3, size, size)  # one image at a time is the head's worst case
        contenders, pairs = [model.cpu(), backbone.get_image_features], []
        with torch.inference_mode():
            for turn in range((bench.options.trials or 30) + 1):
                order = -1 if turn % 2 else 1
                pairs.append([timed(partial(each, pixels))[0] for each in contenders[::order]][::order])
            classify = partial(model.classify, model.tower(pixels))
            head = median(timed(classify)[0] for _ in range(100))
        ours, bare = zip(*pairs[1:], strict=True)  # the first round warms up
        low, ratio, high = quantiles(a / b for a, b in zip(ours, bare, strict=True))
        seconds = f"{building:.0f}", f"{median(ours):.3f}", f"{median(bare):.3f}"
        yield [data.name, *seconds, f"{ratio:.3f} ({low:.3f} to {high:.3f})", f"{1000 * head:.2f}"]
