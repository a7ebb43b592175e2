"""The help for the options of architectures. Their defaults and ranges are in each one's Settings.

They are declared here so that `train --help` need not import torch.
"""

from typing import Any

from typer import Option

from textclf_cli.models.registry import DEFAULT_ENCODER
from textclf_cli.models.settings import flag

FLAG, SWITCH, LIST, REPEATED = "flag", "switch", "A,B,...", "repeated"

# For each panel of the help: name -> (what it takes, help).
PANELS = {
    "Features: linear, nb, maxent, svm": {
        "ngrams": ("N", "The longest run of tokens that is a feature. Default: 2."),
        "min_count": ("N", "Drop features, or a network's tokens, that are in fewer rows. Default: by the data."),
        "char_ngrams": (SWITCH, "Character 2- to 5-grams. Default: by the data for linear, else off."),
        "values": ("binary|count|tfidf", "Default: binary for linear, count for nb, else tfidf."),
        "stop_words": ("english|FILE", "Leave out these words. The built-in list keeps negations."),
        "length_feature": (FLAG, "Add the text's length, in buckets."),
        "frequency_feature": (FLAG, "Add how common each token was in training, in buckets."),
        "cost": ("C", "The inverse of the regularisation. Default: by the data for linear, 10 for maxent, 1 for svm."),
        "feature": (REPEATED, "Add a categorical field of the record; repeat it for several."),
    },
    "linear": {
        "evidence": ("P", "How far a feature's naive Bayes evidence scales it, as a power. Default: 0.75."),
        "bayes_share": ("S", "The weight of naive Bayes beside the SVM. Default: by the data."),
        "char_weight": ("W", "The weight of character n-grams beside words. Default: 0.42."),
    },
    "nb, maxent, svm": {
        "delta": ("D", "nb's smoothing. Default: by cross-validation."),
        "kernel": ("linear|rbf", "svm's kernel; rbf works on the mean of --vectors. Default: linear."),
        "gamma": ("G", "The rbf kernel's sharpness. Default: by the spread of the data."),
        "landmarks": ("N", "Approximate rbf with N Nystroem landmarks; 0 is exact. Default: 1000."),
    },
    "encoder, auto": {
        "encoder": ("NAME|FOLDER", f"A Hugging Face text encoder. Default: {DEFAULT_ENCODER}. auto also takes none."),
        "metric": ("NAME", "What auto goes by: accuracy, macro_f1 or micro_f1. Default: accuracy, or micro_f1."),
        "min_speed": ("N", "auto keeps only models that score N rows a second or more."),
    },
    "Training a network: boe, rnn, cnn, vdcnn, encoder": {
        "freeze": (SWITCH, "Do not fine-tune pretrained vectors or an encoder. Default for an encoder: by the data."),
        "max_length": (
            "N",
            "Cut texts to N tokens. Default: 400; encoder 256; vdcnn 1014; boe 10000, or 32 with concat.",
        ),
        "epochs": ("N", "The most epochs. Training stops earlier when held-out rows stop improving."),
        "patience": ("N", "Stop after N epochs without improvement. Default: 3, or more for tiny data."),
        "budget": ("TIME", "Stop after a time such as 90s, 5m or 1h, and keep the best so far. For auto: 5m."),
        "batch_size": ("N", "For each process. Default: 64; for encoder, 32."),
        "learning_rate": ("R", "Default: by the architecture."),
        "clip": ("NORM", "Clip the gradient to this norm. Default: 5; for encoder, 1."),
        "precision": (
            "auto|fp32|bf16",
            "Mixed precision. Default: bf16 on a GPU that has it; for encoder, on such a CPU too.",
        ),
        "checkpoint": ("FILE", "Save the state here after each epoch, and resume from it."),
        "log": ("FILE", "Write a JSONL record for each epoch."),
    },
    "Embeddings and dropout: boe, rnn, cnn, vdcnn": {
        "dim": ("N", "The size of embeddings. Default: 128; for vdcnn, 16; or that of --vectors."),
        "vectors": ("FILE", "Pretrained vectors: GloVe, word2vec text or binary, or fastText .vec."),
        "vector_limit": ("N", "Use the file's first N words. Default: 200000."),
        "word_dropout": ("P", "Replace tokens by <unk> on the fly. Default: by the architecture."),
        "layer_dropout": ("P", "Dropout before the output layer. Default: by the architecture."),
    },
    "boe, cnn, vdcnn": {
        "pooling": ("KIND", "boe: mean, sum, tfidf, concat. cnn: max, mean, kmax. vdcnn: max, kmax, stride."),
        "k": ("N", "How many values k-max pooling keeps. Default: 3; for vdcnn, 8."),
        "widths": (LIST, "cnn's kernel widths. Default: 3,4,5."),
        "filters": ("N", "cnn: for each width; default 100. vdcnn: in the first stage; default 64."),
        "blocks": ("N", "cnn's stacked convolutions, with pooling between them. Default: 1."),
        "pool_size": ("N", "Of the pooling between cnn's blocks. Default: 2."),
        "pool_stride": ("N", "Of the pooling between cnn's blocks. Default: 2."),
        "depth": ("9|17|29|49", "vdcnn's convolutions. Default: 9."),
        "shortcuts": (FLAG, "Add residual shortcuts to vdcnn."),
        "alphabet": ("fixed|learned", "vdcnn's characters: ASCII, or those of the data. Default: fixed."),
        "hidden": ("N", "vdcnn: the width of the dense layers; default 2048. rnn: of the state; default 128."),
    },
    "rnn": {
        "cell": ("lstm|gru|vanilla", "Default: lstm."),
        "layers": ("N", "Default: 1, or one for each of --directions."),
        "directions": (LIST, "forward, backward or both: one for all layers, or one for each. Default: both."),
        "merge": ("concat|sum", "How two directions combine. Default: concat."),
    },
}
_TAKES = {name: takes for panel in PANELS.values() for name, (takes, _) in panel.items()}


def _option(name: str, takes: str, help: str, panel: str) -> tuple[Any, Any]:
    switch = takes in (FLAG, SWITCH)
    option = Option(
        f"{flag(name)}/{flag('no_' + name)}" if takes == SWITCH else flag(name),
        metavar=None if switch else "FIELD" if takes == REPEATED else takes,
        help=help,
        rich_help_panel=panel,
        show_default=False,
    )
    return bool if switch else list[str] if takes == REPEATED else str, option


ARCH_OPTIONS = {name: _option(name, *entry, panel) for panel, table in PANELS.items() for name, entry in table.items()}


def given_options(values: dict[str, Any]) -> dict[str, Any]:
    given = {name: value for name, value in values.items() if value is not None and value != []}
    return {name: value.replace(" ", "").split(",") if _TAKES[name] == LIST else value for name, value in given.items()}
