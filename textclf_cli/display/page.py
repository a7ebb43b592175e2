"""The frame of a self-contained HTML page. It can load nothing, and run only its own script."""

import base64
import hashlib
import html
from importlib.resources import files

from textclf_cli.display.escaping import printable

CLOSING = b"</main></body></html>\n"


def escaped(text: str) -> str:
    """Users' text as HTML. Line breaks stay, and other control characters are shown as escapes."""
    return html.escape("\n".join(map(printable, text.replace("\r", "").replace("\t", " ").split("\n"))))


def _asset(name: str) -> str:
    return files("textclf_cli.display").joinpath(name).read_text(encoding="utf-8")


def opening(title: str, controls: str = "") -> bytes:
    """The page up to the start of its content, with its style, script and Content Security Policy."""
    script = _asset("page.js")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = f"default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{digest}'"
    return (
        f'<!doctype html>\n<html lang="en"><head><meta charset="utf-8"><title>{escaped(title)}</title>'
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<style>{_asset('page.css')}</style><script>{script}</script></head>"
        f"<body><header><h1>{escaped(title)}</h1>{controls}</header><main>\n"
    ).encode()
