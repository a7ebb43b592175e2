"""`train --none-label`: finds the label of the rows that are out of scope. It is learned as one more class."""

from contextlib import suppress

from textclf_cli.errors import DataError, quote
from textclf_cli.io.label_values import Label, label_key
from textclf_cli.training.plan import TrainingPlan


def find_none_label(plan: TrainingPlan) -> Label | None:
    """The none label as the data spells it, or None if there is no such option.

    One that no row has is a typo, unless it comes from the old model: then the new model must remember it.
    """
    options = plan.options
    label_set = plan.label_set
    if options.none_label is None:
        return None
    for spelling in _spellings(options.none_label):
        found = label_set.find(spelling)
        if found is None:
            continue
        label = label_set.labels[found]
        if options.label_case != "keep" or label_key(label) == label_key(spelling):
            return label
    inherited = options.like.header.none_label if options.like else None
    if inherited is not None and label_key(inherited) == label_key(options.none_label):
        return inherited
    raise DataError(
        f"no row has the --none-label {quote(options.none_label)}; add such rows, "
        f"or name one of the labels in {quote(options.label)}: {quote(label_set.labels, 300)}"
    )


def _spellings(label: Label) -> list[Label]:
    """The label itself and, since a command line has only strings, the number that it spells."""
    if isinstance(label, str):
        with suppress(ValueError, OverflowError):
            return [label, label_key(float(label))]
    return [label]
