"""Other formats to JSONL and back: CSV, TSV, JSON, fastText, plain lines and folders."""
