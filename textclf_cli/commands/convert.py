import io
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Literal

from typer import Argument, Option

from textclf_cli.commands import options
from textclf_cli.commands.common import guarded, on_terminal
from textclf_cli.commands.main import say
from textclf_cli.core.runtime import Notify, ignore
from textclf_cli.core.scratch import scratch_file
from textclf_cli.display.escaping import printable
from textclf_cli.errors import UsageError, quote
from textclf_cli.io.blocks import STDIN, check_readable
from textclf_cli.io.formats.sniffing import Format, format_suffix
from textclf_cli.io.formats.table_input import TableOptions
from textclf_cli.io.formats.writers import FastTextWriter, TableWriter, Write, Writer
from textclf_cli.io.output import open_records
from textclf_cli.operations.convert import DELIMITERS, Reading, convert, is_folder

EXAMPLES = """
textclf convert export.csv | textclf train -o router.tclf
textclf convert --columns label,text --encoding cp1252 sms.tsv -o sms.jsonl
textclf convert --label tags --label-separator '|' posts.csv
textclf predict -m router.tclf tonight.jsonl | textclf convert -o tonight.csv
"""

Target = Literal["jsonl", "csv", "tsv", "fasttext"]
TABLES = "Reading CSV and TSV"
_TARGET_OF_SUFFIX = {"csv": "csv", "tsv": "tsv", "ft": "fasttext", "fasttext": "fasttext"}


def command(
    files: Annotated[
        list[str] | None,
        Argument(
            metavar="FILE",
            help="Files, plain or compressed, or folders with one subfolder a class. With none, or -, standard input.",
            show_default=False,
        ),
    ] = None,
    source_format: Annotated[
        Format | None,
        Option(
            "--from",
            metavar="FORMAT",
            help="csv, tsv, json, jsonl, fasttext or lines. Default: what each file looks like.",
        ),
    ] = None,
    to: Annotated[
        Target | None,
        Option("--to", metavar="FORMAT", help="jsonl, csv, tsv or fasttext. Default: as -o's suffix says, or jsonl."),
    ] = None,
    encoding: Annotated[
        str, Option("--encoding", metavar="NAME", help="The input's encoding, such as cp1252 or utf-16.")
    ] = "utf-8",
    label_separator: Annotated[
        str | None,
        Option("--label-separator", metavar="TEXT", help="Split each label at TEXT into a list of labels."),
    ] = None,
    columns: Annotated[
        str | None,
        Option(
            "--columns", metavar="NAME,...", help="Name the columns of a table with no header.", rich_help_panel=TABLES
        ),
    ] = None,
    header: Annotated[
        int | None,
        Option(
            "--header",
            metavar="LINE",
            min=1,
            help="The header's line; those above it are skipped. With --columns, its names are replaced.",
            rich_help_panel=TABLES,
        ),
    ] = None,
    delimiter: Annotated[
        str | None,
        Option("--delimiter", metavar="CHAR", help="The character between cells, or tab.", rich_help_panel=TABLES),
    ] = None,
    no_quotes: Annotated[
        bool, Option("--no-quotes", help="Read quotes as ordinary characters.", rich_help_panel=TABLES)
    ] = False,
    pad: Annotated[
        bool, Option("--pad", help="Read the cells that a short row lacks as empty.", rich_help_panel=TABLES)
    ] = False,
    text: options.TextFields = None,
    label: options.LabelField = None,
    rejects: options.RejectsFile = None,
    max_rejects: options.MaxRejects = None,
    output: options.Output = None,
    quiet: options.Quiet = False,
) -> None:
    """Reads CSV and TSV as spreadsheets export them, a JSON array or pretty-printed objects, fastText's
    __label__ lines, plain lines, and folders with one subfolder a class. Cells stay strings, and JSON's
    numbers stay as written. Where a file could be read in two ways, it stops and names the option that decides.

    CSV and TSV output has a column for every field of any record, and an apostrophe before each cell that
    a spreadsheet would run as a formula.
    """
    target = to or _TARGET_OF_SUFFIX.get(format_suffix(output or ""), "jsonl")
    table = TableOptions(_delimiter(delimiter), _columns(columns), header, no_quotes, pad)
    if table != TableOptions() and source_format not in (None, *DELIMITERS):
        raise UsageError("--columns, --header, --delimiter, --no-quotes and --pad apply only to CSV and TSV input")
    if target != "fasttext" and (text or (label and not label_separator)):
        raise UsageError(
            "convert keeps the fields' names, so give --text and --label to the next command; "
            "here they serve --to fasttext and --label-separator"
        )
    if label_separator == "":
        raise UsageError("--label-separator is empty; give the text that stands between labels, such as '|'")
    reading = Reading(source_format, _encoding(encoding), table, label or "label", label_separator)
    notify = ignore if quiet else say
    paths = files or [STDIN]
    if source_format and any(map(is_folder, paths)):
        raise UsageError("--from is for files; in a folder, each file is one text")
    check_readable([path for path in paths if not is_folder(path)])
    if not files and os.isatty(0):
        notify("reading from the terminal; Ctrl-D ends the input")
    with open_records(output) as sink, guarded(paths, output, rejects, max_rejects) as bad:
        write = _escaping(sink.write) if on_terminal(output) else sink.write
        with _writer(target, write, text or ["text"], reading.label, notify) as writer:
            convert(paths, reading, writer, bad, notify)


@contextmanager
def _writer(target: str, write: Write, text: list[str], label: str, notify: Notify) -> Iterator[Writer]:
    if target in DELIMITERS:
        with scratch_file() as spool:
            yield TableWriter(write, DELIMITERS[target], spool)
    else:
        yield FastTextWriter(write, text, label, notify) if target == "fasttext" else Writer(write)


def _escaping(write: Write) -> Write:
    """CSV and fastText's lines hold a text's control characters as they are, which a terminal would obey."""
    return lambda data: write(re.sub(r"[^\t\n]+", lambda run: printable(run[0]), data.decode()).encode())


def _delimiter(given: str | None) -> str | None:
    delimiter = "\t" if given in ("tab", r"\t") else given
    if delimiter is not None and (len(delimiter) != 1 or delimiter in '"\r\n'):
        raise UsageError(f"--delimiter takes one character other than a quote, or tab, not {quote(given)}")
    return delimiter


def _columns(given: str | None) -> tuple[str, ...]:
    return () if given is None else tuple(given.split(","))


def _encoding(name: str) -> str:
    try:
        io.TextIOWrapper(io.BytesIO(), name)  # unlike codecs.lookup, refuses codecs such as hex
    except (LookupError, ValueError):
        raise UsageError(f"--encoding takes a name such as utf-8, cp1252 or utf-16, not {quote(name)}") from None
    return name
