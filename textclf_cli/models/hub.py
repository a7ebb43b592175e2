"""Finds and loads Hugging Face models, for the encoder and for augmentation, without running their code."""

import logging
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from textclf_cli.core.runtime import Runtime
from textclf_cli.errors import DeviceError, ModelError, UsageError, quote

NEVER_KEPT = ("_", "auto_map", "custom_pipelines", "quantization_config", "transformers_")


def quiet_transformers() -> Any:
    """Imports transformers, silenced and kept from running code from the hub. Nothing else imports it."""
    if find_spec("transformers") is None:
        raise UsageError("this needs transformers; run: pip install 'textclf-cli[transformers]'")
    os.environ["USE_HUB_KERNELS"] = "NO"  # or on a GPU it swaps layers for code that it downloads
    import transformers

    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    return transformers


def is_at_hand(name: str) -> bool:
    """Whether a model is a folder, or has its weights in the cache."""
    if os.path.exists(name):
        return True
    if find_spec("transformers") is None:
        return False
    from huggingface_hub import try_to_load_from_cache

    with suppress(ValueError):  # no name that the hub could have
        return isinstance(try_to_load_from_cache(name, "model.safetensors"), str)
    return False


def local_folder(name: str) -> Path | None:
    """The folder that has a model's files, if it is one or is in the cache."""
    if os.path.isdir(name):
        return Path(name)
    config = model_file(name, "config.json") if is_at_hand(name) else None
    return Path(config).parent if config else None


def model_file(name: str, filename: str) -> str | None:
    """The path of one of a model's files, from its folder, the cache or the hub. None if it cannot be had."""
    if os.path.exists(name):
        path = os.path.join(name, filename)
        return path if os.path.isfile(path) else None
    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from huggingface_hub.errors import EntryNotFoundError

    cached = try_to_load_from_cache(name, filename)
    if cached is not None:  # its path, or a mark that the hub has no such file
        return cached if isinstance(cached, str) else None
    with suppress(EntryNotFoundError):  # also raised offline
        return str(hf_hub_download(name, filename))
    return None


@contextmanager
def loading(name: str, option: str, runtime: Runtime) -> Iterator[str]:
    """Gives the device to load a model to, and turns a failure to load it into a ModelError that names `option`."""
    quiet_transformers()
    from textclf_cli.models.neural.device import choose_device, device_errors

    device = str(choose_device(runtime))
    with naming_failures(name, option), device_errors():
        yield device


@contextmanager
def naming_failures(name: str, option: str) -> Iterator[None]:
    """Turns a failure to load a model into a ModelError that names `option`."""
    try:
        yield
    except (MemoryError, UsageError, DeviceError):
        raise
    except Exception as error:  # transformers has no common type for a missing, damaged or unsuitable model
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        if "trust_remote_code" in str(error):  # its advice is to allow that
            cause = "it needs code of its own, which is never run"
        raise ModelError(f"cannot load {quote(name, 200)} ({cause}); name a model or a folder with {option}") from None


def load_with_tokenizer(auto_class: str, name: str, option: str, runtime: Runtime) -> tuple[Any, Any]:
    """A model on its device, and its tokenizer. `auto_class` names a class such as AutoModelForMaskedLM."""
    with loading(name, option, runtime) as device, warnings.catch_warnings(action="ignore"):
        config, tokenizer = config_and_tokenizer(name)
        kind = getattr(quiet_transformers(), auto_class)
        return kind.from_pretrained(name, config=config, trust_remote_code=False).to(device), tokenizer


def config_and_tokenizer(name: str, local_files_only: bool = False) -> tuple[Any, Any]:
    """A model's configuration, less what names code, and its tokenizer."""
    transformers = quiet_transformers()
    # Unless told, transformers asks on stdout whether to run a model's code, and takes a record for the answer.
    options = {"trust_remote_code": False, "local_files_only": local_files_only}
    config = transformers.AutoConfig.from_pretrained(name, **options)
    tokenizer = transformers.AutoTokenizer.from_pretrained(name, **options)
    if len(tokenizer) <= len(tokenizer.all_special_ids):  # what transformers makes of missing files
        raise ModelError("it has no tokenizer")
    return transformers.AutoConfig.for_model(**without_code(config.to_dict())), tokenizer


def without_code(config: dict[str, Any]) -> dict[str, Any]:
    """A configuration without the entries that name paths, or code to fetch, such as a kernel for attention."""
    return {
        name: value
        for name, value in config.items()
        if not name.startswith(NEVER_KEPT) and not name.endswith(("_implementation", "path"))
    }


def encodable(text: str) -> str:
    """The text without lone surrogates (half emoji), which no outside tokenizer or command can take."""
    return text.encode(errors="ignore").decode()
