"""Predictions with their marks, and the decisions that turn probabilities into a class."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearkin.errors import InputError

# A vote of exactly 3 in 5 must reach a bar of 0.6, however its sum was rounded.
_ROUNDING = 1e-12


@dataclass
class Answers:
    """All that a model has to say about some rows, in their order. `TableModel.answer` gives it.

    Examples
    --------
    >>> from nearkin import TableModel
    >>> model = TableModel("size", k=1).fit({"cm": [150, 152, 181, 184], "size": list("SSLL")})
    >>> model.answer({"cm": [179]}).to_frame().columns
    ['prediction', 'p_L', 'p_S', 'unfamiliar']
    """

    predictions: NDArray
    probabilities: NDArray[np.float64] | None
    """(rows, classes), or None for numbers."""
    unfamiliar: NDArray[np.object_]
    """The column most to blame where a row lies beyond the training rows, and None elsewhere."""
    sets: NDArray[np.bool_] | None = None
    """(rows, classes): the classes that cannot be ruled out at the coverage asked for."""
    intervals: NDArray[np.float64] | None = None
    """(rows, 2): the same for a number."""
    unsure: NDArray[np.bool_] | None = None
    """The rows that need a person's decision."""
    classes: NDArray | None = None
    balanced: bool = False
    """Whether the probabilities are those of equally common classes."""
    notices: list[str] = field(default_factory=list)
    """What to know of these rows as a whole."""
    _asked: Any = field(default=None, repr=False)
    """The caller's data frame without its columns, if the rows came as one."""

    def columns(self) -> dict[str, NDArray]:
        """What `nearkin predict` writes, by heading."""
        columns, labels = {"prediction": self.predictions}, np.asarray(self.classes).astype(str)
        if self.probabilities is not None:
            columns |= zip((f"p_{label}" for label in labels), self.probabilities.T, strict=True)
        if self.balanced:
            columns["assumes"] = np.full(len(self.predictions), "equally common classes")
        if self.sets is not None:
            columns["set"] = np.array(["|".join(labels[held]) for held in self.sets])
        if self.intervals is not None:
            columns |= zip(("lower", "upper"), self.intervals.T, strict=True)
        if self.unsure is not None:
            columns["unsure"] = self.unsure
        return columns | {"unfamiliar": self.unfamiliar}

    def to_frame(self) -> Any:
        """`columns` as the kind of data frame that was asked about, and otherwise as polars's.

        A pandas frame keeps its index.
        """
        import narwhals as nw

        backend: Any = "polars" if self._asked is None else self._asked.implementation
        columns = {n: c.tolist() if c.dtype.kind in "OU" else c for n, c in self.columns().items()}
        frame = nw.from_dict(columns, backend=backend).to_native()
        index = None if self._asked is None else nw.maybe_get_index(self._asked)
        return frame if index is None else frame.set_axis(index)


def reaches(probabilities: NDArray, bar: float | NDArray) -> NDArray[np.bool_]:
    return probabilities >= bar - _ROUNDING


def decide(probabilities: NDArray, thresholds: Mapping[int, float]) -> NDArray[np.int64]:
    """The class of each row: one that reaches its threshold, or else the likeliest that has none.

    Where several reach theirs, or every class has one, the one furthest towards it wins.
    """
    if not thresholds:
        return probabilities.argmax(axis=1)
    barred, bars = np.array(list(thresholds)), np.array(list(thresholds.values()))
    keenest = barred[(probabilities[:, barred] / bars).argmax(axis=1)]
    free = np.setdiff1d(np.arange(probabilities.shape[1]), barred)
    if not len(free):
        return keenest
    reached = reaches(probabilities[:, barred], bars).any(axis=1)
    return np.where(reached, keenest, free[probabilities[:, free].argmax(axis=1)])


def check_share(name: str, value: float | None) -> None:
    if value is not None and not 0 < value <= 1:
        raise InputError(f"{name} takes a probability above 0 and up to 1, not {value:g}.")
