"""Finds WordNet's files where people have them, or fetches them once."""

import os
import sys
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from textclf_cli.core.cache import cache_folder
from textclf_cli.core.runtime import Notify
from textclf_cli.errors import DataError

SYSTEM_FOLDERS = ("/usr/share/wordnet", "/usr/share/wordnet-3.0/dict", "/usr/local/WordNet-3.0/dict")
# NLTK's own list, since importing nltk to ask takes longer than the whole command.
NLTK_FOLDERS = (
    "~/nltk_data",
    *(
        f"{prefix}/{middle}/nltk_data"
        for prefix in (sys.prefix, "/usr", "/usr/local")
        for middle in (".", "share", "lib")
    ),
)


def find_wordnet(notify: Notify) -> str:
    """The path of an installed WordNet. If there is none, fetches one into the user's cache."""
    cache = str(cache_folder() / "nltk_data")
    found = next(_installed(cache), None)
    if found is None:
        notify(f"fetching WordNet into {cache}, once")
        _download(cache)
        found = next(_installed(cache), None)
    if found is None:
        raise OSError(
            "WordNet is not installed and could not be fetched; run `sudo apt-get install wordnet-base` "
            "or `python -m nltk.downloader wordnet`, or pass --thesaurus PATH"
        )
    return found


def _installed(cache: str) -> Iterator[str]:
    places = [os.environ.get("WNSEARCHDIR"), *SYSTEM_FOLDERS]
    for folder in filter(None, [*os.environ.get("NLTK_DATA", "").split(os.pathsep), *NLTK_FOLDERS, cache]):
        places += [os.path.expanduser(f"{folder}/corpora/{name}") for name in ("wordnet", "wordnet.zip")]
    return (place for place in places if place and (os.path.isfile(f"{place}/data.noun") or zipfile.is_zipfile(place)))


def _download(cache: str) -> None:
    from nltk.downloader import Downloader

    os.makedirs(cache, exist_ok=True)
    with suppress(OSError, ValueError):
        for _ in Downloader().incr_download("wordnet", cache):  # unlike `download`, it prints nothing
            pass


def read_file(place: str, name: str) -> bytes:
    """Reads one of WordNet's files from a folder, or from NLTK's zip file."""
    try:
        if os.path.isdir(place):
            return Path(place, name).read_bytes()
        with zipfile.ZipFile(place) as archive:
            return archive.read(f"wordnet/{name}")
    except (FileNotFoundError, KeyError, zipfile.BadZipFile, zlib.error):
        raise damaged(place, name) from None


def damaged(place: str, name: str) -> DataError:
    """The error for a WordNet with a file missing or unreadable."""
    return DataError(f"{place}: this is not a whole WordNet: its file {name} is missing or damaged")
