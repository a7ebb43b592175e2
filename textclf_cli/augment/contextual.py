"""Replaces a chosen word by what a masked language model, run by nlpaug, would put in its place."""

from textclf_cli.augment.dice import Draws, pick
from textclf_cli.augment.methods import Method, Settings
from textclf_cli.augment.words import Indexes, Words, cased_like
from textclf_cli.models.hub import encodable, loading
from textclf_cli.records.fields import Text
from textclf_cli.text.stop_words import NEGATIONS

DEFAULT_MODEL = "distilbert/distilbert-base-uncased"
GUESSES = 10
CONTEXT = 200  # characters on each side, which keeps the work linear in a text's length


class Contextual(Method):
    serial = True

    def __init__(self, rate: float, settings: Settings) -> None:
        super().__init__(rate, settings)
        name = settings.masked_model or DEFAULT_MODEL
        with loading(name, "--masked-model", settings.runtime) as device:
            # ContextualWordEmbsAug, which wraps this, rewrites the whole text as its tokenizer decodes it.
            from nlpaug.model.lang_models import FmTransformers

            self.model = FmTransformers(name, top_k=GUESSES, device=device, batch_size=1024)
        self.tokenizer = self.model.get_tokenizer()
        if self.tokenizer.tokenize(" a") == ["Ġa"]:  # tells nlpaug how a piece of a word differs from a whole one
            self.model.model_type = "roberta"

    def change(self, words: Words, chosen: Indexes, draws: Draws) -> list[Text]:
        spelt = words.spell(chosen)
        open_to_change = [index for index, word in enumerate(spelt) if _is_plain(word)]
        guesses = self.model.predict([self._masked(words, word) for word in chosen[open_to_change].tolist()])
        for index, guessed in zip(open_to_change, guesses, strict=True):
            word = spelt[index]
            options = [guess for guess in map(str.strip, guessed) if _is_plain(guess) and guess.lower() != word.lower()]
            spelt[index] = cased_like(word, pick(options or [word], draws[index]))
        return words.replace(chosen, spelt)

    def _masked(self, words: Words, word: int) -> str:
        (first, last), start, end = words.span_of_text(word), words.starts[word], words.ends[word]
        mask, width = self.tokenizer.mask_token, CONTEXT
        while True:
            sides = words.joined[max(first, start - width) : start], words.joined[end : min(last, end + width)]
            masked: str = mask.join(encodable(side).replace(mask, " ") for side in sides)
            if not width or len(self.tokenizer.tokenize(masked)) <= self.model.get_max_num_token():
                return masked
            width //= 2


def _is_plain(word: str) -> bool:
    """Negations neither come nor go, since that would change the label."""
    return word.isalpha() and word.lower() not in NEGATIONS
