"""Models imported from fastText: its file format, and its rules of prediction. See docs/fasttext.md."""
