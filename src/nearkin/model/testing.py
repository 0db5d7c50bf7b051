"""A model's predictions for the rows of another table, whose targets are known."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from nearkin.evaluation.held_out import HeldOut
from nearkin.evaluation.pipeline import Encoded, TablePipeline
from nearkin.tables import Table
from nearkin.tables.names import counted, quoted


@dataclass(frozen=True)
class Test:
    held_out: HeldOut
    source: str | None
    notices: list[str]
    cautions: list[str]
    """The notices that bear on the score. They name no folder."""
    _pipeline: TablePipeline
    _rows: Encoded

    @classmethod
    def of(
        cls, pipeline: TablePipeline, table: Table, known: NDArray, truth: NDArray, notices: list
    ) -> "Test":
        """`truth` is that of the `known` rows."""
        rows = pipeline.encode(table.take(known))
        values = pipeline.estimate(rows).values
        notices = [*notices, *_new_values(pipeline, rows.table)]
        if skipped := len(table) - len(truth):
            notices.append(f"Not scored, for want of a target: {counted(skipped, 'test row')}.")
        if np.array_equal(truth, pipeline.y) and _starts_as_training_did(pipeline, rows.table):
            notices.append(
                "These seem to be the training rows. Each is then its own nearest neighbour, so "
                "this score flatters: the one that fit printed is the honest one."
            )
        held_out = HeldOut("test", None, np.flatnonzero(known), truth, values)
        cautions = [each.replace(table.source or "", table.file_name or "") for each in notices]
        return cls(held_out, table.file_name, [*table.notices, *notices], cautions, pipeline, rows)

    def curve(self) -> list[float] | None:
        """The scores of the model's curve on these rows, if its scorer is defined on them."""
        predictor, selection = self._pipeline.predictor, self._pipeline.evaluation.selection
        try:
            with warnings.catch_warnings(action="ignore"):  # of classes that these rows lack
                scores = predictor.score_curve(self._rows.queries, self.held_out.truth, selection)
        except ValueError:
            return None
        return scores.tolist() if np.isfinite(scores).all() else None

    def voted(self) -> NDArray[np.bool_]:
        """(rows, classes): which classes got any vote."""
        starts, rows, _, shares = self._pipeline.shares(self._rows)
        owners = np.arange(len(starts) - 1).repeat(np.diff(starts))
        voted = np.zeros(self.held_out.values.shape, bool)
        voted[owners[shares > 0], self._pipeline.y[rows[shares > 0]]] = True
        return voted


def _new_values(pipeline: TablePipeline, table: Table) -> Iterator[str]:
    for name, unseen in zip(pipeline.names, pipeline.encoder.unseen(table).T, strict=True):
        if unseen.any():
            example = quoted(table.column(name).text(unseen.argmax()))
            yield (
                f"{quoted(name)} has a value that training never saw, such as {example}, "
                f"in {unseen.sum():,} of {counted(len(table), 'row')}."
            )


def _starts_as_training_did(pipeline: TablePipeline, table: Table) -> bool:
    if pipeline.encoder.features_.is_embedding:  # whose numbers the typed rows do not hold
        return False
    return table.select(pipeline.rows.names).row(0) == pipeline.rows.row(0)
