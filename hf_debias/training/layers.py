"""The layers of a model that are trained, and running only those once the others' outputs are known."""

import shutil
import tempfile
import weakref
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

import torch
from torch import Tensor, nn

from hf_debias.encoders.disk_rows import folder_with_room
from hf_debias.encoders.precision import MIXED, precision_of
from hf_debias.processes import local_place
from hf_debias.training import ALL_LAYERS

MOST_CACHED_BYTES = 16 << 30
# For the same work, one epoch of two thirds had a lower held-out loss than two epochs of a third, and memorised less.
_TOP_SHARE = 2 / 3


class TrainedLayers:
    """The top `layers` of a model's largest stack of like blocks: None is two thirds, and `ALL_LAYERS` its `body`.

    Called with row numbers, it gives the model's `output` for the inputs that `collate` makes of them. Those must be
    the same each time. Half precision and the cache are first tried on the `probe` rows, which should need padding.

    The model stays in evaluation mode. Without dropout a step is quicker, and depends on no random state.
    """

    def __init__(
        self,
        model: Any,
        layers: int | str | None,
        *,
        body: nn.Module,
        output: str,
        collate: Callable[[Tensor], Mapping[str, Tensor]],
        probe: Tensor,
    ) -> None:
        self.model, self.body, self.collate, self.probe, self._output = model, body, collate, probe, output
        self._name, self._stack = _largest_stack(model)
        self._frozen = 0
        if layers == ALL_LAYERS or not self._stack:
            self.count: int | str = ALL_LAYERS
            self.parameters = _without_tokens(model, body)
        else:
            self.count = min(len(self._stack), int(layers or max(1, round(_TOP_SHARE * len(self._stack)))))
            self._frozen = len(self._stack) - self.count
            self.parameters = list(self._stack[self._frozen :].parameters())
        self._cache: _ActivationCache | None = None
        self._try_bfloat16()
        if self._frozen and model.device.type == "cpu":  # an accelerator's batches differ from epoch to epoch
            self._try_caching()

    def __call__(self, rows: Tensor, *, keep: bool = False) -> Tensor:
        """The output for these rows, on the CPU. If they will come again, `keep` the frozen layers' activations."""
        device = self.model.device
        inputs = {name: tensor.to(device) for name, tensor in self.collate(rows).items()}
        mixed = torch.autocast(device.type, torch.bfloat16, self.in_bfloat16)
        with self._skipping(tuple(rows.tolist()), keep=keep), mixed:
            return getattr(self.model(**inputs), self._output).cpu()

    @contextmanager
    def requiring_grad(self) -> Iterator[None]:
        """Let only these layers have gradients."""
        before = {parameter: parameter.requires_grad for parameter in self.model.parameters()}
        self.model.requires_grad_(False)
        for parameter in self.parameters:
            parameter.requires_grad_(True).grad = torch.zeros_like(parameter)
        try:
            yield
        finally:
            for parameter, required in before.items():
                parameter.requires_grad_(required).grad = None

    @torch.no_grad()
    def _try_bfloat16(self) -> None:
        """Use it where the model is run in mixed precision, but for the few architectures that cannot mix types."""
        device = self.model.device.type
        has_bfloat16 = device == "cpu" or (device == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False))
        self.in_bfloat16 = has_bfloat16 and precision_of(self.model) in MIXED
        try:
            self(self.probe)
        except RuntimeError:
            self.in_bfloat16 = False

    @torch.no_grad()
    def _try_caching(self) -> None:
        """Skip the frozen layers, unless that changes the output: T5's blocks pass on more than their states."""
        self._cache = _ActivationCache()
        try:
            same = torch.allclose(self(self.probe, keep=True), self(self.probe), atol=1e-6)
        except (AttributeError, IndexError, KeyError, RuntimeError, TypeError, ValueError):
            same = False
        self._cache = self._cache if same else None

    @contextmanager
    def _skipping(self, key: Hashable, *, keep: bool) -> Iterator[None]:
        if (cache := self._cache) is None:
            yield
            return
        cached = cache.get(key)

        def exchange(_: nn.Module, inputs: tuple[Any, ...]) -> tuple[Any, ...]:
            if cached is None:
                if keep:
                    cache.put(key, inputs[0])
                return inputs
            return cached, *inputs[1:]

        with self._stack[self._frozen].register_forward_pre_hook(exchange):
            self.model.set_submodule(self._name, self._stack if cached is None else self._stack[self._frozen :])
            try:
                yield
            finally:
                self.model.set_submodule(self._name, self._stack)


class _ActivationCache:
    """Tensors in a nameless file, until a machine has used `MOST_CACHED_BYTES` or half of its free disk."""

    def __init__(self) -> None:
        folder = folder_with_room(0)
        self._room = min(MOST_CACHED_BYTES, shutil.disk_usage(folder).free // 2) // local_place()[1]
        self._file = tempfile.TemporaryFile(dir=folder, buffering=0)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._places: dict[Hashable, tuple[int, torch.Size, torch.dtype]] = {}
        self._end = 0

    def put(self, key: Hashable, tensor: Tensor) -> None:
        """Keep a tensor if there is room."""
        content = _bytes_of(tensor.detach().contiguous())
        with suppress(OSError):  # others may have filled the disk, which only costs time
            self._file.seek(self._end)
            if self._end + len(content) <= self._room and self._file.write(content) == len(content):
                self._places[key] = self._end, tensor.shape, tensor.dtype
                self._end += len(content)

    def get(self, key: Hashable) -> Tensor | None:
        """A tensor that was kept."""
        if key not in self._places:
            return None
        start, shape, dtype = self._places[key]
        tensor = torch.empty(shape, dtype=dtype)
        self._file.seek(start)
        self._file.readinto(_bytes_of(tensor))
        return tensor


def _bytes_of(tensor: Tensor) -> memoryview:
    return tensor.flatten().view(torch.uint8).numpy().data


def _largest_stack(model: nn.Module) -> tuple[str, Any]:
    stacks = [
        (name, module)
        for name, module in model.named_modules()
        if isinstance(module, nn.ModuleList | nn.Sequential) and len(set(map(type, module))) == 1
    ]
    return max(stacks, key=lambda each: sum(map(torch.numel, each[1].parameters())), default=("", ()))


def _without_tokens(model: Any, body: nn.Module) -> list[nn.Parameter]:
    """All but the token embeddings, which are most of a small text encoder's weights and rarely get a gradient."""
    tokens = model.get_input_embeddings() if model.main_input_name == "input_ids" else nn.Identity()
    left_out = set(map(id, tokens.parameters()))
    return [parameter for parameter in body.parameters() if id(parameter) not in left_out]
