from typing import Annotated

from cyclopts import Parameter
from cyclopts.validators import Number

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
from nearkin.storage.writing import check_outputs, replacing


def neighbours(
    data: str,
    queries: str | None = None,
    /,
    *,
    cells: Cells = (),
    k: Annotated[int | None, Parameter(alias="-k")] = None,
    metric: str | None = None,
    max_distance: Annotated[float | None, Parameter(metavar="D", validator=Number(gte=0))] = None,
    recall: float | None = None,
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
    max_distance
        Leave out those of the k that are further than this.
    recall
        Search approximately where that is quicker, and find this share of the neighbours, such as
        0.95. By default the search is exact.
    keep
        Carry along a column of the query, such as an id.
    brief
        Leave out the neighbour's cells, but for the kept columns.
    output
        Write CSV to this file in place of standard output; or, to an .npz file, the arrays rows
        (counted from 0) and distances.
    """
    if cells:
        arguments.check_one_source(queries, cells)
    import numpy as np

    from nearkin.model.similar import SimilarRows
    from nearkin.reporting.sheets import NeighbourSheet
    from nearkin.storage.archive import is_model_file
    from nearkin.tables import read_batches, read_table

    check_outputs([output], [data, queries, reading.labels])
    if is_model_file(data):
        if max_distance is not None:
            raise InputError(f"{data} is a model, whose distances have no unit to set a limit in.")
        if metric or recall is not None or encoding != AS_FOUND:
            raise InputError(
                f"{data} is a model, which has its own distance. Give --metric, --recall and the "
                "options on columns to fit, or search the table in its place."
            )
        comparables(data, queries, cells, k, keep, brief=brief, output=output, reading=reading)
        return
    arrays = output if output and output.suffix.lower() == ".npz" else None
    with (
        console.working("Searching", writes_rows=not output) as job,
        replacing(arrays) if arrays else console.writing_to(output) as stream,
    ):
        table = read_table(data, **reading.keywords())
        similar = SimilarRows(table, metric=metric, recall=recall, **encoding.keywords())
        console.notices(similar.encoder.notices_)
        if cells:
            asked = iter([reading.typed(cells, table.names, similar.encoder)])
        elif queries:
            keywords = reading.keywords(labels=None, like=similar.names, expect=job.expect)
            asked = read_batches(queries, **keywords)
        else:
            job.expect(len(table))
        sheet, rows, distances = NeighbourSheet(stream, table, keep, brief=brief), [], []
        n_asked = n_full = 0
        for found in similar.to(asked, k) if cells or queries else similar.to_each_other(k):
            near = found.distances <= (np.inf if max_distance is None else max_distance)
            if arrays:
                rows.append(np.where(near, found.rows, -1))
                distances.append(np.where(near, found.distances, np.inf))
            else:
                sheet.add(found, near)
            n_asked, n_full = n_asked + len(near), n_full + near[:, -1].sum()
            job.advance(len(near))
        if arrays:
            np.savez(stream, rows=np.vstack(rows), distances=np.vstack(distances))
    if max_distance is not None and n_full:
        console.notice(f"{n_full:,} of {n_asked:,} queries may have more rows that near: raise -k.")
