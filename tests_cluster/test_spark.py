"""On a cluster of two executor processes, all on loopback, Spark gives the records that one process does."""

import os
import random
import shutil
import subprocess
import sys
from pathlib import Path

import pyarrow.parquet
import pyspark
import pytest
from helpers import ROOT, TOPICS, tagged_rows, textclf, topic_rows, write_jsonl
from pyspark.sql import SparkSession

import textclf_cli
from textclf_cli import DataError, UsageError
from textclf_cli.spark import predict

CLUSTER = "local-cluster[2,1,1024]"
SETTINGS = {
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.ui.enabled": "false",
    "spark.master.rest.enabled": "false",
    "spark.sql.execution.arrow.maxRecordsPerBatch": "64",
}
ODD_TEXTS = [None, "", " ", "ζζζ", "soup goal", "soup goal ferry", "caf\u00e9 \U0001f35c\u2028soup\0"]
ROWS = [{"id": n, "text": text} for n, text in enumerate(ODD_TEXTS + [row["text"] for row in topic_rows(500, seed=1)])]


@pytest.fixture(scope="module")
def spark_home(tmp_path_factory):
    """Made of links, since workers write their logs under it."""
    home = tmp_path_factory.mktemp("spark")
    for name in ("bin", "jars", "python"):
        (home / name).symlink_to(Path(pyspark.__file__).parent / name)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(home)
        patch.setenv("SPARK_HOME", str(home))
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("SPARK_LOCAL_HOSTNAME", "127.0.0.1")
        patch.setenv("SPARK_SCALA_VERSION", "2.13")
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        yield home


@pytest.fixture(scope="module")
def spark(spark_home):
    with SparkSession.builder.master(CLUSTER).config(map=SETTINGS).getOrCreate() as session:
        yield session


@pytest.fixture
def frame(spark):
    return spark.createDataFrame(ROWS, "id long, text string")


def without_nulls(records):
    """A record leaves out what a DataFrame has as null."""
    return [{name: value for name, value in record.items() if value is not None} for record in records]


def records(frame):
    return without_nulls(row.asDict(recursive=True) for row in frame.collect())


def one_process(model, rows, *options):
    return without_nulls(textclf("predict", "-m", model, "-j", 1, *options, stdin=rows).records)


def trained(rows, **options):
    textclf_cli.train(rows, **options).save("m.tclf")
    return "m.tclf"


def test_the_same_records_as_one_process(frame, model):
    labelled = records(predict(frame, model, top=2, min_confidence=0.9))
    assert labelled == one_process(model, ROWS, "--top", 2, "--min-confidence", 0.9)
    assert {record.get("abstained") for record in labelled} == {None, "empty", "unknown", "low_confidence"}


def test_multi_label(frame):
    model = trained(tagged_rows(600))
    labelled = predict(frame, model, top=3, min_confidence=0.9)
    assert labelled.dtypes[2:4] == [("prediction", "array<string>"), ("confidence", "array<double>")]
    assert records(labelled) == one_process(model, ROWS, "--top", 3, "--min-confidence", 0.9)


@pytest.mark.parametrize(
    ("labels", "kind", "expected"),
    [
        ([0, 1, 2**62], "bigint", [0, 1, 2**62]),
        ([1, 2.5, -3], "double", [1.0, 2.5, -3.0]),
        ([True, False, True], "boolean", [True, False, True]),
        ([True, 1, "half \ud83d"], "string", ["true", "1", "half \\ud83d"]),
        ([1, 2, 10**19], "string", ["1", "2", str(10**19)]),
    ],
)
def test_a_column_type_holds_every_label(spark, labels, kind, expected):
    names = dict(zip(TOPICS, labels, strict=True))
    model = textclf_cli.train([row | {"label": names[row["label"]]} for row in topic_rows(90)])
    frame = spark.createDataFrame([(" ".join(words),) for words in TOPICS.values()], "text string")
    labelled, unsure = predict(frame, model, top=1), predict(frame, model, min_confidence=1)
    assert dict(labelled.dtypes)["prediction"] == kind
    assert [(row.prediction, row.top[0].label) for row in labelled.collect()] == [(one, one) for one in expected]
    assert [row.guess for row in unsure.collect()] == expected


