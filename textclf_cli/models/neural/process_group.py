"""The processes that torchrun starts to train one network. A single process is a group of one."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeVar

import torch
from torch import Tensor, distributed, nn

from textclf_cli.core.runtime import Runtime
from textclf_cli.errors import DeviceError

Value = TypeVar("Value")


class ProcessGroup(NamedTuple):
    rank: int = 0
    size: int = 1

    @property
    def leads(self) -> bool:
        return self.rank == 0

    def broadcast(self, value: Value) -> Value:
        """The leader's value. Processes that decided for themselves could fall out of step, and hang."""
        box = [value]
        if self.size > 1:
            distributed.broadcast_object_list(box)
        return box[0]

    def average(self, values: Tensor) -> None:
        """Replaces the values, in place, by their mean over the processes (an all-reduce)."""
        if self.size > 1:
            distributed.all_reduce(values)
            values /= self.size

    def data_parallel(self, network: nn.Module) -> Any:
        """The network under DistributedDataParallel, which averages its gradients over the processes."""
        if self.size == 1:
            return network
        return nn.parallel.DistributedDataParallel(network, find_unused_parameters=True)


@contextmanager
def joined_process_group(runtime: Runtime, device: torch.device) -> Iterator[ProcessGroup]:
    """Joins the other training processes, if any: through NCCL on GPUs, and through Gloo on CPUs."""
    if runtime.processes == 1:
        yield ProcessGroup()
        return
    try:
        if device.type == "cuda":
            torch.cuda.set_device(device)
            distributed.init_process_group("nccl", device_id=device)  # or `barrier` would guess this process's GPU
        else:
            distributed.init_process_group("gloo")
        yield ProcessGroup(runtime.rank, runtime.processes)
        distributed.barrier()
        distributed.destroy_process_group()
    except RuntimeError as error:  # gloo's have no type of their own
        if isinstance(error, distributed.DistError) or "gloo" in str(error):
            raise DeviceError("lost touch with another training process; with --checkpoint, a rerun resumes") from None
        raise
