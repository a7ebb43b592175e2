from textclf_cli.data.labelled_rows import LabelledRows, Task  # noqa: F401

TrainingSet = HeldOut = LabelledRows