def test_nested_and_several_text_fields_and_features(spark):
    chance = random.Random(0)
    rows = [
        {"Ticket": {"n": 1, "subject": row["text"][:9]}, "a.body": row["text"][9:], "tags": [chance.randrange(3)]}
        for row in topic_rows(200)
    ]
    labels = [{"label": row["tags"][0], "note": "x"} for row in rows]
    model = trained(map(dict.__or__, rows, labels), text=["ticket.subject", "a.body", "note"], feature="tags")
    rows += [{"Ticket": None, "a.body": "soup", "tags": None}]
    frame = spark.createDataFrame(rows, "Ticket struct<n: int, subject: string>, `a.body` string, tags array<int>")
    assert records(predict(frame, model)) == one_process(model, rows)
    with pytest.raises(DataError, match=r'no column "tags".*feature'):
        predict(frame.drop("tags"), model)


def test_other_text_columns(spark, model):
    rows = [{"words": ["soup", "oven"], "n": 7}, {"words": None, "n": None}]
    frame = spark.createDataFrame(rows, "words array<string>, n int")
    assert records(predict(frame, model, text="words")) == one_process(model, rows, "--text", "words")
    both = predict(frame, model, text=["n", "words"])
    assert records(both) == one_process(model, rows, "--text", "n", "--text", "words")


def test_a_network(spark):
    model = trained(topic_rows(90), arch="boe", max_length=5, jobs=1)
    labelled = records(predict(spark.createDataFrame(ROWS[:40], "id long, text string"), model))
    assert labelled == [pytest.approx(record, abs=1e-4) for record in one_process(model, ROWS[:40])]
    assert labelled[-1]["text_truncated"]


@pytest.mark.parametrize("large_types", ["false", "true"])
def test_other_columns_pass_unchanged(spark, model, large_types):
    values = "1.10bd price, timestamp'2020-01-02 03:04:05.678' at, map('k', array(1)) m, x'ff' raw, null no, 1 x, 2 x"
    frame = spark.sql(f"select 'soup' text, {values}")
    spark.conf.set("spark.sql.execution.arrow.useLargeVarTypes", large_types)
    try:
        labelled = predict(frame, model, top=1)
        assert labelled.schema[:8] == frame.schema and labelled.first()[:9] == (*frame.first(), "food")
    finally:
        spark.conf.unset("spark.sql.execution.arrow.useLargeVarTypes")


def test_no_rows(frame, model):
    assert predict(frame.where("id < 0"), model).collect() == []


def test_collisions(frame, model):
    for name in ("confidence", "Guess", "prediction"):
        with pytest.raises(DataError, match=f'"{name}" of its own.*into=NAME.*overwrite=True'):
            predict(frame.withColumn(name, frame.id), model)
    theirs, plain = frame.withColumn("confidence", frame.id), one_process(model, ROWS)
    assert records(predict(theirs, model, overwrite=True)) == plain
    assert records(predict(predict(frame, model, top=2), model)) == plain
    nested = predict(predict(theirs, model, into="topic", top=1), model, into="topic")
    assert nested.columns == ["id", "text", "confidence", "topic"]
    assert records(nested.select("id", "text", "topic.*")) == plain
    with pytest.raises(DataError, match='"id" of its own'):
        predict(frame, model, into="ID")


def test_only_columns_of_our_shape_are_replaced(spark, frame, model):
    shutil.copy(model, "second.tclf")
    cascaded = textclf("predict", "-m", model, "--fallback", "second.tclf", stdin=ROWS).stdout
    explained = textclf("explain", "-m", model, "--top", 2, "--running", stdin=ROWS).stdout
    for name, lines in (("cascaded", cascaded), ("explained", explained)):
        Path(name).write_bytes(lines)
        assert records(predict(spark.read.json(os.path.abspath(name)), model)) == one_process(model, ROWS)
    with pytest.raises(DataError, match='"prediction" of its own'):
        predict(frame.selectExpr("text", "'vendor says 4' as prediction", "'high' as confidence"), model)
    percentages = predict(frame.selectExpr("text", "'spam' as prediction", "93.5D as confidence"), model)
    with pytest.raises(Exception, match='"prediction" of its own'):  # only the workers see values
        percentages.collect()


def test_an_explanation_goes_even_if_no_row_had_words_in_it(spark, model):
    explained = textclf("explain", "-m", model, "--running", stdin=ROWS[7:12]).records
    write_jsonl("explained", [row | {"explanation": [], "running": []} for row in explained])
    assert records(predict(spark.read.json(os.path.abspath("explained")), model)) == one_process(model, ROWS[7:12])


