"""What `predict --score` with `--min-score` costs, beside plain `predict`."""

from common import TEXTCLF, heading, read, row, run, seconds

SETS = {"sst2": 500_000, "imdb": 30_000, "banking77": 300_000}  # and how many rows to label


def speed(work):
    heading(
        "`predict --score` on one core, as a multiple of plain `predict`'s time",
        "Rows",
        "Plain, s",
        "`--min-score 0`, which keeps all",
        "`--min-score 0.5`",
    )
    for name, count in SETS.items():
        model, train = work.folder / f"{name}.scores.tclf", work.plain(name, "train")
        run(TEXTCLF, "train", "-q", train, "-o", model)
        plain = [TEXTCLF, "predict", "-m", model, work.spliced(name, "train", count)]
        scored = [*plain, "--score", read(train)[0]["label"], "--min-score"]
        base, *others = seconds([plain, [*scored, 0], [*scored, 0.5]], one_core=True)
        row(f"{count:,} like {name}", f"{base:.2f}", *(f"{other / base:.2f}" for other in others))
