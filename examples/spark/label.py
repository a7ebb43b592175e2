"""Labels JSONL files on a Spark cluster, and writes Parquet.

spark-submit --master URL label.py MODEL INPUT OUTPUT
"""

import sys

from pyspark.sql import SparkSession

from textclf_cli.spark import predict

model, source, target = sys.argv[1:]
spark = SparkSession.builder.appName("textclf").getOrCreate()
records = spark.read.json(source, mode="FAILFAST")  # by default a damaged line would become a row of nulls
predict(records, model, min_confidence=0.6).write.parquet(target)
spark.stop()
