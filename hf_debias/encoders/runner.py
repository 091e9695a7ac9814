"""The one way to run a model over batches, be it an encoder or a classifier, of texts or of images."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, as_completed, wait
from contextlib import contextmanager, suppress
from functools import partial
from itertools import chain, islice
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn

from hf_debias.encoders.batching import Batch, Tensors, single_rows
from hf_debias.encoders.linears import inference_copy, speed_up
from hf_debias.encoders.precision import BFLOAT16, INT8, embed_in
from hf_debias.errors import InputError, first_line

Job = TypeVar("Job")
Result = TypeVar("Result")
Outputs = Iterator[tuple[list[int], Tensor]]
"""Batches of row indices with a float32 vector for each, on the CPU and in the order that they finish."""

_MOST_INT8_ERROR = 0.14  # between unit embeddings, a cosine of 0.99
_ADVICE = "Leave out --backend."

_kept: WeakKeyDictionary[nn.Module, tuple[str, "Runner"]] = WeakKeyDictionary()


def can_copy(model: Any) -> bool:
    """A model that is quantised or spread over devices has to run as it is."""
    return not (getattr(model, "is_quantized", False) or len(getattr(model, "hf_device_map", None) or ()) > 1)


class Runner:
    """Runs `forward(module, tensors)` in a `precision`, on a quicker copy of the `original`, which is left alone.

    `body` picks the part of that `module` which may be rounded. The rest is a head, and stays exact.
    """

    def __init__(
        self,
        original: nn.Module,
        forward: Callable[[Any, Tensors], Tensor],
        precision: str,
        body: Callable[[Any], nn.Module] = lambda module: module,
    ) -> None:
        self.precision = precision
        self.device = torch.device("cpu") if precision == INT8 else next(original.parameters()).device
        self._forward, self._copies = forward, can_copy(original)
        self._fell_back = threading.Event()  # half precision has failed, and is not tried again
        self._local, self._copying = threading.local(), threading.Lock()
        self.module: Any = inference_copy(original, self.device) if self._copies else original.eval()
        self._body = body(self.module)
        if self._copies:
            speed_up(self.module, precision, self._body)

    def run(self, batches: Iterable[Batch], on_error: Callable[[Batch, Exception], None] | None = None) -> Outputs:
        """The outputs of each batch. With `on_error`, a row that the model fails on goes there, and is left out."""

        def work(batch: Batch) -> list[tuple[list[int], Tensor]]:
            rows, tensors = batch
            try:
                return [(rows, self._outputs(self._own_module(), tensors))]
            except (IndexError, RuntimeError, ValueError) as error:
                if on_error is None or isinstance(error, InputError):
                    raise
                if len(rows) == 1:
                    on_error(batch, error)
                    return []
            return [
                done for row, alone in zip(rows, single_rows(tensors), strict=True) for done in work(([row], alone))
            ]

        if self._copies and self.device.type == "cpu":
            return chain.from_iterable(_map_on_cores(work, batches, may_share=self.precision != INT8))
        return chain.from_iterable(map(work, batches))

    def quantise(self, kind: str, samples: Sequence[Tensors]) -> None:
        """Turn the body to int8, before it is run. The last of the `samples` tests the scales that the others set."""
        try:
            from hf_debias.encoders.int8_blocks import use_int8
        except ImportError as error:
            raise InputError(f"The back end 'openvino' does not load: {first_line(error)}. {_ADVICE}") from error

        run, threads = partial(self._outputs, self.module.float()), torch.get_num_threads()
        with _one_thread():  # so that every process arrives at the same weights
            exact = run(samples[-1])
            if not use_int8(self._body, lambda: list(map(run, samples[:-1])), threads):
                raise InputError(f"The back end 'openvino' cannot run a {kind} model. {_ADVICE}")
            error_share = ((run(samples[-1]) - exact).norm() / exact.norm().clamp(min=1)).item()
        if error_share > _MOST_INT8_ERROR:
            raise InputError(f"In int8, the outputs for a trial are {error_share:.0%} off the true ones. {_ADVICE}")

    def _own_module(self) -> Any:
        """A copy for each thread, since some models change themselves to suit an input."""
        if not hasattr(self._local, "module"):
            with self._copying:
                self._local.module = inference_copy(self.module, self.device) if self._copies else self.module
        return self._local.module

    def _outputs(self, module: Any, tensors: Tensors) -> Tensor:
        with suppress(torch.OutOfMemoryError):  # an error that is being handled would hold on to the memory
            on_device = {key: cells.to(self.device) for key, cells in tensors.items()}
            precision = "float32" if self._fell_back.is_set() else self.precision
            return embed_in(precision, partial(self._forward, module), on_device, self._fell_back.set)
        half = len(next(iter(tensors.values()))) // 2
        if not half:
            raise InputError(
                f"The {self.device.type} device runs out of memory on a single row. Free some of its memory, choose a "
                "smaller model, or run on the CPU by setting CUDA_VISIBLE_DEVICES to nothing."
            )
        parts = (slice(half), slice(half, None))
        return torch.cat(
            [self._outputs(module, {key: cells[part] for key, cells in tensors.items()}) for part in parts]
        )


def kept_runner(original: nn.Module, model_id: str, precision: str, make: Callable[[], Runner]) -> Runner:
    """Rounding weights takes a CPU long, so such a runner serves a module until its weights or settings change."""
    if precision != INT8 and (precision != BFLOAT16 or next(original.parameters()).device.type != "cpu"):
        return make()
    if original not in _kept or _kept[original][0] != model_id:
        _kept[original] = model_id, make()
    return _kept[original][1]


@contextmanager
def _one_thread() -> Iterator[None]:
    """Keep each torch operation on the thread that calls it."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def _map_on_cores(work: Callable[[Job], Result], jobs: Iterable[Job], *, may_share: bool) -> Iterator[Result]:
    """Results in the order that they finish, from as many threads as torch is set to use.

    Each core gets a job of its own, since cores that share one wait for each other after every operation.
    With `may_share`, jobs that are too few to keep the cores busy run in turn, each on all of them.
    """
    threads, jobs = torch.get_num_threads(), iter(jobs)
    first = list(islice(jobs, threads))
    if threads == 1 or (may_share and len(first) < threads):
        yield from map(work, chain(first, jobs))
        return
    with _one_thread(), ThreadPoolExecutor(threads) as pool:
        running: set[Future[Result]] = set()
        for job in chain(first, jobs):
            done: set[Future[Result]] = set()
            if len(running) == threads:
                done, running = wait(running, return_when=FIRST_COMPLETED)
            running.add(pool.submit(work, job))
            yield from (future.result() for future in done)
        yield from (future.result() for future in as_completed(running))
