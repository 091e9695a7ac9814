"""A CUDA device that is only a mark on the memory of CPU tensors.

Marked tensors say that they are on it. As on a real one, they do not mix with other tensors, and NumPy cannot read
them. Its arithmetic, memory and speed are the CPU's.
"""

import sys
from contextlib import ExitStack, contextmanager
from unittest.mock import patch

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

GPU = torch.device("cuda", 0)
_MAY_MIX = {"copy_", "type_as", "expand_as", "view_as", "_has_compatible_shallow_copy_type", "__set__"}
_TAKE_CPU_INDICES = {"__getitem__", "__setitem__"}


def is_on_gpu(tensor):
    with torch._C.DisableTorchFunction():
        return tensor.layout == torch.strided and getattr(tensor.untyped_storage(), "on_gpu", False)


def _tensors_in(value):
    if isinstance(value, list | tuple):
        return [tensor for part in value for tensor in _tensors_in(part)]
    return [value] if isinstance(value, Tensor) else []


def _marked(result, on_gpu):
    for tensor in _tensors_in(result) if on_gpu else ():
        tensor.untyped_storage().on_gpu = True
    return result


def _moved(tensor, on_gpu):
    return tensor if is_on_gpu(tensor) == on_gpu else _marked(tensor.clone(), on_gpu)


class SimulatedGpu(TorchFunctionMode):
    """`products` holds, for each linear layer that was given a sequence, whether it ran on the device."""

    def __init__(self):
        super().__init__()
        self.products = []

    def __torch_function__(self, function, _, args=(), kwargs=None):
        kwargs, name = dict(kwargs or {}), getattr(function, "__name__", "")
        if name == "__get__":
            return self._attribute(function, args[0])
        if name in ("to", "cpu"):
            return self._to(name, args, kwargs)
        tensors = _tensors_in([*args, *kwargs.values()])
        on_gpu = any(map(is_on_gpu, tensors))
        if on_gpu and name in ("numpy", "__array__"):
            raise TypeError("can't convert cuda:0 device type tensor to numpy")
        if on_gpu and name not in _MAY_MIX:
            self._check(name, args, tensors)
        if name == "linear" and args[0].ndim == 3:
            self.products.append(on_gpu)
        if name in ("copy_", "__setitem__") or name.startswith("new_"):
            on_gpu = is_on_gpu(args[0])
        if kwargs.get("device") is not None and name != "_parse_to":
            on_gpu = torch.device(kwargs["device"]).type == "cuda"
            kwargs["device"] = "cpu" if on_gpu else kwargs["device"]
            if name == "as_tensor":
                return _moved(function(*args, **kwargs), on_gpu)
        return _marked(function(*args, **kwargs), on_gpu)

    def _attribute(self, getter, tensor):
        name, on_gpu = getattr(getter.__self__, "__name__", ""), is_on_gpu(tensor)
        told = {"device": GPU, "is_cuda": True, "is_cpu": False}
        return told[name] if on_gpu and name in told else _marked(getter(tensor), on_gpu)

    def _to(self, name, args, kwargs):
        tensor, *targets = args
        if name == "cpu":
            return _moved(tensor, False)
        if targets and isinstance(targets[0], Tensor):
            return _moved(_marked(tensor.to(targets[0].dtype), is_on_gpu(tensor)), is_on_gpu(targets[0]))
        copies = kwargs.pop("copy", False)
        device, dtype, _, _ = torch._C._nn._parse_to(*targets, **kwargs)
        if device is not None and device.type == "meta":
            return tensor.to(device, dtype)
        cast = _marked(tensor.to(dtype or tensor.dtype, copy=copies), is_on_gpu(tensor))
        return cast if device is None else _moved(cast, device.type == "cuda")

    def _check(self, name, args, tensors):
        if name in _TAKE_CPU_INDICES and is_on_gpu(args[0]):
            tensors = [each for each in args[2:] if isinstance(each, Tensor)]
        if any(each.ndim and each.numel() and not is_on_gpu(each) for each in tensors):
            # Not the RuntimeError of a real device, which a fallback to float32 or to single rows would hide.
            raise AssertionError(f"{name} got tensors on cuda:0 and on the CPU")


@contextmanager
def simulated_gpu():
    """Have hf_debias find the device. Its autocast is the CPU's."""
    from hf_debias.encoders import loading

    autocast, is_autocast_enabled, best_device = torch.autocast, torch.is_autocast_enabled, loading.best_device
    with ExitStack() as stack:
        for name, module in list(sys.modules.items()):
            if name.startswith("hf_debias.") and vars(module).get("best_device") is best_device:
                stack.enter_context(patch.object(module, "best_device", lambda: GPU))
        for owner, name, stand_in in (
            (torch, "autocast", lambda device_type, *args, **kwargs: autocast("cpu", *args, **kwargs)),
            (torch, "is_autocast_enabled", lambda *_: is_autocast_enabled("cpu")),
            (torch.cuda, "get_device_capability", lambda _=None: (9, 0)),
            (torch.cuda, "is_bf16_supported", lambda **_: True),
        ):
            stack.enter_context(patch.object(owner, name, stand_in))
        yield stack.enter_context(SimulatedGpu())
