"""Labels records with a model. The `predict` command, the Python API and Spark all run this."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from textclf_cli import __version__
from textclf_cli.data.inputs import Inputs
from textclf_cli.data.stamps import STAMP
from textclf_cli.io.batch import Batch, FastSchema, LineBatch, Rows
from textclf_cli.io.decoding import Record
from textclf_cli.io.field_sets import ANSWERED_BY, CASCADED, EXPLAINED, PREDICTED, SCORED
from textclf_cli.io.filtering import run_filter, with_fields
from textclf_cli.io.label_values import Label, label_key
from textclf_cli.io.ownership import OwnedFields
from textclf_cli.io.packed_strings import PackedStrings
from textclf_cli.io.reading import RecordSource, open_inputs
from textclf_cli.io.rejects import Rejects
from textclf_cli.io.writing import RecordWriter
from textclf_cli.models.answer_lines import AnswerLines
from textclf_cli.models.answers import check_answer_options
from textclf_cli.models.cascade import Cascade
from textclf_cli.models.linear.scorer import LinearScorer
from textclf_cli.models.model import Model
from textclf_cli.operations.selection import make_filter

# The fields of `--stats`, in order.
COUNT_NAMES = "read", "written", "abstained", "not_kept", "rejected", "blank", "skipped_files"


@dataclass(frozen=True)
class PredictOptions:
    """The options of `textclf predict` that decide what is written."""

    text: Sequence[str] = ()  # by default, the fields that the model was trained on
    top: int = 0
    min_confidence: float = 0
    keep: Sequence[str] = ()
    into: str | None = None
    overwrite: bool = False
    score: Label | None = None
    min_score: float | None = None


def _owned_fields(options: PredictOptions, cascaded: bool) -> OwnedFields:
    """The fields that a run writes. Without `--score`, a record's `score` is never touched, whoever wrote it."""
    written = [PREDICTED]
    outdated = [EXPLAINED]
    (written if cascaded else outdated).append(CASCADED)
    if options.score is not None:
        written.append(SCORED)
    return OwnedFields(tuple(written), options.into, options.overwrite, tuple(outdated), spared=(SCORED,))


