"""Keeps users' text from acting on a terminal."""

import re

# Control characters, direction overrides, line separators and what is not a character.
_ACTIVE = "[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"


def printable(text: str) -> str:
    """The text, with each character that a terminal would act on written as a backslash escape."""
    return re.sub(_ACTIVE, lambda match: match[0].encode("unicode_escape").decode(), text)
