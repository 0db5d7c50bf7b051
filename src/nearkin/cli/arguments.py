"""Options that several commands share."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Group, Parameter

from nearkin.errors import InputError

if TYPE_CHECKING:
    from nearkin.distributed.folder import Folder
    from nearkin.tables import Table, TableEncoder

COLUMNS = Group("Columns", sort_key=2)
OUTPUT = Group("Output", sort_key=4)
READING = Group("Reading files", sort_key=5)


def names_a_file(_: object, path: Path | None) -> None:
    if str(path) == "-":
        raise InputError("It takes the name of a file, and cannot go to standard output.")


Column = Annotated[str | None, Parameter(metavar="COL")]
Columns = Annotated[tuple[str, ...], Parameter(metavar="COL", show_default=False)]
Cells = Annotated[tuple[str, ...], Parameter(name="--set", metavar="COL=VALUE", show_default=False)]
Output = Annotated[Path | None, Parameter(alias="-o", metavar="FILE", group=OUTPUT)]
FileOutput = Annotated[Output, Parameter(validator=names_a_file)]
Report = Annotated[
    Path | None, Parameter(metavar="PAGE.html", group=OUTPUT, validator=names_a_file)
]
Json = Annotated[bool, Parameter(group=OUTPUT, show_default=False)]
Scheduler = Annotated[str | None, Parameter(metavar="ADDRESS", group=Group("Cluster", sort_key=6))]
Flag = Annotated[bool, Parameter(show_default=False)]


@Parameter(name="*", group=READING)
@dataclass(frozen=True)
class Reading:
    labels: Annotated[str | None, Parameter(metavar="FILE")] = None
    """Labels for the rows of an .npy file, one a row. They become the column "label"."""
    encoding: str | None = None
    """The text's encoding, such as cp1251, if it is not Unicode or Western."""
    separator: str | None = None
    """The character between cells."""
    decimal: Annotated[Literal[".", ","] | None, Parameter(metavar="MARK", show_choices=False)] = (
        None
    )
    """The decimal mark: a point or a comma."""
    header: Annotated[bool | None, Parameter(negative="--no-header")] = None
    """Whether the first row names the columns."""
    sheet: str | None = None
    """The sheet of an Excel file, or the matrix of an .npz file."""
    day_first: Annotated[bool | None, Parameter(negative="--month-first")] = None
    """How to read a date such as 01/02/2024."""

    def keywords(self, **changed: Any) -> dict[str, Any]:
        """The keywords of `read_table`."""
        return asdict(self) | changed

    def folder(self, path: str) -> "Folder":
        from nearkin.distributed.folder import Folder

        if self.labels is not None:
            raise InputError("--labels is for an .npy file. A folder holds its target as a column.")
        return Folder(path, decimal=self.decimal, day_first=self.day_first)

    def typed(self, cells: tuple[str, ...], names: list[str], encoder: "TableEncoder") -> "Table":
        """The row of --set, whose numbers and dates are read as a file's would be."""
        from nearkin.model.query_row import typed_row
        from nearkin.tables.cells import Style

        return typed_row(pairs("--set", cells), names, encoder, Style(self.decimal, self.day_first))


GUESS_ALL = Reading()


@Parameter(name="*", group=COLUMNS)
@dataclass(frozen=True)
class Encoding:
    ignore: Columns = ()
    """Leave a column out. Like the others here, it can be repeated."""
    use: Columns = ()
    """Use a column that looked like an id, a row number or free text."""
    category: Columns = ()
    """Treat a column's numbers as names."""
    missing: Annotated[Columns, Parameter(metavar="COL=VALUE")] = ()
    """Treat a value as a missing cell, as in --missing insulin=0."""
    scale: Annotated[bool | None, Parameter(negative="--no-scale")] = None
    """Whether to standardise numbers. All but embeddings are, by default."""

    def keywords(self) -> dict[str, Any]:
        """The keywords of `TableModel` and `TableEncoder`."""
        missing: dict[str, list[str]] = {}
        for column, value in pairs("--missing", self.missing):
            missing.setdefault(column, []).append(value)
        return asdict(self) | {"missing": missing}


AS_FOUND = Encoding()


def pairs(flag: str, given: tuple[str, ...]) -> list[tuple[str, str]]:
    """Each COL=VALUE, split. The value may hold an equals sign."""
    for pair in given:
        if "=" not in pair:
            raise InputError(f"{flag} takes COL=VALUE, but {pair!r} has no equals sign.")
    return [(column, value) for column, _, value in (pair.partition("=") for pair in given)]


def thresholds(given: tuple[str, ...]) -> dict[str, float]:
    """Each CLASS=P, split. The class may hold an equals sign, as <=50K does."""
    try:
        return {label: float(p) for label, p in (pair.rsplit("=", 1) for pair in given)}
    except ValueError:
        raise InputError(
            f"--threshold takes CLASS=P, as in yes=0.2, not {' '.join(given)!r}."
        ) from None


def check_one_source(data: str | None, cells: tuple[str, ...]) -> None:
    if (data is None) == (not cells):
        raise InputError(
            "Give either a file of rows, or one row as --set COL=VALUE for each column."
        )


def connected(scheduler: str | None, *paths: str | Path | None) -> AbstractContextManager:
    """Work on the cluster at this address. Without one, none of `paths` may be a folder."""
    if scheduler is not None:
        from nearkin.distributed.cluster import connect

        return connect(scheduler)
    for path in filter(None, paths):
        if Path(path).is_dir():
            raise InputError(
                f"{path} is a folder. Name a file or, for a folder of Parquet files or of shards, "
                "give the Dask cluster that is to read it: --scheduler ADDRESS."
            )
    return nullcontext()
