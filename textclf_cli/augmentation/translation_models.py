"""Round trips through Hugging Face translation models: a pair such as Marian's, or one T5 for both ways."""

import re
import textwrap
from collections.abc import Callable
from functools import cache, partial
from itertools import islice

from textclf_cli.augmentation.methods import DEFAULT_TRANSLATION_MODEL, Settings
from textclf_cli.core.runtime import Runtime
from textclf_cli.errors import UsageError, quote
from textclf_cli.models.hub import load_with_tokenizer
from textclf_cli.models.neural.device import device_errors

OPTION = "--translation-model"
SENTENCES_AT_ONCE = 16
LONGEST_SENTENCE = 400  # characters; the models drop the end of much longer ones
# T5 is told the languages by name. Any other is named to it as the user wrote it.
LANGUAGES = {"en": "English", "de": "German", "fr": "French", "ro": "Romanian", "es": "Spanish", "it": "Italian"}
# A Marian model with several targets mostly knows them by ISO 639-3 codes, some with a script. The first found is used.
MARIAN_CODES = {
    "ar": "ara arb",
    "bg": "bul",
    "cs": "ces",
    "da": "dan",
    "de": "deu",
    "el": "ell",
    "en": "eng",
    "es": "spa",
    "fi": "fin",
    "fr": "fra",
    "he": "heb",
    "hi": "hin",
    "id": "ind",
    "it": "ita",
    "ja": "jpn",
    "ko": "kor kor_Hang",
    "nl": "nld",
    "pl": "pol",
    "pt": "por",
    "ro": "ron",
    "ru": "rus",
    "sv": "swe",
    "tr": "tur",
    "uk": "ukr",
    "vi": "vie",
    "zh": "cmn_Hans cmn zho",
}
_TARGET_MARK = re.compile(r">>\w+<<")
_BETWEEN_SENTENCES = re.compile(r"(?<=[.!?])\s+(?![a-z\s])|(?<=[。！？])")


class Translator:
    """One sequence-to-sequence model, decoded greedily."""

    def __init__(self, name: str, runtime: Runtime) -> None:
        self.name = name
        self.model, self.tokenizer = load_with_tokenizer("AutoModelForSeq2SeqLM", name, OPTION, runtime)
        self.is_t5 = "t5" in self.model.config.model_type
        self.target_codes = [piece[2:-2] for piece in self.tokenizer.get_vocab() if _TARGET_MARK.fullmatch(piece)]

    def prompt(self, source: str, target: str) -> str:
        """What goes before each sentence to say which language is wanted. A model with one target needs nothing."""
        if self.is_t5:
            return f"translate {LANGUAGES.get(source, source)} to {LANGUAGES.get(target, target)}: "
        if not self.target_codes:
            return ""
        for code in (target, *MARIAN_CODES.get(target, "").split()):
            if code in self.target_codes:
                return f">>{code}<< "
        raise UsageError(
            f"{quote(self.name, 200)} translates into several languages, and none is called {quote(target)}; "
            f"name the models with {OPTION}, and the language as one of {quote(sorted(self.target_codes), 400)}"
        )

    @device_errors()
    def translate(self, sentences: list[str], source: str, target: str) -> list[str]:
        """The translation of each sentence, or an empty string where the model did not finish."""
        prompt = self.prompt(source, target)
        results = {"": ""}
        distinct = dict.fromkeys(sentence for sentence in sentences if sentence)
        waiting = iter(sorted(distinct, key=len))  # like lengths need less padding
        while some := list(islice(waiting, SENTENCES_AT_ONCE)):
            tokens = self.tokenizer(
                [prompt + text for text in some], return_tensors="pt", padding=True, truncation=True
            )
            limits = (2 * tokens["attention_mask"].sum(dim=1) + 10).clamp(max=500).tolist()
            outputs = self.model.generate(
                **tokens.to(self.model.device), max_new_tokens=max(limits), num_beams=1, do_sample=False
            )
            for text, output, limit in zip(some, outputs, limits, strict=True):
                # A model that does not stop is repeating itself. Each has its own limit, whatever its neighbours.
                finished = self.tokenizer.eos_token_id in output[1:limit].tolist()
                results[text] = self.tokenizer.decode(output, skip_special_tokens=True) if finished else ""
        return [results[text] for text in sentences]


def round_trips(settings: Settings) -> list[Callable[[list[str]], list[str]]]:
    """For each pivot language, a function that translates lines into it and back."""
    names = settings.translation_models or [DEFAULT_TRANSLATION_MODEL]
    load = cache(partial(Translator, runtime=settings.runtime))

    def one_way(pattern: str, source: str, target: str) -> Translator:
        return load(pattern.replace("{from}", source).replace("{to}", target))

    trips: list[Callable[[list[str]], list[str]]] = []
    for pivot in settings.pivots:
        there, back = one_way(names[0], settings.language, pivot), one_way(names[-1], pivot, settings.language)
        if there is back and not there.is_t5:
            raise UsageError(
                f"{quote(names[0])} is not a T5, which translates both ways; "
                f"give {OPTION} twice, there and back, or put {{from}} and {{to}} in the name"
            )
        trips.append(partial(_round_trip, there, back, settings.language, pivot))
    return trips


def _round_trip(there: Translator, back: Translator, language: str, pivot: str, lines: list[str]) -> list[str]:
    cut = [
        [piece for sentence in _BETWEEN_SENTENCES.split(line) for piece in textwrap.wrap(sentence, LONGEST_SENTENCE)]
        for line in lines
    ]
    sentences = [sentence for line in cut for sentence in line]
    results = iter(back.translate(there.translate(sentences, language, pivot), pivot, language))
    returned = [[next(results).strip() or sentence for sentence in line] for line in cut]
    return ["" if new == old else " ".join(new) for old, new in zip(cut, returned, strict=True)]  # blank keeps the line
