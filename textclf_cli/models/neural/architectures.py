"""The networks as architectures. torch is imported only when one is trained or restored, so help stays quick."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from textclf_cli.core.runtime import Runtime
from textclf_cli.data.labelled_rows import Task
from textclf_cli.models.architecture import Architecture, Job, Learner, Scorer
from textclf_cli.models.neural.settings import BoeSettings, CnnSettings, NetworkSettings, RnnSettings, VdcnnSettings
from textclf_cli.models.tensors import Tensors

if TYPE_CHECKING:
    from textclf_cli.models.neural.network import BuildNetwork, Network


def network_architecture(kind: type[NetworkSettings], build: "BuildNetwork", tokenizer: str = "word") -> Architecture:
    """The architecture that trains, saves and restores a network, given the classes of its settings and of itself."""

    def learner(job: Job, settings: NetworkSettings) -> Learner:
        from textclf_cli.models.neural.learner import NetworkLearner

        return NetworkLearner(job, settings, build)

    def restore(task: Task, saved: dict[str, Any], tensors: Tensors, runtime: Runtime) -> Scorer:
        from textclf_cli.models.neural.scorer import restore_network

        return restore_network(kind, build, task, saved, tensors, runtime)

    return Architecture(kind, learner, restore, tokenizer)


def lazily(name: str) -> "BuildNetwork":
    """Stands for the Network class "module:Class" of this package, and imports it when it is first built."""

    def build(settings: NetworkSettings, labels: int) -> "Network":
        network: Network = resolve_name(f"{__package__}.{name}")(settings, labels)
        return network

    return build


BOE = network_architecture(BoeSettings, lazily("boe:BagOfEmbeddings"))
RNN = network_architecture(RnnSettings, lazily("rnn:Recurrent"))
CNN = network_architecture(CnnSettings, lazily("cnn:Convolutional"))
VDCNN = network_architecture(VdcnnSettings, lazily("vdcnn:VeryDeep"), tokenizer="char")
