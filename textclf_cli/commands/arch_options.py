"""The help for the options of architectures. Their defaults and ranges come from each one's Settings."""

from collections import defaultdict
from typing import Any, NamedTuple

from typer import Option

from textclf_cli.models.neural.settings import BOE_CONCAT_MAX_LENGTH
from textclf_cli.models.settings import flag
from textclf_cli.text.vector_files import DEFAULT_LIMIT
from textclf_cli.training.options import architecture_defaults

# What an option takes, where that is not one value.
FLAG = "flag"
SWITCH = "switch"  # a flag that also has a --no- form
LIST = "A,B,..."
REPEATED = "repeated"

BY_DATA = "by the data"


class Help(NamedTuple):
    takes: str
    text: str
    if_none: str | None = None  # what a default of None means, if that is worth saying


PANELS = {
    "Features: linear, nb, maxent, svm": {
        "ngrams": Help("N", "The longest run of tokens that is a feature."),
        "min_count": Help("N", "Drop features, or a network's tokens, that are in fewer rows.", BY_DATA),
        "char_ngrams": Help(SWITCH, "Character 2- to 5-grams.", BY_DATA),
        "values": Help("binary|sublinear|count|tfidf", "The value of a feature in a row."),
        "stop_words": Help("english|FILE", "Leave out these words. The built-in list keeps negations."),
        "length_feature": Help(FLAG, "Add the text's length, in buckets."),
        "frequency_feature": Help(FLAG, "Add how common each token was in training, in buckets."),
        "cost": Help("C", "Inverse regularisation strength.", BY_DATA),
        "feature": Help(REPEATED, "Add a categorical field of the record; repeat it for several."),
    },
    "linear": {
        "evidence": Help("P", "The exponent of the naive Bayes log-count ratio that scales each feature."),
        "bayes_share": Help("S", "The weight of naive Bayes beside the SVM.", BY_DATA),
        "char_weight": Help("W", "The weight of character n-grams beside words."),
    },
    "nb, maxent, svm": {
        "delta": Help("D", "nb's additive smoothing.", "by cross-validation"),
        "kernel": Help("linear|rbf", "svm's kernel; rbf works on the mean of --vectors."),
        "gamma": Help("G", "The rbf kernel's gamma.", "by the spread of the data"),
        "landmarks": Help("N", "Approximate rbf with N Nystroem landmarks; 0 is exact.", "1000"),
    },
    "encoder, auto": {
        "encoder": Help("NAME|FOLDER", "A Hugging Face text encoder. With --arch auto, none skips encoders."),
        "encode_all": Help(FLAG, "Make a model that runs the encoder on every text, even where linear is sure."),
        "metric": Help("NAME", "What auto maximises: accuracy, macro_f1 or micro_f1.", "accuracy, or micro_f1"),
        "min_speed": Help("N", "auto keeps only models that score N rows a second or more."),
    },
    "Training a network: boe, rnn, cnn, vdcnn, encoder": {
        "freeze": Help(SWITCH, "Do not fine-tune pretrained vectors or an encoder.", BY_DATA),
        "max_length": Help("N", f"Cut texts to N tokens, or by default {BOE_CONCAT_MAX_LENGTH} for boe's concat."),
        "epochs": Help("N", "The most epochs. Training may stop earlier, when held-out rows stop improving."),
        "patience": Help("N", "Stop after N epochs without improvement.", "3, or more for tiny data"),
        "budget": Help("TIME", "Stop after a time such as 90s, 5m or 1h, and keep the best so far."),
        "batch_size": Help("N", "Rows in a batch, for each process.", "32, or 16 with few texts,"),
        "learning_rate": Help("R", "Adam's learning rate.", "by its width"),
        "clip": Help("NORM", "Clip the gradient to this norm."),
        "precision": Help(
            "auto|fp32|bf16",
            "Mixed precision. auto is bf16 on a GPU that has it. An encoder on a CPU predicts in int8.",
        ),
        "checkpoint": Help("FILE", "Save the state here after each epoch, and resume from it."),
        "log": Help("FILE", "Write a JSONL record for each epoch."),
    },
    "Embeddings and dropout: boe, rnn, cnn, vdcnn": {
        "dim": Help("N", "The size of embeddings, unless --vectors sets it."),
        "vectors": Help("FILE", "Pretrained vectors: GloVe, word2vec text or binary, or fastText .vec."),
        "vector_limit": Help("N", "Use the file's first N words.", str(DEFAULT_LIMIT)),
        "word_dropout": Help("P", "Replace tokens by <unk> on the fly."),
        "layer_dropout": Help("P", "Dropout before the output layer."),
    },
    "boe, cnn, vdcnn": {
        "pooling": Help("KIND", "boe: mean, sum, tfidf, concat. cnn: max, mean, kmax. vdcnn: max, kmax, stride."),
        "k": Help("N", "How many values k-max pooling keeps."),
        "widths": Help(LIST, "cnn's kernel widths."),
        "filters": Help("N", "cnn: for each width. vdcnn: in the first stage."),
        "blocks": Help("N", "cnn's stacked convolutions, with pooling between them."),
        "pool_size": Help("N", "The size of the pooling between cnn's blocks."),
        "pool_stride": Help("N", "The stride of the pooling between cnn's blocks."),
        "depth": Help("9|17|29|49", "vdcnn's convolutions."),
        "shortcuts": Help(FLAG, "Add residual shortcuts to vdcnn."),
        "alphabet": Help("fixed|learned", "vdcnn's characters: ASCII, or those of the data."),
        "hidden": Help("N", "vdcnn: the width of the dense layers. rnn: of the state."),
    },
    "rnn": {
        "cell": Help("lstm|gru|vanilla", "The recurrent cell."),
        "layers": Help("N", "Stacked recurrent layers.", "1, or one for each of --directions"),
        "directions": Help(LIST, "forward, backward or both: one for all layers, or one for each."),
        "merge": Help("concat|sum", "How two directions combine."),
    },
}
_LISTS = {name for panel in PANELS.values() for name, help in panel.items() if help.takes == LIST}


