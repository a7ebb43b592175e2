"""The options that say how to read a file. Only `convert` has them; other commands print its line."""

import codecs
import re
import shlex
from dataclasses import dataclass, field

from textclf_cli.errors import UsageError
from textclf_cli.io.formats.sniffing import Format
from textclf_cli.io.formats.table_input import TableOptions
from textclf_cli.io.formats.wrong_format import STDIN_NAME

_VALUE = r"""(?:'[^']*'|"'"|[^\s,;'"`]|,(?=\S))+"""  # one word of a shell
_OPTION = re.compile(
    rf"--(?:(?:columns|header|from|sheet) {_VALUE}|(?:delimiter|encoding)(?: {_VALUE})?"
    r"|no-quotes|pad|backslash-escapes|(?:no-)?multiline)"
)
_FOREIGN_BYTES = re.compile(rb"[\x80-\xff]+")
_FOREIGN_RUN = re.compile(rb"[\x80-\xff]{3,}")
MOST_LINES = 3


@dataclass(frozen=True)
class ReadOptions:
    format: Format | None = None  # by default, what each file looks like
    encoding: str = "utf-8"
    table: TableOptions = field(default_factory=TableOptions)
    sheet: str | None = None

    @property
    def is_for_a_table(self) -> bool:
        """Whether an option shows that a text file is CSV or TSV. `--multiline` is for fastText's lines too."""
        return self.table != TableOptions(multiline=self.table.multiline)

    def check_none_for(self, name: str, kind: str, but_sheets: bool = False) -> None:
        """Refuses the options for text, and unless `but_sheets` also `--sheet`, `--header` and `--columns`."""
        table = TableOptions(columns=self.table.columns, header=self.table.header)
        if self != (ReadOptions(table=table, sheet=self.sheet) if but_sheets else ReadOptions()):
            takes = "only --sheet, --header and --columns" if but_sheets else "none"
            raise UsageError(f"{name} is {kind}, which takes {takes} of the options that say how to read a file")


def with_convert_lines(cause: str, name: str, start: bytes) -> str:
    """Adds to a message the `convert` line for each reading option that it names. `start` is the file's first bytes."""
    if "textclf convert" in cause:
        return cause
    files = [] if name == STDIN_NAME else [shlex.quote(f"./{name}" if name.startswith("-") else name)]
    options = dict.fromkeys(_completed(option, start) for option in _OPTION.findall(cause))
    lines = [f"`{' '.join(['textclf convert', option, *files])}`" for option in options if option]
    return f"{cause}; pipe it in through {' or '.join(lines[:MOST_LINES])}" if lines else cause


def _completed(option: str, start: bytes) -> str | None:
    """An option with a value that can be run, or None if the message gives no such value."""
    name, _, value = option.partition(" ")
    if name == "--encoding" and not _is_encoding(value):
        return f"--encoding {_likely_encoding(start)}"
    try:
        words = shlex.split(value)
    except ValueError:
        return None
    if value.startswith(("NAME", "LINE", "FORMAT")):  # a placeholder
        return f"--columns {value}" if name == "--columns" else None
    if name == "--delimiter" and not (words == ["tab"] or list(map(len, words)) == [1]):
        return None
    return shlex.join([name, *words])


def _is_encoding(name: str) -> bool:
    try:
        return bool(codecs.lookup(name))
    except (LookupError, ValueError):
        return False


def _likely_encoding(start: bytes) -> str:
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    if b"\0" in start[:2]:
        return "utf-16-be" if start[0] == 0 else "utf-16-le"
    if len(_FOREIGN_RUN.findall(start)) * 2 > len(_FOREIGN_BYTES.findall(start)):
        return "NAME"  # whole words that are not ASCII are another script, and cp1252 would garble them in silence
    return "cp1252"
