"""A `TableModel` as arrays and JSON, and back. docs/model-file.md gives the format.

The file holds what the model means: its rows, its choices and its evidence. The index is built
again from the rows, so the file opens on any processor.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any, TypeVar, get_args

import numpy as np

from nearkin import __version__
from nearkin.model.evidence import Evidence, Trial
from nearkin.model.options import Options
from nearkin.model.table_model import Origin, TableModel, check_model
from nearkin.model.training import Kind
from nearkin.model.voters import VOTERS, Account, Voter
from nearkin.storage.archive import Arrays, Facts, damaged, read_archive, write_archive
from nearkin.tables import Table

Model = TypeVar("Model", bound=TableModel)

_TRIAL_ARRAYS = ("rows", "values", "groups", "at_k1", "spread")


def save(model: TableModel, path: str | os.PathLike[str]) -> None:
    """Write a fitted `TableModel` to one .npz file, which holds its training rows.

    The write is atomic: if it fails, a file that was there stays whole.
    """
    check_model(model, "save", ", or pickle an estimator")
    write_archive(path, *contents(model, model.voter_.to_state()))


def contents(model: TableModel, voter: tuple[Facts, Arrays]) -> tuple[Facts, Arrays]:
    """All that a file holds, given the state of the model's voter."""
    evidence, classes = model.evidence_, model.classes_
    if classes is not None and classes.dtype.kind == "f":  # a float32's 0.1 must still read 0.1
        classes = classes.astype(str).astype(float)
    facts: Facts = {
        "written_by": f"nearkin {__version__}",
        "options": {field.name: getattr(model.options_, field.name) for field in fields(Options)},
        "origin": asdict(model.origin_),
        "classes": None if classes is None else classes.tolist(),
        "account": asdict(evidence.account),
        "trials": [{"kind": trial.kind, "column": trial.column} for trial in evidence.trials],
    }
    facts["rows"], typed = model.rows_.to_state()
    facts["voter"], learned = voter
    arrays = {"y": model.y_} | _under("rows", typed) | _under("voter", learned)
    for place, trial in enumerate(evidence.trials):
        arrays |= _under(f"trial{place}", {name: getattr(trial, name) for name in _TRIAL_ARRAYS})
    return facts, arrays


def load(path: str | os.PathLike[str]) -> TableModel:
    """Read a model that `save` or `nearkin fit -o` wrote. No code in the file is ever run."""
    if Path(path).is_dir():
        raise ValueError(
            f"{path} is a folder, not a model's file. A folder of shards opens only in: "
            f"nearkin predict {path} DATA --scheduler ADDRESS"
        )
    facts, arrays = read_archive(path)
    with trusting_nothing(path):
        if odd := [name for name, array in arrays.items() if array.dtype.kind not in "fiubM"]:
            raise ValueError(f"{odd[0]} holds no numbers")
        voter = VOTERS[facts["options"]["model"]].from_state(
            facts["voter"], _within("voter", arrays), arrays["y"], len(facts["classes"] or ())
        )
        if voter.estimator.n_samples_fit_ != len(voter.y):
            raise ValueError("its targets do not match the rest")
        return restored(TableModel, facts, arrays, voter)


@contextmanager
def trusting_nothing(path: object) -> Iterator[None]:
    """Whatever goes wrong while a file's content is put to use, the file is damaged."""
    try:
        yield
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise damaged(path, error) from error


def restored(kind: type[Model], facts: Facts, arrays: Arrays, voter: Voter) -> Model:
    """The model that `contents` was given, around its voter."""
    model = kind(**facts["options"])
    model.options_, model.origin_ = Options(**facts["options"]), Origin(**facts["origin"])
    model.classes_ = None if facts["classes"] is None else np.array(facts["classes"])
    model.y_ = arrays["y"]
    model.rows_ = Table.from_state(facts["rows"], _within("rows", arrays))
    model.voter_ = voter
    trials = []
    for place, details in enumerate(facts["trials"]):
        own: dict[str, Any] = _within(f"trial{place}", arrays)
        trials.append(Trial(**details, **own, truth=model.y_[own["rows"]]))
    model.evidence_ = Evidence(trials, Account(**facts["account"]))
    model.notices_ = []
    _check(model)
    return model


def _check(model: TableModel) -> None:
    """Each part has checked itself. Here they must fit one another."""
    y, n_classes = model.y_, model.voter_.n_classes
    options, account = model.options_, model.evidence_.account
    names, columns = model.origin_.names, [plan.name for plan in model.encoder_.columns_]
    agreed = {
        "targets": y.shape == (len(model.rows_),) and holds(y, n_classes),
        "classes": options.task == ("class" if n_classes else "number")
        and np.array_equal(getattr(model.estimator_, "classes_", []), range(n_classes)),
        "columns": all(isinstance(name, str) for name in [*names, *columns])
        and {options.target, options.groups, options.time, *columns} <= {*names, None}
        and options.target in model.rows_.names
        and set(model.rows_.names) <= set(names),
        "options": isinstance(options.scoring, str) and isinstance(options.p, int | float | None),
        "scores": len(account.ks) == len(account.scores) > 0
        and isinstance(account.scoring, str)
        and set(account.importances.keys()) <= set(columns)
        and np.isfinite(np.array([account.ks, account.scores])).all(),
        "trials": len(model.evidence_.trials) > 0
        and all(_is_sound(trial, n_classes) for trial in model.evidence_.trials),
    }
    for part, sound in agreed.items():
        if not sound:
            raise ValueError(f"its {part} do not match the rest")


def _is_sound(trial: Trial, n_classes: int) -> bool:
    (n,) = trial.rows.shape
    extras = [extra for extra in (trial.groups, trial.at_k1, trial.spread) if extra is not None]
    return (
        n > 0
        and trial.kind in get_args(Kind)
        and trial.values.shape == ((n, n_classes) if n_classes else (n,))
        and holds(trial.values, 0)
        and all(extra.shape == (n,) for extra in extras)
        and (trial.at_k1 is None or holds(trial.at_k1, n_classes))
    )


def holds(values: np.ndarray, n_classes: int) -> bool:
    """Whether these are numbers of classes or, with no classes, finite floats."""
    if n_classes:
        return values.dtype.kind == "i" and 0 <= values.min() <= values.max() < n_classes
    return values.dtype.kind == "f" and bool(np.isfinite(values).all())


def _under(folder: str, arrays: dict[str, Any]) -> Arrays:
    return {f"{folder}/{name}": np.asarray(a) for name, a in arrays.items() if a is not None}


def _within(folder: str, arrays: Arrays) -> Arrays:
    start = f"{folder}/"
    return {name.removeprefix(start): a for name, a in arrays.items() if name.startswith(start)}
