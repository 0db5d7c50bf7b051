from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from nearkin.cli import arguments, console
from nearkin.cli.arguments import GUESS_ALL, OUTPUT, Cells, Columns, Flag, Output, Reading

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
    """
    arguments.check_one_source(data, cells)
    if brief and (coverage, unsure_below) != (None, None):
        raise ValueError("--brief writes only the prediction. Drop it to see the other columns.")
    from nearkin import load
    from nearkin.model.writing import check_outputs
    from nearkin.reporting.sheets import PredictionSheet

    check_outputs([output], [model, data, reading.labels])
    bars = arguments.thresholds(threshold)
    with (
        console.working("Predicting", writes_rows=not output),
        console.writing_to(output) as stream,
    ):
        fitted = load(model)
        sheet = PredictionSheet(stream, fitted, keep, brief=brief)
        if data is None:
            batches = iter([fitted.typed_row(arguments.pairs("--set", cells))])
        else:
            batches = fitted.read_batches(data, **reading.keywords())
        for batch in batches:
            console.notices(batch.notices)
            answers = fitted.answer(
                batch, coverage=coverage, thresholds=bars, unsure_below=unsure_below
            )
            sheet.add(batch, answers)
    console.notices(sheet.notices())