def _shown(default: Any, help: Help) -> str | None:
    """A default as the help shows it, or None if there is nothing to show."""
    if default is None:
        return help.if_none
    if help.takes == FLAG or default == ():
        return None
    if isinstance(default, bool):
        return "on" if default else "off"
    if isinstance(default, tuple):
        return ",".join(map(str, default))
    return str(default)


def _default_sentence(name: str, help: Help) -> str:
    """For example "Default: 2." or, where architectures differ, "Default: 3 for cnn; 8 for vdcnn."."""
    archs_by_default: dict[str | None, list[str]] = defaultdict(list)
    for arch, default in architecture_defaults()[name].items():
        archs_by_default[_shown(default, help)].append(arch)
    parts = []
    for shown, archs in archs_by_default.items():
        if shown is not None:
            parts.append(shown if len(archs_by_default) == 1 else f"{shown} for {', '.join(archs)}")
    return f"Default: {'; '.join(parts)}." if parts else ""


def _option(name: str, help: Help, panel: str) -> tuple[Any, Any]:
    """The type and the Typer option. Values stay strings, which the architecture's Settings convert and check."""
    names = f"{flag(name)}/{flag('no_' + name)}" if help.takes == SWITCH else flag(name)
    kinds: dict[str, tuple[Any, str | None]] = {
        FLAG: (bool, None),
        SWITCH: (bool, None),
        REPEATED: (list[str], "FIELD"),
    }
    kind, metavar = kinds.get(help.takes, (str, help.takes))
    text = f"{help.text} {_default_sentence(name, help)}".strip()
    return kind, Option(names, metavar=metavar, help=text, rich_help_panel=panel, show_default=False)


ARCH_OPTIONS = {name: _option(name, help, panel) for panel, table in PANELS.items() for name, help in table.items()}


def given_options(values: dict[str, Any]) -> dict[str, Any]:
    """The options that were on the command line, with lists split at their commas."""
    given = {name: value for name, value in values.items() if value is not None and value != []}
    for name in _LISTS & given.keys():
        given[name] = given[name].replace(" ", "").split(",")
    return given
