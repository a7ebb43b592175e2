"""The inputs of `predict --output-dir`, and what each one's output is called."""

import os
import re
from collections.abc import Iterator, Sequence

from textclf_cli.errors import UsageError
from textclf_cli.io.blocks import check_readable
from textclf_cli.io.output import refuse_overwriting

# The names in a folder that are not data. Any other is read, so that no records are passed over in silence.
_NOT_DATA = re.compile(
    r"""
    (\.|~\$).*  # hidden files, and Excel's lock files
    | _SUCCESS | _temporary | _logs | _delta_log | _(common_|spark_)?metadata | _(started|committed)_.*  # Spark's
    | (README|LICENSE)(\.(md|rst|txt))?
    """,
    re.VERBOSE,
)


def shard_names(paths: Sequence[str], output_dir: str) -> dict[str, str]:
    """For each input file, the path of its output within `output_dir`.

    A file keeps its name. A folder stands for the files under it, which keep their paths from that folder, so
    partitions may use the same file names. A name does not depend on the other inputs, so reruns agree on it.
    """
    shards = [shard for path in paths for shard in _shards_of(path, output_dir)]
    check_readable([path for path, _ in shards])
    taken: dict[str, str] = {}
    for path, name in shards:
        if not os.path.isfile(path):
            raise UsageError("--output-dir needs input files or folders, not pipes")
        if name in taken:
            raise UsageError(
                f"--output-dir would give {taken[name]} and {path} the same name; "
                "name the folder that holds them both, and its subfolders are kept"
            )
        refuse_overwriting(os.path.join(output_dir, name), [path])
        taken[name] = path
    names = dict(shards)
    if len(names) < len(shards):
        raise UsageError("--output-dir got the same file twice, by itself or within a folder")
    return names


def shard_files(paths: Sequence[str], output_dir: str) -> list[str]:
    """Every file that such a run reads or writes."""
    names = shard_names(paths, output_dir)
    return [*names, *(os.path.join(output_dir, name) for name in names.values())]


def _shards_of(path: str, output_dir: str) -> list[tuple[str, str]]:
    if not os.path.isdir(path):
        return [(path, os.path.basename(path))]
    files = _files_under(path, barred={os.path.realpath(path), os.path.realpath(output_dir)})
    return [(file, os.path.relpath(file, path)) for file in files]


def _files_under(folder: str, barred: set[str]) -> Iterator[str]:
    """The data files at any depth, in order of name. `barred` keeps out the outputs, and circular links."""
    for name in sorted(os.listdir(folder)):
        path = os.path.join(folder, name)
        if _NOT_DATA.fullmatch(name):
            continue
        if not os.path.isdir(path):
            yield path
        elif (real := os.path.realpath(path)) not in barred:
            yield from _files_under(path, barred | {real})
