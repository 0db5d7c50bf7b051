"""`nearkin neighbours`, when it is given a model."""

from pathlib import Path

from nearkin.cli import console
from nearkin.cli.arguments import Reading


def comparables(
    model: str,
    queries: str | None,
    cells: tuple[str, ...],
    k: int | None,
    keep: tuple[str, ...],
    *,
    brief: bool,
    output: Path | None,
    reading: Reading,
) -> None:
    from nearkin import load
    from nearkin.model.similar import comparables, comparables_of_training
    from nearkin.model.wrapping import as_table_model
    from nearkin.reporting.sheets import ComparableSheet

    with (
        console.working("Searching", writes_rows=not output) as job,
        console.writing_to(output) as stream,
    ):
        fitted = as_table_model(load(model), "neighbours")
        if cells:
            typed = reading.typed(cells, fitted.origin_.names, fitted.encoder_)
            found = comparables(fitted, [typed], k)
        elif queries:
            batches = fitted.read_batches(queries, expect=job.expect, **reading.keywords())
            found = comparables(fitted, job.taking(batches), k)
        else:
            job.expect(len(fitted.rows_))
            found = comparables_of_training(fitted, k)
        sheet = ComparableSheet(stream, fitted, keep, brief=brief)
        for some in found:
            console.notices(some.queries.notices)
            sheet.add(some)
            job.advance(len(some.queries))
    console.notices(sheet.notices())