class Predictor:
    """A model, or a cascade that starts with it, checked and ready to label batches on any thread."""

    def __init__(self, model: Model, options: PredictOptions, cascade: Cascade | None = None) -> None:
        check_answer_options(options.top, options.min_confidence)
        model.check_calibrated()
        model.check_options({"--top": options.top, "--min-confidence": options.min_confidence, "--keep": options.keep})
        self.model = model
        self.options = options
        self.cascade = cascade
        models = [model, cascade.fallback] if cascade else [model]
        self.score_ids = [one.score_id(options.score) for one in models]
        self.owned = _owned_fields(options, cascaded=cascade is not None)
        self.select = make_filter(models, options.keep, options.min_confidence, options.score, options.min_score)
        needed = [field for one in models for field in (*self.text_fields(one), *one.header.feature_fields)]
        self.schema = FastSchema(needed, [*self.owned.top_level, STAMP])
        self.example = self._example()
        has_extras = cascade or self.select or options.top or options.score is not None or options.into is not None
        is_plain = not (has_extras or model.header.multi_label or model.header.numeric)
        self.lines = AnswerLines(model, options.min_confidence) if is_plain else None

    def _example(self) -> Record:
        """A made-up answer with every field that these options may add. It gives a typed table its columns."""
        header = self.model.header
        label = 0.5 if header.numeric else header.labels[0]
        prediction, confidence = ([label], [0.5]) if header.multi_label else (label, 0.5)
        example: Record = {"prediction": prediction}
        if self.options.score is not None:
            example["score"] = 0.5
        example["confidence"] = confidence
        if self.options.top:
            example["top"] = [{"label": label, "probability": 0.5}]
        if self.cascade:
            example[ANSWERED_BY] = "name"
        example["abstained"] = "empty"
        headers = [header, self.cascade.fallback.header] if self.cascade else [header]
        if self.options.min_confidence or any(one.promise or one.none_label is not None for one in headers):
            example["guess"] = prediction
        return example

    def text_fields(self, model: Model) -> Sequence[str]:
        return self.options.text or model.header.text_fields

    def answers(self, batch: Batch) -> list[Record]:
        """The fields to add to each row. Rows that cannot be read are noted in `batch.faults`."""
        top, min_confidence = self.options.top, self.options.min_confidence
        inputs = self.model.read(batch, self.text_fields(self.model))
        if self.cascade is None:
            return self.model.answer(inputs, top, min_confidence, self.score_ids[0])
        fallback = self.cascade.fallback
        second_inputs = fallback.read(batch, self.text_fields(fallback))
        return self.cascade.answer(inputs, second_inputs, top, min_confidence, self.score_ids)

    def process(self, batch: Batch) -> Rows:
        """The good rows that `keep` and `min_score` select, each with its answer."""
        if self.lines and isinstance(batch, LineBatch) and batch.columns is not None:  # no row has an answer yet
            inputs = self._inputs_as_they_lie(batch.columns) or self.model.read(batch, self.text_fields(self.model))
            if not batch.faults:
                return batch.spliced(self.lines.encode(inputs))
        return with_fields(batch, self.owned, self.answers(batch), self.select, self.example)

    def _inputs_as_they_lie(self, columns: list[Sequence[Any]]) -> Inputs | None:
        """If a linear model reads one string of each record, those need not become Python strings."""
        reads_one_field = len(self.text_fields(self.model)) == 1 and not self.model.header.feature_fields
        if reads_one_field and isinstance(columns[0], PackedStrings) and isinstance(self.model.scorer, LinearScorer):
            return Inputs(columns[0])
        return None

    def process_and_count(self, batch: Batch) -> tuple[Rows, dict[str, int]]:
        """As `process`, with what became of each line of the batch."""
        answers = self.answers(batch)
        rows = with_fields(batch, self.owned, answers, self.select, self.example)
        answered = batch.good(answers)
        written = rows.count(b"\n") if isinstance(rows, bytes) else len(rows)
        return rows, {
            "read": batch.size,
            "written": written,
            "abstained": sum("abstained" in answer for answer in answered),
            "not_kept": len(answered) - written,
            "rejected": len(batch.faults),
            "blank": batch.blank_lines,
        }

    def recipe(self) -> list[Any]:
        """All that the output depends on, besides the input. Receipts store it, so its form must not change."""
        options = self.options
        recipe = [
            __version__,
            self.model.facts["sha256"],
            self.text_fields(self.model),
            options.top or None,
            options.min_confidence,
            options.keep or None,
            options.into,
            options.overwrite,
        ]
        if self.cascade:
            recipe += [self.cascade.fallback.facts["sha256"], self.cascade.threshold, self.cascade.names]
        if options.score is not None or options.min_score is not None:
            score = None if options.score is None else label_key(options.score)
            recipe.append({"score": score, "min_score": options.min_score})
        return recipe


def predict(
    predictor: Predictor, source: RecordSource, output: RecordWriter, rejects: Rejects, jobs: int, count: bool = True
) -> Counter[str]:
    """Writes each record with its answer, and returns the counts of `--stats`. Without `count` they stay 0."""
    counts = Counter(dict.fromkeys(COUNT_NAMES, 0))

    def write_and_count(processed: tuple[Rows, dict[str, int]]) -> None:
        rows, batch_counts = processed
        output.write(rows)
        counts.update(batch_counts)

    batches = source.batches(predictor.schema)
    if count:
        run_filter(batches, predictor.process_and_count, write_and_count, rejects, jobs)
    else:
        run_filter(batches, predictor.process, output.write, rejects, jobs)
    return counts


def predict_shards(
    predictor: Predictor, paths: Sequence[str], output_dir: str, rejects: Rejects, jobs: int
) -> Counter[str]:
    """As `predict`, with an output in `output_dir` for each file. Those that an earlier run finished are skipped."""
    from textclf_cli.io.shards import run_shards  # slow to import, and most runs do without it

    def predict_shard(path: str, output: RecordWriter, shard_rejects: Rejects, shard_jobs: int) -> Counter[str]:
        return predict(predictor, open_inputs([path]), output, shard_rejects, shard_jobs)

    return run_shards(paths, output_dir, predictor.recipe(), predict_shard, rejects, jobs)
