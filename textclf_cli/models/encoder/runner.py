"""What prediction needs from whatever computes an encoder's network, and the choice of who does."""

import ctypes
import os
import sys
from functools import partial
from importlib.util import find_spec
from typing import Protocol

from textclf_cli.core.arrays import Floats
from textclf_cli.core.runtime import Runtime
from textclf_cli.models.encoder.building import building
from textclf_cli.models.encoder.pieces import Pieces
from textclf_cli.models.encoder.pretrained import Pretrained
from textclf_cli.models.hub import quiet_transformers
from textclf_cli.models.neural.token_ids import TokenIds


class Runner(Protocol):
    """From pieces to one vector a text. It is called from several threads, and no text depends on another."""

    arithmetic: str  # names all that shows in its rounding, such as "torch-cpu-bfloat16"
    width: int  # of a vector

    def embed(self, pieces: TokenIds) -> Floats:
        """A row of unit length for each text. There is at least one text."""

    def attribute(self, pieces: TokenIds, directions: Floats) -> tuple[Floats, Floats]:
        """Each text's vector times its direction, and what each piece adds to that, for all texts end to end."""


def has_onnx() -> bool:
    """Whether ONNX Runtime is installed. Without it, every encoder runs on torch."""
    return all(find_spec(package) for package in ("onnx", "onnxruntime"))


def build_runner(pretrained: Pretrained, pieces: Pieces, precision: str, runtime: Runtime) -> Runner:
    """ONNX Runtime for an exported encoder on a CPU, in int8 if `precision` is auto and it holds; otherwise torch."""
    if pretrained.graph is None or precision == "bf16" or not has_onnx() or _uses_gpu(runtime):
        return _torch_runner(pretrained, pieces, precision, runtime)
    from textclf_cli.models.encoder.onnx_runner import OnnxRunner

    int8 = precision == "auto" and bool(pretrained.smoothing)
    return OnnxRunner(pretrained, int8, runtime.jobs, partial(_torch_runner, pretrained, pieces, "fp32", runtime))


def _torch_runner(pretrained: Pretrained, pieces: Pieces, precision: str, runtime: Runtime) -> Runner:
    quiet_transformers()  # so that its absence is not taken for a bad model
    from textclf_cli.models.encoder.torch_runner import TorchRunner
    from textclf_cli.models.neural.device import choose_device

    with building():
        return TorchRunner(pretrained, pieces, precision, choose_device(runtime))


def _uses_gpu(runtime: Runtime) -> bool:
    """Whether `--device` means a GPU. torch takes seconds to import, so it is asked only if there is a driver."""
    if runtime.device != "auto":
        return runtime.device != "cpu"
    if "torch" not in sys.modules and not _has_gpu_driver():
        return False
    import torch

    return torch.cuda.is_available()


def _has_gpu_driver() -> bool:
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return os.path.exists("/dev/kfd")  # AMD's GPUs, which torch also calls cuda
    return True
