"""A workbook or a Parquet file that is cut off, or that unpacks too far, is refused quickly and in little memory."""

import random
import resource
import zipfile
from pathlib import Path

import polars
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
from helpers import textclf, topic_rows
from pyarrow.parquet import encryption
from test_table_formats import TYPED, read, run_predict, write

from textclf_cli.errors import DataError
from textclf_cli.io.tables import limits
from textclf_cli.io.tables.parquet_footer import Footer

MEMORY_CAP = 2 << 30  # of address space, which is several times the memory in use


def far_cell():
    with xlsxwriter.Workbook("in.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column("A1", ["text", "soup"])
        sheet.write("XFD1048576", "far")
    return "in.xlsx"


def repeated_row():
    parts = zipfile.ZipFile(write("small.ods", [{"text": "soup " * 2000}]))
    with zipfile.ZipFile("in.ods", "w") as archive:
        for name in parts.namelist():
            repeated = b'</table:table-row><table:table-row table:number-rows-repeated="1000000">'
            archive.writestr(name, parts.read(name).replace(b"</table:table-row><table:table-row>", repeated))
    return "in.ods"


def large_member():
    with zipfile.ZipFile(write("in.xlsx", [{"text": "soup"}]), "a") as archive:
        archive.writestr("xl/worksheets/sheet2.xml", " ")
        archive.getinfo("xl/worksheets/sheet2.xml").file_size = 3 << 30
    return "in.xlsx"


def repeated_text():
    cells = pa.DictionaryArray.from_arrays(pa.repeat(pa.scalar(0, pa.int32()), 100_000), ["soup " * 100_000])
    pq.write_table(pa.table({"text": cells}), "in.parquet", compression="zstd", store_schema=False)
    return "in.parquet"


def long_cell():
    pq.write_table(pa.table({"text": ["a" * (65 << 20)]}), "in.parquet", compression="zstd", write_statistics=False)
    return "in.parquet"


@pytest.mark.parametrize("make", [far_cell, repeated_row, large_member, repeated_text, long_cell])
def test_a_file_past_the_limits_is_refused_under_a_memory_cap(model, make):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))

    result = textclf("predict", "-m", model, "-j", 1, make(), "-o", "out.csv", status=65, preexec_fn=cap)
    assert "the limit of" in result.stderr and not Path("out.csv").exists()


