"""The public tables of the accuracy benchmark, and how each is read.

pandas reads them, so that no contestant gains from nearkin's own tidying. Ids, dates, free text and
columns that give the target away are dropped for everyone.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.io import arff


@dataclass(frozen=True)
class Source:
    file: str
    family: str  # files that share rows or a study are set aside together
    target: str | int = -1
    task: str = "class"
    header: bool = True
    dropped: tuple[str, ...] = ()
    codes: tuple[str, ...] = ()  # categories that are written as numbers

    @property
    def name(self) -> str:
        twice = sum(other.file == self.file for other in SOURCES) > 1
        return self.file.split(".csv")[0] + (f" ({self.task})" if twice else "")


_PENGUIN_NOTES = ("studyName", "Sample Number", "Individual ID", "Date Egg", "Comments")
_TITANIC_NOTES = ("PassengerId", "Name", "Ticket", "Cabin")
_LOAN_NOTES = ("emp_title", "grade", "sub_grade")
_DIALECTS = {
    "AirQualityUCI.csv": {"na_values": [-200]},
    "ru_Visualizations.csv": {"sep": ";", "encoding": "cp1251"},
    "sat.trn": {"sep": "\t"},
    "winequality-red.csv": {"sep": ";"},
    "winequality-white.csv": {"sep": ";"},
}
SOURCES = [
    Source("adult-test.csv", "adult", header=False),
    Source("adult-train.csv", "adult", header=False),
    Source("caravan.csv.gz", "caravan"),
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
    Source("ru_Visualizations.csv", "credit"),
    Source("sat.trn", "satellite"),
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
    Source("AirQualityUCI.csv", "air", "CO(GT)", "number", dropped=("Date", "Time")),
    Source("auto-mpg.csv", "auto-mpg", "mpg", "number", dropped=("name",)),
    Source("bird_strikes.csv.gz", "birds", "height", "number", dropped=("opid", "date")),
    Source("california_housing.csv", "california", "median_house_value", "number"),
    Source("computers.csv", "computers", "price", "number"),
    Source("concrete.csv", "concrete", task="number"),
    Source("diamonds.csv", "diamonds", "price", "number"),
    Source("lecture_ratings.csv.gz", "lectures", task="number", codes=("s", "d", "dept")),
    Source("loans.csv.gz", "loans", "interest_rate", "number", dropped=_LOAN_NOTES),
    Source("storms.csv.gz", "storms", "pressure", "number", dropped=("name",)),
    Source("wage_panel.csv", "wages", "wage", "number", dropped=("nr",)),
    Source("winequality-red.csv", "wine", task="number"),
    Source("winequality-white.csv", "wine", task="number"),
]


def is_set_aside(source: Source) -> bool:
    """Every third family, in alphabetical order, had no say in the model's design."""
    return sorted({other.family for other in SOURCES}).index(source.family) % 3 == 2


def read(folder: Path, source: Source, seed: int = 0):
    """The features and the target, in a seeded shuffle. Categories are strings."""
    frame = _frame(folder / source.file, source.header).rename(columns=str)
    frame = frame.dropna(axis=1, how="all").drop(columns=list(source.dropped))
    target = source.target if isinstance(source.target, str) else frame.columns[source.target]
    frame = frame.dropna(subset=target).sample(frac=1, random_state=seed).reset_index(drop=True)
    y = frame.pop(target).to_numpy()
    y = y.astype(float) if source.task == "number" else np.unique(y, return_inverse=True)[1]
    for name in source.codes:
        frame[name] = name + frame[name].astype(str)
    return frame, y


def _frame(path: Path, header: bool) -> pd.DataFrame:
    match path.suffix:
        case ".arff":
            return pd.DataFrame(arff.loadarff(path)[0])
        case ".parquet" | ".xlsx":
            import polars as pl

            reader = pl.read_parquet if path.suffix == ".parquet" else pl.read_excel
            return pd.DataFrame(reader(path).to_dict(as_series=False))
    options = {"na_values": "?", "skipinitialspace": True} | _DIALECTS.get(path.name, {})
    return pd.read_csv(path, header=0 if header else None, **options)
