"""Every stream of a compressed file is read, or the run fails."""

import bz2
import gzip
import lzma
import struct
from pathlib import Path

import pytest
from helpers import textclf
from hypothesis import given
from hypothesis import strategies as st
from xopen import xopen

from textclf_cli.errors import DataError
from textclf_cli.io.blocks import read_chunks, read_whole
from textclf_cli.io.read_ahead import is_compressed_file

FIRST, SECOND = b'{"text":"soup"}\n', b'{"text":"goal"}\n'


def zstd_compress(data):
    with xopen("frame.zst", "wb", threads=0) as file:
        file.write(data)
    return Path("frame.zst").read_bytes()


each_format = pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress, zstd_compress])


def read(data):
    Path("in").write_bytes(data)
    return b"".join(read_chunks("in"))


@each_format
def test_all_streams_are_read(compress):
    parts = [FIRST, b"", SECOND * 50_000, FIRST]
    assert read(b"".join(map(compress, parts))) == read_whole("in") == b"".join(parts)


@given(st.lists(st.tuples(st.binary(), st.sampled_from([0, 4, 8, 65_536, 200_000])), min_size=1, max_size=4))
def test_xz_stream_padding(parts):
    data = b"".join(lzma.compress(part, preset=0) + bytes(padding) for part, padding in parts)
    assert read(data) == b"".join(part for part, _ in parts)


@each_format
def test_a_later_stream_that_is_damaged_or_cut_is_an_error(compress):
    first, second = compress(FIRST), compress(SECOND)
    cut = [second[:size] for size in range(1, len(second))]
    damaged = [second[:at] + wrong + second[at + 1 :] for at in range(3) for wrong in (b"\0", b"\xff")]
    for rest in [*cut, *damaged, bytes(4) + second[4:], SECOND]:
        with pytest.raises(DataError, match="in: the compressed data is damaged or cut short"):
            read(first + rest)


def test_skippable_zstd_frames():
    frames = map(zstd_compress, (FIRST, SECOND))
    assert read(b"".join(struct.pack("<III", 0x184D2A50, 4, len(one)) + one for one in frames)) == FIRST + SECOND
    assert is_compressed_file("in")


def test_through_a_pipe():
    padded = lzma.compress(FIRST) + bytes(4) + lzma.compress(SECOND)
    assert textclf("convert", stdin=padded).column("text") == ["soup", "goal"]
    assert "damaged" in textclf("convert", stdin=padded + bytes(3), status=65).stderr