@pytest.mark.parametrize("suffix", ["parquet", "arrow", "xlsx", "ods"])
def test_a_file_that_is_cut_off_is_refused(suffix):
    whole = Path(write(f"whole.{suffix}", topic_rows(50))).read_bytes()
    for size in (0, 3, 4, 20, len(whole) // 2, len(whole) - 1):
        Path(f"in.{suffix}").write_bytes(whole[:size])
        with pytest.raises(DataError, match="cut off"):
            read(f"in.{suffix}")


@pytest.mark.parametrize("suffix", ["parquet", "arrow"])
def test_damage_is_never_taken_for_a_bug(suffix):
    whole = Path(write(f"whole.{suffix}", topic_rows(20))).read_bytes()
    chance = random.Random(0)
    refused = 0
    for _ in range(100):
        damaged = bytearray(whole)
        damaged[chance.randrange(len(whole))] ^= chance.randrange(1, 256)
        Path(f"in.{suffix}").write_bytes(damaged)
        try:
            read(f"in.{suffix}")
        except DataError:
            refused += 1
    assert refused > 10


@pytest.mark.parametrize("writer", ["pyarrow", "spark", "polars"])
def test_new_columns_are_appended_to_the_sources_own_bytes(model, writer):
    table = pa.concat_tables([TYPED.drop(["counts"])] * 20)
    if writer == "polars":
        polars.from_arrow(table).write_parquet("in.parquet", row_group_size=7)
    elif writer == "spark":
        table = table.replace_schema_metadata({"org.apache.spark.sql.parquet.row.metadata": "{}"})
        pq.write_table(table, "in.parquet", row_group_size=25, flavor="spark")
    else:
        pq.write_table(table, "in.parquet", row_group_size=3, write_page_index=True, write_page_checksum=True)
    run_predict(model, ["in.parquet"], "out.parquet", top=2)
    source = Path("in.parquet").read_bytes()
    assert Path("out.parquet").read_bytes().startswith(source[: -8 - pq.read_metadata("in.parquet").serialized_size])
    assert pq.read_table("out.parquet").select(table.column_names) == pq.read_table("in.parquet")
    assert not any(b"spark" in key for key in pq.read_metadata("out.parquet").metadata)
    frame = polars.read_parquet("out.parquet")
    assert frame.select(table.column_names).equals(polars.read_parquet("in.parquet"))
    assert frame["prediction"].to_list() == ["food", "sport", None] * 20
    assert len(polars.scan_parquet("out.parquet").filter(polars.col("abstained") == "empty").collect()) == 20


@pytest.mark.parametrize("output", ["out.parquet", "out.parquet.gz"])
def test_a_row_that_is_left_out_late_ends_the_appending(model, output):
    texts = ["cheese soup"] * 5 + ["a late goal", "cheese soup"]
    pq.write_table(pa.table({"text": texts, "n": range(7)}), "in.parquet", row_group_size=2)
    run_predict(model, ["in.parquet"], output, keep=["food"])
    assert [record["n"] for record in read(output)] == [0, 1, 2, 3, 4, 6]
    run_predict(model, ["in.parquet"], output)
    assert [record["n"] for record in read(output)] == list(range(7))


@pytest.mark.parametrize("new_writer", [pa.ipc.new_file, pa.ipc.new_stream])
@pytest.mark.parametrize("as_dictionary", [False, True])
def test_a_compressed_arrow_batch_past_the_limit_is_refused(new_writer, as_dictionary, monkeypatch):
    texts = pa.array(["soup " * 200_000])
    table = pa.table({"text": texts.dictionary_encode() if as_dictionary else texts})
    with new_writer("in.arrow", table.schema, options=pa.ipc.IpcWriteOptions(compression="zstd")) as writer:
        writer.write_table(table)
    assert read("in.arrow") == table.to_pylist()
    monkeypatch.setattr(limits, "ALLOWANCE", 500_000)
    with pytest.raises(DataError, match="a record batch unpacks past the limit"):
        read("in.arrow")


@pytest.mark.parametrize("plaintext_footer", [False, True])
def test_an_encrypted_parquet_file_is_refused(plaintext_footer):
    class Keys(encryption.KmsClient):
        def wrap_key(self, key_bytes, master_key_identifier):
            return key_bytes.hex()

    columns = encryption.EncryptionConfiguration("k", column_keys={"k": ["id"]}, plaintext_footer=plaintext_footer)
    factory = encryption.CryptoFactory(lambda config: Keys())
    properties = factory.file_encryption_properties(encryption.KmsConnectionConfig(), columns)
    pq.write_table(pa.table({"text": ["soup"], "id": [1]}), "in.parquet", encryption_properties=properties)
    with pytest.raises(DataError, match="is encrypted"):
        read("in.parquet")


def test_the_footer_is_read_as_pyarrow_reads_it():
    pq.write_table(pa.table({"text": ["soup", None, "goal"], "id": [1, 2, 3]}), "in.parquet", compression="zstd")
    group = pq.read_metadata("in.parquet").row_group(0)
    with pa.OSFile("in.parquet") as file:
        chunks = Footer("in.parquet", file).chunks(0)
    for chunk, column, (nulls, has_texts) in zip(
        chunks, map(group.column, (0, 1)), [(1, True), (0, False)], strict=True
    ):
        sizes = column.total_compressed_size, column.total_uncompressed_size
        assert chunk == (3, nulls, *sizes, "zstd", has_texts, False)


def test_no_room_to_unpack_a_workbook_is_not_blamed_on_it():
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    path, env = write("in.xlsx", topic_rows(50)), {"PYTHONDONTWRITEBYTECODE": "1"}
    assert "set TMPDIR" in textclf("convert", path, status=74, env=env, preexec_fn=limit_files).stderr
