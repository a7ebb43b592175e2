"""What all that runs a Hugging Face model shares."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from typing import Any

from textclf_cli.errors import DeviceError, ModelError, UsageError, quote
from textclf_cli.models.architecture import Runtime


def quiet_transformers() -> Any:
    if find_spec("transformers") is None:
        raise UsageError("this needs transformers; run: pip install 'textclf-cli[transformers]'")
    import transformers

    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    return transformers


def is_at_hand(name: str) -> bool:
    """Whether a model is a folder, or has its weights in the cache."""
    if os.path.exists(name) or find_spec("transformers") is None:
        return os.path.exists(name)
    from huggingface_hub import try_to_load_from_cache

    with suppress(ValueError):  # no name that the hub could have
        return isinstance(try_to_load_from_cache(name, "model.safetensors"), str)
    return False


@contextmanager
def loading(name: str, option: str, runtime: Runtime) -> Iterator[str]:
    """Gives the device to load a model to, and words a failure to load it."""
    quiet_transformers()
    from textclf_cli.models.neural.device import choose_device

    device = str(choose_device(runtime))
    try:
        yield device
    except (MemoryError, UsageError, DeviceError):
        raise
    except Exception as error:  # transformers has no common type for a missing, damaged or unsuitable model
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        raise ModelError(f"cannot load {quote(name, 200)} ({cause}); name a model or a folder with {option}") from None


def encodable(text: str) -> str:
    """Without half emoji, which no outside tokenizer or command can take."""
    return text.encode(errors="ignore").decode()
