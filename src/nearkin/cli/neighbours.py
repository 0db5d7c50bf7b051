from typing import Annotated

from cyclopts import Parameter

from nearkin.cli import arguments, console
from nearkin.cli.arguments import (
    AS_FOUND,
    GUESS_ALL,
    OUTPUT,
    Cells,
    Columns,
    Encoding,
    Flag,
    Output,
    Reading,
)
from nearkin.cli.comparables import comparables
from nearkin.errors import InputError
from nearkin.storage.writing import check_outputs


def neighbours(
    data: str,
    queries: str | None = None,
    /,
    *,
    cells: Cells = (),
    k: Annotated[int | None, Parameter(alias="-k")] = None,
    metric: str | None = None,
    encoding: Encoding = AS_FOUND,
    keep: Annotated[Columns, Parameter(group=OUTPUT)] = (),
    brief: Annotated[Flag, Parameter(group=OUTPUT)] = False,
    output: Output = None,
    reading: Reading = GUESS_ALL,
) -> None:
    """List the rows most like each query, or like each other, as CSV.

    Parameters
    ----------
    data
        The table to search, or - for standard input; or a saved model, to list the rows that vote.
    queries
        The rows to find neighbours for. By default each row of the table, which never lists itself.
    cells
        Ask about one typed row in place of a file of queries.
    k
        How many neighbours to list. By default 5, or with a model all that vote.
    metric
        euclidean (the default), manhattan, cosine (the default for embeddings) or chebyshev.
    keep
        Carry along a column of the query, such as an id.
    brief
        Leave out the neighbour's cells, but for the kept columns.
    output
        Write to this file in place of standard output.
    """
    if cells:
        arguments.check_one_source(queries, cells)
    from nearkin.model.similar import SimilarRows
    from nearkin.reporting.sheets import NeighbourSheet
    from nearkin.storage.archive import is_model_file
    from nearkin.tables import read_batches, read_table

    check_outputs([output], [data, queries, reading.labels])
    if is_model_file(data):
        if metric or encoding != AS_FOUND:
            raise InputError(
                f"{data} is a model, which has its own distance. Give --metric and the options on "
                "columns to fit, or search the table in its place."
            )
        comparables(data, queries, cells, k, keep, brief=brief, output=output, reading=reading)
        return
    with (
        console.working("Searching", writes_rows=not output) as job,
        console.writing_to(output) as stream,
    ):
        table = read_table(data, **reading.keywords())
        similar = SimilarRows(table, metric=metric, **encoding.keywords())
        console.notices(similar.encoder.notices_)
        if cells:
            asked = iter([reading.typed(cells, table.names, similar.encoder)])
        elif queries:
            keywords = reading.keywords(labels=None, like=similar.names, expect=job.expect)
            asked = read_batches(queries, **keywords)
        else:
            job.expect(len(table))
        sheet = NeighbourSheet(stream, table, keep, brief=brief)
        for found in similar.to(asked, k) if cells or queries else similar.to_each_other(k):
            sheet.add(found)
            job.advance(len(found.queries))
