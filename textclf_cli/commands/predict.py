from typing import Annotated

from typer import Option

from textclf_cli.commands import options
from textclf_cli.commands.common import start_run
from textclf_cli.errors import UsageError
from textclf_cli.models.cascade import USUAL_THRESHOLD, Cascade
from textclf_cli.models.model import load_model
from textclf_cli.operations.predict import COUNT_NAMES, PredictOptions, Predictor, predict, predict_shards

EXAMPLES = """
textclf predict -m router.tclf < tonight.jsonl | jq -r .prediction
textclf predict -m router.tclf --min-confidence 0.9 --top 3 tonight.jsonl
textclf predict -m fast.tclf --fallback big.tclf tonight.jsonl
textclf predict -m spam.tclf --keep ham --rejects bad.jsonl -o ok.jsonl.zst in/*.gz
textclf predict -m quality.tclf --score hq --min-score 0.018 crawl.jsonl.zst
textclf predict -m router.tclf --output-dir labelled --stats stats.json in/*.gz
"""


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
    score: Annotated[
        str | None,
        Option("--score", metavar="LABEL", help="Add score: this label's probability, whether or not it wins."),
    ] = None,
    min_score: Annotated[
        float | None,
        Option(
            metavar="P",
            help="Write only the records whose score is at least P; for a numeric model, whose prediction is.",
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
            help=f"Use the fallback below this confidence. Default: the calibrated one, or {USUAL_THRESHOLD}.",
        ),
    ] = None,
    text: options.TextFields = None,
    rejects: options.RejectsFile = None,
    max_rejects: options.MaxRejects = None,
    output: options.Output = None,
    output_dir: options.OutputDir = None,
    stats: Annotated[
        str | None,
        Option(
            metavar="FILE",
            help="Write counts of the records read, written and rejected.",
            rich_help_panel=options.OUTPUT,
        ),
    ] = None,
    into: options.Into = None,
    overwrite: options.Overwrite = False,
    jobs: options.Jobs = None,
    device: options.Device = "auto",
    quiet: options.Quiet = False,
) -> None:
    """Writes each record as it came in, in order, plus prediction and confidence, its calibrated probability.
    For a multi-label model they are parallel lists. For a numeric model, prediction is a number and confidence is null.

    When the model abstains, prediction is null and abstained says why: empty, unknown (the model has seen
    too little of the text), low_confidence (guess then holds the best label) or out_of_scope (the none label won).
    An empty or unknown text has a score of null, and never passes --min-score.

    With --fallback, answered_by_model names the model that each answer came from. If either model has a
    precision target, calibrate the pair first, with calibrate --fallback.

    With --output-dir, each input file gets an output of the same name, and a folder stands for all the files under
    it. A rerun skips those that were finished with the same model, options and input. It replaces only its own
    output for the same input.
    """
    if output and output_dir:
        raise UsageError("give -o or --output-dir, not both")
    if fallback_below is not None and not fallback:
        raise UsageError("--fallback-below needs --fallback MODEL")
    chosen = PredictOptions(
        text=text or (),
        top=top or 0,
        min_confidence=min_confidence,
        keep=keep or (),
        into=into,
        overwrite=overwrite,
        score=score,
        min_score=min_score,
    )
    with start_run(
        files,
        output=output,
        rejects=rejects,
        max_rejects=max_rejects,
        quiet=quiet,
        jobs=jobs,
        device=device,
        reads=[model_file, fallback],
        writes=[stats],
    ) as run:
        model = load_model(model_file, run.runtime)
        cascade = None
        if fallback:
            cascade = Cascade.checked(model, load_model(fallback, run.runtime), (model_file, fallback), fallback_below)
        predictor = Predictor(model, chosen, cascade)
        stats_output = run.open_output(stats) if stats else None
        if output_dir:
            from textclf_cli.io.shard_names import shard_files

            run.protect(shard_files(run.paths, output_dir))
            counts = predict_shards(predictor, run.paths, output_dir, run.rejects, run.runtime.jobs)
        else:
            records = run.open_output(output)
            counts = predict(predictor, run.source, records, run.rejects, run.runtime.jobs, count=bool(stats))
        if stats_output:
            stats_output.write([{name: counts[name] for name in COUNT_NAMES}])
