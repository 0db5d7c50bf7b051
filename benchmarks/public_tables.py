"""The public tables of the accuracy benchmark, and how each is read.

pandas reads them, so that no contestant gains from nearkin's own tidying. Ids and free text are
dropped for everyone.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.io import arff

MOST_ROWS = 2000


@dataclass(frozen=True)
class Source:
    file: str
    family: str  # files that share rows or a study are set aside together
    target: str | int = -1
    task: str = "class"
    header: bool = True
    dropped: tuple[str, ...] = ()


_PENGUIN_NOTES = ("studyName", "Sample Number", "Individual ID", "Date Egg", "Comments")
_TITANIC_NOTES = ("PassengerId", "Name", "Ticket", "Cabin")
SOURCES = [
    Source("adult-test.csv", "adult", header=False),
    Source("adult-train.csv", "adult", header=False),
    Source("glass.data", "glass", header=False, dropped=("0",)),
    Source("ionosphere.csv", "ionosphere", header=False),
    Source("iris.csv", "iris"),
    Source("letter-recognition.data", "letter", 0),
    Source("magic04.data", "magic", header=False),
    Source("mammography.csv", "mammography", header=False),
    Source("mushrooms.csv", "mushrooms", 0),
    Source("optdigits.arff", "optdigits"),
    Source("penguins.csv", "penguins", "species"),
    Source("penguins_raw.csv", "penguins", "Species", dropped=_PENGUIN_NOTES),
    Source("phoneme.csv", "phoneme", header=False),
    Source("Pima.te.csv", "pima", dropped=("rownames",)),
    Source("Pima.tr.csv", "pima", dropped=("rownames",)),
    Source("Pima.tr2.parquet", "pima", dropped=("rownames",)),
    Source("pima-indians-diabetes.csv", "pima", header=False),
    Source("Raisin_Dataset.xlsx", "raisin"),
    Source("segment.arff", "segment"),
    Source("sonar.csv", "sonar", header=False),
    Source("spambase.arff", "spambase"),
    Source("synth.te.csv", "synth", dropped=("rownames",)),
    Source("synth.tr.csv", "synth", dropped=("rownames",)),
    Source("titanic_train.csv", "titanic", "Survived", dropped=_TITANIC_NOTES),
    Source("vehicle.arff", "vehicle"),
    Source("winequality-red.csv", "wine"),
    Source("winequality-white.csv", "wine"),
    Source("wisc_bc_data.csv", "wisconsin", "diagnosis", dropped=("id",)),
    Source("abalone.csv", "abalone", task="number", header=False),
    Source("auto-mpg.csv", "auto-mpg", "mpg", "number", dropped=("name",)),
    Source("california_housing.csv", "california", "median_house_value", "number"),
    Source("concrete.csv", "concrete", task="number"),
    Source("diamonds.csv", "diamonds", "price", "number"),
    Source("winequality-red.csv", "wine", task="number"),
    Source("winequality-white.csv", "wine", task="number"),
]


def is_set_aside(source: Source) -> bool:
    """Every third family of a task, in alphabetical order, had no say in the model's design."""
    families = sorted({other.family for other in SOURCES if other.task == source.task})
    aside_for_numbers = source.task == "class" and any(
        other.task == "number" and other.family == source.family and is_set_aside(other)
        for other in SOURCES
    )
    return aside_for_numbers or families.index(source.family) % 3 == 2


def read(folder: Path, source: Source, most_rows: int = MOST_ROWS):
    """The features and the target, as a seeded sample of at most `most_rows` rows."""
    frame = _frame(folder / source.file, source.header).rename(columns=str)
    frame = frame.sample(min(most_rows, len(frame)), random_state=0).reset_index(drop=True)
    target = source.target if isinstance(source.target, str) else frame.columns[source.target]
    y = frame.pop(target).to_numpy()
    y = y.astype(float) if source.task == "number" else np.unique(y, return_inverse=True)[1]
    return frame.drop(columns=list(source.dropped)), y


def _frame(path: Path, header: bool) -> pd.DataFrame:
    match path.suffix:
        case ".arff":
            return pd.DataFrame(arff.loadarff(path)[0])
        case ".parquet" | ".xlsx":
            import polars as pl

            reader = pl.read_parquet if path.suffix == ".parquet" else pl.read_excel
            return pd.DataFrame(reader(path).to_dict(as_series=False))
    separator = ";" if path.name.startswith("winequality") else ","
    return pd.read_csv(
        path, sep=separator, header=0 if header else None, na_values="?", skipinitialspace=True
    )
