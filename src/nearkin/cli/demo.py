from typing import Annotated, Literal

from cyclopts import Parameter

from nearkin.cli import console
from nearkin.cli.arguments import Output


def demo(
    name: Annotated[Literal["tshirts", "dogs"], Parameter(metavar="NAME")] = "tshirts",
    /,
    *,
    output: Output = None,
) -> None:
    """See it work on a made-up table: choose k, score the model, and classify a newcomer.

    Parameters
    ----------
    name
        tshirts finds a size from height and weight. dogs finds a breed, in uneven classes.
    output
        Also write the made-up table as CSV, to try the other commands on.
    """
    from nearkin import TableModel, summarise
    from nearkin.demos import DEMOS
    from nearkin.model.writing import check_outputs
    from nearkin.reporting.reasons import reasons, reasons_report
    from nearkin.reporting.terminal import fit_report

    check_outputs([output], [])
    story = DEMOS[name]()
    with console.working("Fitting"):
        model = TableModel(story.target, model="plain").fit(story.table(name))
        summary = summarise(model)
        newcomer = reasons(model, model.explain([story.newcomer])[0])
    if output:
        with console.writing_to(output) as stream:
            story.rows.write_csv(stream)
    console.show(f"{story.story}\n")
    console.result(summary, fit_report)
    console.show("\nNow a newcomer.\n")
    console.result(newcomer, reasons_report)