def test_a_run_that_answered_no_row_is_replaced(spark, model):
    shutil.copy(model, "second.tclf")
    rows = [{"id": 0, "text": ""}]
    write_jsonl("cascaded", textclf("predict", "-m", model, "--fallback", "second.tclf", stdin=rows).records)
    assert records(predict(spark.read.json(os.path.abspath("cascaded")), model)) == one_process(model, rows)


def test_mistakes_fail_on_the_driver(frame, model):
    with pytest.raises(DataError, match=r'no column "body".*text=NAME'):
        predict(frame, model, text="body")
    for value in ("struct(text)", "array(id)", "current_date()"):
        with pytest.raises(DataError, match="cannot read the column"):
            predict(frame.selectExpr(f"{value} as text"), model)
    for options in ({"top": -1}, {"min_confidence": 2}, {"device": "tpu"}):
        with pytest.raises(UsageError):
            predict(frame, model, **options)


def test_a_replaced_model_is_never_stale(frame, model):
    shutil.copy(model, "m.tclf")
    before = predict(frame, "m.tclf")
    first = records(before)
    trained([row | {"label": row["label"].upper()} for row in topic_rows(300)])
    after, expected = predict(frame, "m.tclf"), one_process("m.tclf", ROWS)
    os.remove("m.tclf")
    assert records(after) == expected != first == records(before)


def test_a_large_model_is_loaded_once_a_worker(spark):
    chance = random.Random(0)
    words = [f"w{chance.getrandbits(40):x}" for _ in range(40_000)]
    model = textclf_cli.train({"text": " ".join(chance.sample(words, 60)), "label": n % 8} for n in range(4000))
    assert len(model.to_bytes()) > 1 << 20  # so that Spark broadcasts it

    def count_loads(batches):
        from textclf_cli import spark as worker

        list(batches)
        for loaded in worker._loaded.values():
            if len(loaded.labels) == 8:
                loaded.facts["tasks"] = loaded.facts.get("tasks", 0) + 1
                yield pyarrow.record_batch({"pid": [os.getpid()], "tasks": [loaded.facts["tasks"]]})

    frame = spark.range(0, 12, numPartitions=12).selectExpr(f"'{words[0]}' as text")
    seen = []
    for _ in range(2):
        assert predict(frame, model).where("prediction is not null").count() == 12
        seen += frame.mapInArrow(count_loads, "pid long, tasks long").collect()
    # A second load would start its worker's count again.
    assert len(seen) > len({row.pid for row in seen}) and len(set(seen)) == len(seen)


def test_a_bad_row_fails_the_job(spark, model):
    with pytest.raises(pyspark.errors.PythonException, match="not a string or an array of strings"):
        predict(spark.sql("select array('soup', null) text"), model).collect()


def test_the_spark_submit_example(spark_home, model):
    settings = [part for name, value in SETTINGS.items() for part in ("--conf", f"{name}={value}")]
    job = [ROOT / "examples/spark/label.py", model, write_jsonl(Path("in.jsonl").absolute(), ROWS), Path.cwd() / "out"]
    subprocess.run([spark_home / "bin/spark-submit", "--master", CLUSTER, *settings, *job], check=True, timeout=300)
    written = without_nulls(pyarrow.parquet.read_table("out").sort_by("id").to_pylist())
    assert written == one_process(model, ROWS, "--min-confidence", 0.6)


def test_scores_and_their_threshold(frame, model):
    kept = records(predict(frame, model, score="food", min_score=0.01))
    assert kept == one_process(model, ROWS, "--score", "food", "--min-score", 0.01) and 0 < len(kept) < len(ROWS)
    assert predict(frame, model, score="food", min_score=1).count() == 0


def test_a_users_own_score_column_stays(frame, model):
    own = frame.withColumn("score", frame.id / 1000)
    assert [row.score for row in predict(own, model).collect()] == [row["id"] / 1000 for row in ROWS]
    with pytest.raises(DataError, match='"score" of its own'):
        predict(predict(own, model), model, score="food")


def test_a_numeric_model(frame):
    stars = dict(zip(TOPICS, (1, 2, 5), strict=True))
    rows = [row | {"label": stars[row["label"]]} for row in topic_rows(90)]
    textclf_cli.train(rows, numeric=True).save("m.tclf")
    rated = predict(predict(frame, "m.tclf"), "m.tclf", min_score=1.5)
    assert records(rated) == one_process("m.tclf", ROWS, "--min-score", 1.5)
