from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter
from cyclopts.validators import Number

from nearkin.cli import console
from nearkin.cli.arguments import AS_FOUND, GUESS_ALL, Encoding, Json, Output, Reading, Report
from nearkin.errors import InputError
from nearkin.storage.writing import check_outputs

if TYPE_CHECKING:
    from nearkin.model.clustering import TableClusters


def clusters(
    data: str,
    /,
    *,
    max_k: int | None = None,
    k: Annotated[int | None, Parameter(alias="-k")] = None,
    seed: Annotated[int, Parameter(validator=Number(gte=0, lt=2**32))] = 0,
    encoding: Encoding = AS_FOUND,
    output: Output = None,
    report: Report = None,
    json: Json = False,
    reading: Reading = GUESS_ALL,
) -> None:
    """Find how many k-means clusters a table has, by the elbow and the silhouette.

    This k counts clusters. It is not the k of kNN, which `nearkin fit` chooses.

    Parameters
    ----------
    data
        The table: delimited text, Excel, Parquet, ARFF or .npy; or - for standard input.
    max_k
        The most clusters to try. By default 10.
    k
        Describe and write this many clusters, whatever count is chosen.
    seed
        Seeds k-means, and the sample of a large table.
    output
        Write each row as CSV, after its cluster. With -, that is all that is printed.
    report
        Draw the curves and the clusters on a page, with a slider over the count.
    json
        Print the facts as one JSON object.
    """
    from nearkin.model.clustering import TableClusters
    from nearkin.reporting.cluster_summary import summarise_clusters
    from nearkin.reporting.cluster_terminal import clusters_report
    from nearkin.tables import read_table

    if json and str(output) == "-":
        raise InputError("--json and -o - both need standard output. Give -o a file.")
    check_outputs([output, report], [data, reading.labels])
    console.check_holds_csv(output)
    with console.working("Clustering"):
        table = read_table(data, **reading.keywords())
        found = TableClusters(table, k=k, max_k=max_k, seed=seed, **encoding.keywords())
    console.notices(found.notices)
    if output:
        _write_rows(found, output)
    if str(output) != "-":
        console.result(summarise_clusters(found), clusters_report, json=json)
    if report:
        from nearkin.reporting.page.clusters import clusters_page

        clusters_page(found).save(report)
        console.notice(f"{report}, which shows rows of the table.", "saved", "green")


def _write_rows(found: "TableClusters", output: Path) -> None:
    from nearkin.reporting.sheets import Sheet, shown_columns

    with console.writing_to(output) as stream:
        cells = [(name, found.table.texts(name)) for name in shown_columns(found.table)]
        Sheet(stream).write([("cluster", found.sweep.labels_for[found.k] + 1), *cells])
    if not (found.asked or found.sweep.k):
        console.notice("No count is clear, so every row is in cluster 1. Split them with --k N.")
