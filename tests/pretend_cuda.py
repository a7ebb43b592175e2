"""A pretend CUDA device, for machines that have none.

Its tensors are CPU tensors whose storage carries a mark. They say that they are on cuda:0, and follow CUDA's rules:
an operation cannot mix them with the CPU's, and numpy cannot read them. It knows nothing of cuDNN, NCCL or what
CUDA's autocast casts to. It holds for one thread, so use it with one job.
"""

from contextlib import ExitStack, contextmanager
from unittest import mock

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

CUDA, CPU = torch.device("cuda", 0), torch.device("cpu")
ANSWERS_ON_CUDA = {"device": CUDA, "is_cuda": True, "is_cpu": False}
# These copy from one device to the other, or take only a shape or a type from their second argument.
CROSSING = {"copy_", "module_load", "view_as", "expand_as", "_has_compatible_shallow_copy_type", "__set__"}


def on_cuda(tensor):
    return hasattr(tensor.untyped_storage(), "pretends_cuda")


def tensors_in(value):
    if isinstance(value, Tensor):
        return [value]
    if isinstance(value, list | tuple):
        return [tensor for item in value for tensor in tensors_in(item)]
    return []


def marked(result):
    for tensor in tensors_in(result):
        tensor.untyped_storage().pretends_cuda = True
    return result


def names_cuda(device):
    return isinstance(device, str | torch.device) and str(device).startswith("cuda")


class PretendCuda(TorchFunctionMode):
    """Sees every call into torch."""

    operations = 0  # that ran on the device

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs, name = kwargs or {}, getattr(function, "__name__", "")
        if name == "__get__":
            return self.attribute(function, args[0])
        if name in ("to", "cpu", "cuda"):
            return self.moved(name, args[0], args[1:], kwargs)
        if name in ("device", "_parse_to") or name in CROSSING:
            return function(*args, **kwargs)
        uses_cuda = any(map(on_cuda, tensors_in([*args, *kwargs.values()])))
        if uses_cuda:
            self.operations += 1
            self.check(name, args, kwargs)
        if kwargs.get("device") is not None:
            uses_cuda = names_cuda(kwargs["device"])
            kwargs = kwargs | {"device": CPU} if uses_cuda else kwargs
        result = function(*args, **kwargs)
        return marked(result) if uses_cuda else result

    def attribute(self, getter, tensor):
        if not on_cuda(tensor):
            return getter(tensor)
        name = getter.__self__.__name__
        if name in ANSWERS_ON_CUDA:
            return ANSWERS_ON_CUDA[name]
        return marked(getter(tensor))  # such as its gradient

    def moved(self, method, tensor, args, kwargs):
        """A move is a copy, so that the original stays where it was."""
        to_cuda = on_cuda(tensor) if method == "to" else method == "cuda"
        dtype = tensor.dtype
        for target in (*args, *kwargs.values()):
            if isinstance(target, Tensor):
                to_cuda, dtype = on_cuda(target), target.dtype
            elif isinstance(target, torch.dtype):
                dtype = target
            elif isinstance(target, str | torch.device):
                to_cuda = names_cuda(target)
        result = tensor.to(dtype, copy=to_cuda != on_cuda(tensor) or kwargs.get("copy", False))
        return marked(result) if to_cuda else result

    def check(self, name, args, kwargs):
        """Raises what CUDA would, for a call that has a tensor on the device."""
        if name in ("numpy", "__array__"):
            raise TypeError("can't convert cuda:0 device type tensor to numpy")
        if name in ("__getitem__", "__setitem__") and on_cuda(args[0]):
            args = args[2:]  # the indexes may be on either device
        for tensor in tensors_in([*args, *kwargs.values()]):
            if not on_cuda(tensor) and tensor.dim() and tensor.numel():  # a scalar may be on either too
                raise RuntimeError(f"{name} expected all tensors to be on the same device, but found cuda:0 and cpu")


class CpuAutocast(torch.autocast):
    """The arithmetic really runs on the CPU, so that is where autocast has to act."""

    def __init__(self, device_type, *args, **kwargs):
        super().__init__("cpu", *args, **kwargs)


@contextmanager
def pretend_cuda():
    """Within it, `device="cuda"` is one Ampere GPU."""
    replacements = {
        "torch.cuda.device_count": lambda: 1,
        "torch.cuda.get_device_capability": lambda *_, **__: (8, 0),
        "torch.cuda.is_current_stream_capturing": lambda: False,
        "torch.cuda.get_rng_state": lambda *_: None,
        "torch.cuda.set_rng_state": lambda *_: None,
        "torch.autocast": CpuAutocast,
    }
    with ExitStack() as stack:
        for name, replacement in replacements.items():
            stack.enter_context(mock.patch(name, replacement))
        yield stack.enter_context(PretendCuda())
