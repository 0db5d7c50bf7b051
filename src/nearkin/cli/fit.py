from typing import Annotated, Literal

from cyclopts import Group, Parameter

from nearkin.cli import arguments, console
from nearkin.cli.arguments import (
    AS_FOUND,
    COLUMNS,
    GUESS_ALL,
    Column,
    Columns,
    Encoding,
    FileOutput,
    Flag,
    Json,
    Reading,
    Report,
    Scheduler,
)
from nearkin.errors import InputError
from nearkin.storage.writing import check_outputs

MODEL = Parameter(group=Group("Model", sort_key=1))
SCORE = Parameter(group=Group("Score", sort_key=3))
FILE = Parameter(metavar="FILE")


def fit(
    data: str,
    /,
    *,
    target: Annotated[Column, MODEL] = None,
    task: Annotated[Literal["class", "number"] | None, MODEL] = None,
    model: Annotated[Literal["auto", "plain", "bayes"] | None, MODEL] = None,
    k: Annotated[int | None, MODEL, Parameter(alias="-k")] = None,
    metric: Annotated[str | None, MODEL] = None,
    p: Annotated[float | None, MODEL] = None,
    weights: Annotated[
        Literal["uniform", "distance", "tapered", "exponential"] | None, MODEL
    ] = None,
    temperature: Annotated[float | None, MODEL] = None,
    recall: Annotated[float | None, MODEL] = None,
    balanced: Annotated[Flag, MODEL] = False,
    id: Annotated[Column, Parameter(group=COLUMNS)] = None,
    keep: Annotated[Columns, Parameter(group=COLUMNS)] = (),
    encoding: Encoding = AS_FOUND,
    scoring: Annotated[str | None, SCORE] = None,
    groups: Annotated[Column, SCORE] = None,
    time: Annotated[Column, SCORE] = None,
    test: Annotated[str | None, SCORE, FILE] = None,
    test_labels: Annotated[str | None, SCORE, FILE] = None,
    top: Annotated[int | None, SCORE, Parameter(metavar="N")] = None,
    output: FileOutput = None,
    report: Report = None,
    json: Json = False,
    reading: Reading = GUESS_ALL,
    scheduler: Scheduler = None,
) -> None:
    """Choose k and the distance for a table, and score the model honestly.

    Parameters
    ----------
    data
        The table: delimited text, Excel, Parquet, ARFF or .npy; or - for standard input.
    target
        The column to predict: its name, its position from 1, or "last". Required.
    task
        Whether the target is a class or a number. By default its values decide.
    model
        By default auto, which learns a distance; but plain for embeddings, and with --metric,
        --weights or --no-scale.
    k
        The number of neighbours, in place of choosing it.
    metric
        euclidean (the default), manhattan, cosine (the default for embeddings), chebyshev or
        minkowski.
    p
        The power of the Minkowski distance.
    weights
        How a neighbour's vote falls with its distance. By default uniform.
    temperature
        The scale of exponential weights.
    recall
        Let a plain or Bayesian model search approximately, and find this share of the neighbours,
        such as 0.95. By default the search is exact.
    balanced
        Vote as if the classes were equally common.
    id
        The column that names each row. It is stored and shown, and is never a feature.
    keep
        Store and show a column that is no feature, such as an address. It can be repeated.
    scoring
        A scikit-learn scorer to report, such as f1_macro. It also picks a plain model's k.
    groups
        Leave out together the rows that share a value of this column.
    time
        Predict later rows from earlier ones, by this column.
    test
        Add the scores and the curve of another file. It never picks k.
    test_labels
        The labels of a --test file of embeddings.
    top
        Add how often a --test row's class is among the N likeliest.
    output
        Save the model, as an .npz file. It holds the training rows.
    report
        Write a page with the decision map and the scores. It shows training rows.
    json
        Print the facts as one JSON object.
    scheduler
        Fit --model plain on this Dask cluster. The table is then a folder of Parquet files, and -o
        names a folder.
    """
    if target is None and reading.labels is None:
        raise InputError("Name the column to predict with --target COL.")
    if not test and (test_labels or top is not None):
        raise InputError("--test-labels and --top are about the rows of a test: add --test FILE.")
    from nearkin import TableModel, read_table, save, summarise
    from nearkin.reporting.terminal import fit_report

    if scheduler is None:
        check_outputs([output, report], [data, test, test_labels, reading.labels])
    elif report is not None:
        raise InputError("--report needs the rows on one machine. Make it from a sample of them.")
    elif output is not None:
        from nearkin.distributed.saving import check_folder

        check_folder(output)
    fitted = TableModel(
        "label" if target is None else target,
        model=model,
        task=task,
        k=k,
        metric=metric,
        p=p,
        weights=weights,
        temperature=temperature,
        scoring=scoring,
        recall=recall,
        balanced=balanced,
        groups=groups,
        time=time,
        id=id,
        keep=keep,
        **encoding.keywords(),
    )
    with console.working("Fitting"), arguments.connected(scheduler, data):
        fitted.fit(reading.folder(data) if scheduler else read_table(data, **reading.keywords()))
        console.notices(fitted.notices_)
        tested = None
        if test:
            tested = fitted.test(fitted.read(test, **reading.keywords(labels=test_labels)))
            console.notices(tested.notices)
        summary = summarise(fitted, tested, top=top)
        if output:
            save(fitted, output)
    if report:
        from nearkin.reporting.page.model_page import model_page

        model_page(fitted, summary).save(report)
    console.result(summary, fit_report, json=json)
    if recall is not None:
        found = f"{fitted.recall_:.3f} of the nearest rows, in a sample of the training rows."
        console.notice(
            found if fitted.recall_ < 1 else "all the nearest rows: the search is exact.",
            "finds",
            "green",
        )
    if output:
        console.notice(f"{output}, which holds the training rows.", "saved", "green")
    if report:
        console.notice(f"{report}, which shows training rows.", "saved", "green")
