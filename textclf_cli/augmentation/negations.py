"""Tells which words negate. No method may drop, garble, move or add one, since the copy keeps its source's label."""

import re
from functools import lru_cache

from textclf_cli.core.unicode import composed
from textclf_cli.text.stop_words import NEGATIONS

# All languages apply at once: texts are often mixed, and sparing a word by mistake does no harm.
_OTHER_LANGUAGES = {
    "Chinese": "不 没 沒 无 無 别 別 未 非 勿",
    "Dutch": "niet geen nooit niets niemand nergens zonder",
    "French": "ne pas non jamais rien aucun aucune ni sans",
    "German": "nicht kein keine keinem keinen keiner keines nein nie niemals nichts weder ohne",
    "Hebrew": "לא אין בלי",
    "Hindi": "नहीं न मत nahi nahin",
    "Italian": "non mai niente nulla nessun nessuna nessuno né senza",
    "Polish": "nie nigdy nic nikt żaden bez",
    "Portuguese": "não nao nunca nada nenhum nenhuma ninguém nem sem",
    "Russian": "не нет ни никогда ничего никто нельзя без",
    "Spanish": "nunca jamás nada nadie ningún ninguna ninguno tampoco sin",
    "Turkish": "değil yok hiç asla hayır",
    "Ukrainian": "ні немає ніколи нічого ніхто",
}
_CUT_CONTRACTIONS = {"nt", "don", "didn", "doesn", "isn", "wasn"}  # as in `didn t`, from text that was cleaned
_WORDS = NEGATIONS | _CUT_CONTRACTIONS | set(" ".join(_OTHER_LANGUAGES.values()).split())
_APOSTROPHES = str.maketrans("’‘ʼ´`", "'''''")
_PARTS = re.compile(r"[\s▁,.:;!?/-]+")


@lru_cache(1 << 16)
def is_negation(word: str) -> bool:
    """Whether a word negates, or is a phrase or compound with a negation in it, such as `not-so-good`."""
    parts = _PARTS.split(composed(word).lower().translate(_APOSTROPHES))
    return any(part in _WORDS or "n't" in part or part.startswith("n'") for part in parts)  # the last is French
