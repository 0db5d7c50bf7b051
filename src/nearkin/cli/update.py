from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from nearkin.cli import console
from nearkin.cli.arguments import GUESS_ALL, OUTPUT, Columns, Reading, names_a_file
from nearkin.errors import InputError
from nearkin.storage.writing import check_outputs


def update(
    model: Path,
    /,
    *,
    add: Annotated[str | None, Parameter(metavar="DATA", allow_leading_hyphen=True)] = None,
    remove: Annotated[Columns, Parameter(metavar="ID")] = (),
    output: Annotated[
        Path, Parameter(alias="-o", metavar="MODEL", group=OUTPUT, validator=names_a_file)
    ],
    reading: Reading = GUESS_ALL,
) -> None:
    """Add rows to a model, or remove them. It keeps its distance, so only nearby answers move.

    Parameters
    ----------
    model
        A model saved by nearkin fit -o.
    add
        A table of further rows with their targets, or - for standard input.
    remove
        The id of the rows to remove or, in a model without ids, a row's number from 1. It can be
        repeated. To replace a row, give its id here and its new cells to --add.
    output
        Where to save the model. It may be MODEL itself, which is replaced whole or not at all.
    """
    if add is None and not remove:
        raise InputError("Say what to change: --add DATA, --remove ID, or both.")
    from nearkin import TableModel, load, save
    from nearkin.tables.names import counted

    check_outputs([output], [add, reading.labels])
    with console.working("Updating"):
        version, fitted = _version(output), load(model)
        if not isinstance(fitted, TableModel):
            raise InputError(f"{model} holds a {type(fitted).__name__}. Update it in Python.")
        n_before, numbered = len(fitted.y_), fitted.pipeline_.history.n_numbered
        fitted.update(None if add is None else fitted.read(add, **reading.keywords()), remove)
        console.notices(fitted.notices_)
        if _version(output) != version:
            raise InputError(f"Something else has just written {output}. Run this update again.")
        save(fitted, output)
    n_rows, n_added = len(fitted.y_), fitted.pipeline_.history.n_numbered - numbered
    changes = f"{n_added:,} added and {n_before + n_added - n_rows:,} removed"
    console.notice(f"{output}, which holds {counted(n_rows, 'row')}: {changes}.", "saved", "green")


def _version(path: Path) -> tuple[int, int] | None:
    return (path.stat().st_ino, path.stat().st_mtime_ns) if path.is_file() else None
