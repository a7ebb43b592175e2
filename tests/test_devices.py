"""Failing GPUs, GPUs under torchrun, and containers. Each is stood in for by a mock."""

import errno
import os
from pathlib import Path
from unittest import mock

import pytest
import torch
from helpers import ROOT, small_variant, topic_rows
from pretend_cuda import PretendCuda, names_cuda, pretend_cuda

import textclf_cli
from textclf_cli.core import cpu_quota
from textclf_cli.core.runtime import Runtime
from textclf_cli.core.threads import cores_for
from textclf_cli.data.inputs import Inputs
from textclf_cli.errors import DeviceError, UsageError
from textclf_cli.io.output import open_file
from textclf_cli.models.model import load_model
from textclf_cli.models.neural import cnn
from textclf_cli.models.neural.device import choose_device, device_errors
from textclf_cli.models.neural.process_group import joined_process_group

pytestmark = pytest.mark.filterwarnings("ignore:PyTorch was compiled without cuDNN")
ON_CUDA = Runtime(jobs=1, device="cuda")


def saved(name):
    return str(ROOT / f"tests/saved_models/format1-{name}.tclf")


@pytest.mark.parametrize(
    ("message", "says"),
    [
        ("CUDA error: out of memory", "the GPU is out of memory"),
        ("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`", "the GPU is out of memory"),
        ("cuDNN error: CUDNN_STATUS_EXECUTION_FAILED", "the GPU failed .cuDNN error"),
        ("Unable to find a valid cuDNN algorithm to run convolution", "the GPU failed"),
        ("GET was unable to find an engine to execute this computation", "the GPU failed"),
        ("DefaultCPUAllocator: can't allocate memory: you tried to allocate 9 bytes", "^out of memory"),
    ],
)
def test_a_devices_failure_is_a_device_error(message, says):
    with pytest.raises(DeviceError, match=says), device_errors():
        raise RuntimeError(message)


def test_a_bug_stays_a_bug():
    with pytest.raises(RuntimeError), device_errors():
        torch.ones(2) + torch.ones(3)


def fill_the_gpu(monkeypatch):
    """From now on, nothing more can be moved to the pretend device."""
    moved = PretendCuda.moved

    def refusing(device, method, tensor, args, kwargs):
        if any(map(names_cuda, args)):
            raise torch.cuda.OutOfMemoryError("CUDA out of memory")
        return moved(device, method, tensor, args, kwargs)

    monkeypatch.setattr(PretendCuda, "moved", refusing)


@pytest.mark.parametrize("name", ["boe", "rnn", "cnn-char", "vdcnn", "rbf", "encoder"])
def test_a_full_gpu_is_neither_a_bad_model_nor_a_bug(name, monkeypatch):
    options = small_variant(name.removesuffix("-char"), Path.cwd())
    with pretend_cuda():
        model = load_model(saved(name), ON_CUDA)
        fill_the_gpu(monkeypatch)
        for use in (
            lambda: model.predict(["soup"]),
            lambda: textclf_cli.explanations(model, ["soup"]),
            lambda: model.scorer.embed(Inputs(["soup"])),
            lambda: load_model(saved(name), ON_CUDA),
            lambda: textclf_cli.train(topic_rows(30), device="cuda", **options),
        ):
            with pytest.raises(DeviceError, match="out of memory"):
                use()


def test_prediction_turns_tf32_off_and_leaves_the_programs_settings(monkeypatch):
    cudnn, forward, seen = torch.backends.cudnn, cnn.Convolutional.forward, set()

    def watched(*arguments):
        seen.add((cudnn.conv.fp32_precision, cudnn.rnn.fp32_precision) if cudnn.enabled else "no cuDNN")
        return forward(*arguments)

    monkeypatch.setattr(cnn.Convolutional, "forward", watched)
    monkeypatch.setattr(cudnn.rnn, "fp32_precision", "ieee")  # unlike settings make `allow_tf32` raise
    textclf_cli.explanations(textclf_cli.load(saved("cnn-char")), ["soup"])
    assert seen == {("ieee", "ieee"), "no cuDNN"}
    assert (cudnn.conv.fp32_precision, cudnn.rnn.fp32_precision, cudnn.enabled) == ("tf32", "ieee", True)


def under_torchrun(device, local_rank, local_processes, gpus):
    environment = {"LOCAL_RANK": str(local_rank), "LOCAL_WORLD_SIZE": str(local_processes)}
    with mock.patch.dict(os.environ, environment), mock.patch("torch.cuda.device_count", lambda: gpus):
        return str(choose_device(Runtime(device=device, processes=4)))


def test_each_process_gets_a_gpu_of_its_own():
    assert [under_torchrun("cuda", rank, 2, gpus=2) for rank in (0, 1)] == ["cuda:0", "cuda:1"]
    assert under_torchrun("cuda:1", 0, 1, gpus=2) == "cuda:1"  # one process on each machine
    with pytest.raises(UsageError, match="2 processes on one GPU"):
        under_torchrun("cuda:0", 0, 2, gpus=2)
    for rank in range(4):
        with pytest.raises(DeviceError, match="--nproc-per-node 2"):
            under_torchrun("cuda", rank, 4, gpus=2)


def test_nccl_is_told_the_gpu():
    device = torch.device("cuda", 1)
    with (
        mock.patch("textclf_cli.models.neural.process_group.distributed") as distributed,
        mock.patch("torch.cuda.set_device"),
    ):
        with joined_process_group(Runtime(rank=1, processes=2), device):
            distributed.init_process_group.assert_called_once_with("nccl", device_id=device)
        distributed.barrier.assert_called_once()


@pytest.mark.parametrize(
    ("groups", "files", "cores"),
    [
        ("0::/", {"cpu.max": "200000 100000"}, 2),
        ("0::/", {"cpu.max": "max 100000"}, 64),
        ("0::/", {"cpu.max": "50000 100000"}, 1),
        ("0::/pod/box", {"pod/cpu.max": "250000 100000", "pod/box/cpu.max": "800000 100000"}, 3),
        ("0::/as/the/host/calls/it", {"cpu.max": "400000 100000"}, 4),
        ("2:cpu,cpuacct:/", {"cpu,cpuacct/cpu.cfs_quota_us": "300000", "cpu,cpuacct/cpu.cfs_period_us": "100000"}, 3),
        ("2:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 64),
        ("", {}, 64),
    ],
    ids=str,
)
def test_the_default_jobs_keep_to_a_cpu_quota(groups, files, cores, monkeypatch):
    for name, content in (files | {"own": groups}).items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(content + "\n")
    monkeypatch.setattr(cpu_quota, "OWN_GROUPS", Path("own"))
    monkeypatch.setattr(cpu_quota, "GROUPS", Path.cwd())
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    assert cores_for(None) == cores and cores_for(9) == 9


def test_a_file_is_replaced_though_its_owner_is_unknown_in_the_container():
    Path("out").write_text("old")
    with mock.patch("os.fchown", side_effect=OSError(errno.EINVAL, "Invalid argument")), open_file("out") as sink:
        sink.write(b"new")
    assert Path("out").read_text() == "new"
