"""The command-line form of LabelOptions, for every command that reads labels."""

from typing import get_args

from textclf_cli.commands import options
from textclf_cli.commands.signatures import with_options

LABEL_OPTIONS = {
    "label": options.LabelFields,
    "label_names": options.LabelNames,
    "label_separator": options.LabelSeparator,
    "label_scores": options.LabelScores,
    "unlabelled": options.Unlabelled,
    "labels_as_is": options.LabelsAsIs,
}

label_parameters = {name: get_args(option) for name, option in LABEL_OPTIONS.items()}

# Gives a command these options in place of its `**` parameter, which it passes on to a subclass of LabelOptions.
with_label_options = with_options(label_parameters)
