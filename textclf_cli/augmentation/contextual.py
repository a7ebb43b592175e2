"""Replaces a chosen word by what a masked language model would put in its place."""

import torch

from textclf_cli.augmentation.hash_rng import Draws, pick
from textclf_cli.augmentation.methods import DEFAULT_MASKED_MODEL, Method, Settings
from textclf_cli.augmentation.words import Indexes, Words, cased_like
from textclf_cli.errors import ModelError, quote
from textclf_cli.io.fields import Text
from textclf_cli.models.hub import encodable, load_with_tokenizer
from textclf_cli.models.neural.device import device_errors
from textclf_cli.text.stop_words import NEGATIONS

OPTION = "--masked-model"
GUESSES = 10
SPARE_POSITIONS = 10  # for the model's special tokens
CONTEXT = 200  # characters on each side, which keeps the work linear in a text's length


class Contextual(Method):
    """Contextual augmentation (Kobayashi, 2018), with a masked language model such as BERT."""

    serial = True

    def __init__(self, rate: float, settings: Settings) -> None:
        super().__init__(rate, settings)
        name = settings.masked_model or DEFAULT_MASKED_MODEL
        self.model, self.tokenizer = load_with_tokenizer("AutoModelForMaskedLM", name, OPTION, settings.runtime)
        if self.tokenizer.mask_token is None:
            raise ModelError(f"{quote(name, 200)} has no mask token; name a masked language model with {OPTION}")
        self.most_pieces = getattr(self.model.config, "max_position_embeddings", 512) - SPARE_POSITIONS
        self.marks_word_starts = self.tokenizer.tokenize(" a") == ["Ġa"]  # as RoBERTa's does, with a space

    def change(self, words: Words, chosen: Indexes, draws: Draws) -> list[Text]:
        spelt = words.spell(chosen)
        open_to_change = [index for index, word in enumerate(spelt) if _is_plain(word)]
        guesses = [self._guesses(self._masked(words, word)) for word in chosen[open_to_change].tolist()]
        for index, guessed in zip(open_to_change, guesses, strict=True):
            word = spelt[index]
            options = [guess for guess in map(str.strip, guessed) if _is_plain(guess) and guess.lower() != word.lower()]
            spelt[index] = cased_like(word, pick(options or [word], draws[index]))
        return words.replace(chosen, spelt)

    @device_errors()
    def _guesses(self, masked: str) -> list[str]:
        """The likeliest pieces in the mask's place. Each text runs alone, so that no padding shows in its result."""
        pieces = self.tokenizer(masked, return_tensors="pt").to(self.model.device)
        place = pieces["input_ids"][0].tolist().index(self.tokenizer.mask_token_id)
        with torch.no_grad():
            best = self.model(**pieces).logits[0, place].topk(GUESSES).indices.tolist()
        guesses = [self.tokenizer.decode([piece]) for piece in best]
        return [guess for guess in guesses if guess.startswith(" ") or not self.marks_word_starts]

    def _masked(self, words: Words, word: int) -> str:
        """The text round a word, with the mask in the word's place, cut to fit the model."""
        first, last = words.span_of_text(word)
        start, end = words.starts[word], words.ends[word]
        mask = self.tokenizer.mask_token
        width = CONTEXT
        while True:
            sides = words.joined[max(first, start - width) : start], words.joined[end : min(last, end + width)]
            masked: str = mask.join(encodable(side).replace(mask, " ") for side in sides)
            if not width or len(self.tokenizer.tokenize(masked)) <= self.most_pieces:
                return masked
            width //= 2


def _is_plain(word: str) -> bool:
    """Whether a word may be replaced or be a replacement: letters only, and no negation."""
    return word.isalpha() and word.lower() not in NEGATIONS
