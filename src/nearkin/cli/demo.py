import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter

from nearkin.cli import console
from nearkin.cli.arguments import FileOutput, Report
from nearkin.storage.writing import check_outputs

if TYPE_CHECKING:
    from nearkin.demos import Demo, MadeUp
    from nearkin.reporting.page.document import Page


def demo(
    name: Annotated[Literal["tshirts", "dogs", "blobs"], Parameter(metavar="NAME")] = "tshirts",
    /,
    *,
    output: FileOutput = None,
    report: Report = None,
) -> None:
    """See it work on a made-up table: choose k, score the model, and classify a newcomer.

    Parameters
    ----------
    name
        tshirts finds a size from height and weight. dogs finds a breed, in uneven classes.
        blobs counts the clusters in a cloud of points.
    output
        Also write the made-up table as CSV, to try the other commands on.
    report
        Where to write the page with the slider. By default, in a temporary folder.
    """
    from nearkin.demos import DEMOS, Demo

    check_outputs([output, report], [])
    story = DEMOS[name]()
    if output:
        with console.writing_to(output) as stream:
            story.rows.write_csv(stream)
    console.show(f"{story.story}\n")
    source = f"{name} (made up)"
    page = _classify(story, source) if isinstance(story, Demo) else _cluster(story, source)
    report = report or Path(tempfile.mkdtemp(prefix="nearkin-"), f"{name}.html")
    page.save(report)
    console.notice(report.resolve().as_uri(), "open in a browser, and move the slider", "green")


def _classify(story: "Demo", name: str) -> "Page":
    from nearkin import TableModel, summarise
    from nearkin.reporting.page.model_page import model_page
    from nearkin.reporting.reasons import reasons, reasons_report
    from nearkin.reporting.terminal import fit_report

    with console.working("Fitting"):
        model = TableModel(story.target, model="plain").fit(story.table(name))
        summary = summarise(model)
        newcomer = reasons(model, model.explain([story.newcomer])[0])
    console.result(summary, fit_report)
    console.show("\nNow a newcomer.\n")
    console.result(newcomer, reasons_report)
    return model_page(model, summary)


def _cluster(story: "MadeUp", name: str) -> "Page":
    from nearkin.model.clustering import TableClusters
    from nearkin.reporting.cluster_summary import summarise_clusters
    from nearkin.reporting.cluster_terminal import clusters_report
    from nearkin.reporting.page.clusters import clusters_page

    with console.working("Clustering"):
        found = TableClusters(story.table(name), scale=False)  # x and y are in the same unit
    console.result(summarise_clusters(found), clusters_report)
    return clusters_page(found)
