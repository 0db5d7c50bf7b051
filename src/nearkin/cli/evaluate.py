from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from nearkin.cli import arguments, console
from nearkin.cli.arguments import GUESS_ALL, Columns, Json, Reading


def evaluate(
    model: Path,
    data: str,
    /,
    *,
    top: Annotated[int | None, Parameter(metavar="N")] = None,
    coverage: Annotated[float | None, Parameter(metavar="P")] = None,
    threshold: Annotated[Columns, Parameter(metavar="CLASS=P", allow_leading_hyphen=True)] = (),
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
    coverage
        Add how often the sets or the intervals that predict gives at this coverage hold the truth.
    threshold
        Score the predictions of predict --threshold.
    json
        Print the facts as one JSON object.
    """
    import nearkin
    from nearkin.reporting.terminal import evaluation_report

    with console.working("Evaluating"):
        fitted = nearkin.load(model)
        test = fitted.test(fitted.read(data, **reading.keywords()))
        console.notices(test.notices)
        evaluation = nearkin.evaluate(
            fitted, test, top=top, thresholds=arguments.thresholds(threshold), coverage=coverage
        )
    console.result(evaluation, evaluation_report, json=json)
