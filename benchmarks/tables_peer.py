"""Labels a Parquet file with pyarrow and a fastText runtime: tables_peer.py MODULE MODEL IN OUT."""

import sys
from importlib import import_module

import pyarrow as pa
import pyarrow.parquet as pq

module, model_path, source_path, output_path = sys.argv[1:]
model = import_module(module).load_model(model_path)
predict = getattr(model, "predict_batch", model.predict)  # fasttext-new's uses every core
source = pq.ParquetFile(source_path)
schema = source.schema_arrow.append(pa.field("prediction", pa.string())).append(pa.field("confidence", pa.float64()))
with pq.ParquetWriter(output_path, schema) as writer:
    for batch in source.iter_batches():
        labels, probabilities = predict([text.replace("\n", " ") for text in batch["text"].to_pylist()])
        batch = batch.append_column("prediction", pa.array([one[0].removeprefix("__label__") for one in labels]))
        writer.write_batch(batch.append_column("confidence", pa.array([float(one[0]) for one in probabilities])))
