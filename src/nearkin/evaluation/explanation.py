"""Why a prediction came out as it did: the rows that voted, and each step after the vote."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from nearkin.evaluation.attribution import Attribution, attribute, grouped, spread_over
from nearkin.evaluation.comparables import comparables
from nearkin.evaluation.protocol import Queries
from nearkin.evaluation.scores import decisions
from nearkin.search import LeftOut
from nearkin.tables import Table

if TYPE_CHECKING:
    from nearkin.evaluation.pipeline import TablePipeline

SHOWN_ROWS, SHOWN_COLUMNS, SHOWN_CLASSES = 5, 3, 3
"""What `str` lists. The attributes hold everything."""


@dataclass(eq=False)
class Explanation:
    """The reasons for one prediction. Neighbours are listed by falling share.

    Attributes
    ----------
    prediction : label or float
    rows, distances, shares, targets : ndarray of shape (neighbours,)
        Each neighbour's training row (from 0), distance, share of the vote and label or number.
        The shares sum to 1 and give back the first of `steps`.
    steps : list of (name, values)
        "vote", then "local trend" and "calibration" where the model has them. The values are a
        probability for each of `classes`, or a number. The last step gives the prediction.
    differences : dict
        Each column's part of the gap between the row and its neighbours, largest first.
    classes : ndarray or None
    query : dict
        The row's cells, by column.
    neighbours : list of dict
        The same for each neighbour.
    lines : ndarray of shape (neighbours,)
        Where each neighbour stands in the training file.
    unfamiliar : str or None
        The column most to blame, if the row lies beyond what the training rows span.
    places : ndarray of shape (neighbours,)
        Where each neighbour is in the model's `rows_`: the same as `rows` until some are removed.
    ids : ndarray of shape (neighbours,) or None
        Their ids, if the model has a column of them.
    contributions : (start, parts) or None
        The usual answer, and by column what leads from it to this one: the number, or the predicted
        class's probability. They add up. Sampled Shapley values, worked out when first read. An
        embedding has none.
    adjustments : (start, parts) or None
        The same from the neighbours' mean, for a number that a local trend moved away from it.
    """

    prediction: Any
    rows: NDArray[np.int64]
    distances: NDArray[np.float64]
    shares: NDArray[np.float64]
    targets: NDArray
    steps: list[tuple[str, Any]]
    differences: dict[str, float]
    classes: NDArray | None
    query: dict[str, Any]
    neighbours: list[dict[str, Any]]
    lines: NDArray[np.int64]
    unfamiliar: str | None
    places: NDArray[np.int64]
    _attribute: Callable[..., Attribution] | None = None
    ids: NDArray | None = None

    @cached_property
    def contributions(self) -> Attribution | None:
        return self._attribute(self) if self._attribute else None

    @cached_property
    def adjustments(self) -> Attribution | None:
        if self._attribute and self.classes is None and len(self.steps) > 1:
            return self._attribute(self, from_neighbours=True)
        return None

    def __str__(self) -> str:
        columns = [name for name, part in self.differences.items() if part][:SHOWN_COLUMNS]
        lines = [f"Prediction: {_shown(self.prediction)}"]
        lines += [f"  {name}: {self._step(values)}" for name, values in self.steps]
        if columns:
            lines.append(f"Differs from its neighbours most in: {_cells(self.query, columns)}")
        lines.append(f"Neighbours: {len(self.rows)}")
        for i, row in enumerate(self.rows[:SHOWN_ROWS]):
            cells = f" ({_cells(self.neighbours[i], columns)})" if self.query and columns else ""
            name = f"row {row}" if self.ids is None else self.ids[i]
            lines.append(
                f"  {self.shares[i]:6.1%} for {_shown(self.targets[i])}: {name}, "
                f"at {self.distances[i]:.3g}{cells}"
            )
        if len(rest := self.shares[SHOWN_ROWS:]):
            lines.append(f"  {rest.sum():6.1%} from the other {len(rest)}")
        return "\n".join(lines)

    __repr__ = __str__

    def _step(self, values: Any) -> str:
        if not np.ndim(values):
            return _shown(values)
        names = np.arange(len(values)) if self.classes is None else self.classes
        likeliest = np.argsort(-values, kind="stable")[:SHOWN_CLASSES]
        return ", ".join(f"{names[c]} {values[c]:.1%}" for c in likeliest)


def explain(
    pipeline: "TablePipeline", queries: Queries, asked: Table, blamed: Any
) -> list[Explanation]:
    """One for each of the queries, whose cells are `asked` and whose `unfamiliar` is `blamed`."""
    predictor, sources = pipeline.predictor, pipeline.encoder.features_.sources
    shares, steps = comparables(predictor, queries), predictor.vote_steps(queries)
    predictions = pipeline.labels(decisions([*steps.values()][-1]))
    # Only the rows that voted are scaled and spelt out.
    voted, places = np.unique(shares.rows, return_inverse=True)
    scaled, typed = predictor.scaled_features(LeftOut(voted)), pipeline.rows.take(voted)
    cells = [typed.row(place) for place in range(len(voted))]
    asked = asked.select(name for name in asked.names if name in typed.columns)
    explanations = []
    by_column = not (isinstance(queries, LeftOut) or pipeline.encoder.features_.is_embedding)
    for i, query in enumerate(predictor.scaled_features(queries)):
        entries = slice(shares.starts[i], shares.starts[i + 1])
        own, parts = places[entries], shares.shares[entries]
        gaps = differences(query, scaled[own], parts, sources)
        explanation = Explanation(
            prediction=predictions[i],
            rows=pipeline.history.numbers_at(voted[own]),
            distances=shares.distances[entries],
            shares=parts,
            targets=pipeline.labels(pipeline.y[voted[own]]),
            steps=[(name, values[i]) for name, values in steps.items()],
            differences=ranked(gaps, sources, pipeline.names),
            classes=pipeline.classes,
            query=asked.row(i),
            neighbours=[dict(cells[place]) for place in own],
            lines=typed.lines[own],
            unfamiliar=blamed[i],
            places=voted[own],
            _attribute=partial(_attribute, pipeline, queries[i]) if by_column else None,  # type: ignore[index]
        )
        explanations.append(explanation)
    return explanations


def _attribute(
    pipeline: "TablePipeline", query: NDArray, of: Explanation, *, from_neighbours: bool = False
) -> Attribution:
    predictor, names, output = pipeline.predictor, pipeline.names, np.argmax(of.steps[-1][1])
    if from_neighbours:
        by_target = np.lexsort((of.distances, of.targets))
        rows, mean = of.places[by_target][spread_over(of.shares[by_target])], of.steps[0][1]
    else:
        rows, mean = pipeline.usual[0], pipeline.usual[1][output]

    def answer(queries: NDArray) -> NDArray:
        return predictor.estimate(queries).values.reshape(len(queries), -1)[:, output]

    sources = predictor.query_features(pipeline.encoder.features_, names).sources
    importances = pipeline.evaluation.selection.importances or of.differences
    columns = grouped(sources, names, importances)
    return attribute(answer, query, predictor.stored_queries(rows), mean, *columns)


def differences(
    query: NDArray, neighbours: NDArray, shares: NDArray, sources: NDArray
) -> NDArray[np.float64]:
    """(columns,) each column's part of the mean gap to the neighbours. Sums to 1, or is all 0."""
    gaps = np.bincount(sources, shares @ np.abs(neighbours - query))
    return gaps / (gaps.sum() or 1)


def ranked(values: NDArray, sources: NDArray, names: Sequence[str]) -> dict[str, float]:
    """The (columns,) `values` of the columns in use, by name and largest first."""
    used = sorted(np.unique(sources), key=lambda column: -values[column])
    return {names[column]: float(values[column]) for column in used}


def _cells(row: Mapping[str, Any], columns: Sequence[str]) -> str:
    return ", ".join(f"{name} = {_shown(row[name])}" if row else name for name in columns)


def _shown(value: Any) -> str:
    if value in ("", None) or value != value:
        return "blank"
    return f"{value:.6g}" if isinstance(value, float | np.floating) else str(value)
