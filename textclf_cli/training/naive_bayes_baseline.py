"""The summary's `naive_bayes`: a quick baseline, on the same held-out rows as a network or an encoder."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from textclf_cli.core.runtime import Runtime, ignore
from textclf_cli.core.threads import slices
from textclf_cli.data.labelled_rows import LabelledRows
from textclf_cli.data.text_store import TextStore
from textclf_cli.io.decoding import Record
from textclf_cli.io.fields import Text
from textclf_cli.models.answers import answers
from textclf_cli.models.architecture import Job
from textclf_cli.models.registry import architecture
from textclf_cli.text.tokenizer import WORDS, Tokenizer
from textclf_cli.text.tokens_kernel import fingerprints
from textclf_cli.training.fitting import Fitted
from textclf_cli.training.plan import TrainingPlan
from textclf_cli.training.validation import HEADLINE, calibrate_as_asked, held_out_figures

TOKENS_AT_ONCE = 1 << 16
WORD_START = "▁"  # sentencepiece's mark for a space


def naive_bayes_figures(plan: TrainingPlan, fitted: Fitted) -> Record:
    """The headline figures of naive Bayes on the model's own rows. It reads words, whatever the model's tokenizer."""
    job = fitted.job
    held_out = fitted.held_out
    nb = architecture("nb")
    runtime = Runtime(job.runtime.jobs, memory=job.runtime.memory // 3)  # the network has the rest
    data = _in_words(job.data, runtime)
    held_inputs = replace(held_out.inputs, texts=_rejoined(held_out.inputs.texts, job.data.task.tokenizer))

    learner = nb.learner(Job(data, job.seed, None, runtime), nb.settings())
    scores = learner.fit(fitted.rows, held_out, ignore).scores(held_inputs)
    calibration = calibrate_as_asked(plan, held_out, scores, fitted.none_label, may_shift=False)
    answered = answers(scores, calibration, data.label_names, none_label=fitted.none_label)
    figures = held_out_figures(held_out, answered, data, plan.label_set, fitted.none_label)
    return {name: figures["held_out"][name] for name in HEADLINE if name in figures["held_out"]}


def _in_words(data: LabelledRows, runtime: Runtime) -> LabelledRows:
    """The same rows for the word tokenizer."""
    task = data.task._replace(tokenizer=WORDS)
    if data.task.tokenizer.settings.name == WORDS.settings.name:
        return replace(data, task=task)
    store = TextStore(runtime.memory // 6)
    lengths = []
    for part in slices(data.lengths, TOKENS_AT_ONCE):
        texts = _rejoined(data.inputs.texts[part], data.task.tokenizer)
        store.extend(texts)
        lengths.append(fingerprints(WORDS.scanner(texts))[1])
    inputs = replace(data.inputs, texts=store.finish())
    return replace(data, task=task, inputs=inputs, lengths=np.concatenate(lengths))


def _rejoined(texts: Sequence[Text], tokenizer: Tokenizer) -> Sequence[Text]:
    """Joins pieces or characters into running text.

    Training rows are kept only as pieces, and `--dev` rows as they came, so both go through the tokenizer first.
    """
    if tokenizer.settings.name == WORDS.settings.name:
        return texts
    prepared = tokenizer.prepare(texts[:])
    return [text if isinstance(text, str) else "".join(text).replace(WORD_START, " ") for text in prepared]
