"""How one candidate of `--arch auto` is made, and the command that makes it again."""

import shlex
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from textclf_cli.augmentation.copies import make_copies
from textclf_cli.augmentation.hash_rng import branch
from textclf_cli.augmentation.methods import Settings, make_methods
from textclf_cli.core.runtime import Runtime, ignore
from textclf_cli.data.inputs import Inputs
from textclf_cli.data.sources import Lineage
from textclf_cli.data.text_store import take
from textclf_cli.models.registry import architecture
from textclf_cli.models.settings import PATH_SETTINGS, flag
from textclf_cli.text.tokenizer import WORDS, Tokenizer
from textclf_cli.training.options import AUTO, COMMON_OPTIONS, Invocation, TrainOptions
from textclf_cli.training.plan import TrainingPlan, make_plan
from textclf_cli.training.reading import RawRows
from textclf_cli.training.retraining import options_like

COPIES = 2  # of each row, in an augmented trial
DROPOUT = 0.15
NOT_INHERITED = (*PATH_SETTINGS, "encoder", "feature")  # a model keeps no path, and the search sets the other two
NOT_SPELT_OUT = ("arch", "label_names")  # the first always comes first, and only the Invocation has the other's file


class Recipe(NamedTuple):
    """The options of one candidate, and whether it also learns from augmented copies."""

    options: TrainOptions
    augmented: bool = False

    def of_arch(self, arch: str) -> "Recipe":
        """A copy for another architecture. That of the --like model starts from that model's options."""
        like = self.options.like
        inherited = {}
        if like and like.header.arch == arch:
            old = like.header.training["options"]
            inherited = {name: value for name, value in old.items() if name not in NOT_INHERITED}
        return self.changed(arch=arch, **inherited)

    def changed(self, **changes: Any) -> "Recipe":
        """A copy with other values for some options, or for `augmented`."""
        options = self.options
        augmented = changes.pop("augmented", self.augmented)
        if changes.pop("keep_case", False):
            options = replace(options, tokenizer=replace(options.tokenizer, keep_case=True))
        common = {name: changes.pop(name) for name in (*COMMON_OPTIONS, "tokenizer") if name in changes}
        return Recipe(replace(options, given={**options.given, **changes}, **common), augmented)

    def plan(self, plain: TrainingPlan, raw: RawRows, runtime: Runtime) -> TrainingPlan:
        """The plan for this recipe. It reuses the rows of the default recipe's `plain` plan where it can."""
        options = self.options
        tokenizer = self._tokenizer(plain, raw)
        same = tokenizer.settings == plain.data.task.tokenizer.settings
        if same and not self.augmented and options.class_weight == plain.options.class_weight:
            return plain._replace(options=options)
        runtime = replace(runtime, notify=ignore)  # it has all been said
        if self.augmented:
            raw = _augmented(raw, options.seed)
        made = make_plan(raw, options, tokenizer, runtime)
        return plain._replace(options=options, data=made.data)

    def _tokenizer(self, plain: TrainingPlan, raw: RawRows) -> Tokenizer:
        """The tokenizer that this recipe's command would use."""
        choice = self.options.tokenizer
        like = self.options.like
        usual = architecture(self.options.arch).tokenizer
        if usual is None:
            return WORDS
        if raw.stamped_by or (choice.given and choice == plain.options.tokenizer):
            return plain.data.task.tokenizer
        if like and not choice.given and like.header.arch == self.options.arch:
            return like.tokenizer
        return choice.ready(usual)

    def arguments(self) -> list[str]:
        """The arguments of `train` for the options that differ from the defaults, or from those of the --like model."""
        options = self.options
        implied = [TrainOptions(text=("text",))]
        if options.like:
            implied.append(options_like(options.like, {"arch": AUTO}, {}))
        values = {}
        for name in COMMON_OPTIONS:
            value = getattr(options, name)
            if name not in NOT_SPELT_OUT and any(value != getattr(other, name) for other in implied):
                values[name] = value
        values |= {name: value for name, value in vars(options.tokenizer).items() if value} | dict(options.given)
        arguments = ["--arch", options.arch]
        for name, value in values.items():
            arguments += _as_arguments(name, value)
        return arguments

    def command(self, invocation: Invocation) -> str:
        """The shell command that trains this recipe's model again."""
        files = invocation.files
        train = ["textclf", "train", *self.arguments()]
        for option, value in invocation.others.items():
            if value:
                train += [option, str(value)]
        if not self.augmented:
            return shlex.join([*train, *files])
        how = ["--dropout", DROPOUT, "--copies", COPIES, "--text", self.options.text[0], "--seed", self.options.seed]
        return f"{shlex.join(['textclf', 'augment', *map(str, how), *files])} | {shlex.join(train)}"


def _as_arguments(name: str, value: Any) -> list[str]:
    if isinstance(value, list | tuple):
        return [word for item in value for word in _as_arguments(name, item)]
    if isinstance(value, bool) and name != "none_label":
        return [flag(name if value else f"no_{name}")]
    return [flag(name), str(value)]


def _augmented(raw: RawRows, seed: int) -> RawRows:
    """The rows followed by their copies, as `augment` would make them of one text field."""
    texts = list(raw.inputs.texts)
    hashes = raw.lineage.hashes
    methods = make_methods(Settings({"dropout": DROPOUT}))
    copies = make_copies(methods, [texts], branch(hashes, seed), np.full(len(texts), COPIES))
    rows = np.concatenate([np.arange(len(texts)), copies.rows]).astype(np.int64)
    originals = np.arange(len(rows)) < len(texts)
    return replace(
        raw,
        inputs=Inputs(texts + copies.columns[0], raw.inputs.take(rows).categories),
        labels=take(raw.labels, rows),
        weights=raw.weights[rows],
        lineage=Lineage(hashes[rows], originals, ~originals),
        lengths=raw.lengths[rows],
        marks=raw.marks.take(rows),
        soft_targets=raw.soft_targets and take(raw.soft_targets, rows),
    )
