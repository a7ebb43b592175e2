"""Writes each record, and after it copies with a changed text."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import get_args

from textclf_cli.augmentation import first_pass
from textclf_cli.augmentation.augmenter import Augmenter
from textclf_cli.augmentation.balance import Balance
from textclf_cli.augmentation.methods import DEFAULT_LANGUAGE, METHODS, DropoutWith, Settings, make_methods
from textclf_cli.augmentation.reader import Reader
from textclf_cli.core.keywords import check_keywords
from textclf_cli.core.runtime import Runtime
from textclf_cli.data.label_options import LabelOptions
from textclf_cli.data.labels import LabelCase
from textclf_cli.errors import UsageError, quote
from textclf_cli.io.filtering import run_filter
from textclf_cli.io.reading import RecordSource
from textclf_cli.io.rejects import Rejects
from textclf_cli.io.writing import RecordWriter
from textclf_cli.models.model import Model
from textclf_cli.models.remembered_labels import label_reader
from textclf_cli.operations.checks import ModelOrPath, as_list, check_integer, open_model
from textclf_cli.text.vocabulary import read_vocabulary

RATE_NAMES = tuple(name for name, entry in METHODS.items() if entry.help)  # the methods that take a probability
DEFAULT_COPIES = 1
MOST_COPIES = 1000


@dataclass(frozen=True, kw_only=True)
class AugmentOptions(LabelOptions):
    """The options of `textclf augment`. `rates` has the methods that take a probability, as {"dropout": 0.1}."""

    rates: Mapping[str, float] = field(default_factory=dict)
    back_translate: Sequence[str] | None = None
    translator: str | None = None
    dropout_with: DropoutWith | None = None
    vocab: str | None = None
    model: ModelOrPath | None = None
    thesaurus: str | None = None
    language: str | None = None
    masked_model: str | None = None
    translation_model: Sequence[str] | None = None
    copies: int | None = None
    no_original: bool = False
    balance: bool = False
    text: Sequence[str] | None = None
    label_case: LabelCase | None = None
    into: str | None = None
    overwrite: bool = False
    seed: int = 0

    def __post_init__(self) -> None:
        self._check_values()
        self._check_method_details()
        if (self.given_label_options() or self.label_case) and not self.balance:
            raise UsageError("--label and the other options for labels need --balance")
        if self.copies == 0 and (self.no_original or not self.balance):
            raise UsageError("--copies 0 needs --balance, and the originals")

    @property
    def pivots(self) -> list[str]:
        """The languages to translate through, once each. A value may list several, with commas between."""
        languages = (name.strip() for listed in as_list(self.back_translate) for name in listed.split(","))
        return list(dict.fromkeys(languages))

    @property
    def method_rates(self) -> dict[str, float]:
        """Every chosen method and its probability. Translation applies to every text."""
        rates = dict(self.rates)
        if self.pivots or self.translator:
            rates["back_translation"] = 1
        return rates

    @property
    def copies_of_each(self) -> int:
        if self.copies is not None:
            return self.copies
        return len(self.pivots) or DEFAULT_COPIES

    def _check_values(self) -> None:
        check_keywords(self.rates, RATE_NAMES, "augment")
        if not self.method_rates:
            raise UsageError("choose a method, such as --dropout 0.1 or --synonyms 0.1; --help lists them all")
        if not all(0 <= rate <= 1 for rate in self.rates.values()):
            raise UsageError("a probability is a number from 0 to 1")
        check_integer("--copies", self.copies, 0, MOST_COPIES)
        check_integer("--seed", self.seed, 0, 2**32 - 1)
        if self.dropout_with not in (None, *get_args(DropoutWith)):
            raise UsageError(f"--dropout-with is unk, random or delete, not {quote(self.dropout_with)}")
        if self.label_case not in (None, *get_args(LabelCase)):
            raise UsageError(f"--label-case is auto, fold or keep, not {quote(self.label_case)}")

    def _check_method_details(self) -> None:
        """Refuses a detail of a method that was not chosen."""
        chosen = set(self.rates)
        if self.dropout_with and "dropout" not in chosen:
            raise UsageError("--dropout-with needs --dropout P")
        if (self.vocab or self.model) and self.dropout_with != "random":
            raise UsageError("--vocab and -m need --dropout-with random")
        if self.vocab and self.model:
            raise UsageError("give --vocab or -m, not both")
        if self.thesaurus and not chosen & {"synonyms", "insert"}:
            raise UsageError("--thesaurus needs --synonyms P or --insert P")
        if self.language and not (self.pivots or chosen & {"synonyms", "insert", "keyboard", "misspell"}):
            raise UsageError("--language does not apply to these methods")
        if self.masked_model and "contextual" not in chosen:
            raise UsageError("--masked-model needs --contextual P")
        if self.translator and self.pivots:
            raise UsageError("give --back-translate or --translator, not both")
        if self.translation_model and not self.pivots:
            raise UsageError("--translation-model needs --back-translate LANG")
        if len(as_list(self.translation_model)) > 2:
            raise UsageError("give --translation-model once, or twice: there and back")


def augment(
    source: RecordSource, output: RecordWriter, options: AugmentOptions, rejects: Rejects, runtime: Runtime
) -> None:
    """Writes each record, then its copies. Balancing labels, or drawing the input's own words, takes a first pass."""
    model = open_model(options.model, runtime) if options.model else None
    default_text = model.header.text_fields if model else ["text"]
    reader = Reader(as_list(options.text), default_text, options.into, options.overwrite)
    draws_own_words = options.dropout_with == "random" and not (options.vocab or model)
    if options.balance or draws_own_words:
        source = source.rereadable()

    words = first_pass.words_of(source, reader, rejects) if draws_own_words else _given_words(options, model)
    methods = make_methods(_method_settings(options, words, runtime))
    copies = options.copies_of_each
    originals = not options.no_original
    balance = None
    if options.balance:
        if model:
            model.check_classifier("--balance")
        labels_reader = label_reader(model.header if model else None, options, as_list(options.text))
        labels = first_pass.labels_of(source, reader, labels_reader, rejects)
        balance = Balance(labels, labels_reader, options.label_case or "auto", copies, originals, runtime.notify)

    augmenter = Augmenter(reader, methods, copies, originals, balance, options.seed)
    jobs = 1 if any(method.serial for method in methods.values()) else runtime.jobs
    run_filter(source.batches(reader.shape), augmenter.process, output.write, rejects, jobs)
    augmenter.report(runtime.notify)


def _given_words(options: AugmentOptions, model: Model | None) -> list[str]:
    """The words that random dropout draws from, if a model or a vocabulary file supplies them."""
    if model:
        name = "the model" if isinstance(options.model, Model) else str(options.model)
        return first_pass.words_in(model.words(), name)
    if options.vocab:
        return first_pass.words_in(read_vocabulary(options.vocab), options.vocab)
    return []


def _method_settings(options: AugmentOptions, words: list[str], runtime: Runtime) -> Settings:
    return Settings(
        rates=options.method_rates,
        runtime=runtime,
        language=options.language or DEFAULT_LANGUAGE,
        dropout_with=options.dropout_with or Settings.dropout_with,
        vocabulary=words,
        thesaurus_path=options.thesaurus,
        masked_model=options.masked_model,
        pivots=options.pivots,
        translation_models=as_list(options.translation_model),
        translator=options.translator,
    )
