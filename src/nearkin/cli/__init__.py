"""The command line: a file a command, each of which parses, calls the library and prints.

A command imports the library inside its function, so that `--help` and a mistyped option answer
at once. Whatever goes wrong ends here, as one line and an exit status.
"""

import errno
import os
import signal
import sys
import traceback
from collections.abc import Sequence

from cyclopts import App, CycloptsError, Parameter

from nearkin import __version__
from nearkin.cli.console import giving_notices, notice
from nearkin.cli.startup import import_quickly
from nearkin.errors import InputError, command_line

COMMANDS = {
    "demo": "See it work on a made-up table.",
    "fit": "Choose k and the distance for a table, and score the model honestly.",
    "predict": "Predict each row of a table, as CSV.",
    "evaluate": "Score a saved model on rows whose answers are known.",
    "explain": "Show the training rows that decided a prediction.",
    "update": "Add rows to a saved model, or remove them, without a refit.",
    "neighbours": "List the rows most like each row, as CSV. Needs no target.",
    "audit": "List the duplicates, outliers and suspect labels of a table, as CSV.",
    "clusters": "Find how many k-means clusters a table has: another k than kNN's.",
}

DEBUG = "--debug"

FAILED = 1
MISUSED = 2
BUG = 70  # EX_SOFTWARE
INTERRUPTED = 128 + signal.SIGINT
PIPE_CLOSED = 128 + 13  # SIGPIPE, which Windows does not name


def _app() -> App:
    app = App(
        name="nearkin",
        help="k-nearest neighbours that chooses k, scores itself honestly and shows its reasons.",
        help_epilogue=f"With {DEBUG}, any command that fails prints its traceback.",
        version=__version__,
        default_parameter=Parameter(negative=()),
        print_error=False,
        exit_on_error=False,
    )
    for place, (name, line) in enumerate(COMMANDS.items()):
        app.command(f"nearkin.cli.{name}:{name}", help=line, sort_key=place)
    return app


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status."""
    words = list(sys.argv[1:] if arguments is None else arguments)
    try:
        with command_line(), giving_notices():
            command, given, _ = _app().parse_args([word for word in words if word != DEBUG])
            if arguments is None and command.__name__ in COMMANDS:
                import_quickly()
            command(*given.args, **given.kwargs)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        _abandon_output()
        return PIPE_CLOSED
    except Exception as error:
        if DEBUG in words:
            traceback.print_exc()
        message, status = _failure(error)
        notice(message, "error", "bold red")
        return status
    return 0


def _failure(error: Exception) -> tuple[str, int]:
    """What to tell the user, and the exit status."""
    if isinstance(error, CycloptsError):
        return f"{' '.join(str(error).split())} See --help.", MISUSED
    if isinstance(error, InputError):
        return str(error), FAILED
    if isinstance(error, MemoryError) or getattr(error, "errno", None) == errno.ENOMEM:
        return "Out of memory. Use fewer rows or columns, or a larger machine.", FAILED
    if isinstance(error, OSError):
        if error.filename is None and error.errno:
            _abandon_output()
        return _about(error), FAILED
    cause = f"{type(error).__name__}: {' '.join(str(error).split())}"
    return f"This is a bug in nearkin ({cause}). Please report what {DEBUG} prints.", BUG


def _about(error: OSError) -> str:
    way_out = {
        errno.ENOSPC: " Free some space, or write elsewhere.",
        errno.ENOENT: " Check the name and the folder.",
    }.get(error.errno or 0, "")
    return f"{error.filename or 'The output'}: {error.strerror or error}.{way_out}"


def _abandon_output() -> None:
    """Drop what is buffered for a stream that takes no more: Python would retry it on exit."""
    if sys.stdout is sys.__stdout__:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
