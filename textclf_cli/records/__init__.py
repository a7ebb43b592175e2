"""JSONL in and out: blocks of lines, fields, labels, atomic output and ordered threads."""
