from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter

from nearkin.cli import console
from nearkin.cli.arguments import AS_FOUND, GUESS_ALL, Column, Encoding, Output, Reading
from nearkin.storage.writing import check_outputs

if TYPE_CHECKING:
    from nearkin.cleaning.auditing import Audit

_NOUNS = {"duplicate": "duplicate", "outlier": "outlier", "label": "suspect label"}


def audit(
    data: str,
    /,
    *,
    target: Column = None,
    against: Annotated[str | None, Parameter(metavar="FILE")] = None,
    task: Literal["class", "number"] | None = None,
    recall: float | None = None,
    encoding: Encoding = AS_FOUND,
    output: Output = None,
    reading: Reading = GUESS_ALL,
) -> None:
    """List the duplicates, outliers and suspect labels of a table, as CSV.

    Rows count from 1 below the header. There is no threshold to set.

    Parameters
    ----------
    data
        The table, or - for standard input.
    target
        A column of labels to check. Rows that differ only in it are duplicates.
    against
        List the rows that repeat a row of this file, in place of those that repeat each other.
    task
        Whether the target is a class or a number. By default its values decide.
    recall
        Search approximately where that is quicker, and find this share of each row's neighbours,
        such as 0.95. By default the search is exact.
    output
        Write to this file in place of standard output.
    """
    check_outputs([output], [data, against, reading.labels])
    console.check_holds_csv(output)
    import nearkin
    from nearkin.tables.names import counted

    with console.working("Auditing"):
        table, other = nearkin.read_table(data, **reading.keywords()), None
        name = "label" if target is None and reading.labels else target and table.find(target)
        if against:
            keywords = reading.keywords(labels=None, like=table.names, target=name)
            other = nearkin.read_table(against, **keywords)
        found = nearkin.audit(table, name, other, task=task, recall=recall, **encoding.keywords())
    console.notices(found.notices)
    _write(found, output)
    counts = ", ".join(counted(count, _NOUNS[kind]) for kind, count in found.counts.items())
    console.notice(f"{counts}, in {counted(found.n_rows, 'row')}.", "found", "green")


def _write(found: "Audit", output: Output) -> None:
    import polars as pl

    from nearkin.reporting.sheets import Sheet

    numbers = (pl.col("row", "other_row") + 1).cast(str)  # as text, since some are blank
    frame = found.to_frame().with_columns(numbers, pl.col("score").round(3))
    with console.writing_to(output) as stream:
        Sheet(stream).write([(column.name, column.to_numpy()) for column in frame])
