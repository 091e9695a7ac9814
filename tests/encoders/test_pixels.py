import threading
import warnings

import torch

from hf_debias import InputError
from hf_debias.encoders import pixels


def test_for_an_accelerator_threads_read_ahead_and_keep_the_order(photos, monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)
    monkeypatch.setattr(pixels, "_READ_AHEAD", 2)
    both_at_work, filters = threading.Barrier(2, timeout=60), list(warnings.filters)

    def processor(image, return_tensors):
        both_at_work.wait()
        return {"size": image.size}

    sources = [*photos[:2], b"no image", *photos[2:]]
    read = list(pixels.read_pixels(processor, sources, torch.device("cuda")))
    assert isinstance(read.pop(2), InputError)
    assert read == [{"size": photo.size} for photo in photos]
    assert warnings.filters == filters
