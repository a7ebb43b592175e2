from textclf_cli.training.reading import fast_schema as shape  # noqa: F401
from textclf_cli.training.reading import read_rows as read_examples  # noqa: F401
from textclf_cli.training.reading import rows_to_score


def as_held_out(raw, task, label_set, options, runtime):  # type: ignore
    return rows_to_score(raw, task, label_set, options.label_case, runtime.notify)
