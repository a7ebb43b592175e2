"""The phrases by which a message's wrapping is known: reply marks, tags, greetings, signatures and footers.

Saved models and `split --hash` depend on these lists. The rules that use them are in wrapping_kernel.py.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray

from textclf_cli.data import wrapping_kernel
from textclf_cli.io.fields import Text
from textclf_cli.text.alphabet import alphabet
from textclf_cli.text.scanner_kernel import Scanner
from textclf_cli.text.tokenizer import WORDS

# What mail programs and gateways put before a subject.
MARKS = "re|fw|fwd|aw|wg|sv|tr|rv|res|enc|antw|odp|ynt|external|external email|ext|extern|spam|subject|urgent|fyi"
GREETINGS = (
    "hi|hello|hey|dear|greetings|good morning|good afternoon|good evening|good day|to whom it may concern|"
    "hallo|guten tag|guten morgen|sehr geehrte|sehr geehrter|liebe|lieber|bonjour|bonsoir|salut|hola|buenos días|"
    "buenas tardes|estimado|estimada|estimados|olá|bom dia|boa tarde|prezado|prezados|ciao|buongiorno|gentile|"
    "beste|geachte|hej|merhaba|dzień dobry|привет|здравствуйте|добрый день"
)
# These also occur within messages, so they start a signature only if no more than a name follows on their line.
CLOSINGS = (
    "thanks|thank you|many thanks|thanks a lot|thanks in advance|thank you in advance|thank you very much|thx|"
    "cheers|best|all the best|best wishes|regards|sincerely|yours|danke|vielen dank|gruß|merci|gracias|saludos|"
    "obrigado|obrigada|grazie|saluti|bedankt|groeten|teşekkürler|спасибо"
)
FOOTERS = (
    "best regards|kind regards|warm regards|thanks and regards|thanks & regards|yours sincerely|yours faithfully|"
    "sent from my iphone|sent from my ipad|sent from my android|sent from my samsung|sent from my galaxy|"
    "sent from my blackberry|sent from my mobile|sent from my phone|sent from outlook|get outlook for|"
    "this email is confidential|this e-mail is confidential|this message is confidential|this email and any|"
    "this e-mail and any|this message and any|confidentiality notice|mit freundlichen grüßen|viele grüße|"
    "von meinem iphone gesendet|cordialement|envoyé de mon|atentamente|enviado desde mi|atenciosamente|"
    "cordiali saluti|met vriendelijke groet|saygılarımla|z poważaniem|с уважением"
)
# What comes before a quoted message is not the end of the text.
QUOTE_HEADS = "wrote:|from:|original message|forwarded message|schrieb|a écrit|escribió"


@cache
def phrases() -> wrapping_kernel.Phrases:
    """All the lists, in the form that the kernels take."""
    table = wrapping_kernel.Phrases()
    lists = {"mark": MARKS, "greeting": GREETINGS, "closing": CLOSINGS, "footer": FOOTERS, "quote": QUOTE_HEADS}
    for kind, listed in lists.items():
        table.add(WORDS.scanner(listed.split("|")), kind)
    return table


def line_scanner(texts: Sequence[Text]) -> Scanner:
    """A scanner of words that also knows where lines break."""
    scanner = WORDS.scanner(texts)
    wrapping_kernel.keep_line_breaks(scanner, _letters_with_line_feed())
    return scanner


@cache
def _letters_with_line_feed() -> NDArray[np.uint32]:
    letters = np.array(alphabet(False)[0])
    letters[ord("\n")] = ord("\n")
    return letters
