"""A program that turns a workbook into JSON under a memory limit. `workbook_input` runs it.

calamine holds every cell of a sheet's rectangle, and aborts its process if it cannot. A small file can ask for any
amount, through one far cell, a repeated row or a shared string, so it gets a process of its own.

It takes the workbook on stdin and the limit as its argument. For each sheet it writes a line with an object that
describes the sheet, and then a line `[number, cells]` for each row that is not empty.
"""

import datetime
import errno
import io
import resource
import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec
import python_calamine as calamine

from textclf_cli.io.tables.ods_merges import Range, merged_ranges

DAMAGED = 65  # the exit status for a file that calamine refuses; the cause is on stderr
OVER_THE_LIMIT = 66
NO_ROOM = 74  # for the output; the number of the error is on stderr
GREATEST_EXACT_INTEGER = 2**53


def plain_cell(value: Any) -> Any:
    """A cell as JSON holds it. A workbook stores every number as a float, so whole ones become integers."""
    if isinstance(value, float) and value.is_integer() and abs(value) <= GREATEST_EXACT_INTEGER:
        return int(value)
    if isinstance(value, datetime.timedelta):
        return str(value)
    return None if value == "" else value


def sheet_rows(sheet: calamine.CalamineSheet, merges: list[Range]) -> Iterator[tuple[int, list[Any]]]:
    """The rows that are not empty. A cell that is merged downwards gives its value to each of its rows."""
    if sheet.start is None:
        return
    from_above = defaultdict(list)  # by row, the columns that repeat the row before
    for (top, left), (bottom, _) in merges:
        for row in range(top + 1, min(bottom, sheet.start[0] + sheet.height) + 1):
            from_above[row].append(left - sheet.start[1])
    above: list[Any] = []
    for row, values in enumerate(sheet.iter_rows()):
        cells = list(map(plain_cell, values))
        if cells.count(None) < len(cells):
            for column in from_above.get(row, ()):
                if 0 <= column < len(above):
                    cells[column] = above[column]
            yield row + 1, cells
        if cells.count(None) < len(cells) or row not in from_above:
            above = cells


def workbook_lines(data: bytes) -> Iterator[bytes]:
    ods_merges = merged_ranges(data)
    workbook = calamine.CalamineWorkbook.from_filelike(io.BytesIO(data))
    for about in workbook.sheets_metadata:
        if about.typ == calamine.SheetTypeEnum.WorkSheet:
            hidden = about.visible != calamine.SheetVisibleEnum.Visible
            yield msgspec.json.encode({"name": about.name, "hidden": hidden})
            sheet = workbook.get_sheet_by_name(about.name, load_merged_cells=ods_merges is None)
            merges = sheet.merged_cell_ranges if ods_merges is None else ods_merges.get(about.name)
            yield from map(msgspec.json.encode, sheet_rows(sheet, merges or []))


def main() -> int:
    limit = int(sys.argv[1])
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(ValueError, OSError):  # a lower limit is in force already
        resource.setrlimit(resource.RLIMIT_AS, (limit, resource.getrlimit(resource.RLIMIT_AS)[1]))
    written = 0
    try:
        with open(sys.stdout.fileno(), "wb", closefd=False) as output:
            for line in workbook_lines(sys.stdin.buffer.read()):
                written += output.write(line + b"\n")
                if written > limit:
                    return OVER_THE_LIMIT
    except MemoryError:
        return OVER_THE_LIMIT
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EFBIG, errno.EDQUOT):
            raise
        sys.stderr.write(str(error.errno))
        return NO_ROOM
    except calamine.CalamineError as error:
        sys.stderr.write(str(error))
        return OVER_THE_LIMIT if "limit exceeded" in str(error) else DAMAGED
    return 0


if __name__ == "__main__":
    sys.exit(main())
