"""Where torch computes, in what precision, and what to say when the device fails."""

import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch

from textclf_cli.core.runtime import Runtime
from textclf_cli.errors import DeviceError, UsageError
from textclf_cli.models.neural.threads import set_threads

# Most failures of a device have no type of their own, so they are known by their words.
_GPU_FULL = re.compile(r"out of memory|_ALLOC_FAILED")
_GPU_FAILED = re.compile(r"CUDA|(?i:cudnn|cublas|cusolver)|unable to find an engine")


@contextmanager
def device_errors() -> Iterator[None]:
    """Turns a full or failing device into DeviceError. It also works as a decorator.

    torch raises RuntimeError for these, which would otherwise look like a bug or a bad model.
    """
    try:
        yield
    except RuntimeError as error:
        message = str(error).strip()
        advice = "in training, lower --batch-size, --max-length or the size of the network"
        if isinstance(error, torch.cuda.OutOfMemoryError) or _GPU_FULL.search(message):
            raise DeviceError(f"the GPU is out of memory; free it or pass --device cpu, or {advice}") from None
        if "allocate memory" in message:
            raise DeviceError(f"out of memory; {advice}") from None
        if _GPU_FAILED.search(message):
            raise DeviceError(f"the GPU failed ({message.splitlines()[0]}); try again, or pass --device cpu") from None
        raise


def choose_device(runtime: Runtime) -> torch.device:
    """The device that `--device` means for this process. Also sets the number of torch's threads."""
    set_threads(runtime.jobs)
    if runtime.device == "cpu" or (runtime.device == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    return torch.device("cuda", _gpu_number(runtime))


def _gpu_number(runtime: Runtime) -> int:
    """The GPU that is named, or else the first. Each process that torchrun starts on a machine gets its own."""
    named = runtime.device.partition(":")[2]
    count = torch.cuda.device_count()
    if int(named or 0) >= count:
        cause = f"torch sees {count} GPUs" if count or torch.version.cuda else "this build of torch has no CUDA"
        raise DeviceError(f"--device {runtime.device} is not there: {cause}; pass --device cpu")
    if runtime.processes == 1:
        return int(named or 0)
    local_rank = int(os.environ.get("LOCAL_RANK", 0))
    local_processes = int(os.environ.get("LOCAL_WORLD_SIZE", local_rank + 1))
    if named and local_processes > 1:
        raise UsageError(
            f"--device {runtime.device} would put {local_processes} processes on one GPU; "
            "pass --device cuda, and choose the GPUs with CUDA_VISIBLE_DEVICES"
        )
    if local_processes > count:
        raise DeviceError(
            f"{local_processes} processes on this machine need a GPU each, but torch sees {count}; "
            f"pass --nproc-per-node {count} to torchrun, or --device cpu"
        )
    return int(named or local_rank)


def has_fast_bf16(device: torch.device) -> bool:
    """Whether the hardware computes in bfloat16. Where it does not, bfloat16 is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    if hasattr(torch.cpu, "get_capabilities"):
        return bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return torch.cpu._is_avx512_bf16_supported()  # older releases have no public way to ask


def autocast(device: torch.device, precision: str) -> torch.autocast:
    """Mixed precision as `--precision` asks. bfloat16 has the range of float32, so it needs no loss scaling."""
    native = device.type == "cuda" and has_fast_bf16(device)
    return torch.autocast(device.type, torch.bfloat16, enabled=precision == "bf16" or (precision == "auto" and native))


@contextmanager
def full_float32() -> Iterator[None]:
    """Stops cuDNN from rounding the inputs of convolutions and recurrent layers to TF32, as it does by default."""
    cudnn: Any = torch.backends.cudnn
    with ExitStack() as stack:
        if hasattr(cudnn, "conv"):  # once a program has used these newer settings, reading `allow_tf32` raises
            stack.enter_context(_changed(cudnn.conv, "fp32_precision", "ieee"))
            stack.enter_context(_changed(cudnn.rnn, "fp32_precision", "ieee"))
        else:
            stack.enter_context(_changed(cudnn, "allow_tf32", False))
        yield


@contextmanager
def without_cudnn() -> Iterator[None]:
    """Makes torch use its own kernels. `cudnn.flags` would too, but it reads `allow_tf32`, which can raise."""
    with _changed(torch.backends.cudnn, "enabled", False):
        yield


@contextmanager
def _changed(settings: object, name: str, value: object) -> Iterator[None]:
    """Changes one of torch's global settings for a while. They belong to the program that calls us."""
    before = getattr(settings, name)
    setattr(settings, name, value)
    try:
        yield
    finally:
        setattr(settings, name, before)


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Seeds torch and turns gradients on, for training. The caller's random state is put back afterwards."""
    with device_errors(), torch.random.fork_rng([device.index] if device.type == "cuda" else []), torch.enable_grad():
        torch.manual_seed(seed)
        yield
