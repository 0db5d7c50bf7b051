from collections.abc import Iterator, Sized
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from nearkin.cli import arguments, console
from nearkin.cli.arguments import (
    GUESS_ALL,
    OUTPUT,
    Cells,
    Columns,
    Flag,
    Output,
    Reading,
    Scheduler,
)
from nearkin.errors import InputError
from nearkin.storage.writing import check_outputs

if TYPE_CHECKING:
    from nearkin.tables import Table

PROBABILITY = Parameter(metavar="P")
# The most probabilities worked out at once. A few arrays of that size are alive together.
BATCH_PROBABILITIES = 2**22


def predict(
    model: Path,
    data: str | None = None,
    /,
    *,
    cells: Cells = (),
    coverage: Annotated[float | None, PROBABILITY] = None,
    threshold: Annotated[Columns, Parameter(metavar="CLASS=P", allow_leading_hyphen=True)] = (),
    unsure_below: Annotated[float | None, PROBABILITY] = None,
    keep: Annotated[Columns, Parameter(group=OUTPUT)] = (),
    brief: Annotated[Flag, Parameter(group=OUTPUT)] = False,
    output: Output = None,
    reading: Reading = GUESS_ALL,
    scheduler: Scheduler = None,
) -> None:
    """Predict each row of a table, as CSV in the order of the input.

    Parameters
    ----------
    model
        A model saved by nearkin fit -o.
    data
        The rows to predict, or - for standard input.
    cells
        Ask about one typed row in place of a file: --set height=170 --set weight=68.
    coverage
        Add the set of classes, or the interval, that holds the truth for this share of rows.
    threshold
        Predict a class exactly when its probability reaches P. The probabilities do not change.
    unsure_below
        Mark the rows whose prediction has a lower probability, for a person to decide.
    keep
        Carry a column along, such as an id. It can be repeated.
    brief
        Write only the kept columns and the prediction, under the target's name.
    output
        Write to this file in place of standard output.
    scheduler
        Predict on this Dask cluster. The rows may then be a folder of Parquet files, and the model
        a folder of shards.
    """
    arguments.check_one_source(data, cells)
    if brief and (coverage, unsure_below) != (None, None):
        raise InputError("--brief writes only the prediction. Drop it to see the other columns.")
    from nearkin import load
    from nearkin.reporting.sheets import PredictionSheet

    shards = model.iterdir() if model.is_dir() else ()
    folder = reading.folder(data) if data and Path(data).is_dir() else None
    parts = [file.path for file in folder.files] if folder is not None else []
    check_outputs([output], [model, *shards, data, *parts, reading.labels])
    bars = arguments.thresholds(threshold)
    asked: dict[str, Any] = {"coverage": coverage, "thresholds": bars, "unsure_below": unsure_below}
    with (
        console.working("Predicting", writes_rows=not output) as job,
        arguments.connected(scheduler, model, data),
        console.writing_to(output) as stream,
    ):
        fitted = load(model)
        sheet = PredictionSheet(stream, fitted, keep, brief=brief)
        batches: Iterator
        if data is None:
            batches = iter([reading.typed(cells, fitted.origin_.names, fitted.encoder_)])
        elif folder is not None:
            console.notices(folder.notices)
            batches = folder.pieces()
        else:
            batches = fitted.read_batches(data, expect=job.expect, **reading.keywords())
            batches = job.taking(_in_pieces(batches, fitted.classes_))
        if scheduler is None:
            answered: Iterator = ((batch, fitted.answer(batch, **asked)) for batch in batches)
        else:
            from nearkin.distributed.broadcast import answers_in_turn

            answered = answers_in_turn(fitted, batches, keep, **asked)
        for batch, answers in answered:
            console.notices(batch.notices)
            sheet.add(batch, answers)
            job.advance(len(batch))
    console.notices(sheet.notices())


def _in_pieces(batches: Iterator["Table"], classes: Sized | None) -> Iterator["Table"]:
    step = BATCH_PROBABILITIES // (1 if classes is None else len(classes))
    for batch in batches:
        for start in range(0, len(batch), step):
            yield batch if step >= len(batch) else batch.take(slice(start, start + step))
