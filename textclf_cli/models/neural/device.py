"""Where torch computes, and what to do when a GPU is full."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from textclf_cli.errors import DeviceError
from textclf_cli.models.architecture import Runtime


def choose_device(runtime: Runtime) -> torch.device:
    # A cluster engine sets OMP_NUM_THREADS to share a machine out; fewer threads are always fine.
    if runtime.jobs < torch.get_num_threads() or "OMP_NUM_THREADS" not in os.environ:
        torch.set_num_threads(runtime.jobs)
    if runtime.device == "cpu" or (runtime.device == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    own = os.environ.get("LOCAL_RANK", 0) if runtime.processes > 1 else 0
    index, count = int(runtime.device.partition(":")[2] or own), torch.cuda.device_count()
    if index >= count:
        cause = f"torch sees {count} GPUs" if torch.version.cuda else "this build of torch has no CUDA"
        raise DeviceError(f"--device {runtime.device} is not there: {cause}; pass --device cpu")
    return torch.device("cuda", index)


@contextmanager
def threads_apart(wanted: bool) -> Iterator[int]:
    """Frees torch's threads to take a batch each, which is twice as fast as sharing every small operation."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1 if wanted else threads)
    try:
        yield threads if wanted else 1
    finally:
        torch.set_num_threads(threads)


def has_fast_bf16(device: torch.device) -> bool:
    """Where it is not in the hardware, bfloat16 is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    return torch.cpu._is_avx512_bf16_supported()


def autocast(device: torch.device, precision: str) -> torch.autocast:
    """bfloat16 has the range of float32, so it needs no loss scaling."""
    native = device.type == "cuda" and has_fast_bf16(device)
    return torch.autocast(device.type, torch.bfloat16, enabled=precision == "bf16" or (precision == "auto" and native))


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """For training. It leaves the caller's generator alone."""
    with torch.random.fork_rng([device.index] if device.type == "cuda" else []), torch.enable_grad(), device_errors():
        torch.manual_seed(seed)
        yield


@contextmanager
def device_errors() -> Iterator[None]:
    """torch reports a lack of memory or a lost GPU as a RuntimeError, which would look like a bug."""
    try:
        yield
    except RuntimeError as error:
        if isinstance(error, torch.cuda.OutOfMemoryError) or "allocate memory" in str(error):
            raise DeviceError("out of memory; lower --batch-size, --max-length or the size of the network") from None
        if "CUDA" in str(error):
            raise DeviceError(f"the GPU failed: {str(error).splitlines()[0]}") from None
        raise
