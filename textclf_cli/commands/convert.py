import re
from typing import Annotated, Any

from typer import Argument, Option

from textclf_cli.commands import options
from textclf_cli.commands.common import on_terminal, start_run
from textclf_cli.commands.label_options import with_label_options
from textclf_cli.display.escaping import printable
from textclf_cli.errors import UsageError
from textclf_cli.io.formats.sniffing import Format
from textclf_cli.io.writing import BINARY_TARGETS, Target, Write, target_of
from textclf_cli.operations.convert import ConvertOptions, convert

EXAMPLES = """
textclf convert --sheet 2024 export.xlsx | textclf train -o router.tclf
textclf convert --columns label,text --encoding cp1252 sms.tsv -o sms.jsonl
textclf convert --label tags --label-separator '|' posts.csv
textclf convert tonight.jsonl -o tonight.parquet
"""

TABLES = "Reading tables"


@with_label_options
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
        Option(
            "--to",
            metavar="FORMAT",
            help="jsonl, json, csv, tsv, parquet, arrow, xlsx, ods or fasttext. Default: by -o's suffix, or jsonl.",
        ),
    ] = None,
    encoding: Annotated[
        str, Option("--encoding", metavar="NAME", help="The input's encoding, such as cp1252 or utf-16.")
    ] = "utf-8",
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
    backslash_escapes: Annotated[
        bool,
        Option("--backslash-escapes", help='Read \\" as a quote, as Spark and MySQL write it.', rich_help_panel=TABLES),
    ] = False,
    multiline: Annotated[
        bool | None,
        Option(
            "--multiline/--no-multiline",
            help="Whether a text may go on over several lines. Default: where its quotes show it.",
            show_default=False,
            rich_help_panel=TABLES,
        ),
    ] = None,
    sheet: Annotated[
        str | None, Option("--sheet", metavar="NAME", help="The sheet of a workbook to read.", rich_help_panel=TABLES)
    ] = None,
    text: options.TextFields = None,
    rejects: options.RejectsFile = None,
    max_rejects: options.MaxRejects = None,
    output: options.Output = None,
    quiet: options.Quiet = False,
    **label_options: Any,
) -> None:
    """Reads CSV and TSV, workbooks, Parquet, Arrow, a JSON array or pretty-printed objects, fastText's __label__ lines,
    plain lines, and folders with one subfolder a class. Every command reads these too; convert adds the options for
    a file that could be read in two ways. CSV's cells stay strings, and JSON's numbers stay as written.

    A table that is written has a column for every field of any record. In CSV and TSV, an apostrophe goes before
    each cell that a spreadsheet would run as a formula.
    """
    chosen = ConvertOptions(
        source_format=source_format,
        to=to or target_of(output),
        encoding=encoding,
        columns=() if columns is None else columns.split(","),
        header=header,
        delimiter=delimiter,
        no_quotes=no_quotes,
        pad=pad,
        backslash_escapes=backslash_escapes,
        multiline=multiline,
        sheet=sheet,
        text=text or (),
        **label_options,
    )
    if chosen.to in BINARY_TARGETS and on_terminal(output):
        raise UsageError(f"--to {chosen.to} is not text for a terminal; name a file with -o")
    with start_run(files, output=output, rejects=rejects, max_rejects=max_rejects, quiet=quiet) as run:
        stream = run.open_stream(output)
        write = _escaping(stream.write) if on_terminal(output) else stream.write
        convert(run.paths, write, chosen, run.rejects, run.runtime.notify)


def _escaping(write: Write) -> Write:
    """Wraps `write` to escape control characters, which CSV and fastText's lines hold and a terminal would obey."""

    def write_escaped(data: bytes) -> None:
        escaped = re.sub(r"[^\t\n]+", lambda match: printable(match[0]), data.decode())
        write(escaped.encode())

    return write_escaped
