"""Tables and columns of pandas, Polars, Arrow and NumPy give what the same rows give as dicts."""

import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from helpers import tagged_rows, topic_rows
from hypothesis import given, settings
from hypothesis import strategies as st

import textclf_cli
from textclf_cli.io import frames
from textclf_cli.io.frame_values import column_values


class Dataset:
    """The part of a Hugging Face dataset's interface that is used."""

    def __init__(self, table):
        self.table = table
        self.features = dict.fromkeys(table.column_names)
        self.column_names = table.column_names

    def __len__(self):
        return len(self.table)

    def __getitem__(self, rows):
        return self.table[rows].to_pydict()

    def select_columns(self, names):
        return Dataset(self.table.select(names))


def chunked(rows):
    return pa.Table.from_batches(pa.Table.from_pylist(rows).to_batches(max_chunksize=7))


TABLES = {
    "pandas": lambda rows: pd.DataFrame(rows, index=[f"row {-number // 2}" for number in range(len(rows))]),
    "pandas with NA": lambda rows: pd.DataFrame(rows).convert_dtypes(),
    "pandas from Arrow": lambda rows: chunked(rows).to_pandas(strings_to_categorical=True),
    "pandas on Arrow": lambda rows: chunked(rows).to_pandas(types_mapper=pd.ArrowDtype),
    "pandas rows": lambda rows: [row for _, row in pd.DataFrame(rows).convert_dtypes().iterrows()],
    "polars": pl.DataFrame,
    "polars lazy": lambda rows: pl.LazyFrame(rows).with_columns(pl.col("text").cast(pl.Categorical)),
    "arrow": chunked,
    "arrow batch": pa.RecordBatch.from_pylist,
    "arrow stream": lambda rows: chunked(rows).to_reader(),
    "numpy": lambda rows: pd.DataFrame(rows).to_records(index=False),
    "dataset": lambda rows: Dataset(chunked(rows)),
}
COLUMNS = {
    "pandas": lambda texts: pd.Series(texts, index=["columns", "keys", "iat", "tolist"]),
    "pandas with NA": lambda texts: pd.Series(texts, dtype="string"),
    "list with NA": lambda texts: list(pd.array(texts, dtype="string")),
    "categorical": pd.Categorical,
    "index": pd.Index,
    "polars": pl.Series,
    "arrow": lambda texts: pa.chunked_array([texts[:1], texts[1:]]).dictionary_encode(),
    "arrow scalars": lambda texts: list(pa.array(texts)),
    "numpy": np.array,
    "numpy strings": lambda texts: np.array([text or "" for text in texts]),
    "numpy column": lambda texts: np.array(texts)[:, None],
}


@pytest.fixture(scope="module")
def loaded(model):
    return textclf_cli.load(model)


@pytest.fixture(scope="module", params=[topic_rows, tagged_rows])
def untidy(request):
    """Rows with missing cells, and the model that they give as dicts."""
    rows = [row | {"team": number % 2, "weight": 1.5} for number, row in enumerate(request.param(40))]
    rows[3]["text"] = rows[5]["label"] = rows[8]["team"] = None
    return rows, textclf_cli.train(rows, feature="team", weight="weight", jobs=1)


@pytest.mark.parametrize("kind", TABLES)
def test_a_table_is_read_as_its_rows(kind, untidy, monkeypatch):
    monkeypatch.setattr(frames, "OBJECTS_A_BATCH", 16)
    rows, model = untidy
    table = TABLES[kind]
    assert textclf_cli.train(table(rows), feature="team", weight="weight", jobs=1).to_bytes() == model.to_bytes()
    assert model.predict(table(rows)) == model.predict(rows)
    assert textclf_cli.evaluate(model, table(rows)) == textclf_cli.evaluate(model, rows)
    assert textclf_cli.explanations(model, table(rows)) == textclf_cli.explanations(model, rows)


@pytest.mark.parametrize("kind", COLUMNS)
def test_a_column_is_read_as_its_texts(kind, loaded):
    answers = loaded.predict(COLUMNS[kind](["soup", None, "goal", "visa"]))
    assert [answer["prediction"] for answer in answers] == ["food", None, "sport", "travel"]
    assert answers[1]["abstained"] == "empty"


@pytest.mark.parametrize("kind", TABLES)
def test_column_names_are_never_classified(kind, loaded):
    rows = [{"soup": "goal", "text": "visa"}]
    assert [answer["prediction"] for answer in loaded.predict(TABLES[kind](rows))] == ["travel"]
    assert [answer["prediction"] for answer in loaded.predict(TABLES[kind](rows), text="Soup")] == ["sport"]
    with pytest.raises(textclf_cli.DataError, match='no field "body" among'):
        loaded.predict(TABLES[kind](rows), text="body")


def test_what_is_not_rows_is_refused(loaded):
    class OtherTable:
        columns = ("soup", "goal")

        def __iter__(self):
            return iter(self.columns)

    twice = pd.DataFrame([["soup", "goal"]], columns=["text", "text"])
    for data in (OtherTable(), {"text": ["soup"]}, np.array([["soup", "goal"]]), np.array("soup"), twice, None):
        with pytest.raises(textclf_cli.UsageError):
            loaded.predict(data)
    assert loaded.predict(pd.DataFrame({"text": []})) == []


def test_only_the_needed_columns_are_converted():
    frame = pd.DataFrame(topic_rows(30)).assign(a=1, b=2).rename(columns={"b": "a"})  # reading "a" would raise
    assert len(textclf_cli.train(frame).predict(frame)) == 30


def test_a_bad_cell_is_named_by_its_position(loaded):
    frame = pd.DataFrame({"text": ["soup"] * 5000 + [b"soup"]}, index=range(5001, 0, -1))
    with pytest.raises(textclf_cli.DataError, match="text 5001"):
        loaded.predict(frame)


def test_cells_become_json_values():
    day = datetime.datetime(2024, 5, 1)
    for days in (pd.Series([day, None]), pl.Series([day, None]), np.array([day, None], "datetime64[ns]")):
        assert column_values(days) == ["2024-05-01T00:00:00", None]
    cells = [Decimal("2.0"), Decimal("2.5"), np.array(["a", pd.NA]), {"inner": np.float32(1)}]
    assert repr(column_values(cells)) == "[2, 2.5, ['a', None], {'inner': 1.0}]"


@settings(max_examples=25)
@given(st.lists(st.none() | st.integers(-(2**63), 2**63 - 1)) | st.lists(st.none() | st.text()))
def test_a_column_gives_back_what_it_was_made_of(values):
    for column in (pd.array(values), pl.Series(values), pa.array(values)):
        assert column_values(column) == values
