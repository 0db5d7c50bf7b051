"""Fill missing cells with the mean of the nearest rows that have them."""

import math
from collections.abc import Callable
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import FLOAT_DTYPES, check_is_fitted, validate_data

from nearkin.errors import InputError
from nearkin.estimators.base import keep_parameters
from nearkin.estimators.checks import check_n_jobs, read_k, read_plain_weights, unmasked
from nearkin.estimators.fields import Storable
from nearkin.estimators.sharding import refuse_lazy
from nearkin.search import Index, Metric, Neighbourhood, threads
from nearkin.search.listing import spans
from nearkin.search.metrics import check_cells
from nearkin.storage.fields import stored
from nearkin.voting import EncodedTargets, NeighbourBatch, Weighting, tally

# A column that fewer of the rows fill gets an index of its own: its donors lie too far down the
# list of all rows.
WELL_FILLED = 0.2
PART_ENTRIES = 2**18  # Cells are voted on in parts with about this many neighbours in all.


@stored("KNNImputer")
class KNNImputer(OneToOneFeatureMixin, TransformerMixin, Storable):
    """Fill each missing cell from its *donors*: the nearest training rows that have that column.

    Donors tied at the k-th distance share the votes that are left. A row that has no column in
    common with any donor gets the column's mean.

    Parameters
    ----------
    missing_values : number, default=nan
    n_neighbors : int, default=5
    weights : {"uniform", "distance"} or callable, default="uniform"
    metric : "nan_euclidean" or callable, default="nan_euclidean"
        A callable takes two rows, whose missing cells are NaN, and `missing_values=nan`.
    copy : bool, default=True
        Whether to leave the caller's array as it is.
    add_indicator : bool, default=False
        Append a 0/1 column for each column that had missing cells in training.
    keep_empty_features : bool, default=False
        Whether a column with no training values is kept, as zeros, or dropped.
    n_jobs : int, optional
        The most threads to use. By default, all the cores available.

    Attributes
    ----------
    indicator_ : sklearn.impute.MissingIndicator or None

    Examples
    --------
    >>> rows = [[1.0, 10.0], [2.0, 20.0], [9.0, 90.0], [1.5, np.nan]]
    >>> KNNImputer(n_neighbors=2).fit_transform(rows)[-1].tolist()
    [1.5, 15.0]
    """

    def __init__(
        self,
        *,
        missing_values: Any = np.nan,
        n_neighbors: int = 5,
        weights: str | Callable | None = "uniform",
        metric: str | Callable = "nan_euclidean",
        copy: bool = True,
        add_indicator: bool = False,
        keep_empty_features: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        keep_parameters(self, locals())

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = math.isnan(self._marker())
        return tags

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        """Index a copy of X, of shape (n_rows, n_features). `y` is ignored."""
        from sklearn.impute import MissingIndicator

        refuse_lazy(self, X)
        read_k(self.n_neighbors)
        check_n_jobs(self.n_jobs)
        read_plain_weights(self.weights)
        if not (callable(self.metric) or self.metric == "nan_euclidean"):
            raise InputError(f"metric must be nan_euclidean or a callable, not {self.metric!r}.")
        rows, missing = self._read(X, fitting=True)
        self.indicator_ = None
        if self.add_indicator:
            indicator = MissingIndicator(missing_values=self._marker(), error_on_new=False)
            self.indicator_ = indicator.fit(rows)
        rows = np.where(missing, np.nan, rows.astype(np.float64))
        self._n_donors = len(rows) - missing.sum(axis=0)
        self._means = np.nansum(rows, axis=0) / self._n_donors.clip(min=1)
        params = {"missing_values": np.nan} if callable(self.metric) else {}
        with threads.limit(self.n_jobs):
            self._index = Index(rows, Metric.named(self.metric, 2, params).with_gaps())
        return self

    def transform(self, X: ArrayLike) -> NDArray:
        """X with its missing cells filled."""
        check_is_fitted(self)
        rows, missing = self._read(X, fitting=False)
        marks = [] if self.indicator_ is None else [self.indicator_.transform(rows)]
        with threads.limit(self.n_jobs):
            filled = self._filled(np.where(missing, np.nan, rows))
        np.copyto(rows, np.where(np.isnan(filled), self._means, filled), where=missing)
        rows[:, self._n_donors == 0] = 0
        rows = rows if self._kept().all() else rows[:, self._kept()]
        return np.hstack([rows, *marks]) if marks else rows

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> NDArray:
        """The names of the columns that `transform` returns."""
        names = super().get_feature_names_out(input_features)
        marks = [] if self.indicator_ is None else [self.indicator_.get_feature_names_out(names)]
        return np.concatenate([names[self._kept()], *marks])

    def _contents(self) -> dict[str, Any]:
        return {"rows": np.nan_to_num(self._index.training_rows(), nan=self._marker())}

    def _restore(self, fitted: dict[str, Any], rows: Any) -> None:
        self.fit(rows).__dict__.update(fitted)

    def _kept(self) -> NDArray[np.bool_]:
        return (self._n_donors > 0) | self.keep_empty_features

    def _marker(self) -> float:
        """What a missing cell holds. NumPy compares a Python float at the rows' own precision."""
        return float(self.missing_values) if isinstance(self.missing_values, Real) else math.nan

    def _read(self, X: ArrayLike, fitting: bool) -> tuple[NDArray, NDArray[np.bool_]]:
        """The rows as floats, and which of their cells are missing."""
        marker = self._marker()
        rows = validate_data(
            self,
            unmasked(X),
            reset=fitting,
            dtype=FLOAT_DTYPES,
            ensure_all_finite=False,
            copy=self.copy and not fitting,
            force_writeable=not fitting,
        )
        check_cells(rows, gaps=math.isnan(marker))
        return rows, np.isnan(rows) if math.isnan(marker) else rows == marker

    def _filled(self, X: NDArray) -> NDArray[np.float64]:
        """The vote for each missing cell of X, or NaN if it has no donor.

        One search serves nearly all of a row's cells. Those that it leaves short of donors are
        sought again, a column at a time, among that column's donors alone.
        """
        k, index = read_k(self.n_neighbors), self._index
        weighting, filled = Weighting(read_plain_weights(self.weights)), np.full(X.shape, np.nan)
        wanted, training = np.isnan(X) & (self._n_donors > 0), index.training_rows()
        shares = self._n_donors / index.n_rows
        if (shared := wanted & (shares >= WELL_FILLED)).any():
            # Were cells missing at random, this would fall short about once in a thousand.
            reach = math.ceil((k + 3 * math.sqrt(k) + 3) / shares[shared.any(axis=0)].min())
            _fill(filled, X, shared, index, training, k, reach, weighting)
        wanted &= np.isnan(filled)
        for column in np.flatnonzero(wanted.any(axis=0)):
            donors = training[~np.isnan(training[:, column])]
            cells = wanted & (np.arange(X.shape[1]) == column)
            _fill(filled, X, cells, Index(donors, index.metric), donors, k, k, weighting)
        return filled


def _fill(
    filled: NDArray,
    X: NDArray,
    cells: NDArray[np.bool_],
    index: Index,
    training: NDArray,
    k: int,
    reach: int,
    weighting: Weighting,
) -> None:
    """Fill those `cells` whose k donors, or all the donors they have, are among `reach` rows."""
    asking, reach = np.flatnonzero(cells.any(axis=1)), min(reach, index.n_rows)

    def vote(near: Neighbourhood, owners: NDArray, columns: NDArray) -> None:
        """Gather each cell's donors. `owners` are the cells' queries in the neighbourhood."""
        starts, entries = spans(near.starts, owners)
        values = training[
            index.copies.first_rows(near.points[entries]), columns.repeat(np.diff(starts))
        ]
        giving = np.flatnonzero(~np.isnan(values))
        if not len(giving):
            return
        entries, starts = entries[giving], giving.searchsorted(starts)
        copies, targets = near.copies[entries], EncodedTargets.of_numbers(values[giving])
        box = targets._replace(values=targets.values * copies[:, None]).by_row()
        listed = owners, starts, near.distances[entries], copies, near.beyond[owners]
        batch = NeighbourBatch(*listed, np.arange(len(entries)), box, targets.outputs)
        means = tally(batch, np.array([k]), weighting).means[:, 0, 0]
        enough = (np.diff(np.append(0, copies.cumsum())[starts]) >= k) | (reach <= k)
        filled[asking[near.queries[owners]], columns] = np.where(enough, means, np.nan)

    def vote_in_parts(near: Neighbourhood) -> None:
        owners, columns = np.nonzero(cells[asking[near.queries]])
        size = 1 + PART_ENTRIES * len(near.queries) // (1 + len(near.points))
        for part in threads.slices(len(owners), size):
            vote(near, owners[part], columns[part])

    for _ in index.search(X[asking], reach, vote_in_parts):
        pass
