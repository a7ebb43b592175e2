"""What prediction needs from whatever computes an encoder's network, and the choice of who does."""

from collections.abc import Callable
from functools import partial
from typing import Protocol

from textclf_cli.core.runtime import Runtime
from textclf_cli.models.encoder.head import Floats
from textclf_cli.models.encoder.pieces import Pieces
from textclf_cli.models.encoder.pretrained import Pretrained
from textclf_cli.models.hub import quiet_transformers
from textclf_cli.models.neural.token_ids import TokenIds


class Runner(Protocol):
    """From pieces to one vector a text. It is called from several threads, and no text depends on another."""

    arithmetic: str  # names all that shows in its rounding, such as "torch-cpu-bfloat16"

    def embed(self, pieces: TokenIds) -> Floats:
        """A row of unit length for each text. There is at least one text."""

    def attribute(self, pieces: TokenIds, directions: Floats) -> tuple[Floats, Floats]:
        """Each text's vector times its direction, and what each piece adds to that, for all texts end to end."""


BuildRunner = Callable[[Pretrained, Pieces, str], Runner]  # the last is `--precision`


def choose_runner(runtime: Runtime) -> BuildRunner:
    """The builder of runners for the device that was asked for. Only this imports torch and transformers."""
    from textclf_cli.models.encoder.torch_runner import TorchRunner
    from textclf_cli.models.neural.device import choose_device

    quiet_transformers()  # so that its absence is not taken for a bad model
    return partial(TorchRunner, device=choose_device(runtime))
