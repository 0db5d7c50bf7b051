"""A model's predictions for the rows of another table, whose targets are known."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from nearkin.evaluation.copies import row_keys
from nearkin.evaluation.held_out import HeldOut
from nearkin.evaluation.pipeline import Encoded, TablePipeline
from nearkin.evaluation.retrieval import Retrieval, retrieval
from nearkin.tables import Table
from nearkin.tables.names import counted, quoted

BY_CHANCE = 0.1
"""Where this share of the training rows repeat one another by chance, new rows will repeat them."""


@dataclass(frozen=True)
class Test:
    held_out: HeldOut
    """The rows that have a target, and are no repeats."""
    repeats: HeldOut | None
    """Those that repeat training rows, if they are scored apart."""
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
        rows = pipeline.encode(labelled := table.take(known))
        held_out = HeldOut("test", None, np.flatnonzero(known), truth, pipeline.estimate(rows))
        notices, repeats = [*notices, *_new_values(pipeline, labelled)], None
        if skipped := len(table) - len(truth):
            notices.append(f"Not scored, for want of a target: {counted(skipped, 'test row')}.")
        seen, by_chance = _repeating(pipeline, rows)
        said = f"{seen.sum():,} of {counted(len(seen), 'test row')} repeat training rows."
        if seen.any() and by_chance:
            notices.append(f"{said} So do many of those, by chance, so all are scored.")
        elif seen.all():
            notices.append(
                "These seem to be the training rows. Each is then its own nearest neighbour, so "
                "this score flatters: the one that fit printed is the honest one."
            )
        elif seen.any():
            notices.append(f"{said} The test score is that of the other {np.sum(~seen):,}.")
            held_out, repeats = held_out.take(~seen), held_out.take(seen)
            rows = pipeline.encode(labelled.take(~seen))
        cautions = [each.replace(table.source or "", table.file_name or "") for each in notices]
        notices = [*table.notices, *notices]
        return cls(held_out, repeats, table.file_name, notices, cautions, pipeline, rows)

    def conformal(self, coverage: float) -> NDArray:
        return self._pipeline.conformal(self._rows, coverage)[1]

    def curve(self) -> list[float] | None:
        """The scores of the model's curve on these rows, if its scorer is defined on them."""
        (pipeline, places, _, _, queries), *_ = self._rows
        if pipeline is not self._pipeline:  # all the rows are of known entities
            return None
        truth, selection = self.held_out.truth[places], pipeline.evaluation.selection
        try:
            with warnings.catch_warnings(action="ignore"):  # of classes that these rows lack
                scores = pipeline.predictor.score_curve(queries, truth, selection)
        except ValueError:
            return None
        return scores.tolist() if np.isfinite(scores).all() else None

    def retrieval(self) -> Retrieval | None:
        """How well the rows retrieve their class, if they are embeddings under one distance."""
        pipeline, places, _, _, queries = self._rows[0]
        search = getattr(pipeline.predictor, "kneighbors", None)
        if not (search and pipeline.encoder.features_.is_embedding) or pipeline.classes is None:
            return None
        nearest = partial(search, return_distance=False)
        return retrieval(nearest, queries, self.held_out.truth[places], pipeline.y)

    def voted(self) -> NDArray[np.bool_]:
        """(rows, classes): which classes got any vote."""
        return self._pipeline.votes(self._rows) > 0


def _new_values(pipeline: TablePipeline, table: Table) -> Iterator[str]:
    for name, unseen in zip(pipeline.names, pipeline.encoder.unseen(table).T, strict=True):
        if unseen.any():
            example = quoted(table.column(name).text(unseen.argmax()))
            yield (
                f"{quoted(name)} has a value that training never saw, such as {example}, "
                f"in {unseen.sum():,} of {counted(len(table), 'row')}."
            )


def _repeating(pipeline: TablePipeline, rows: Encoded) -> tuple[NDArray[np.bool_], bool]:
    """Which rows equal a training row in every feature, and whether chance would explain that."""
    seen, by_chance = np.zeros(sum(len(part.places) for part in rows), bool), False
    for part in rows:
        training = part.pipeline.encoded_rows()
        if isinstance(training, np.ndarray):  # and not on a cluster
            keys, members = np.unique(row_keys(training), return_inverse=True)
            own = row_keys(part.X.astype(training.dtype))
            seen[part.places] = keys[keys.searchsorted(own).clip(max=len(keys) - 1)] == own
            # Equal rows within a group, or a set of copies, are no sign of chance.
            groups = pipeline.evaluation.groups
            apart = len(members) if groups is None else len(np.unique(groups * len(keys) + members))
            by_chance |= len(keys) < (1 - BY_CHANCE) * apart
    return seen, by_chance
