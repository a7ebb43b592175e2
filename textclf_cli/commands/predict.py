from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from typing import Annotated

from typer import Option

from textclf_cli import __version__
from textclf_cli.commands import options
from textclf_cli.commands.common import guarded, inputs, make_runtime
from textclf_cli.data.stamps import STAMP
from textclf_cli.errors import UsageError
from textclf_cli.io.batch import FastSchema, LineBatch, read_batches
from textclf_cli.io.decoding import Record, encode_lines
from textclf_cli.io.field_sets import CASCADED, EXPLAINED, PREDICTED
from textclf_cli.io.filtering import run_filter, with_fields
from textclf_cli.io.output import open_records
from textclf_cli.io.ownership import OwnedFields
from textclf_cli.io.rejects import Rejects
from textclf_cli.io.shards import run_shards, shard_outputs
from textclf_cli.models.answers import selector
from textclf_cli.models.cascade import USUAL_THRESHOLD, Cascade
from textclf_cli.models.model import load_model

EXAMPLES = """
textclf predict -m router.tclf < tonight.jsonl | jq -r .prediction
textclf predict -m router.tclf --min-confidence 0.9 --top 3 tonight.jsonl
textclf predict -m fast.tclf --fallback big.tclf tonight.jsonl
textclf predict -m spam.tclf --keep ham --rejects bad.jsonl -o ok.jsonl.zst in/*.gz
textclf predict -m router.tclf --output-dir labelled --stats stats.json in/*.gz
"""
COUNTS = "read", "written", "abstained", "not_kept", "rejected", "blank"


def command(
    model_file: options.RequiredModel,
    files: options.Files = None,
    top: options.Top = None,
    min_confidence: options.MinConfidence = 0,
    keep: Annotated[
        list[str] | None,
        Option(
            "--keep",
            metavar="LABEL",
            help="Write only the records that get this label; repeat it for several.",
        ),
    ] = None,
    fallback: Annotated[
        str | None,
        Option(metavar="MODEL", help="Send the records that the model abstains on, or is unsure of, to this one."),
    ] = None,
    fallback_below: Annotated[
        float | None,
        Option(
            metavar="P",
            min=0,
            max=1,
            help=f"The confidence that counts as sure. Default: the one calibrated for the pair, or {USUAL_THRESHOLD}.",
        ),
    ] = None,
    text: options.TextFields = None,
    rejects: options.RejectsFile = None,
    max_rejects: options.MaxRejects = None,
    output: options.Output = None,
    output_dir: options.OutputDir = None,
    stats: Annotated[
        str | None,
        Option(metavar="FILE", help="Write one record that accounts for every line.", rich_help_panel=options.OUTPUT),
    ] = None,
    into: options.Into = None,
    overwrite: options.Overwrite = False,
    jobs: options.Jobs = None,
    device: options.Device = "auto",
    quiet: options.Quiet = False,
) -> None:
    """Writes each record as it came in, in order, plus prediction and confidence, its calibrated probability.
    For a multi-label model they are parallel lists.

    When the model abstains, prediction is null and abstained says why: empty, unknown (the model has seen
    too little of the text), low_confidence (guess then holds the best label) or out_of_scope (the none label won).

    With --fallback, answered_by_model names the model that each answer came from. If either model has a
    precision target, calibrate the pair first, with calibrate --fallback.

    With --output-dir, each input file gets an output of the same name. A rerun skips those that were finished
    with the same model, options and input. It replaces only its own output for the same input.
    """
    if output and output_dir:
        raise UsageError("give -o or --output-dir, not both")
    if fallback_below is not None and not fallback:
        raise UsageError("--fallback-below needs --fallback MODEL")
    runtime = make_runtime(jobs, device, quiet)
    paths = inputs(files, runtime.notify)
    model = load_model(model_file, runtime)
    model.check_calibrated()
    fields, models, cascade = text or model.header.text_fields, [model], None
    owned = OwnedFields((PREDICTED,), into, overwrite, outdated=(EXPLAINED, CASCADED))
    if fallback:
        models.append(load_model(fallback, runtime))
        cascade = Cascade.checked(model, models[1], (model_file, fallback), fallback_below)
        owned = OwnedFields((PREDICTED, CASCADED), into, overwrite, outdated=(EXPLAINED,))
    labels = [label for one in models for label in one.labels]
    select = selector(keep, labels, [one.header.none_label for one in models]) if keep else None

    needed = [name for one in models for name in (*(text or one.header.text_fields), *one.header.feature_fields)]
    shape, counting = FastSchema(needed, [*owned.top_level, STAMP]), stats or output_dir

    def label(batch: LineBatch) -> tuple[bytes, dict[str, int]]:
        read = [one.read(batch, text or one.header.text_fields) for one in models]
        if cascade:
            answers = cascade.answer(read[0], read[1], top or 0, min_confidence)
        else:
            answers = model.answer(read[0], top or 0, min_confidence)
        lines = with_fields(batch, owned, answers, select)
        return lines, _counts(batch, batch.good(answers), lines) if counting else {}

    def run(sources: list[str], write: Callable[[bytes], object], bad: Rejects, jobs: int) -> Counter[str]:
        counts = Counter(dict.fromkeys(COUNTS, 0))

        def deliver(done: tuple[bytes, dict[str, int]]) -> None:
            write(done[0])
            counts.update(done[1])

        run_filter(read_batches(sources, shape), label, deliver, bad, jobs)
        return counts

    with ExitStack() as stack:
        stats_sink = stack.enter_context(open_records(stats)) if stats else None
        sink = None if output_dir else stack.enter_context(open_records(output))
        shards = shard_outputs(paths, output_dir) if output_dir else []
        bad = stack.enter_context(guarded([*paths, model_file, fallback, *shards], output, rejects, max_rejects, stats))
        if sink:
            totals = run(paths, sink.write, bad, runtime.jobs)
        else:
            recipe = [__version__, model.facts["sha256"], fields, top, min_confidence, keep, into, overwrite]
            if cascade:
                recipe += [cascade.fallback.facts["sha256"], cascade.threshold, cascade.names]
            totals = run_shards(
                paths, str(output_dir), recipe, lambda path, *rest: run([path], *rest), bad, runtime.jobs
            )
        if stats_sink:
            stats_sink.write(encode_lines([{name: totals[name] for name in (*COUNTS, "skipped_files")}]))


def _counts(batch: LineBatch, answers: list[Record], lines: bytes) -> dict[str, int]:
    written, abstained = lines.count(b"\n"), sum("abstained" in answer for answer in answers)
    counts = batch.size, written, abstained, len(answers) - written, len(batch.faults), batch.block.lines - batch.size
    return dict(zip(COUNTS, counts, strict=True))
