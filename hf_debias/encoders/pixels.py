"""Images to a model's pixels, as quickly as the model's device takes them."""

import warnings
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import torch
from PIL import Image
from torch import Tensor

from hf_debias.data.images import open_image
from hf_debias.errors import InputError

Pixels = dict[str, Tensor]
_READ_AHEAD = 128  # two of an accelerator's batches


def read_pixels(processor: Any, sources: Iterable[Any], device: torch.device) -> Iterator[Pixels | InputError]:
    """In order, each image as a batch of one, or why it cannot be read. A thread holds one at full size at a time.

    One core decodes too slowly for an accelerator, so there all of them do, and go on while the accelerator works.
    """

    def read(source: Any) -> Pixels | InputError:
        try:
            return dict(processor(open_image(source), return_tensors="pt"))
        except InputError as error:
            return error.with_traceback(None)

    if device.type == "cpu":
        yield from map(read, sources)
        return
    # Threads that each set and restore this filter, as `open_image` does, could leave it set.
    unwarned = warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning)
    with unwarned, ThreadPoolExecutor(torch.get_num_threads()) as pool:
        pending: deque[Future[Pixels | InputError]] = deque()
        for source in sources:
            pending.append(pool.submit(read, source))
            if len(pending) > _READ_AHEAD:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)
