"""What the methods that run a Hugging Face model share."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec

from textclf_cli.errors import ModelError, UsageError, quote
from textclf_cli.models.architecture import Runtime


@contextmanager
def loading(name: str, option: str, runtime: Runtime) -> Iterator[str]:
    """Gives the device to load a model to, and words a failure to load it."""
    if find_spec("transformers") is None:
        raise UsageError("this method needs transformers; run: pip install 'textclf-cli[transformers]'")
    import torch
    import transformers

    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    torch.set_num_threads(runtime.jobs)
    device = runtime.device if runtime.device != "auto" else "cuda" if torch.cuda.is_available() else "cpu"
    if device != "cpu" and int(device.partition(":")[2] or 0) >= torch.cuda.device_count():
        raise OSError(f"there is no device {device}; pass --device cpu")
    try:
        yield device
    except (MemoryError, UsageError):
        raise
    except Exception as error:  # transformers has no common type for a missing, damaged or unsuitable model
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        raise ModelError(f"cannot load {quote(name, 200)} ({cause}); name a model or a folder with {option}") from None


def encodable(text: str) -> str:
    """Without half emoji, which no outside tokenizer or command can take."""
    return text.encode(errors="ignore").decode()
