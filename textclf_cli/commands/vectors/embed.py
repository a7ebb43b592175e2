from textclf_cli.commands import options
from textclf_cli.commands.common import guarded, inputs, make_runtime
from textclf_cli.data.stamps import STAMP
from textclf_cli.io.batch import FastSchema, LineBatch, read_batches
from textclf_cli.io.filtering import run_filter, with_fields
from textclf_cli.io.output import open_records
from textclf_cli.io.ownership import FieldSet, OwnedFields
from textclf_cli.models.model import load_model
from textclf_cli.vectors.space import embedder

EXAMPLES = """
textclf vectors embed -m cnn.tclf rows.jsonl | jq -c .vector
"""


def command(
    model_file: options.RequiredModel,
    files: options.Files = None,
    text: options.TextFields = None,
    rejects: options.RejectsFile = None,
    max_rejects: options.MaxRejects = None,
    output: options.Output = None,
    into: options.Into = None,
    overwrite: options.Overwrite = False,
    jobs: options.Jobs = None,
    device: options.Device = "auto",
    quiet: options.Quiet = False,
) -> None:
    """Writes each record plus vector: what the network's output layer sees."""
    runtime = make_runtime(jobs, device, quiet)
    paths, model = inputs(files, runtime.notify), load_model(model_file, runtime)
    embed, fields = embedder(model).embed, text or model.header.text_fields
    owned = OwnedFields((FieldSet(("vector",)),), into, overwrite)

    def add_vectors(batch: LineBatch) -> bytes:
        vectors = embed(model.read(batch, fields)).astype(float).round(5).tolist()
        return with_fields(batch, owned, [{"vector": vector} for vector in vectors])

    with open_records(output) as sink, guarded([*paths, model_file], output, rejects, max_rejects) as bad:
        batches = read_batches(paths, FastSchema(fields, [*owned.top_level, STAMP]))
        run_filter(batches, add_vectors, sink.write, bad, runtime.jobs)
