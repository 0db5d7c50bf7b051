import tempfile
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from nearkin.cli import console
from nearkin.cli.arguments import Output, Report


def demo(
    name: Annotated[Literal["tshirts", "dogs"], Parameter(metavar="NAME")] = "tshirts",
    /,
    *,
    output: Output = None,
    report: Report = None,
) -> None:
    """See it work on a made-up table: choose k, score the model, and classify a newcomer.

    Parameters
    ----------
    name
        tshirts finds a size from height and weight. dogs finds a breed, in uneven classes.
    output
        Also write the made-up table as CSV, to try the other commands on.
    report
        Where to write the page with the decision map. By default, in a temporary folder.
    """
    from nearkin import TableModel, summarise
    from nearkin.demos import DEMOS
    from nearkin.model.writing import check_outputs
    from nearkin.reporting.page.model_page import model_page
    from nearkin.reporting.reasons import reasons, reasons_report
    from nearkin.reporting.terminal import fit_report

    check_outputs([output, report], [])
    story = DEMOS[name]()
    with console.working("Fitting"):
        model = TableModel(story.target, model="plain").fit(story.table(name))
        summary = summarise(model)
        newcomer = reasons(model, model.explain([story.newcomer])[0])
    if output:
        with console.writing_to(output) as stream:
            story.rows.write_csv(stream)
    report = report or Path(tempfile.mkdtemp(prefix="nearkin-"), f"{name}.html")
    model_page(model, summary).save(report)
    console.show(f"{story.story}\n")
    console.result(summary, fit_report)
    console.show("\nNow a newcomer.\n")
    console.result(newcomer, reasons_report)
    console.notice(report.resolve().as_uri(), "open in a browser, and move the slider", "green")
