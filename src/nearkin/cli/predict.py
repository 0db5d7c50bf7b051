from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from nearkin.cli import arguments, console, on_cluster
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

PROBABILITY = Parameter(metavar="P")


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
    from nearkin.reporting.sheets import PredictionSheet

    shards = model.iterdir() if model.is_dir() else ()
    check_outputs([output], [model, *shards, data, reading.labels])
    bars = arguments.thresholds(threshold)
    asked: dict[str, Any] = {"coverage": coverage, "thresholds": bars, "unsure_below": unsure_below}
    with (
        console.working("Predicting", writes_rows=not output) as job,
        on_cluster.connected(scheduler, model, data),
        console.writing_to(output) as stream,
    ):
        fitted = on_cluster.load(model)
        sheet = PredictionSheet(stream, fitted, keep, brief=brief)
        if data is None:
            batches = iter([reading.typed(cells, fitted.origin_.names, fitted.encoder_)])
        elif Path(data).is_dir():
            batches = on_cluster.pieces(data, reading, output)
        else:
            batches = job.taking(fitted.read_batches(data, expect=job.expect, **reading.keywords()))
        if scheduler is None:
            answered: Iterator = ((batch, fitted.answer(batch, **asked)) for batch in batches)
        else:
            answered = on_cluster.answers(fitted, batches, keep, **asked)
        for batch, answers in answered:
            console.notices(batch.notices)
            sheet.add(batch, answers)
            job.advance(len(batch))
    console.notices(sheet.notices())
