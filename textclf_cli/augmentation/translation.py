"""Back-translation: each line of a text makes a round trip, through models or through the user's command."""

import re
import subprocess
from collections.abc import Callable
from functools import partial

import numpy as np

from textclf_cli.augmentation.hash_rng import Keys
from textclf_cli.augmentation.methods import Method, Settings
from textclf_cli.augmentation.words import Indexes, Words
from textclf_cli.errors import DataError, quote
from textclf_cli.io.fields import Text
from textclf_cli.models.hub import encodable

Translate = Callable[[list[str]], list[str]]

# What is never sent: anything that some program takes for the end of a line, URLs and e-mail addresses.
_KEPT = re.compile(r"([\n\r\v\f\x1c-\x1e\x85\u2028\u2029]|(?<![\w.+-])(?:[\w.+-]+(?:://|@)|www\.)(?u:\S+))", re.ASCII)


class BackTranslation(Method):
    """Paraphrases by translating there and back. A text's first copy takes the first route, and so on."""

    serial = True

    def __init__(self, rate: float, settings: Settings) -> None:
        super().__init__(rate, settings)
        if settings.translator is not None:
            self.routes: list[Translate] = [partial(_run_command, settings.translator)]
        else:
            from textclf_cli.augmentation.translation_models import round_trips

            self.routes = round_trips(settings)
        self.variants = len(self.routes)
        self.rates = [rate]  # a second draw would give the same text
        self.recent: list[dict[str, str]] = [{} for _ in self.routes]  # another method's redraw asks again

    def apply(self, words: Words, keys: Keys, copy_numbers: Indexes, draw: int) -> list[Text]:
        texts = list(words.texts)
        for route in range(len(self.routes)):
            rows = np.flatnonzero(copy_numbers % len(self.routes) == route).tolist()
            cut = [_KEPT.split(_as_string(texts[row])) for row in rows]
            translations = self._translate(route, [line.strip() for parts in cut for line in parts[::2]])
            for row, parts in zip(rows, cut, strict=True):
                lines = [_translated(line, translations) for line in parts[::2]]
                if lines != parts[::2]:
                    parts[::2] = lines
                    texts[row] = "".join(parts) if isinstance(texts[row], str) else "".join(parts).split()
        return texts

    def _translate(self, route: int, lines: list[str]) -> dict[str, str]:
        """The round trip of each line that has a letter, reusing the last call's results."""
        known = self.recent[route]
        wanted = [line for line in dict.fromkeys(lines) if any(map(str.isalpha, line))]
        if new := [line for line in wanted if line not in known]:
            results = map(str.strip, self.routes[route](list(map(encodable, new))))
            kept = {line: known[line] for line in wanted if line in known}
            self.recent[route] = kept | dict(zip(new, results, strict=True))
        return self.recent[route]


def _as_string(text: Text) -> str:
    return text if isinstance(text, str) else " ".join(text)


def _translated(line: str, translations: dict[str, str]) -> str:
    """The line's translation, with the line's outer spaces. A line that came back blank stays as it was."""
    inside = line.strip()
    return line.replace(inside, translations.get(inside) or inside, 1)


def _run_command(command: str, lines: list[str]) -> list[str]:
    """Sends lines through a shell command. It runs once a batch, so one that buffers cannot stall the run."""
    sent = "".join(line + "\n" for line in lines).encode()
    done = subprocess.run(command, shell=True, input=sent, stdout=subprocess.PIPE)
    name = f"the translator {quote(command)}"
    if done.returncode:
        raise OSError(f"{name} failed with status {done.returncode}")
    try:
        results = done.stdout.decode().removesuffix("\n").split("\n") if done.stdout else []
    except UnicodeDecodeError:
        raise DataError(f"{name} wrote something other than UTF-8") from None
    if len(results) != len(lines):
        raise DataError(f"{name} wrote {len(results):,} lines for {len(lines):,}; it must write one for each")
    return results
