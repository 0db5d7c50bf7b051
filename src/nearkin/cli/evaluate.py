from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from nearkin.cli import console
from nearkin.cli.arguments import GUESS_ALL, Json, Reading


def evaluate(
    model: Path,
    data: str,
    /,
    *,
    top: Annotated[int | None, Parameter(metavar="N")] = None,
    json: Json = False,
    reading: Reading = GUESS_ALL,
) -> None:
    """Score a saved model on rows whose answers are known.

    Parameters
    ----------
    model
        A model saved by nearkin fit -o.
    data
        Rows with the target column, or - for standard input.
    top
        Add how often the true class is among the N likeliest. A class with no vote is a miss.
    json
        Print the facts as one JSON object.
    """
    import nearkin
    from nearkin.reporting.terminal import evaluation_report

    with console.working("Evaluating"):
        fitted = nearkin.load(model)
        test = fitted.test(fitted.read(data, **reading.keywords()))
        console.notices(test.notices)
        evaluation = nearkin.evaluate(fitted, test, top=top)
    console.result(evaluation, evaluation_report, json=json)
