from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from nearkin.cli import arguments, console
from nearkin.cli.arguments import GUESS_ALL, Cells, Json, Reading


def explain(
    model: Path,
    data: str | None = None,
    /,
    *,
    row: Annotated[int | None, Parameter(metavar="N")] = None,
    cells: Cells = (),
    json: Json = False,
    reading: Reading = GUESS_ALL,
) -> None:
    """Show the training rows that decided a prediction.

    Parameters
    ----------
    model
        A model saved by nearkin fit -o.
    data
        A table, or - for standard input.
    row
        Which of its rows to explain. The first below the header is 1.
    cells
        Explain one typed row in place of a file's: --set height=170 --set weight=68.
    json
        Print the facts as one JSON object, with every neighbour.
    """
    arguments.check_one_source(data, cells)
    from nearkin import load
    from nearkin.model.query_row import row_of
    from nearkin.reporting.reasons import reasons, reasons_report

    with console.working("Explaining"):
        fitted = load(model)
        if data is None:
            asked = reading.typed(cells, fitted.origin_.names, fitted.encoder_)
        else:
            asked = row_of(fitted.read_batches(data, **reading.keywords()), row)
        console.notices(asked.notices)
        facts = reasons(fitted, fitted.explain(asked)[0])
    console.result(facts, reasons_report, json=json)
