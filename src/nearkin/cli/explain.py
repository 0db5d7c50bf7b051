from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from nearkin.cli import arguments, console
from nearkin.cli.arguments import GUESS_ALL, OUTPUT, Cells, Columns, Json, Reading
from nearkin.errors import InputError


def explain(
    model: Path,
    data: str | None = None,
    /,
    *,
    row: Annotated[int | None, Parameter(metavar="N")] = None,
    id: str | None = None,
    cells: Cells = (),
    show: Annotated[Columns, Parameter(group=OUTPUT)] = (),
    json: Json = False,
    reading: Reading = GUESS_ALL,
) -> None:
    """Show the training rows that decided a prediction, and what each column adds to it.

    Parameters
    ----------
    model
        A model saved by nearkin fit -o.
    data
        A table, or - for standard input.
    row
        Which of its rows to explain. The first below the header is 1.
    id
        Explain the row that has this id, if the model was fitted with --id.
    cells
        Explain one typed row in place of a file's: --set height=170 --set weight=68.
    show
        Show this column of the neighbours, in place of those that matter most. It can be repeated.
    json
        Print the facts as one JSON object, with every neighbour.
    """
    arguments.check_one_source(data, cells)
    if sum((row is not None, id is not None, data is None)) > 1:
        raise InputError("Give only one of --row, --id and --set.")
    from nearkin import load
    from nearkin.model.query_row import row_named, row_of
    from nearkin.model.wrapping import as_table_model
    from nearkin.reporting.reasons import reasons, reasons_report

    with console.working("Explaining"):
        fitted = as_table_model(load(model), "explain")
        if data is None:
            asked = reading.typed(cells, fitted.origin_.names, fitted.encoder_)
        else:
            batches, column = (
                fitted.read_batches(data, **reading.keywords()),
                fitted.options_.id_name,
            )
            asked = row_of(batches, row) if id is None else row_named(batches, column, id)
        console.notices(asked.notices)
        facts = reasons(fitted, fitted.explain(asked)[0], asked, show)
    console.result(facts, reasons_report, json=json)
